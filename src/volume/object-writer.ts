// The order of a write: `.meta` marked incomplete, old chunks away, new chunks, then the final `.meta`.
// At every moment `.meta` either vouches for all the chunks, or tells the next writer which may need removing.
import { fail } from '../errors.js';
import { chunkName, gridIndices, LONE_FILE, META_FILE } from '../io/grid.js';
import { hasCode } from '../io/range-reader.js';
import { runEach } from '../io/tasks.js';
import { LIMITS } from '../limits.js';
import { elementCount, sameShape } from '../tensor/shape.js';
import type { ObjectMeta } from './meta-entries.js';
import { encodeIncomplete, encodeSealed, type Layout, parseMetaFile, type Seal } from './meta-file.js';
import { inFile, metaStillIs, readMetaBytes, readStart } from './stored-object.js';
import type { Volume } from './volume.js';

const ID_BYTES = 16;
const DELETES_IN_FLIGHT = 16;
/** Where rows arrive in blocks, the mark is rewritten each time that the tensor has grown this many times. */
const GRID_GROWTH = 4;

/** The chunks that an old `.meta` stands for. One that cannot be read stands for none. */
function oldChunks(bytes: Uint8Array | undefined): { grid: number[]; loneName?: string; isIncomplete?: boolean } {
  try {
    const file = parseMetaFile(bytes ?? new Uint8Array(0));
    const rank = file.state === 'foreign' && file.grid.length === 0 ? file.layout.nsplits?.length : undefined;
    const loneName = rank === undefined ? undefined : chunkName(Array(rank).fill(0));
    return { grid: file.grid, loneName, isIncomplete: file.state === 'incomplete' };
  } catch {
    return { grid: [] };
  }
}

export class ObjectWriter {
  readonly #volume: Volume;
  readonly #signal: AbortSignal | undefined;
  readonly #id = crypto.getRandomValues(new Uint8Array(ID_BYTES));
  #grid: readonly number[] = [];
  /** The incomplete `.meta` that this writer last stored. */
  #mark: Uint8Array = new Uint8Array(0);
  #growing: Promise<void> = Promise.resolve();

  constructor(volume: Volume, signal: AbortSignal | undefined) {
    this.#volume = volume;
    this.#signal = signal;
  }

  async begin(grid: readonly number[], overwrite: boolean): Promise<void> {
    const [volume, signal] = [this.#volume, this.#signal];
    const oldMeta = await readMetaBytes(volume, signal);
    const exists = oldMeta !== undefined || (await readStart(volume, LONE_FILE, 1, signal)) !== undefined;
    const old = oldChunks(oldMeta);
    const refuse = (): never => {
      const what = old.isIncomplete ? 'an incomplete object, whose writer may still be at work' : 'an object';
      return fail('ALREADY_EXISTS', `the volume already holds ${what}; pass overwrite to replace it`);
    };
    if (exists && !overwrite) refuse();
    this.#grid = grid;
    try {
      await this.#storeMark(exists ? old.grid : grid, overwrite);
    } catch (error) {
      if (!hasCode(error, 'ALREADY_EXISTS')) throw error;
      // A request that was retried finds its own first try.
      if (!(await metaStillIs(volume, this.#mark, signal))) refuse();
    }
    if (!exists) return;
    const names = new Set([LONE_FILE, old.loneName ?? LONE_FILE]);
    if (old.grid.length > 0) for (const index of gridIndices(old.grid)) names.add(chunkName(index));
    await runEach(names, { width: DELETES_IN_FLIGHT, signal }, (name, stop) => volume.delete(name, { signal: stop }));
    if (!sameShape(old.grid, grid)) await this.#replaceMark(grid);
  }

  /** Stores the chunk at a place of the grid, or the only one. */
  async put(index: readonly number[], parts: Uint8Array[], signal: AbortSignal | undefined): Promise<void> {
    const isSplit = this.#grid.length > 0;
    if (isSplit && index[0] >= this.#grid[0]) {
      const most = Math.floor(LIMITS.chunks / elementCount(this.#grid.slice(1)));
      const grid = this.#grid.with(0, Math.min(index[0] * GRID_GROWTH, most));
      this.#grid = grid;
      this.#growing = this.#growing.then(() => this.#replaceMark(grid));
    }
    await this.#growing;
    const name = isSplit ? chunkName(index) : LONE_FILE;
    await inFile(name, signal, () => this.#volume.write(name, parts, { overwrite: true, signal }));
  }

  async finish(layout: Layout | undefined, seal: Seal, meta: ObjectMeta): Promise<void> {
    const bytes = encodeSealed(this.#id, layout, seal, meta);
    await this.#checkAlone();
    await this.#volume.write(META_FILE, [bytes], { overwrite: true, signal: this.#signal });
  }

  async #storeMark(grid: readonly number[], overwrite: boolean): Promise<void> {
    this.#signal?.throwIfAborted();
    this.#mark = encodeIncomplete(this.#id, grid);
    await this.#volume.write(META_FILE, [this.#mark], { overwrite, signal: this.#signal });
  }

  async #replaceMark(grid: readonly number[]): Promise<void> {
    await this.#checkAlone();
    await this.#storeMark(grid, true);
  }

  async #checkAlone(): Promise<void> {
    if (await metaStillIs(this.#volume, this.#mark, this.#signal)) return;
    // The chunks may now be a mix of both writers', so the other's `.meta` must not stand either.
    await this.#storeMark(this.#grid, true);
    fail('CHANGED', 'another writer replaced the object during this write; it is left marked as incomplete');
  }
}
