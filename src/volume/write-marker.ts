import { fail } from '../errors.js';
import { META_FILE } from '../io/grid.js';
import { LIMITS } from '../limits.js';
import { elementCount } from '../tensor/shape.js';
import { encodeIncomplete } from './meta-file.js';
import { type Access, fileStillIs } from './stored-object.js';

/** One write of an object. */
export interface Write extends Access {
  /** New with each write, and stored in `.meta`. */
  id: Uint8Array;
  /** Where rows arrive in blocks, the first count is only a guess. */
  grid: readonly number[];
  overwrite: boolean;
}

/** The steps of one write. */
export interface ObjectWriter {
  /** Stores the chunk at a place of the grid, or the only one. */
  put(index: readonly number[], parts: Uint8Array[], signal: AbortSignal | undefined): Promise<void>;
  /** Makes the chunks the volume's object, under this final `.meta`. */
  finish(metaBytes: Uint8Array): Promise<void>;
  /** Clears up after a failure, as far as that is safe and possible. */
  abandon?(): Promise<void>;
}

/** Where rows arrive in blocks, a marker is stored again each time that the tensor has grown this many times. */
const GRID_GROWTH = 8;

/**
 * Keeps a small file that a writer stores before any chunk. It tells the next writer which chunks may need removing, and
 * tells this one whether another has been there.
 */
export function writeMarker(write: Write, name: string, encode: (grid: readonly number[]) => Uint8Array) {
  let bytes: Uint8Array = new Uint8Array(0);
  let growing = Promise.resolve();
  const marker = {
    /** The chunks that it covers. */
    grid: write.grid,
    async store(grid: readonly number[], overwrite = true): Promise<void> {
      write.signal?.throwIfAborted();
      marker.grid = grid;
      bytes = encode(grid);
      await write.volume.write(name, [bytes], { overwrite, signal: write.signal });
    },
    /** Whether the file is still the one that this writer last stored. */
    isOurs: (signal = write.signal): Promise<boolean> => fileStillIs({ ...write, signal }, name, bytes),
    /** Widens the grid, if need be, to cover a chunk. `checkAlone` runs before the file is replaced. */
    cover(index: readonly number[], checkAlone: () => Promise<void>): Promise<void> {
      growing = growing.then(async () => {
        if (marker.grid.length === 0 || index[0] < marker.grid[0]) return;
        await checkAlone();
        const most = Math.floor(LIMITS.chunks / elementCount(marker.grid.slice(1)));
        await marker.store(marker.grid.with(0, Math.min(index[0] * GRID_GROWTH, most)));
      });
      return growing;
    },
  };
  return marker;
}

/** Replaces `.meta`. */
export const writeMeta = ({ volume, signal }: Write, bytes: Uint8Array): Promise<void> =>
  volume.write(META_FILE, [bytes], { overwrite: true, signal });

/** Ends a write that met another. The chunks may be a mix of both writers', so the other's `.meta` must not stand. */
export async function leaveIncomplete(write: Write, grid: readonly number[]): Promise<never> {
  await writeMeta(write, encodeIncomplete(write.id, grid));
  return fail('CHANGED', 'another writer replaced the object during this write; it is left marked as incomplete');
}
