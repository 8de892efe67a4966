import { CHECKSUM_MODES, type ChecksumMode } from '../codec/checksums.js';
import { checkSignal, fail, oneOf, TensorwireError } from '../errors.js';
import { Gather, type PartOptions } from '../io/gather.js';
import { type Crossing, chunksInFlight, countsOf, crossings, gridIndices, META_FILE } from '../io/grid.js';
import { type Indices, picksWithin, type RowPick, select } from '../io/rows.js';
import { checkTransfer, type TransferOptions } from '../io/source.js';
import type { StoredTensor } from '../io/stored-tensor.js';
import { runEach } from '../io/tasks.js';
import { warnUnknownOptions } from '../options.js';
import type { PickleOptions } from '../pickle/decode.js';
import type { PyInput, PyValue } from '../pickle/python-value.js';
import type { DType } from '../tensor/dtype.js';
import { byteLengthOf } from '../tensor/raw.js';
import type { Tensor } from '../tensor/types.js';
import type { Slice } from '../tensor/views.js';
import { verifyChunk } from './chunk-file.js';
import type { ObjectMeta } from './meta-entries.js';
import type { Layout } from './meta-file.js';
import {
  type Chunk,
  fileStillIs,
  foreignObject,
  inFile,
  ownObject,
  readMeta,
  type StoredObject,
  statedLayout,
} from './stored-object.js';
import { checkVolume, type Volume } from './volume.js';

export type ObjectInfo = {
  /** The writer's own entries. */
  meta: ObjectMeta;
  /** Whether `.meta` has a checksum of each chunk. Only our writer stores them. */
  checksums: boolean;
} & (
  | {
      dtype: DType;
      shape: number[];
      /** For each axis, the lengths of the chunks along it. */
      nsplits: number[][];
    }
  /** The value is not a tensor. */
  | { dtype: undefined; shape: undefined; nsplits: undefined }
);

export interface ReadObjectOptions extends TransferOptions {
  /** With numpy's meaning. Axes past the end are taken whole. */
  slices?: readonly Slice[];
  /** Rows to fetch, in the order that the result has them. `slices` may still cut the other axes. */
  indices?: Indices;
  /** `auto` verifies each chunk that is wanted whole; `require` fetches and verifies every chunk that is touched. */
  checksum?: ChecksumMode;
}

/** What `statObject` and `writeObject` give. */
export function objectInfo(layout: Layout | undefined, meta: ObjectMeta, checksums: boolean): ObjectInfo {
  return { ...(layout ?? { dtype: undefined, shape: undefined, nsplits: undefined }), meta, checksums };
}

/**
 * Tells what an object is, from `.meta` alone. A chunk is read only where another writer's `.meta` does not say.
 * @example
 * const { dtype, shape, meta } = await statObject(volume);
 */
export async function statObject(volume: Volume, options: { signal?: AbortSignal } = {}): Promise<ObjectInfo> {
  const signal = checkSignal(warnUnknownOptions('statObject', options, ['signal']).signal);
  checkVolume(volume);
  const { file } = await readMeta(volume, signal);
  const meta = await inFile(META_FILE, signal, async () => file.entries.meta());
  if (file.state === 'complete') return objectInfo(file.layout, meta, true);
  return objectInfo(statedLayout(file) ?? (await foreignObject({ volume, signal }, file)).layout, meta, false);
}

type PickedCrossing = Crossing & { picks?: RowPick[] };

/** The chunks along the first axis that hold any of the picked rows. */
function crossingsOfPicks(lengths: readonly number[], all: readonly RowPick[]): PickedCrossing[] {
  let edge = 0;
  return lengths.flatMap((count, index) => {
    const picks = picksWithin(all, edge, count);
    edge += count;
    return picks.length > 0 ? { index, range: { start: 0, step: 1, count }, origin: 0, picks } : [];
  });
}

/** `verified` says whether every byte of the result was compared with a checksum. */
async function readTensor(object: StoredObject, { dtype, shape, nsplits }: Layout, options: ReadObjectOptions) {
  const { ranges: wanted, picks: allPicks } = select(shape, options.slices ?? [], options.indices);
  const gather = new Gather(dtype, wanted, options.onProgress);
  const touched = wanted.map((range, axis): PickedCrossing[] =>
    axis === 0 && allPicks ? crossingsOfPicks(nsplits[0], allPicks) : crossings(nsplits[axis], range),
  );
  const largest = nsplits.map((lengths) => lengths.reduce((most, length) => Math.max(most, length), 0));
  const width = Math.max(2, chunksInFlight(byteLengthOf({ dtype, shape: largest })));
  let verified = true;
  await runEach(gridIndices(countsOf(touched)), { width, signal: options.signal }, async (at, signal) => {
    const parts = at.map((place, axis) => touched[axis][place]);
    const index = parts.map((part) => part.index);
    const ranges = parts.map(({ range }) => range);
    const picks = parts[0]?.picks;
    const { name, reader, stored, checksum } = (await object.chunk(index, signal)) as Chunk & { stored: StoredTensor };
    const share = { reader, stored, ranges, origin: parts.map(({ origin }) => origin), picks, signal };
    const hasAllRows = !picks || new Set(picks.map(({ row }) => row)).size === ranges[0].count;
    const isWhole = hasAllRows && ranges.every(({ count }, axis) => count === stored.shape[axis]);
    if (checksum !== undefined && (isWhole || options.checksum === 'require')) {
      return inFile(name, signal, () => gather.fetchWhole(share, (bytes) => verifyChunk(bytes, checksum)));
    }
    verified = false;
    return inFile(name, signal, () => gather.fetchSpans(share));
  });
  return { value: gather.result, verified };
}

