// An object's `.meta`: a msgpack map. MaxFrame's entries lie between two of ours; docs/format.md specifies them.
//   .tensorwire        first, so that a reader can tell from the file's start whether it has been replaced
//   shape, dtype, nsplits, the caller's entries, .pickled_keys
//   .tensorwire.xxh3   last: the file ends with the checksum of all before it
import { describeValue, fail } from '../errors.js';
import { checkChunkCount, countsOf, META_FILE } from '../io/grid.js';
import { xxh3 } from '../kernel/checksum.js';
import { checkLimit, LIMITS } from '../limits.js';
import { encodeDTypePickle, encodePickle } from '../pickle/index.js';
import { pyTuple } from '../pickle/python-value.js';
import type { DType } from '../tensor/dtype.js';
import { checkShape, formatShape, sameShape } from '../tensor/shape.js';
import { type ChunkSet, stageOf } from './chunk-file.js';
import { MetaEntries, numberOf, type ObjectMeta, PICKLED_KEYS, packMeta } from './meta-entries.js';
import { decodeMap, encodeMap } from './msgpack-map.js';

const OWN_KEY = '.tensorwire';
const SUM_KEY = '.tensorwire.xxh3';
const VERSION = 1;
/** Only the staged form has it, so that a release which knows nothing of staged chunks refuses just that form. */
const STAGED_VERSION = 2;
/** More than the staged form adds. */
const STAGED_BYTES = 1024;
const SUM_BYTES = 8;
/** Its checksum, and its length in the pickle of `nsplits`. */
const MOST_BYTES_PER_CHUNK = 20;

/** A tensor and its division into chunks. */
export interface Layout {
  dtype: DType;
  shape: number[];
  nsplits: number[][];
}

/** What our writer records of the chunks. */
export interface Written {
  /** Undefined where the value is not a tensor. */
  layout: Layout | undefined;
  /** Of a tensor's chunk, the bytes before the elements. Of any other value's, all the bytes. */
  headBytes: number;
  /** SUM_BYTES for each chunk, in C order. */
  checksums: Uint8Array;
}

/** Our `.meta` of a whole object. With `stage`, its chunks lie under their staged names. */
export interface CompleteMeta extends Written {
  state: 'complete';
  grid: number[];
  stage?: string;
  entries: MetaEntries;
}

/** `grid` counts, along each axis, the chunks that may be on the volume. It is empty where the object is not split. */
export type MetaFile = { grid: number[] } & (
  | { state: 'incomplete' }
  | CompleteMeta
  /** Another writer's. NaN stands for a length that it did not know. */
  | { state: 'foreign'; entries: MetaEntries; layout: Partial<Layout> }
);

const sumView = (bytes: Uint8Array, place: number): DataView =>
  new DataView(bytes.buffer, bytes.byteOffset + place * SUM_BYTES, SUM_BYTES);

/** The checksum of the chunk at a place in C order. */
export const sumAt = (sums: Uint8Array, place: number): bigint => sumView(sums, place).getBigUint64(0, true);

/** Checksums as `.meta` stores them. */
export function packSums(sums: readonly bigint[]): Uint8Array {
  const bytes = new Uint8Array(sums.length * SUM_BYTES);
  for (const [place, sum] of sums.entries()) sumView(bytes, place).setBigUint64(0, sum, true);
  return bytes;
}

function encodeMetaFile(id: Uint8Array, own: object, entries: [string, unknown][]): Uint8Array {
  const pickled = entries.filter(([, value]) => value instanceof Uint8Array).map(([name]) => name);
  const all = [[OWN_KEY, { version: VERSION, id, ...own }], ...entries, [PICKLED_KEYS, pickled]] as const;
  const bytes = encodeMap([...all, [SUM_KEY, packSums([0n])]], META_FILE);
  checkLimit('headerBytes', bytes.length, `the size of ${META_FILE}`);
  bytes.set(packSums([xxh3(bytes.subarray(0, -SUM_BYTES))]), bytes.length - SUM_BYTES);
  return bytes;
}

/** The `.meta` that goes before the chunks of a new object. */
export function encodeIncomplete(id: Uint8Array, grid: readonly number[]): Uint8Array {
  return encodeMetaFile(id, { complete: false, grid }, []);
}

/** Wraps a final `.meta`. It shows no shape or nsplits, so that MaxFrame does not join old chunks with new ones. */
export function encodeStaged(id: Uint8Array, final: Uint8Array): Uint8Array {
  return encodeMetaFile(id, { version: STAGED_VERSION, staged: final }, []);
}

/** The final `.meta` of an object. */
export function encodeComplete(id: Uint8Array, { layout, ...record }: Written, meta: ObjectMeta): Uint8Array {
  const described = layout && {
    shape: encodePickle(pyTuple(layout.shape)),
    dtype: encodeDTypePickle(layout.dtype),
    nsplits: encodePickle(pyTuple(layout.nsplits.map(pyTuple))),
  };
  return encodeMetaFile(id, { complete: true, ...record }, [...Object.entries(described ?? {}), ...packMeta(meta)]);
}

/** Refuses entries that would not fit beside the largest layout, so that a write does not fail at its last step. */
export function checkRoomFor(meta: ObjectMeta): void {
  const none = new Uint8Array(0);
  const layout: Layout = { dtype: 'bool', shape: [], nsplits: [] };
  const trial = encodeComplete(none, { layout, headBytes: 0, checksums: none }, meta);
  const room = trial.length + STAGED_BYTES + LIMITS.chunks * MOST_BYTES_PER_CHUNK;
  checkLimit('headerBytes', room, `the room that ${META_FILE} needs`);
}

