import { newBytes } from '../bytes.js';

/** Buffers that one read or write uses again and again. Filling fresh memory costs several times as much. */
export class BufferPool {
  readonly #free: ArrayBufferLike[] = [];

  /** Aligned for any dtype, and holding old bytes. */
  take(byteLength: number): Uint8Array {
    const buffer = this.#free.pop();
    return buffer && buffer.byteLength >= byteLength ? new Uint8Array(buffer, 0, byteLength) : newBytes(byteLength);
  }

  give({ buffer }: ArrayBufferView): void {
    this.#free.push(buffer);
  }
}
