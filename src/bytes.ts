import { describeValue, fail, quote } from './errors.js';

/** Whatever can be read as bytes without a copy. */
export type Bytes = ArrayBufferView | ArrayBufferLike;

/** A byte view on the same memory. */
export function asBytes(value: Bytes, subject = 'the input'): Uint8Array {
  // An empty one may be detached, which only a new view shows.
  if (value instanceof Uint8Array && value.length > 0) return value;
  try {
    if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
    if (/^\[object (Shared)?ArrayBuffer]$/.test(Object.prototype.toString.call(value))) return new Uint8Array(value);
  } catch (cause) {
    fail('INVALID_ARGUMENT', `${subject} is detached: it was transferred, or its memory has grown`, cause);
  }
  return fail('INVALID_ARGUMENT', `${subject} must be a Uint8Array or an ArrayBuffer; got ${describeValue(value)}`);
}

/** A DataView on the same memory. */
export const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

/** The u32 at a byte offset. Bytes past the end count as 0. */
export const u32At = (bytes: Uint8Array, at: number): number =>
  (bytes[at] | (bytes[at + 1] << 8) | (bytes[at + 2] << 16) | (bytes[at + 3] << 24)) >>> 0;

/** Whether other threads may see the buffer. By tag, because the SharedArrayBuffer global is missing on most pages. */
export function isShared(buffer: ArrayBufferLike): boolean {
  return buffer[Symbol.toStringTag] === 'SharedArrayBuffer';
}

/** Zeroed ordinary memory; the engine's refusal becomes a typed error. */
export function newBytes(byteLength: number): Uint8Array<ArrayBuffer> {
  try {
    return new Uint8Array(byteLength);
  } catch (cause) {
    return fail('LIMIT_EXCEEDED', `this runtime cannot allocate ${byteLength} bytes in one buffer`, cause);
  }
}

/** A copy in an unshared buffer of its own. `slice` would not do: a Node Buffer's is a view. */
export function copyOf(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  const copy = newBytes(bytes.length);
  copy.set(bytes);
  return copy;
}

/** The bytes themselves, or a copy where they are shared: web APIs refuse or garble shared views. */
export function unshared(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  return isShared(bytes.buffer) ? copyOf(bytes) : (bytes as Uint8Array<ArrayBuffer>);
}

/** Joins the parts in a buffer of their own. */
export function concatBytes(parts: readonly Uint8Array[]): Uint8Array<ArrayBuffer> {
  const whole = newBytes(parts.reduce((sum, part) => sum + part.length, 0));
  let offset = 0;
  for (const part of parts) {
    whole.set(part, offset);
    offset += part.length;
  }
  return whole;
}

/** Whether `prefix` stands at `at` of `bytes`. */
export function startsWith(bytes: Uint8Array, prefix: ArrayLike<number>, at = 0): boolean {
  for (let i = 0; i < prefix.length; i++) if (bytes[at + i] !== prefix[i]) return false;
  return true;
}

/** Rounds up to a multiple. It is exact up to 2^53, unlike the 32-bit mask trick. */
export function alignUp(size: number, multiple: number): number {
  return Math.ceil(size / multiple) * multiple;
}

/** Up to this length a loop over ASCII beats the fixed cost of a call to TextDecoder or TextEncoder. */
export const SHORT_TEXT = 64;
/** One array of character codes for each length, since `apply` takes all of an array. */
const codesByLength: number[][] = [];

/** Gives `length` bytes from `start` on as text if they are short and ASCII, and otherwise undefined. */
export function readAscii(bytes: Uint8Array, start: number, length: number): string | undefined {
  if (length > SHORT_TEXT) return undefined;
  codesByLength[length] ??= Array.from({ length }, () => 0);
  const codes = codesByLength[length];
  let allBits = 0;
  for (let i = 0; i < length; i++) {
    codes[i] = bytes[start + i];
    allBits |= codes[i];
  }
  return allBits < 0x80 ? String.fromCharCode.apply(null, codes) : undefined;
}

/** Writes `text` at `at` if it is short and ASCII, and says whether it was. If not, those bytes may hold anything. */
export function writeAscii(text: string, target: Uint8Array, at: number): boolean {
  const { length } = text;
  if (length > SHORT_TEXT) return false;
  let allBits = 0;
  for (let i = 0; i < length; i++) {
    const code = text.charCodeAt(i);
    target[at + i] = code;
    allBits |= code;
  }
  return allBits < 0x80;
}

// Made on first use, so that importing works where the globals are missing, as under jsdom.
let decoder: TextDecoder | undefined;
let encoder: TextEncoder | undefined;

/** Strict UTF-8: a leading BOM is kept, and bad bytes are refused. */
export function decodeUtf8(bytes: Uint8Array, subject: string): string {
  const ascii = readAscii(bytes, 0, bytes.length);
  if (ascii !== undefined) return ascii;
  decoder ??= new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });
  try {
    return decoder.decode(unshared(bytes));
  } catch (cause) {
    return fail('BAD_DATA', `${subject} is not valid UTF-8`, cause);
  }
}

/** Strict UTF-8: a lone surrogate is refused, where TextEncoder would replace it. */
export function encodeUtf8(text: string): Uint8Array<ArrayBuffer> {
  if (!text.isWellFormed()) fail('INVALID_ARGUMENT', `${quote(text)} has a lone surrogate, which UTF-8 cannot hold`);
  encoder ??= new TextEncoder();
  return encoder.encode(text) as Uint8Array<ArrayBuffer>;
}
