// Replaces an object so that the old one or the new one reads whole, wherever the write stops:
//   1. `.overwrite` lists the chunks that may be left over.
//   2. The new chunks are stored under staged names. Readers still see the old object.
//   3. `.meta` is replaced by its staged form. From here on readers see the new object.
//   4. The chunks are copied to their final names, and old ones that they do not replace are deleted.
//   5. `.meta` is replaced by its final form.
//   6. The staged chunks are deleted, and then `.overwrite`.

import { fail, withContext } from '../errors.js';
import { checkChunkCount, chunksInFlight, gridIndices, META_FILE } from '../io/grid.js';
import { RangeReader } from '../io/range-reader.js';
import { totalLength } from '../io/source.js';
import { runEach } from '../io/tasks.js';
import { LIMITS } from '../limits.js';
import { checkShape } from '../tensor/shape.js';
import { type ChunkSet, deleteAll, nameIn, namesIn, stageOf, verifyChunk } from './chunk-file.js';
import { type CompleteMeta, encodeStaged, parseMetaFile, storedChunks, sumAt } from './meta-file.js';
import { decodeMap, encodeMap } from './msgpack-map.js';
import { fileStillIs, inFile, readMetaBytes, readStart } from './stored-object.js';
import { fileOf, quickCopyOf, type Volume } from './volume.js';
import { leaveIncomplete, type ObjectWriter, type Write, writeMarker, writeMeta } from './write-marker.js';

// `.overwrite`: the marker of a write that replaces an object. It lists chunks that may be on the volume and that no
// `.meta` will account for. docs/format.md specifies it.
const OVERWRITE_FILE = '.overwrite';
const VERSION = 1;

/** The id comes first, so that the start of the file tells whose it is. */
function encodeOverwrite(id: Uint8Array, sets: readonly ChunkSet[]): Uint8Array {
  const chunks = sets.map(({ grid, stage }) => ({ grid, stage: stage ?? null }));
  return encodeMap(Object.entries({ version: VERSION, id, chunks }), OVERWRITE_FILE);
}

/** The chunks that the file lists. One that is missing or cannot be read lists none, and so blocks no write. */
function parseOverwrite(bytes: Uint8Array | undefined): ChunkSet[] {
  try {
    const map = decodeMap(bytes ?? new Uint8Array(0), OVERWRITE_FILE);
    if (map.get('version') !== VERSION) return [];
    return (map.get('chunks') as { grid: unknown; stage: unknown }[]).flatMap(({ grid: given, stage }) => {
      const grid = checkShape(given);
      checkChunkCount(grid);
      if (stage === null) return { grid };
      return typeof stage === 'string' && /^[\da-f]{16}$/.test(stage) ? { grid, stage } : [];
    });
  } catch {
    return [];
  }
}

const COPY_BLOCK_BYTES = 64 * 2 ** 20;
/** How long a failed write may spend on removing its chunks. The next overwrite removes what is left. */
const CLEAN_UP_MS = 10_000;

type StagedChunk = { name: string; size: number; checksum: bigint };

const distinct = (sets: readonly ChunkSet[]): ChunkSet[] => [
  ...new Map(sets.map((set) => [`${set.stage} ${set.grid}`, set])).values(),
];

/** Copies a chunk to its final name, through memory unless the volume has a quicker way. */
async function copyChunk(volume: Volume, from: StagedChunk, to: string, signal: AbortSignal): Promise<void> {
  if (await quickCopyOf(volume)?.(from.name, to, signal)) return;
  const reader = new RangeReader(fileOf(volume, from.name), from.size);
  const parts: Uint8Array[] = [];
  for (let offset = 0; offset < from.size; offset += COPY_BLOCK_BYTES) {
    parts.push(await reader.peek(offset, Math.min(COPY_BLOCK_BYTES, from.size - offset), 0, signal));
  }
  verifyChunk(parts, from.checksum);
  await volume.write(to, parts, { overwrite: true, signal });
}

/** Takes over from any earlier overwrite, and frees the room of its staged chunks unless they are the object. */
export async function beginStaged(write: Write, old: ChunkSet): Promise<ObjectWriter> {
  const { volume, id, signal } = write;
  const stage = stageOf(id);
  /** The size of each staged file that was started, by its name. */
  const sizes = new Map<string, number>();
  let mayBeCommitted = false;
  const inherited = parseOverwrite(await readStart(volume, OVERWRITE_FILE, LIMITS.headerBytes, signal));
  // The old object's chunks, and what interrupted writes left. One that stopped in step 4 used final names too.
  let others = distinct([...inherited, old, { grid: old.grid }, { grid: [] }]);
  const marker = writeMarker(write, OVERWRITE_FILE, (grid) => encodeOverwrite(id, [{ grid, stage }, ...others]));

  async function checkAlone(): Promise<void> {
    if (!(await marker.isOurs())) fail('CHANGED', 'another writer began to replace the object during this write');
  }

  async function removeStaged(stop: AbortSignal | undefined, withMarker: boolean): Promise<void> {
    await deleteAll(volume, sizes.keys(), stop);
    if (withMarker && (await marker.isOurs(stop))) await volume.delete(OVERWRITE_FILE, { signal: stop });
  }

  async function moveIntoPlace(staged: Uint8Array, metaBytes: Uint8Array): Promise<void> {
    const { grid, checksums } = parseMetaFile(metaBytes) as CompleteMeta;
    const [largest] = sizes.values();
    const places = [...gridIndices(grid)].entries();
    await runEach(places, { width: chunksInFlight(largest), signal }, ([place, index], stop) => {
      const [name, to] = [nameIn({ grid, stage }, index), nameIn({ grid }, index)];
      const from = { name, size: sizes.get(name) as number, checksum: sumAt(checksums, place) };
      return inFile(to, stop, () => copyChunk(volume, from, to, stop));
    });
    const kept = namesIn([{ grid }]);
    const unused = [...namesIn(others)].filter((name) => !kept.has(name));
    await deleteAll(volume, unused, signal);
    if (!(await fileStillIs(write, META_FILE, staged))) await leaveIncomplete(write, grid);
    await writeMeta(write, metaBytes);
    await removeStaged(signal, true);
  }

  await marker.store(write.grid);
  if (inherited.length > 0) {
    // Read again, now that the earlier writer can no longer commit, in case it was alive and just has.
    const live = storedChunks(await readMetaBytes(volume, signal)).chunks;
    const dead = others.filter((set) => set.stage !== undefined && set.stage !== live.stage);
    await deleteAll(volume, namesIn(dead), signal);
    others = distinct([...others.filter((set) => !dead.includes(set)), { grid: live.grid }]);
    await checkAlone();
    await marker.store(write.grid);
  }
  return {
    async put(index, parts, stop) {
      await marker.cover(index, checkAlone);
      const name = nameIn({ grid: marker.grid, stage }, index);
      sizes.set(name, totalLength(parts));
      await inFile(name, stop, () => volume.write(name, parts, { overwrite: true, signal: stop }));
    },
    async finish(metaBytes) {
      const staged = encodeStaged(id, metaBytes);
      await checkAlone();
      signal?.throwIfAborted();
      // A write that fails may still have taken effect, or take it later.
      mayBeCommitted = true;
      await writeMeta(write, staged);
      await moveIntoPlace(staged, metaBytes).catch((error) => {
        signal?.throwIfAborted();
        throw withContext(error, 'the new object was stored, but moving its chunks into place failed; write it again');
      });
    },
    async abandon() {
      if (!mayBeCommitted) await removeStaged(AbortSignal.timeout(CLEAN_UP_MS), inherited.length === 0);
    },
  };
}
