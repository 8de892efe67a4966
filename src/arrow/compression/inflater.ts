// A compressed Arrow buffer is its inflated length as 64 bits, or -1 if it was left as it is, and then its frames.
// https://arrow.apache.org/docs/format/Columnar.html#compression
import { ByteReader } from '../../byte-reader.js';
import { fail, wholeNumber } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { inflateLz4 } from './lz4.js';
import { inflateZstd } from './zstd.js';

/** By Arrow's CompressionType. */
const CODECS = [inflateLz4, inflateZstd];

type Decompress = (frames: Uint8Array, byteLength: number) => Uint8Array;

/** The function that inflates Arrow's CompressionType of this number. */
export function compressionOf(type: number): Decompress {
  return CODECS[type] ?? fail('UNSUPPORTED', `expected LZ4 or Zstandard; got Arrow compression number ${type}`);
}

/** Inflates the buffers of one file, within one cap for them all. */
export class Inflater {
  readonly #maxBytes: number;
  #total = 0;

  constructor(maxBytes: number = LIMITS.inflatedBytes) {
    this.#maxBytes = wholeNumber('maxBytes', maxBytes);
  }

  inflate(buffer: Uint8Array, decompress: Decompress): Uint8Array {
    if (buffer.length === 0) return buffer;
    const reader = new ByteReader(buffer, 'a compressed Arrow buffer');
    const byteLength = reader.u32() + reader.i32() * 2 ** 32;
    const frames = reader.take(reader.remaining);
    if (byteLength === -1) return frames;
    if (byteLength < 0) fail('BAD_DATA', `a compressed Arrow buffer states a length of ${byteLength}`);
    this.#total += byteLength;
    if (this.#total <= this.#maxBytes) return decompress(frames, byteLength);
    const limit = `the maxBytes limit of ${this.#maxBytes}`;
    return fail('LIMIT_EXCEEDED', `the data inflates to ${this.#total} bytes or more, past ${limit}`);
  }
}
