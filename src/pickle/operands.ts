// Reads the operands that take more than one step: text, lines and integers of any width.
import type { ByteReader } from '../byte-reader.js';
import { decodeUtf8, readAscii } from '../bytes.js';
import { fail, quote } from '../errors.js';
import { checkLimit } from '../limits.js';
import { pyInt } from './python-value.js';

/** Reads `length` bytes of UTF-8. */
export function readText(reader: ByteReader, length: number): string {
  const { bytes } = reader;
  const start = reader.skip(length);
  return (
    readAscii(bytes, start, length) ??
    decodeUtf8(bytes.subarray(start, start + length), `the pickled string at offset ${start}`)
  );
}

/** Python 2's `str` held both. ASCII is text, as Python 3 reads it; anything else, which that refuses, is bytes. */
export function readTextOrBytes(reader: ByteReader, length: number): string | Uint8Array {
  const bytes = reader.take(length);
  return bytes.every((byte) => byte < 0x80) ? decodeUtf8(bytes, 'a pickled string') : bytes;
}

/** Reads text up to a line feed, and passes that. */
export function readLine(reader: ByteReader): string {
  const end = reader.bytes.indexOf(0x0a, reader.position);
  const line = readText(reader, end < 0 ? reader.remaining + 1 : end - reader.position);
  reader.position++;
  return line;
}

/** Python 2 wrote an int of 33 to 64 bits as decimal text, under every protocol. */
export function readDecimal(reader: ByteReader): number | bigint {
  const start = reader.position;
  const line = readLine(reader);
  if (/^-?[1-9]\d{0,18}$/.test(line)) return pyInt(BigInt(line));
  return fail('BAD_DATA', `the pickled int at offset ${start} must be 1 to 19 decimal digits; got ${quote(line)}`);
}

/** Two's complement, low byte first. */
export function readInteger(reader: ByteReader, length: number): number | bigint {
  const { bytes } = reader;
  const start = reader.skip(length);
  if (length <= 6) {
    let value = length > 0 && bytes[start + length - 1] >= 0x80 ? -1 : 0;
    for (let at = start + length - 1; at >= start; at--) value = value * 256 + bytes[at];
    return value;
  }
  checkLimit('integerBytes', length, `the size of the pickled int at offset ${start}`);
  // By way of hex, which engines parse in linear time; shifting in a byte at a time is quadratic.
  let hex = '0x';
  for (let at = start + length - 1; at >= start; at--) hex += bytes[at].toString(16).padStart(2, '0');
  return pyInt(BigInt.asIntN(length * 8, BigInt(hex)));
}