/** Whole lengths, or NaN. */
function lengthsOf(value: unknown, name: string): number[] {
  if (!Array.isArray(value)) fail('BAD_DATA', `${name} must be a tuple of lengths; got ${describeValue(value)}`);
  return value.map((item) => {
    const length = numberOf(item) ?? -1;
    if (Number.isNaN(length) || (Number.isSafeInteger(length) && length >= 0)) return length + 0;
    return fail('BAD_DATA', `${name} must hold whole lengths of 0 or more; got ${describeValue(item)}`);
  });
}

function readLayout(entries: MetaEntries): Partial<Layout> {
  const [shape, nsplits] = [entries.value('shape'), entries.value('nsplits')];
  const layout: Partial<Layout> = { dtype: entries.dtype() };
  if (shape != null) {
    layout.shape = lengthsOf(shape, 'shape');
    checkShape(layout.shape.map((length) => length || 0));
  }
  if (nsplits != null) {
    if (!Array.isArray(nsplits)) fail('BAD_DATA', `nsplits must be a tuple of tuples; got ${describeValue(nsplits)}`);
    checkLimit('rank', nsplits.length, 'the number of axes');
    layout.nsplits = nsplits.map((lengths) => lengthsOf(lengths, 'nsplits'));
    if (checkChunkCount(countsOf(layout.nsplits)) === 0) fail('BAD_DATA', 'nsplits has an axis with no chunk');
  }
  return layout;
}

/** The shape that the chunks add up to. */
export const shapeOfSplits = (nsplits: readonly number[][]): number[] =>
  nsplits.map((lengths) => lengths.reduce((sum, length) => sum + length, 0));

/** The `grid` of chunks with these counts. */
export const gridOf = (counts: number[]): number[] => (counts.some((count) => count > 1) ? counts : []);

function readComplete(own: Record<string, unknown>, entries: MetaEntries): CompleteMeta {
  const { dtype, shape, nsplits } = readLayout(entries);
  const layout = dtype && shape && nsplits && { dtype, shape, nsplits };
  if (layout ? !sameShape(shapeOfSplits(layout.nsplits), layout.shape) : (dtype ?? shape ?? nsplits)) {
    fail('BAD_DATA', `its dtype, its nsplits and its shape ${formatShape(shape ?? [])} do not make a tensor`);
  }
  const counts = countsOf(nsplits ?? []);
  const expected = checkChunkCount(counts) * SUM_BYTES;
  const { checksums } = own;
  if (!(checksums instanceof Uint8Array) || checksums.length !== expected) {
    fail('BAD_DATA', `expected ${expected} bytes of checksums; got ${describeValue(Object(checksums).length)}`);
  }
  const [headBytes] = checkShape([own.headBytes], 'BAD_DATA');
  checkLimit(layout ? 'headerBytes' : 'messageBytes', headBytes, "the size of a chunk's head");
  return { state: 'complete', grid: gridOf(counts), entries, layout, headBytes, checksums };
}

function readStaged({ id, staged }: Record<string, unknown>): CompleteMeta {
  if (id instanceof Uint8Array && staged instanceof Uint8Array) {
    const final = parseMetaFile(staged, VERSION);
    if (final.state === 'complete') return { ...final, stage: stageOf(id) };
  }
  return fail('BAD_DATA', `version ${STAGED_VERSION} must hold an id and the staged ${META_FILE} of a whole object`);
}

/** Checks and reads a `.meta`, ours or another writer's. */
export function parseMetaFile(bytes: Uint8Array, newest = STAGED_VERSION): MetaFile {
  checkLimit('headerBytes', bytes.length, 'the size of the file');
  const map = decodeMap(bytes, 'the file');
  const entries = new MetaEntries(map);
  // Either key marks the file as ours, so that damage to one cannot switch the checks off.
  if (!map.has(OWN_KEY) && !map.has(SUM_KEY)) {
    const layout = readLayout(entries);
    return { state: 'foreign', grid: gridOf(countsOf(layout.nsplits ?? [])), entries, layout };
  }
  const own = Object(map.get(OWN_KEY)) as Record<string, unknown>;
  if (typeof own.version === 'number' && own.version !== VERSION && own.version !== newest) {
    fail('UNSUPPORTED', `it has version ${own.version}, and this release reads up to version ${newest}`);
  }
  if (xxh3(bytes.subarray(0, -SUM_BYTES)) !== sumAt(bytes.subarray(-SUM_BYTES), 0)) {
    fail('CHECKSUM_MISMATCH', 'the file does not match its checksum');
  }
  if (own.version === STAGED_VERSION) return readStaged(own);
  if (own.version !== VERSION) fail('BAD_DATA', `${OWN_KEY} has no version`);
  if (own.complete === true) return readComplete(own, entries);
  const grid = checkShape(own.grid, 'BAD_DATA');
  checkChunkCount(grid);
  return { state: 'incomplete', grid };
}

/** The chunks that a `.meta` stands for. One that is missing or cannot be read stands for `0,0.dat` alone. */
export function storedChunks(bytes: Uint8Array | undefined): { chunks: ChunkSet; isIncomplete: boolean } {
  try {
    const file = parseMetaFile(bytes ?? new Uint8Array(0));
    // Another writer may name its one file by its index, as in a grid of ones.
    const ones = file.state === 'foreign' && file.grid.length === 0 && file.layout.nsplits?.map(() => 1);
    const grid = ones ? (ones.length > 0 ? ones : [1]) : file.grid;
    const stage = file.state === 'complete' ? file.stage : undefined;
    return { chunks: { grid, stage }, isIncomplete: file.state === 'incomplete' };
  } catch {
    return { chunks: { grid: [] }, isIncomplete: false };
  }
}
