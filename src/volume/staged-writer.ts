// Replaces an object so that the old one or the new one reads whole, wherever the write stops:
//   1. `.overwrite` lists the chunks that may be left over.
//   2. The new chunks are stored under staged names. Readers still see the old object.
//   3. `.meta` is replaced by its staged form. From here on readers see the new object.
//   4. The chunks are copied to their final names, and old ones that they do not replace are deleted.
//   5. `.meta` is replaced by its final form.
//   6. The staged chunks are deleted, and then `.overwrite`.
import { fail, withContext } from '../errors.js';
import { chunksInFlight, gridIndices, META_FILE } from '../io/grid.js';
import { RangeReader } from '../io/range-reader.js';
import { totalLength } from '../io/source.js';
import { runEach } from '../io/tasks.js';
import { LIMITS } from '../limits.js';
import { verifyChunk } from './chunk-file.js';
import { type ChunkSet, deleteAll, nameIn, namesIn, stageOf } from './chunk-set.js';
import { type CompleteMeta, encodeIncomplete, encodeStaged, parseMetaFile, storedChunks, sumAt } from './meta-file.js';
import { encodeOverwrite, OVERWRITE_FILE, parseOverwrite } from './overwrite-file.js';
import { fileStillIs, inFile, readMetaBytes, readStart } from './stored-object.js';
import { fileOf, quickCopyOf, type Volume } from './volume.js';
import { WriteMarker } from './write-marker.js';

const COPY_BLOCK_BYTES = 64 * 2 ** 20;
/** How long a failed write may spend on removing its chunks. The next overwrite removes what is left. */
const CLEAN_UP_MS = 10_000;

const distinct = (sets: readonly ChunkSet[]): ChunkSet[] => [
  ...new Map(sets.map((set) => [`${set.stage} ${set.grid}`, set])).values(),
];

export class StagedWriter {
  readonly id: Uint8Array;
  readonly #volume: Volume;
  readonly #signal: AbortSignal | undefined;
  readonly #stage: string;
  readonly #marker: WriteMarker;
  /** The size of each staged file that was started, by its name. */
  readonly #sizes = new Map<string, number>();
  /** The old object's chunks, and what interrupted writes left. */
  #others: ChunkSet[] = [];
  #hasInherited = false;
  #mayBeCommitted = false;

  constructor(volume: Volume, id: Uint8Array, signal: AbortSignal | undefined) {
    const stage = stageOf(id);
    const encode = (grid: readonly number[]) => encodeOverwrite(id, [{ grid, stage }, ...this.#others]);
    this.id = id;
    this.#volume = volume;
    this.#signal = signal;
    this.#stage = stage;
    this.#marker = new WriteMarker(volume, OVERWRITE_FILE, encode, signal);
  }

  /** Takes over from any earlier overwrite, and frees the room of its staged chunks unless they are the object. */
  async begin(grid: readonly number[], old: ChunkSet): Promise<void> {
    const [volume, signal] = [this.#volume, this.#signal];
    const inherited = parseOverwrite(await readStart(volume, OVERWRITE_FILE, LIMITS.headerBytes, signal));
    this.#hasInherited = inherited.length > 0;
    // A write that was stopped in step 4 has left chunks of its grid under final names too.
    this.#others = distinct([...inherited, old, { grid: old.grid }, { grid: [] }]);
    await this.#marker.store(grid);
    if (!this.#hasInherited) return;
    // Read again, now that the earlier writer can no longer commit, in case it was alive and just has.
    const live = storedChunks(await readMetaBytes(volume, signal)).chunks;
    const dead = this.#others.filter(({ stage }) => stage !== undefined && stage !== live.stage);
    await deleteAll(volume, namesIn(dead), signal);
    this.#others = distinct([...this.#others.filter((set) => !dead.includes(set)), { grid: live.grid }]);
    await this.#checkAlone();
    await this.#marker.store(grid);
  }

  async put(index: readonly number[], parts: Uint8Array[], signal: AbortSignal | undefined): Promise<void> {
    await this.#marker.cover(index, () => this.#checkAlone());
    const name = nameIn({ grid: this.#marker.grid, stage: this.#stage }, index);
    this.#sizes.set(name, totalLength(parts));
    await inFile(name, signal, () => this.#volume.write(name, parts, { overwrite: true, signal }));
  }

  async finish(metaBytes: Uint8Array): Promise<void> {
    const staged = encodeStaged(this.id, metaBytes);
    await this.#checkAlone();
    this.#signal?.throwIfAborted();
    // A write that fails may still have taken effect, or take it later.
    this.#mayBeCommitted = true;
    await this.#writeMeta(staged);
    try {
      await this.#moveIntoPlace(staged, metaBytes);
    } catch (error) {
      this.#signal?.throwIfAborted();
      throw withContext(error, 'the new object was stored, but moving its chunks into place failed; write it again');
    }
  }

  async abandon(): Promise<void> {
    if (this.#mayBeCommitted) return;
    const signal = AbortSignal.timeout(CLEAN_UP_MS);
    await deleteAll(this.#volume, this.#sizes.keys(), signal);
    if (!this.#hasInherited) await this.#removeMarker(signal);
  }

  async #moveIntoPlace(staged: Uint8Array, metaBytes: Uint8Array): Promise<void> {
    const [volume, signal] = [this.#volume, this.#signal];
    const { grid, record } = parseMetaFile(metaBytes) as CompleteMeta;
    const [largest] = this.#sizes.values();
    const places = [...gridIndices(grid)].entries();
    await runEach(places, { width: chunksInFlight(largest), signal }, ([place, index], stop) => {
      const [from, to] = [nameIn({ grid, stage: this.#stage }, index), nameIn({ grid }, index)];
      return inFile(to, stop, () => this.#copy(from, to, sumAt(record.checksums, place), stop));
    });
    const kept = namesIn([{ grid }]);
    const unused = [...namesIn(this.#others)].filter((name) => !kept.has(name));
    await deleteAll(volume, unused, signal);
    if (!(await fileStillIs(volume, META_FILE, staged, signal))) {
      // The chunks may now be a mix of both writers', so the other's `.meta` must not stand either.
      await this.#writeMeta(encodeIncomplete(this.id, grid));
      fail('CHANGED', 'another writer replaced the object during this write; it is left marked as incomplete');
    }
    await this.#writeMeta(metaBytes);
    await deleteAll(volume, this.#sizes.keys(), signal);
    await this.#removeMarker(signal);
  }

  async #copy(from: string, to: string, checksum: bigint, signal: AbortSignal): Promise<void> {
    if (await quickCopyOf(this.#volume)?.(from, to, signal)) return;
    const size = this.#sizes.get(from) as number;
    const reader = new RangeReader(fileOf(this.#volume, from), size);
    const parts: Uint8Array[] = [];
    for (let offset = 0; offset < size; offset += COPY_BLOCK_BYTES) {
      parts.push(await reader.peek(offset, Math.min(COPY_BLOCK_BYTES, size - offset), 0, signal));
    }
    verifyChunk(parts, checksum);
    await this.#volume.write(to, parts, { overwrite: true, signal });
  }

  #writeMeta(bytes: Uint8Array): Promise<void> {
    return this.#volume.write(META_FILE, [bytes], { overwrite: true, signal: this.#signal });
  }

  async #removeMarker(signal: AbortSignal | undefined): Promise<void> {
    if (await this.#marker.isOurs(signal)) await this.#volume.delete(OVERWRITE_FILE, { signal });
  }

  async #checkAlone(): Promise<void> {
    if (!(await this.#marker.isOurs())) fail('CHANGED', 'another writer began to replace the object during this write');
  }
}
