// Chooses how an object is written. Where there is none to keep, the order is: `.meta` marked incomplete, the chunks,
// then the final `.meta`. So `.meta` either vouches for all the chunks, or says which may need removing.
import { fail } from '../errors.js';
import { LONE_FILE, META_FILE } from '../io/grid.js';
import { hasCode } from '../io/range-reader.js';
import { sameShape } from '../tensor/shape.js';
import { type ChunkSet, deleteAll, nameIn, namesIn } from './chunk-set.js';
import { encodeIncomplete, storedChunks } from './meta-file.js';
import { StagedWriter } from './staged-writer.js';
import { inFile, readMetaBytes, readStart } from './stored-object.js';
import type { Volume } from './volume.js';
import { WriteMarker } from './write-marker.js';

const ID_BYTES = 16;

/** The steps of one write. */
export interface ObjectWriter {
  /** New with each write, and stored in `.meta`. */
  readonly id: Uint8Array;
  /** Stores the chunk at a place of the grid, or the only one. */
  put(index: readonly number[], parts: Uint8Array[], signal: AbortSignal | undefined): Promise<void>;
  /** Makes the chunks the volume's object, under this final `.meta`. */
  finish(metaBytes: Uint8Array): Promise<void>;
  /** Clears up after a failure, as far as that is safe and possible. */
  abandon?(): Promise<void>;
}

function refuseExisting(isIncomplete: boolean): never {
  const what = isIncomplete ? 'an incomplete object, whose writer may still be at work' : 'an object';
  return fail('ALREADY_EXISTS', `the volume already holds ${what}; pass overwrite to replace it`);
}

type Start = { volume: Volume; id: Uint8Array; grid: readonly number[]; overwrite: boolean; signal?: AbortSignal };

/** Writes chunks under their final names. `leftover` is what an interrupted write of that kind left. */
async function beginInPlace(
  { volume, id, grid, overwrite, signal }: Start,
  leftover?: ChunkSet,
): Promise<ObjectWriter> {
  const marker = new WriteMarker(volume, META_FILE, (covered) => encodeIncomplete(id, covered), signal);
  const checkAlone = async (): Promise<void> => {
    if (await marker.isOurs()) return;
    // The chunks may now be a mix of both writers', so the other's `.meta` must not stand either.
    await marker.store(marker.grid);
    fail('CHANGED', 'another writer replaced the object during this write; it is left marked as incomplete');
  };
  await marker.store(leftover?.grid ?? grid, overwrite).catch(async (error) => {
    if (!hasCode(error, 'ALREADY_EXISTS')) throw error;
    // A request that was retried finds its own first try.
    if (!(await marker.isOurs())) refuseExisting(false);
  });
  if (leftover) await deleteAll(volume, namesIn([leftover, { grid: [] }]), signal);
  if (!sameShape(marker.grid, grid)) {
    await checkAlone();
    await marker.store(grid);
  }
  return {
    id,
    async put(index, parts, stop) {
      await marker.cover(index, checkAlone);
      const name = nameIn({ grid }, index);
      await inFile(name, stop, () => volume.write(name, parts, { overwrite: true, signal: stop }));
    },
    async finish(metaBytes) {
      await checkAlone();
      await volume.write(META_FILE, [metaBytes], { overwrite: true, signal });
    },
  };
}

/** Starts a write. Where rows arrive in blocks, the first count of `grid` is only a guess. */
export async function beginWrite(
  volume: Volume,
  grid: readonly number[],
  { overwrite, signal }: { overwrite: boolean; signal?: AbortSignal },
): Promise<ObjectWriter> {
  const id = crypto.getRandomValues(new Uint8Array(ID_BYTES));
  const start = { volume, id, grid, overwrite, signal };
  const oldMeta = await readMetaBytes(volume, signal);
  if (!oldMeta && !(await readStart(volume, LONE_FILE, 1, signal))) return beginInPlace(start);
  const old = storedChunks(oldMeta);
  if (!overwrite) refuseExisting(old.isIncomplete);
  if (old.isIncomplete) return beginInPlace(start, old.chunks);
  const writer = new StagedWriter(volume, id, signal);
  await writer.begin(grid, old.chunks);
  return writer;
}
