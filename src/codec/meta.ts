import { decodeUtf8 } from '../bytes.js';
import { fail, quote } from '../errors.js';
import { checkLimit, LIMITS } from '../limits.js';
import type { Json } from '../tensor/types.js';
import { readFlatMeta } from './flat-meta.js';

/** Refuses JSON text of too many values, since JSON.parse builds them all, at up to 40 times their size, unchecked. */
export function checkJsonSize(text: string): string {
  if (text.length <= LIMITS.jsonValues) return text;
  let count = 0;
  for (let at = 0, isQuoted = false; at < text.length; at++) {
    const char = text[at];
    if (char === '\\') at++;
    else if (char === '"') isQuoted = !isQuoted;
    else if (!isQuoted && (char === ',' || char === '[' || char === '{')) count++;
  }
  checkLimit('jsonValues', count, 'the number of values');
  return text;
}

function checkParsed(value: unknown, depth: number): void {
  if (typeof value === 'number' && !Number.isFinite(value)) fail('BAD_DATA', 'meta has a number beyond float64');
  if (typeof value !== 'object' || value === null) return;
  checkLimit('nesting', depth, 'the depth of meta');
  for (const item of Array.isArray(value) ? value : Object.values(value)) checkParsed(item, depth + 1);
}

/** Checks and reads the `meta` that lies from `start` to `end` of `bytes`. */
export function parseMeta(bytes: Uint8Array, start: number, end: number): Json {
  return readFlatMeta(bytes, start, end) ?? parseJson(checkJsonSize(decodeUtf8(bytes.subarray(start, end), 'meta')));
}

function parseJson(text: string): Json {
  let meta: Json;
  try {
    meta = JSON.parse(text);
  } catch (cause) {
    return fail('BAD_DATA', `meta is not valid JSON: ${quote(text)}`, cause);
  }
  checkParsed(meta, 1);
  return meta;
}
