// Opens the object on a volume: what it is, and how to get at each chunk.

import { encodeUtf8, startsWith } from '../bytes.js';
import { fail, quote, withContext } from '../errors.js';
import { decodeFile } from '../formats/decode-file.js';
import { locateEnvelopeTensor, PART_MARK, readEnvelope } from '../formats/envelope.js';
import { viewSource } from '../io/byte-source.js';
import { chunkName, countsOf, gridPlace, LONE_FILE, META_FILE } from '../io/grid.js';
import { hasCode, RangeReader, unlessMissing } from '../io/range-reader.js';
import { type Described, denseAt, type StoredTensor } from '../io/stored-tensor.js';
import { checkLimit, LIMITS } from '../limits.js';
import type { PickleOptions } from '../pickle/decode.js';
import { isPyTensor, type PyInput } from '../pickle/python-value.js';
import { bytesOf } from '../tensor/raw.js';
import { checkShape, formatShape, sameShape } from '../tensor/shape.js';
import { nameIn, verifyChunk } from './chunk-file.js';
import { type Layout, type MetaFile, parseMetaFile, shapeOfSplits, sumAt } from './meta-file.js';
import { fileOf, type Volume } from './volume.js';

/** A chunk that is ready to be read: an array that `reader` has by ranges, or else a value of `size` stored bytes. */
export type Chunk = { name: string; reader: RangeReader; checksum?: bigint } & (
  | { stored: StoredTensor; isPart: boolean }
  | { stored?: undefined; value: PyInput; size: number }
);

/** The volume that a read or a write is on. `decoding` says how a value that is no tensor is read. */
export interface Access {
  volume: Volume;
  signal: AbortSignal | undefined;
  decoding?: PickleOptions;
}

/** An object's layout, and the way to its chunks. */
export interface StoredObject {
  /** Undefined where the value is not a tensor. */
  layout: Layout | undefined;
  /** A tensor's chunk, or with no index any other value. */
  chunk(index: readonly number[], signal: AbortSignal | undefined): Promise<Chunk>;
}

type MetaOf<State> = Extract<MetaFile, { state: State }>;

/** The start of our `.meta` holds an id that is new with every write. */
const META_START_BYTES = 1024;
/** More than the head of any envelope that holds one array. */
const FOREIGN_HEAD_BYTES = 4096;
const EMPTY_MAP = Uint8Array.of(0x80);

/** Runs `work`, and names the file in its errors. */
export async function inFile<T>(name: string, signal: AbortSignal | undefined, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    signal?.throwIfAborted();
    throw withContext(error, name === META_FILE ? name : `chunk ${quote(name)}`);
  }
}

/** A file's first bytes, or undefined where there is no such file. */
export function readStart(volume: Volume, name: string, length: number, signal: AbortSignal | undefined) {
  return unlessMissing(new RangeReader(fileOf(volume, name)).upTo(0, length, signal));
}

/** The bytes of `.meta`, or undefined where there is none. */
export const readMetaBytes = (volume: Volume, signal: AbortSignal | undefined): Promise<Uint8Array | undefined> =>
  readStart(volume, META_FILE, LIMITS.headerBytes + 1, signal);

/** Whether `.meta` or `.overwrite` still starts as it did. A writer replaces `.meta` before it touches a chunk in use. */
export async function fileStillIs({ volume, signal }: Access, name: string, bytes: Uint8Array): Promise<boolean> {
  const start = await readStart(volume, name, META_START_BYTES, signal);
  return start !== undefined && startsWith(start, bytes.subarray(0, META_START_BYTES));
}

/** Reads and parses `.meta`. An object with none is taken as having an empty one. */
export async function readMeta(volume: Volume, signal: AbortSignal | undefined) {
  return inFile(META_FILE, signal, async () => {
    const bytes = await readMetaBytes(volume, signal);
    const file = parseMetaFile(bytes ?? EMPTY_MAP);
    if (file.state === 'incomplete')
      fail('TRUNCATED', 'the object is incomplete: its writer was stopped, or is still at work');
    return { bytes, file };
  });
}

const shapeAt = ({ nsplits }: Layout, index: readonly number[]): number[] => index.map((at, axis) => nsplits[axis][at]);

/** Opens an object that we wrote. Its `.meta` says where every element lies. */
export function ownObject({ volume, decoding }: Access, file: MetaOf<'complete'>, verify: boolean): StoredObject {
  const { layout, grid, headBytes, checksums } = file;
  async function chunk(index: readonly number[], signal: AbortSignal | undefined): Promise<Chunk> {
    const name = nameIn(file, index);
    const checksum = verify ? sumAt(checksums, layout ? gridPlace(index, countsOf(layout.nsplits)) : 0) : undefined;
    const stored = layout && denseAt(headBytes, layout.dtype, shapeAt(layout, index));
    const reader = new RangeReader(fileOf(volume, name), headBytes + (stored?.byteLength ?? 0));
    if (stored) return { name, reader, checksum, stored, isPart: grid.length > 0 };
    return inFile(name, signal, async () => {
      const bytes = await reader.peek(0, headBytes, 0, signal);
      if (checksum !== undefined) verifyChunk([bytes], checksum);
      return { name, reader, checksum, value: readEnvelope(bytes, decoding), size: headBytes };
    });
  }
  return { layout, chunk };
}

