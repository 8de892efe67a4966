import { LIMITS } from '../limits.js';
import { elementCount } from '../tensor/shape.js';
import { fileStillIs } from './stored-object.js';
import type { Volume } from './volume.js';

/** Where rows arrive in blocks, a marker is stored again each time that the tensor has grown this many times. */
const GRID_GROWTH = 8;

/**
 * A small file that a writer stores before any chunk. It tells the next writer which chunks may need removing, and
 * tells this one whether another has been there.
 */
export class WriteMarker {
  /** The chunks that it covers. */
  grid: readonly number[] = [];
  readonly #volume: Volume;
  readonly #name: string;
  readonly #encode: (grid: readonly number[]) => Uint8Array;
  readonly #signal: AbortSignal | undefined;
  #bytes: Uint8Array = new Uint8Array(0);
  #growing: Promise<void> = Promise.resolve();

  constructor(volume: Volume, name: string, encode: (grid: readonly number[]) => Uint8Array, signal?: AbortSignal) {
    this.#volume = volume;
    this.#name = name;
    this.#encode = encode;
    this.#signal = signal;
  }

  async store(grid: readonly number[], overwrite = true): Promise<void> {
    this.#signal?.throwIfAborted();
    this.grid = grid;
    this.#bytes = this.#encode(grid);
    await this.#volume.write(this.#name, [this.#bytes], { overwrite, signal: this.#signal });
  }

  /** Whether the file is still the one that this writer last stored. */
  isOurs(signal = this.#signal): Promise<boolean> {
    return fileStillIs(this.#volume, this.#name, this.#bytes, signal);
  }

  /** Widens the grid, if need be, to cover a chunk. `checkAlone` runs before the file is replaced. */
  cover(index: readonly number[], checkAlone: () => Promise<void>): Promise<void> {
    if (this.grid.length === 0) return this.#growing;
    this.#growing = this.#growing.then(async () => {
      if (index[0] < this.grid[0]) return;
      await checkAlone();
      const most = Math.floor(LIMITS.chunks / elementCount(this.grid.slice(1)));
      await this.store(this.grid.with(0, Math.min(index[0] * GRID_GROWTH, most)));
    });
    return this.#growing;
  }
}
