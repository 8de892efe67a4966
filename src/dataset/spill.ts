// Small values belong in leaf pages, in key order, which is known only after the last record. Until then they wait here.
import { closeSync, openSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { readExactly, writeExactly } from './sync-file.js';

const MEMORY_BYTES = 4 * 2 ** 20;
/** One name for all writers, so that the next removes it if a kill comes in the instant that it exists. */
const NAME = '.tensorwire-spill';

function openNameless(path: string): number {
  for (let attempt = 1; ; attempt++) {
    try {
      const fd = openSync(path, 'wx+', 0o600);
      rmSync(path, { force: true });
      return fd;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST' || attempt === 10) throw error;
      rmSync(path, { force: true });
    }
  }
}

/** Holds small values in memory, and past 4 MiB in a temporary file that has no name. */
export class Spill {
  readonly #path: string;
  readonly #tail = new Uint8Array(MEMORY_BYTES);
  #tailBytes = 0;
  #fileBytes = 0;
  #fd: number | undefined;

  /** `folder` is the dataset's own: the system's temporary folder is often memory. */
  constructor(folder: string) {
    this.#path = join(folder, NAME);
  }

  /** Keeps one value of `size` bytes, and returns its offset. */
  add(parts: readonly Uint8Array[], size: number): number {
    if (this.#tailBytes + size > MEMORY_BYTES) {
      this.#fd ??= openNameless(this.#path);
      writeExactly(this.#fd, this.#tail.subarray(0, this.#tailBytes), this.#fileBytes);
      this.#fileBytes += this.#tailBytes;
      this.#tailBytes = 0;
    }
    const offset = this.#fileBytes + this.#tailBytes;
    for (const part of parts) {
      this.#tail.set(part, this.#tailBytes);
      this.#tailBytes += part.length;
    }
    return offset;
  }

  /** Fills `target` with the value at `offset`. */
  copy(offset: number, target: Uint8Array): void {
    const inTail = offset - this.#fileBytes;
    if (inTail >= 0) target.set(this.#tail.subarray(inTail, inTail + target.length));
    else readExactly(this.#fd as number, target, offset, this.#path);
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }
}
