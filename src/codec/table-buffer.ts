import { encodeUtf8, SHORT_TEXT, writeAscii } from '../bytes.js';
import { checkLimit, LIMITS } from '../limits.js';

const FIRST_BYTES = 4096;
/** Past what was reserved there is always this much room, so a short text and its punctuation need no check. */
const SPARE_BYTES = 2 * SHORT_TEXT;

/** Growing memory for an offset table. It lies outside WASM, because a message's size is known only at its end. */
export class TableBuffer {
  bytes = new Uint8Array(FIRST_BYTES + SPARE_BYTES);
  words = new Int32Array(this.bytes.buffer);
  capacity = FIRST_BYTES;
  /** Views on the first bytes, by their length in 64 bytes, which saves 8% of a tiny round trip. */
  #views: Uint8Array[] = new Array(FIRST_BYTES / 64);

  /** Makes room for the first `end` bytes. This may replace `bytes` and `words`. */
  reserve(end: number): void {
    if (end > this.capacity) this.#grow(end);
  }

  /** Writes `text` as UTF-8 at `at`, and gives its end. */
  writeText(text: string, at: number): number {
    this.reserve(at);
    if (writeAscii(text, this.bytes, at)) return at + text.length;
    const encoded = encodeUtf8(text);
    this.reserve(at + encoded.length);
    this.bytes.set(encoded, at);
    return at + encoded.length;
  }

  /** Gives a view on the first `length` bytes. All lengths must be alike modulo 64. */
  firstBytes(length: number): Uint8Array {
    if (length >= FIRST_BYTES) return this.bytes.subarray(0, length);
    this.#views[length >> 6] ??= this.bytes.subarray(0, length);
    return this.#views[length >> 6];
  }

  #grow(end: number): void {
    checkLimit('headerBytes', end, 'the size of the offset table');
    this.capacity = Math.min(Math.ceil(end / 2) * 4, LIMITS.headerBytes);
    const bytes = new Uint8Array(this.capacity + SPARE_BYTES);
    bytes.set(this.bytes);
    this.bytes = bytes;
    this.#views = new Array(FIRST_BYTES / 64);
    this.words = new Int32Array(bytes.buffer);
  }
}
