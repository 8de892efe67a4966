// Names the files of one write's chunks, and removes them.
import { chunkName, gridIndices, LONE_FILE } from '../io/grid.js';
import { runEach } from '../io/tasks.js';
import type { Volume } from './volume.js';

/** The chunks that one write may have put on a volume. */
export interface ChunkSet {
  /** For each axis, a count that the chunks do not exceed. Empty where the object is not split. */
  grid: readonly number[];
  /** Set where the chunks lie under staged names, beside those of the object that they replace. */
  stage?: string;
}

const STAGE_ID_BYTES = 8;
const DELETES_IN_FLIGHT = 16;

/** The word in the staged names of the write with this id. */
export const stageOf = (id: Uint8Array): string =>
  Array.from(id.subarray(0, STAGE_ID_BYTES), (byte) => byte.toString(16).padStart(2, '0')).join('');

/** The file that holds the chunk at a place of the grid. */
export function nameIn({ grid, stage }: ChunkSet, index: readonly number[]): string {
  const name = grid.length > 0 ? chunkName(index) : LONE_FILE;
  return stage === undefined ? name : `staged-${stage}-${name}`;
}

/** Every file that the sets may have. */
export function namesIn(sets: readonly ChunkSet[]): Set<string> {
  return new Set(sets.flatMap((set) => Array.from(gridIndices(set.grid), (index) => nameIn(set, index))));
}

/** Deletes files, several at a time. */
export function deleteAll(volume: Volume, names: Iterable<string>, signal: AbortSignal | undefined): Promise<void> {
  return runEach(names, { width: DELETES_IN_FLIGHT, signal }, (name, stop) => volume.delete(name, { signal: stop }));
}
