// Keys are bytes in the file and text in the API. In a key that is not UTF-8, each byte past ASCII stands as a lone
// surrogate, as in Python's "surrogateescape", so that every key has a text which leads back to it.
import { concatBytes, decodeUtf8, encodeUtf8, newBytes, writeAscii } from '../bytes.js';
import { describeValue, fail } from '../errors.js';
import { arrayNameOf } from '../tensor/raw.js';

const ESCAPE_BASE = 0xdc00;
/** With the `u` flag, half of a surrogate pair does not match. */
const ESCAPED_BYTE = /([\udc80-\udcff])/u;

/** Gives a string with one character for each byte, so that these strings sort as LMDB sorts the keys. */
export function byteString(bytes: Uint8Array): string {
  let text = '';
  // In pieces, because arguments lie on the stack.
  for (let at = 0; at < bytes.length; at += 4096) {
    text += Reflect.apply(String.fromCharCode, undefined, bytes.length > 4096 ? bytes.subarray(at, at + 4096) : bytes);
  }
  return text;
}

/** The text that stands for a key. */
export function keyToText(key: Uint8Array): string {
  try {
    return decodeUtf8(key, 'a key');
  } catch {
    return byteString(key).replace(/[\x80-\xff]/g, (char) => String.fromCharCode(ESCAPE_BASE + char.charCodeAt(0)));
  }
}

/** The bytes of a key that is given as text or as bytes. */
export function textToKey(key: string | Uint8Array): Uint8Array {
  // By name, because under Jest's jsdom a Buffer is no instance of Uint8Array.
  if (arrayNameOf(key) === 'Uint8Array') return key as Uint8Array;
  if (typeof key !== 'string') fail('INVALID_ARGUMENT', `a key must be text or bytes; got ${describeValue(key)}`);
  const ascii = new Uint8Array(key.length);
  return writeAscii(key, ascii, 0) ? ascii : concatBytes(key.split(ESCAPED_BYTE).map(encodePiece));
}

/** Splitting puts the escaped bytes at the odd places. */
function encodePiece(piece: string, place: number): Uint8Array {
  return place % 2 === 0 ? encodeUtf8(piece) : Uint8Array.of(piece.charCodeAt(0) - ESCAPE_BASE);
}

/** The inverse of `byteString` for many strings, as views on one buffer. */
export function bytesOfStrings(strings: readonly string[]): Uint8Array[] {
  const { buffer } = newBytes(strings.reduce((sum, text) => sum + text.length, 0));
  let offset = 0;
  return strings.map((text) => {
    const bytes = new Uint8Array(buffer, offset, text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    offset += text.length;
    return bytes;
  });
}
