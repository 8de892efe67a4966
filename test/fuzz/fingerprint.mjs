// A text that is equal for equal results, so that two readings of one input can be compared.
import { createHash } from 'node:crypto';
import { bufferOf } from './mutate.mjs';

/** Past this, a result is shared references written out, and the rest is more of the same. */
const MOST_VISITS = 20_000;
const LONGEST_SHOWN = 32;

function bytesText(view) {
  const bytes = bufferOf(new Uint8Array(view.buffer, view.byteOffset, view.byteLength));
  return bytes.length > LONGEST_SHOWN ? createHash('md5').update(bytes).digest('hex') : bytes.toString('hex');
}

/** A Map, a TensorMap and a plain object with the same members are equal, in any order. So are 1 and a PyFloat of 1. */
export function fingerprint(result) {
  let visits = 0;
  const members = (entries) => `{${Array.from(entries, ([key, item]) => `${text(key)}:${text(item)}`).sort()}}`;
  function text(value) {
    if (++visits > MOST_VISITS) return '…';
    if (typeof value === 'string') return JSON.stringify(value);
    if (typeof value !== 'object' || value === null) return String(value);
    if (ArrayBuffer.isView(value)) return `<${bytesText(value)}>`;
    if (ArrayBuffer.isView(value.data)) return `${value.dtype}[${value.shape}]${text(value.data)}`;
    if (Array.isArray(value) || value instanceof Set) return `[${Array.from(value, text)}]`;
    if (Symbol.iterator in value) return members(value) + (value.meta === undefined ? '' : text(value.meta));
    return /PyFloat/.test(Object.getPrototypeOf(value)?.constructor.name)
      ? text(value.value)
      : members(Object.entries(value));
  }
  return text(result);
}

/** Whether the result behind a fingerprint has any tensor data or bytes. */
export const holdsBytes = (text) => /<[0-9a-f]+>/.test(text);

/** Two fingerprints from shortly before the place where they part. */
export function difference(first, second) {
  let at = 0;
  while (at < first.length && first[at] === second[at]) at++;
  return [first, second].map((text) => text.slice(Math.max(at - 30, 0), at + 50)).join('  against  ');
}
