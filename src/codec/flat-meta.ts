// Most messages have a small record of ids as their meta. Reading it from its bytes, with no text and no JSON.parse,
// saves 15% of a round trip of live traffic. Anything else, valid or not, is left to JSON.parse.
import { readAscii } from '../bytes.js';
import type { Json } from '../tensor/types.js';
import { Char } from './json-chars.js';

/** Past this JSON.parse is as quick. */
const MOST_BYTES = 256;
/** So many digits are always exact in a float64. */
const MOST_DIGITS = 15;
const KEY_SLOTS = 256;

/** Recent keys by a hash of their bytes. One is used only after a comparison of every byte. */
const recentKeys: (string | undefined)[] = /* @__PURE__ */ new Array(KEY_SLOTS);

/** Gives the closing quote of the string that opens at `at`, or -1 unless that string is free of escapes. */
function closingQuote(bytes: Uint8Array, at: number, end: number): number {
  if (bytes[at] !== Char.quote) return -1;
  for (let i = at + 1; i < end; i++) {
    const code = bytes[i];
    if (code === Char.quote) return i;
    if (code < 0x20 || code === Char.backslash) break;
  }
  return -1;
}

function readKey(bytes: Uint8Array, start: number, length: number): string | undefined {
  let hash = length;
  for (let i = 0; i < length; i++) hash = (hash * 31 + bytes[start + i]) & 0xffff;
  const recent = recentKeys[hash % KEY_SLOTS];
  if (recent?.length === length) {
    let same = 0;
    while (same < length && recent.charCodeAt(same) === bytes[start + same]) same++;
    if (same === length) return recent;
  }
  const key = readAscii(bytes, start, length);
  // Assigning to an inherited name such as __proto__ would not make a member.
  if (key === undefined || key in Object.prototype) return undefined;
  recentKeys[hash % KEY_SLOTS] = key;
  return key;
}

/** Reads a JSON object of whole numbers from 0 up and short ASCII strings, with no spaces. Else gives undefined. */
export function readFlatMeta(bytes: Uint8Array, start: number, end: number): Json | undefined {
  if (end - start > MOST_BYTES || bytes[start] !== Char.openBrace || bytes[end - 1] !== Char.closeBrace)
    return undefined;
  const meta: Record<string, Json> = {};
  for (let at = start + 1; ; at++) {
    const keyEnd = closingQuote(bytes, at, end);
    const key = keyEnd < 0 || bytes[keyEnd + 1] !== Char.colon ? undefined : readKey(bytes, at + 1, keyEnd - at - 1);
    if (key === undefined) return undefined;
    const valueAt = keyEnd + 2;
    const textEnd = closingQuote(bytes, valueAt, end);
    let value: string | number | undefined;
    if (textEnd >= 0) {
      value = readAscii(bytes, valueAt + 1, textEnd - valueAt - 1);
      at = textEnd + 1;
    } else {
      let number = 0;
      for (at = valueAt; (bytes[at] - Char.zero) >>> 0 < 10; at++) number = number * 10 + (bytes[at] - Char.zero);
      const digits = at - valueAt;
      if (digits === 1 || (digits > 1 && digits <= MOST_DIGITS && bytes[valueAt] !== Char.zero)) value = number;
    }
    if (value === undefined) return undefined;
    meta[key] = value;
    if (at === end - 1) return meta;
    if (bytes[at] !== Char.comma) return undefined;
  }
}
