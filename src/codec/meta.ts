import { decodeUtf8 } from '../bytes.js';
import { describeValue, fail, quote } from '../errors.js';
import { checkLimit, LIMITS } from '../limits.js';
import { isPlainObject } from '../tensor/batch-input.js';
import type { Json } from '../tensor/types.js';

function write(value: unknown, path: (string | number)[]): string {
  if (value === null || typeof value === 'boolean' || typeof value === 'string') return JSON.stringify(value);
  if (Number.isFinite(value)) return Object.is(value, -0) ? '-0.0' : String(value);
  if (typeof value !== 'object' || !(Array.isArray(value) || isPlainObject(value))) {
    const place = path.map((step) => `[${typeof step === 'string' ? quote(step) : step}]`).join('');
    return fail('INVALID_ARGUMENT', `meta${place} is ${describeValue(value)}, which JSON would change`);
  }
  checkLimit('nesting', path.length + 1, 'the depth of meta');
  const member = (step: string | number, item: unknown): string => {
    path.push(step);
    const text = write(item, path);
    path.pop();
    return text;
  };
  if (Array.isArray(value)) return `[${Array.from(value, (item, index) => member(index, item)).join(',')}]`;
  const present = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${present.map(([key, item]) => `${JSON.stringify(key)}:${member(key, item)}`).join(',')}}`;
}

/** JSON.parse builds whatever the text describes, at up to 40 times its size, before any of it can be checked. */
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

/** JSON text that parses back to an equal value. JSON.stringify would turn NaN into null and a Map into {}. */
export function stringifyMeta(meta: unknown): string {
  return checkJsonSize(write(meta, []));
}

function checkParsed(value: unknown, depth: number): void {
  if (typeof value === 'number' && !Number.isFinite(value)) fail('BAD_DATA', 'meta has a number beyond float64');
  if (typeof value !== 'object' || value === null) return;
  checkLimit('nesting', depth, 'the depth of meta');
  for (const item of Object.values(value)) checkParsed(item, depth + 1);
}

export function parseMeta(bytes: Uint8Array): Json {
  const text = checkJsonSize(decodeUtf8(bytes, 'meta'));
  let meta: Json;
  try {
    meta = JSON.parse(text);
  } catch (cause) {
    return fail('BAD_DATA', `meta is not valid JSON: ${quote(text)}`, cause);
  }
  checkParsed(meta, 1);
  return meta;
}