/** No element leads to the chunks of an empty tensor, yet Python needs them. */
async function verifyEmpty(object: StoredObject, { nsplits }: Layout, signal: AbortSignal | undefined): Promise<void> {
  for (const index of gridIndices(countsOf(nsplits))) {
    const { name, reader, stored, checksum } = await object.chunk(index, signal);
    if (!stored || checksum === undefined) return;
    await inFile(name, signal, async () => verifyChunk([await reader.peek(0, stored.byteOffset, 0, signal)], checksum));
  }
}

async function readValue(object: StoredObject, options: ReadObjectOptions) {
  if (object.layout?.shape.includes(0) && !options.slices) await verifyEmpty(object, object.layout, options.signal);
  if (object.layout) return readTensor(object, object.layout, options);
  if (options.slices !== undefined || options.indices !== undefined)
    fail('INVALID_ARGUMENT', 'the object is not a tensor, so it has no slices and no rows');
  const { value, size, checksum } = (await object.chunk([], options.signal)) as Chunk & { stored?: undefined };
  options.onProgress?.({ done: size, total: size });
  return { value, verified: checksum !== undefined };
}

/** Reads `.meta` once, for several reads that must agree. Once the object is replaced, they fail with CHANGED. */
export async function openObject(volume: Volume, options: ReadObjectOptions, decoding?: PickleOptions) {
  checkVolume(volume);
  const { signal } = options;
  const checksum = oneOf('checksum', options.checksum, CHECKSUM_MODES);
  const { bytes, file } = await readMeta(volume, signal);
  const access = { volume, signal, decoding };
  const isReplaced = async () => bytes !== undefined && !(await fileStillIs(access, META_FILE, bytes));
  const changed = (cause?: unknown): never => fail('CHANGED', 'the object was replaced while it was being read', cause);
  const explain = async (error: unknown): Promise<never> => {
    // A chunk that seems missing or damaged may just belong to a newer write.
    const isDamage = error instanceof TensorwireError && error.code !== 'IO' && error.code !== 'INVALID_ARGUMENT';
    if (isDamage && (await isReplaced().catch(() => false))) changed(error);
    signal?.throwIfAborted();
    throw error;
  };
  const isOurs = file.state === 'complete';
  const object = isOurs
    ? ownObject(access, file, checksum !== 'skip')
    : await foreignObject(access, file).catch(explain);
  if (!isOurs && checksum === 'require') fail('CHECKSUM_MISMATCH', 'a checksum is required, but the object has none');
  // Another writer's single file describes itself, and its reader holds it to one version.
  const isSelfContained = !isOurs && file.grid.length === 0;
  return {
    info: () => objectInfo(object.layout, file.entries.meta(), isOurs),
    async read(wanted: PartOptions): Promise<PyInput> {
      const { value, verified } = await readValue(object, { ...wanted, checksum, signal }).catch(explain);
      if (!verified && !isSelfContained && (await isReplaced())) changed();
      return value;
    },
  };
}

const READ_OPTIONS = ['slices', 'indices', 'checksum', 'signal', 'onProgress'] as const;
const READ_HINTS = { rows: 'use indices, or slices for a range' };

/**
 * Reads the object on a volume, or a slice or some rows of it, as a copy in ordinary memory.
 * @example
 * const head = await readObject(volume, { slices: [[0, 10]] });
 * const neighbours = await readObject(volume, { indices: [90412, 7, 5113] });
 */
export function readObject(volume: Volume, options: ReadObjectOptions & { slices: readonly Slice[] }): Promise<Tensor>;
export function readObject(volume: Volume, options: ReadObjectOptions & { indices: Indices }): Promise<Tensor>;
export function readObject(volume: Volume, options?: ReadObjectOptions): Promise<PyValue>;
export async function readObject(volume: Volume, given: ReadObjectOptions = {}): Promise<PyValue> {
  const options = warnUnknownOptions('readObject', given, READ_OPTIONS, READ_HINTS);
  checkTransfer(options);
  return (await openObject(volume, options)).read(options) as Promise<PyValue>;
}
