// Opens the object on a volume: what it is, and how to get at each chunk.
import { startsWith } from '../bytes.js';
import { fail, quote, withContext } from '../errors.js';
import { decodeEnvelope } from '../formats/envelope.js';
import { chunkName, countsOf, gridPlace, LONE_FILE, META_FILE } from '../io/grid.js';
import { hasCode, RangeReader } from '../io/range-reader.js';
import type { Described } from '../io/stored-tensor.js';
import { LIMITS } from '../limits.js';
import { isPyTensor } from '../pickle/python-value.js';
import { byteLengthOf } from '../tensor/raw.js';
import { checkShape, cStrides, formatShape, sameShape } from '../tensor/shape.js';
import { type OpenedChunk, openChunk, verifyChunk } from './chunk-file.js';
import { nameIn } from './chunk-set.js';
import { type Layout, type MetaFile, parseMetaFile, shapeOfSplits, sumAt } from './meta-file.js';
import { fileOf, type Volume } from './volume.js';

/** A chunk that is ready to be read. */
export type Chunk = OpenedChunk & { name: string; reader: RangeReader; checksum?: bigint };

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
export async function readStart(volume: Volume, name: string, length: number, signal: AbortSignal | undefined) {
  try {
    return await new RangeReader(fileOf(volume, name)).upTo(0, length, signal);
  } catch (error) {
    if (hasCode(error, 'NOT_FOUND')) return undefined;
    throw error;
  }
}

/** The bytes of `.meta`, or undefined where there is none. */
export const readMetaBytes = (volume: Volume, signal: AbortSignal | undefined): Promise<Uint8Array | undefined> =>
  readStart(volume, META_FILE, LIMITS.headerBytes + 1, signal);

/** Whether `.meta` or `.overwrite` still starts as it did. A writer replaces `.meta` before it touches a chunk in use. */
export async function fileStillIs(
  volume: Volume,
  name: string,
  bytes: Uint8Array,
  signal: AbortSignal | undefined,
): Promise<boolean> {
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
export function ownObject(volume: Volume, file: MetaOf<'complete'>, verify: boolean): StoredObject {
  const { layout, record, grid } = file;
  const { headBytes, checksums } = record;
  async function chunk(index: readonly number[], signal: AbortSignal | undefined): Promise<Chunk> {
    const name = nameIn(file, index);
    const checksum = verify ? sumAt(checksums, layout ? gridPlace(index, countsOf(layout.nsplits)) : 0) : undefined;
    if (!layout) {
      const reader = new RangeReader(fileOf(volume, name), headBytes);
      return inFile(name, signal, async () => {
        const bytes = await reader.peek(0, headBytes, 0, signal);
        if (checksum !== undefined) verifyChunk([bytes], checksum);
        return { name, reader, checksum, envelope: bytes, value: decodeEnvelope(bytes) };
      });
    }
    const described = { dtype: layout.dtype, shape: shapeAt(layout, index) };
    const byteLength = byteLengthOf(described);
    const stored = {
      ...described,
      strides: cStrides(described.shape),
      byteOffset: headBytes,
      byteLength,
      bigEndian: false,
    };
    const reader = new RangeReader(fileOf(volume, name), headBytes + byteLength);
    return { name, reader, stored, isPart: grid.length > 0, checksum };
  }
  return { layout, chunk };
}

const describedBy = (chunk: Chunk): Described | undefined =>
  chunk.stored ?? (isPyTensor(chunk.value) ? chunk.value : undefined);

function foreignChunk(volume: Volume, name: string, signal: AbortSignal | undefined): Promise<Chunk> {
  const reader = new RangeReader(fileOf(volume, name));
  return inFile(name, signal, async () => ({ name, reader, ...(await openChunk(reader, signal)) }));
}

const unsplit = ({ dtype, shape }: Described): Layout => ({
  dtype,
  shape: [...shape],
  nsplits: shape.map((length) => [length]),
});

/** The one-file handler names its file 0,0.dat whatever the rank, and later ones by its index. */
async function loneObject(volume: Volume, rank: number | undefined, signal?: AbortSignal): Promise<StoredObject> {
  const chunk = await foreignChunk(volume, LONE_FILE, signal).catch((error) => {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
    if (rank === undefined) throw withContext(error, 'the volume holds no object');
    return foreignChunk(volume, chunkName(Array(rank).fill(0)), signal).catch((second) => {
      throw hasCode(second, 'NOT_FOUND') ? error : second;
    });
  });
  if (chunk.stored && chunk.isPart) {
    fail(
      'NOT_FOUND',
      `${LONE_FILE} is one chunk of a split tensor, and the ${META_FILE} that lists the rest is missing`,
    );
  }
  const described = describedBy(chunk);
  return { layout: described && unsplit(described), chunk: async () => chunk };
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
  if (
    shape &&
    !sameShape(
      summed,
      shape.map((length, axis) => (Number.isNaN(length) ? summed[axis] : length)),
    )
  ) {
    fail('BAD_DATA', `${META_FILE} has shape ${formatShape(shape)}, but its nsplits add up to ${formatShape(summed)}`);
  }
  return { dtype, shape: checkShape(summed, 'BAD_DATA'), nsplits };
}

/** Opens another writer's object. Each chunk's head is read, and checked against `.meta`. */
export async function foreignObject(
  volume: Volume,
  file: MetaOf<'foreign'>,
  signal?: AbortSignal,
): Promise<StoredObject> {
  const { grid } = file;
  if (grid.length === 0) return loneObject(volume, file.layout.nsplits?.length, signal);
  const layout =
    statedLayout(file) ??
    statedLayout(file, describedBy(await foreignChunk(volume, chunkName(grid.map(() => 0)), signal))) ??
    fail('BAD_DATA', `neither ${META_FILE} nor the first chunk describes a tensor of ${grid.length} axes`);
  const text = ({ dtype, shape }: Described): string => `${dtype}${formatShape(shape)}`;
  return {
    layout,
    async chunk(index, stop) {
      const chunk = await foreignChunk(volume, chunkName(index), stop);
      const described = describedBy(chunk);
      const expected = text({ dtype: layout.dtype, shape: shapeAt(layout, index) });
      const found = described ? text(described) : 'no array';
      return found === expected
        ? chunk
        : fail('BAD_DATA', `chunk ${quote(chunk.name)}: expected ${expected}, found ${found}`);
    },
  };
}
