import { alignUp, encodeUtf8, newBytes, writeAscii } from '../bytes.js';

/** From this size, passing bytes on as a part of their own is cheaper than copying them. */
const VIEW_BYTES = 4096;

/** Little-endian output as parts to be written in order. Small things are gathered; large bytes stay views. */
export class PartWriter {
  /** Bytes so far, views included. */
  length = 0;
  #gathered = new Uint8Array(2048);
  #view = new DataView(this.#gathered.buffer);
  #used = 0;
  readonly #views: { at: number; bytes: Uint8Array }[] = [];

  /** Adds zeros, and returns a mark for `patch`. */
  skip(length: number): number {
    const mark = this.#used;
    this.#used += length;
    this.length += length;
    if (this.#used > this.#gathered.length) {
      const larger = newBytes(Math.ceil(this.#used * 1.5) + VIEW_BYTES);
      larger.set(this.#gathered);
      this.#gathered = larger;
      this.#view = new DataView(larger.buffer);
    }
    return mark;
  }

  /** Writes a 32-bit integer over skipped bytes. */
  patch(mark: number, value: number): void {
    this.#view.setInt32(mark, value, true);
  }

  align(multiple: number): void {
    this.skip(alignUp(this.length, multiple) - this.length);
  }

  u8(value: number): void {
    const mark = this.skip(1);
    this.#gathered[mark] = value;
  }

  u16(value: number): void {
    const mark = this.skip(2);
    this.#view.setUint16(mark, value, true);
  }

  i32(value: number): void {
    this.patch(this.skip(4), value);
  }

  i64(value: number | bigint): void {
    const mark = this.skip(8);
    if (typeof value === 'bigint') this.#view.setBigInt64(mark, value, true);
    else {
      this.patch(mark, value);
      this.patch(mark + 4, Math.floor(value / 2 ** 32));
    }
  }

  f64(value: number): void {
    const mark = this.skip(8);
    this.#view.setFloat64(mark, value, true);
  }

  /** Gathers bytes of any size, and returns their mark. */
  copy(bytes: Uint8Array): number {
    const mark = this.skip(bytes.length);
    this.#gathered.set(bytes, mark);
    return mark;
  }

  bytes(bytes: Uint8Array): void {
    if (bytes.length < VIEW_BYTES) this.copy(bytes);
    else {
      this.#views.push({ at: this.#used, bytes });
      this.length += bytes.length;
    }
  }

  /** Gathers text as UTF-8. */
  text(text: string): void {
    const mark = this.skip(text.length);
    if (writeAscii(text, this.#gathered, mark)) return;
    // UTF-8 is never shorter than the room already taken.
    const bytes = encodeUtf8(text);
    this.skip(bytes.length - text.length);
    this.#gathered.set(bytes, mark);
  }

  finish(): Uint8Array[] {
    const parts: Uint8Array[] = [];
    let start = 0;
    for (const { at, bytes } of this.#views) {
      if (at > start) parts.push(this.#gathered.subarray(start, at));
      parts.push(bytes);
      start = at;
    }
    if (this.#used > start) parts.push(this.#gathered.subarray(start, this.#used));
    return parts;
  }
}
