import { fail } from './errors.js';

/** A little-endian cursor over bytes from outside. Reading past the end is a TRUNCATED error, never a zero. */
export class ByteReader {
  readonly bytes: Uint8Array;
  readonly view: DataView;
  /** Names the data in errors, such as "the pickle". */
  readonly subject: string;
  position: number;

  constructor(bytes: Uint8Array, subject: string, position = 0) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.subject = subject;
    this.position = position;
  }

  get remaining(): number {
    return this.bytes.length - this.position;
  }

  /** Moves past `length` bytes and returns where they start, for a read through `view`. */
  skip(length: number): number {
    const start = this.position;
    if (!(length >= 0)) fail('BAD_DATA', `${this.subject} has a length of ${length} before offset ${start}`);
    if (length > this.bytes.length - start) {
      const found = Math.max(this.remaining, 0);
      fail('TRUNCATED', `${this.subject} ends early: expected ${length} bytes at offset ${start}, found ${found}`);
    }
    this.position = start + length;
    return start;
  }

  /** A view on the next `length` bytes. */
  take(length: number): Uint8Array {
    return new Uint8Array(this.view.buffer, this.view.byteOffset + this.skip(length), length);
  }

  u8(): number {
    return this.view.getUint8(this.skip(1));
  }

  u16(): number {
    return this.view.getUint16(this.skip(2), true);
  }

  u32(): number {
    return this.view.getUint32(this.skip(4), true);
  }

  i32(): number {
    return this.view.getInt32(this.skip(4), true);
  }

  /** A 64-bit length or count. Past 2^53 it is rounded, and so still fails any check against real bytes. */
  u64(): number {
    const start = this.skip(8);
    return this.view.getUint32(start, true) + this.view.getUint32(start + 4, true) * 2 ** 32;
  }
}