/** Opens an envelope of which `.meta` has told nothing that can be relied on. */
function foreignChunk({ volume, signal, decoding }: Access, name: string): Promise<Chunk> {
  const reader = new RangeReader(fileOf(volume, name));
  const checkSize = (size = 0): void => checkLimit('messageBytes', size, 'the size of an envelope that is read whole');
  return inFile(name, signal, async () => {
    const head = await reader.readAhead(0, FOREIGN_HEAD_BYTES, signal);
    if (head.length < FOREIGN_HEAD_BYTES) reader.size ??= head.length;
    const found = locateEnvelopeTensor(head);
    if (found) {
      reader.expectSize(found.size);
      const isPart = startsWith(head, encodeUtf8(PART_MARK), found.stored.byteOffset - PART_MARK.length);
      return { name, reader, stored: found.stored, isPart };
    }
    checkSize(reader.size);
    const bytes = head.length === reader.size ? head : await reader.upTo(0, LIMITS.messageBytes + 1, signal);
    checkSize(bytes.length);
    const value = decodeFile(bytes, [], (file) => readEnvelope(file, decoding));
    if (!isPyTensor(value)) return { name, reader, value, size: bytes.length };
    // An array that lay within the pickle is read from memory as any other is from its file.
    const stored = denseAt(0, value.dtype, [...value.shape]);
    return { name, reader: new RangeReader(viewSource(bytesOf(value))), stored, isPart: false };
  });
}

function unsplit({ dtype, shape }: Described): Layout {
  return { dtype, shape: [...shape], nsplits: shape.map((length) => [length]) };
}

/** The one-file handler names its file 0,0.dat whatever the rank, and later ones by its index. */
async function loneObject(access: Access, rank: number | undefined): Promise<StoredObject> {
  const chunk = await foreignChunk(access, LONE_FILE).catch(async (error) => {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
    if (rank === undefined) throw withContext(error, 'the volume holds no object');
    return (await unlessMissing(foreignChunk(access, chunkName(Array(rank).fill(0))))) ?? Promise.reject(error);
  });
  if (chunk.stored && chunk.isPart) {
    fail('NOT_FOUND', `${LONE_FILE} is one chunk of a split tensor, and the .meta that lists the rest is missing`);
  }
  return { layout: chunk.stored && unsplit(chunk.stored), chunk: async () => chunk };
}

/** The layout of another writer's object, where its `.meta` alone gives it. `first` is the chunk that fills gaps. */
export function statedLayout({ layout, grid }: MetaOf<'foreign'>, first?: Described): Layout | undefined {
  const dtype = layout.dtype ?? first?.dtype;
  const shape = layout.shape;
  if (grid.length === 0 || !layout.nsplits) {
    return dtype && shape && !shape.some(Number.isNaN) ? unsplit({ dtype, shape }) : undefined;
  }
  const nsplits = layout.nsplits.map((lengths, axis) => {
    if (!lengths.some(Number.isNaN)) return lengths;
    if (lengths.length > 1)
      fail('UNSUPPORTED', `${META_FILE} does not know the lengths of the chunks along axis ${axis}`);
    return [first?.shape[axis] ?? shape?.[axis] ?? Number.NaN];
  });
  const summed = shapeOfSplits(nsplits);
  if (!dtype || summed.some(Number.isNaN)) return undefined;
  const stated = shape?.map((length, axis) => (Number.isNaN(length) ? summed[axis] : length));
  if (shape && stated && !sameShape(summed, stated)) {
    fail('BAD_DATA', `${META_FILE} has shape ${formatShape(shape)}, but its nsplits add up to ${formatShape(summed)}`);
  }
  return { dtype, shape: checkShape(summed, 'BAD_DATA'), nsplits };
}

/** Opens another writer's object. Each chunk's head is read, and checked against `.meta`. */
export async function foreignObject(access: Access, file: MetaOf<'foreign'>): Promise<StoredObject> {
  const { grid } = file;
  if (grid.length === 0) return loneObject(access, file.layout.nsplits?.length);
  const layout =
    statedLayout(file) ??
    statedLayout(file, (await foreignChunk(access, chunkName(grid.map(() => 0)))).stored) ??
    fail('BAD_DATA', `neither ${META_FILE} nor the first chunk describes a tensor of ${grid.length} axes`);
  async function chunk(index: readonly number[], signal: AbortSignal | undefined): Promise<Chunk> {
    const opened = await foreignChunk({ ...access, signal }, chunkName(index));
    const expected = layout.dtype + formatShape(shapeAt(layout, index));
    const found = opened.stored ? opened.stored.dtype + formatShape(opened.stored.shape) : 'no array';
    if (found !== expected) fail('BAD_DATA', `chunk ${quote(opened.name)}: expected ${expected}, found ${found}`);
    return opened;
  }
  return { layout, chunk };
}
