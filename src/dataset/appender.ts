// Writes a long file front to back in fixed memory, on other threads, while the caller makes the next bytes.
import { constants } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { systemCode } from '../node/io-error.js';
import { writeExactly } from './sync-file.js';

const CHUNK_BYTES = 2 * 2 ** 20;
const CHUNK_COUNT = 4;
/** Syncing along the way keeps the disk busy, so that the last sync has little left to do. */
const SYNC_BYTES = 16 * 2 ** 20;

const WASM_PAGE_BYTES = 2 ** 16;

/** A second handle on the file that goes past the page cache, and memory aligned as that needs. */
export interface DirectWriting {
  handle: FileHandle;
  memory: ArrayBuffer;
}

/** Filling the page cache takes longer than a fast disk does, and evicts the inputs. Only Linux offers the way past. */
export async function tryDirectWriting({ fd }: FileHandle): Promise<DirectWriting | undefined> {
  try {
    // No other memory in JavaScript is known to start on a page.
    const { buffer } = new WebAssembly.Memory({ initial: (CHUNK_COUNT * CHUNK_BYTES) / WASM_PAGE_BYTES });
    return { handle: await open(`/proc/self/fd/${fd}`, constants.O_WRONLY | constants.O_DIRECT), memory: buffer };
  } catch {
    return undefined;
  }
}

export class Appender {
  readonly #handle: FileHandle;
  readonly #direct: FileHandle | undefined;
  readonly #free: Uint8Array[];
  readonly #writes = new Set<Promise<void>>();
  #chunk: Uint8Array;
  #used = 0;
  #chunkOffset = 0;
  #syncedOffset = 0;
  #syncing: Promise<void> | undefined;
  #failure: unknown;

  constructor(handle: FileHandle, direct: DirectWriting | undefined) {
    this.#handle = handle;
    this.#direct = direct?.handle;
    const memory = direct?.memory ?? new ArrayBuffer(CHUNK_COUNT * CHUNK_BYTES);
    [this.#chunk, ...this.#free] = Array.from(
      { length: CHUNK_COUNT },
      (_, i) => new Uint8Array(memory, i * CHUNK_BYTES, CHUNK_BYTES),
    );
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
    await this.#write(this.#chunk.subarray(0, this.#used), this.#chunkOffset, false);
    this.#check();
  }

  /** Waits until nothing uses the file. */
  async close(): Promise<void> {
    await Promise.all(this.#writes);
    await this.#syncing;
    await this.#direct?.close();
  }

  #check(): void {
    if (this.#failure) throw this.#failure;
  }

  #sendChunk(): void {
    const full = this.#chunk;
    const spare = this.#free.pop();
    if (spare) {
      const write: Promise<void> = this.#write(full, this.#chunkOffset, true).then(() => {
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

  async #write(bytes: Uint8Array, offset: number, mayBeDirect: boolean): Promise<void> {
    const handle = (mayBeDirect && this.#direct) || this.#handle;
    try {
      for (let done = 0; done < bytes.length; ) {
        done += (await handle.write(bytes, done, bytes.length - done, offset + done)).bytesWritten;
      }
    } catch (error) {
      // A file system may refuse direct writes only now, or after a short one.
      if (mayBeDirect && systemCode(error) === 'EINVAL') return this.#write(bytes, offset, false);
      this.#failure ??= error;
    }
  }

  #syncSoon(): void {
    if (this.#syncing || this.#chunkOffset - this.#syncedOffset < SYNC_BYTES) return;
    this.#syncedOffset = this.#chunkOffset;
    // The system reports a failed write to one sync only, so this one's error must not be lost.
    this.#syncing = this.#handle.datasync().then(
      () => {
        this.#syncing = undefined;
      },
      (error) => {
        this.#failure ??= error;
      },
    );
  }
}
