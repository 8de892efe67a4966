// An object's `.meta`: a msgpack map. MaxFrame's entries lie between two of ours; docs/volumes.md specifies them.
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
import { MetaEntries, numberOf, type ObjectMeta, PICKLED_KEYS, packMeta } from './meta-entries.js';
import { decodeMap, encodeMap } from './msgpack-map.js';

const OWN_KEY = '.tensorwire';
const SUM_KEY = '.tensorwire.xxh3';
const VERSION = 1;
const SUM_BYTES = 8;
/** Its checksum, and its length in the pickle of `nsplits`. */
const MOST_BYTES_PER_CHUNK = 20;

export interface Layout {
  dtype: DType;
  shape: number[];
  nsplits: number[][];
}

/** What our writer records of the chunks. */
export interface Seal {
  /** Of a tensor's chunk, the bytes before the elements. Of any other value's, all the bytes. */
  headBytes: number;
  /** SUM_BYTES for each chunk, in C order. */
  checksums: Uint8Array;
}

/** `grid` counts, along each axis, the chunks that may be on the volume. It is empty where the object is not split. */
export type MetaFile = { grid: number[] } & (
  | { state: 'incomplete' }
  | { state: 'sealed'; entries: MetaEntries; layout: Layout | undefined; seal: Seal }
  /** Another writer's. NaN stands for a length that it did not know. */
  | { state: 'foreign'; entries: MetaEntries; layout: Partial<Layout> }
);

const sumView = (bytes: Uint8Array, place: number): DataView =>
  new DataView(bytes.buffer, bytes.byteOffset + place * SUM_BYTES, SUM_BYTES);

export const sumAt = (sums: Uint8Array, place: number): bigint => sumView(sums, place).getBigUint64(0, true);

export function packSums(sums: readonly bigint[]): Uint8Array {
  const bytes = new Uint8Array(sums.length * SUM_BYTES);
  for (const [place, sum] of sums.entries()) sumView(bytes, place).setBigUint64(0, sum, true);
  return bytes;
}

function encodeMetaFile(id: Uint8Array, own: object, entries: [string, unknown][]): Uint8Array {
  const pickled = entries.filter(([, value]) => value instanceof Uint8Array).map(([name]) => name);
  const bytes = encodeMap(
    [[OWN_KEY, { version: VERSION, id, ...own }], ...entries, [PICKLED_KEYS, pickled], [SUM_KEY, packSums([0n])]],
    META_FILE,
  );
  checkLimit('headerBytes', bytes.length, `the size of ${META_FILE}`);
  bytes.set(packSums([xxh3(bytes.subarray(0, -SUM_BYTES))]), bytes.length - SUM_BYTES);
  return bytes;
}

export function encodeIncomplete(id: Uint8Array, grid: readonly number[]): Uint8Array {
  return encodeMetaFile(id, { complete: false, grid }, []);
}

export function encodeSealed(id: Uint8Array, layout: Layout | undefined, seal: Seal, meta: ObjectMeta): Uint8Array {
  const described: [string, unknown][] = layout
    ? [
        ['shape', encodePickle(pyTuple(layout.shape))],
        ['dtype', encodeDTypePickle(layout.dtype)],
        ['nsplits', encodePickle(pyTuple(layout.nsplits.map(pyTuple)))],
      ]
    : [];
  return encodeMetaFile(id, { complete: true, ...seal }, [...described, ...packMeta(meta)]);
}

/** Refuses entries that would not fit beside the largest layout, so that a write does not fail at its last step. */
export function checkRoomFor(meta: ObjectMeta): void {
  const none = new Uint8Array(0);
  const trial = encodeSealed(none, { dtype: 'bool', shape: [], nsplits: [] }, { headBytes: 0, checksums: none }, meta);
  checkLimit('headerBytes', trial.length + LIMITS.chunks * MOST_BYTES_PER_CHUNK, `the room that ${META_FILE} needs`);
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

export const shapeOfSplits = (nsplits: readonly number[][]): number[] =>
  nsplits.map((lengths) => lengths.reduce((sum, length) => sum + length, 0));

/** The `grid` of chunks with these counts. */
export const gridOf = (counts: number[]): number[] => (counts.some((count) => count > 1) ? counts : []);

function readSealed(own: Record<string, unknown>, entries: MetaEntries): MetaFile {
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
  return { state: 'sealed', grid: gridOf(counts), entries, layout, seal: { headBytes, checksums } };
}

export function parseMetaFile(bytes: Uint8Array): MetaFile {
  checkLimit('headerBytes', bytes.length, 'the size of the file');
  const map = decodeMap(bytes, 'the file');
  const entries = new MetaEntries(map);
  // Either key marks the file as ours, so that damage to one cannot switch the checks off.
  if (!map.has(OWN_KEY) && !map.has(SUM_KEY)) {
    const layout = readLayout(entries);
    return { state: 'foreign', grid: gridOf(countsOf(layout.nsplits ?? [])), entries, layout };
  }
  const own = Object(map.get(OWN_KEY)) as Record<string, unknown>;
  if (typeof own.version === 'number' && own.version !== VERSION) {
    fail('UNSUPPORTED', `it has version ${own.version}, and this release reads version ${VERSION}`);
  }
  if (xxh3(bytes.subarray(0, -SUM_BYTES)) !== sumAt(bytes.subarray(-SUM_BYTES), 0)) {
    fail('CHECKSUM_MISMATCH', 'the file does not match its checksum');
  }
  if (own.version !== VERSION) fail('BAD_DATA', `${OWN_KEY} has no version`);
  if (own.complete === true) return readSealed(own, entries);
  const grid = checkShape(own.grid, 'BAD_DATA');
  checkChunkCount(grid);
  return { state: 'incomplete', grid };
}
