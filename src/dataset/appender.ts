// Writes a long file front to back in fixed memory, on other threads, while the caller makes the next bytes.

import type { FileHandle } from 'node:fs/promises';
import { writeAll } from '../node/atomic.js';
import { writeExactly } from './sync-file.js';

const CHUNK_BYTES = 2 * 2 ** 20;
const CHUNK_COUNT = 4;
/** Syncing along the way keeps the disk busy, so that the last sync has little left to do. */
const SYNC_BYTES = 16 * 2 ** 20;

/** Collects bytes in a few buffers, and writes each full one in the background. */
export class Appender {
  readonly #handle: FileHandle;
  readonly #free: Uint8Array[];
  readonly #writes = new Set<Promise<void>>();
  #chunk: Uint8Array;
  #used = 0;
  #chunkOffset = 0;
  #syncedOffset = 0;
  #syncing: Promise<void> | undefined;
  #failure: unknown;

  constructor(handle: FileHandle) {
    this.#handle = handle;
    [this.#chunk, ...this.#free] = Array.from({ length: CHUNK_COUNT }, () => new Uint8Array(CHUNK_BYTES));
  }

  get offset(): number {
    return this.#chunkOffset + this.#used;
  }

  /** Copies `bytes` at once. */
  append(bytes: Uint8Array): void {
    let rest = bytes;
    while (rest.length >= CHUNK_BYTES - this.#used) {
      const room = CHUNK_BYTES - this.#used;
      this.#chunk.set(rest.subarray(0, room), this.#used);
      rest = rest.subarray(room);
      this.#sendChunk();
    }
    this.#chunk.set(rest, this.#used);
    this.#used += rest.length;
  }

  /** Waits for a spare chunk. Without one, `append` blocks the thread while it writes. */
  async ready(): Promise<void> {
    if (this.#free.length === 0 && this.#writes.size > 0) await Promise.race(this.#writes);
    this.#check();
  }

  /** Writes what is left. */
  async flush(): Promise<void> {
    await this.close();
    await this.#write(this.#chunk.subarray(0, this.#used), this.#chunkOffset);
    this.#check();
  }

  /** Waits until nothing uses the file. */
  async close(): Promise<void> {
    await Promise.all(this.#writes);
    await this.#syncing;
  }

  #check(): void {
    if (this.#failure) throw this.#failure;
  }

  #sendChunk(): void {
    const full = this.#chunk;
    const spare = this.#free.pop();
    if (spare) {
      const write: Promise<void> = this.#write(full, this.#chunkOffset).then(() => {
        this.#writes.delete(write);
        this.#free.push(full);
        this.#syncSoon();
      });
      this.#writes.add(write);
      this.#chunk = spare;
    } else {
      writeExactly(this.#handle.fd, full, this.#chunkOffset);
    }
    this.#chunkOffset += CHUNK_BYTES;
    this.#used = 0;
  }

  #write(bytes: Uint8Array, offset: number): Promise<unknown> {
    return writeAll(this.#handle, [bytes], offset).catch((error) => (this.#failure ??= error));
  }

  #syncSoon(): void {
    if (this.#syncing || this.#chunkOffset - this.#syncedOffset < SYNC_BYTES) return;
    this.#syncedOffset = this.#chunkOffset;
    // The system reports a failed write to one sync only, so this one's error must not be lost.
    const synced = this.#handle.datasync().catch((error) => (this.#failure ??= error));
    this.#syncing = synced.then(() => (this.#syncing = undefined));
  }
}
