// Chooses how an object is written. Where there is none to keep, the order is: `.meta` marked incomplete, the chunks,
// then the final `.meta`. So `.meta` either vouches for all the chunks, or says which may need removing.

import { fail } from '../errors.js';
import { LONE_FILE, META_FILE } from '../io/grid.js';
import { hasCode } from '../io/range-reader.js';
import { sameShape } from '../tensor/shape.js';
import { type ChunkSet, deleteAll, nameIn, namesIn } from './chunk-file.js';
import { encodeIncomplete, storedChunks } from './meta-file.js';
import { beginStaged } from './staged-writer.js';
import { inFile, readMetaBytes, readStart } from './stored-object.js';
import { leaveIncomplete, type ObjectWriter, type Write, writeMarker, writeMeta } from './write-marker.js';

function refuseExisting(isIncomplete: boolean): never {
  const what = isIncomplete ? 'an incomplete object, whose writer may still be at work' : 'an object';
  return fail('ALREADY_EXISTS', `the volume already holds ${what}; pass overwrite to replace it`);
}

/** Writes chunks under their final names. `leftover` is what an interrupted write of that kind left. */
async function beginInPlace(write: Write, leftover?: ChunkSet): Promise<ObjectWriter> {
  const { volume, id, grid, overwrite, signal } = write;
  const marker = writeMarker(write, META_FILE, (covered) => encodeIncomplete(id, covered));
  const checkAlone = async (): Promise<void> => {
    if (!(await marker.isOurs())) await leaveIncomplete(write, marker.grid);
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
    async put(index, parts, stop) {
      await marker.cover(index, checkAlone);
      const name = nameIn({ grid }, index);
      await inFile(name, stop, () => volume.write(name, parts, { overwrite: true, signal: stop }));
    },
    async finish(metaBytes) {
      await checkAlone();
      await writeMeta(write, metaBytes);
    },
  };
}

/** Starts a write: in place, or staged where there is an object to keep until the new one is whole. */
export async function beginWrite(write: Write): Promise<ObjectWriter> {
  const oldMeta = await readMetaBytes(write.volume, write.signal);
  if (!oldMeta && !(await readStart(write.volume, LONE_FILE, 1, write.signal))) return beginInPlace(write);
  const old = storedChunks(oldMeta);
  if (!write.overwrite) refuseExisting(old.isIncomplete);
  return (old.isIncomplete ? beginInPlace : beginStaged)(write, old.chunks);
}
