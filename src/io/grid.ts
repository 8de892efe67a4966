// The arithmetic of chunk grids. `nsplits` lists, for each axis, the lengths of the chunks along it.
import { isEdge } from '../edge.js';
import { describeValue, fail, wholeNumber } from '../errors.js';
import { checkLimit } from '../limits.js';
import { byteLengthOf } from '../tensor/raw.js';
import { elementCount, formatShape } from '../tensor/shape.js';
import type { AxisRange } from '../tensor/views.js';
import type { Described } from './stored-tensor.js';

/** A chunk's length along each axis. Null takes the whole axis. */
export type Chunks = readonly (number | null)[];

/** The file that describes an object. */
export const META_FILE = '.meta';
/** The one file of an object that is not split, whatever its rank. */
export const LONE_FILE = '0,0.dat';

const MIB = 2 ** 20;
const CHUNK_BYTES = 8 * MIB;
/** A default chunk takes this many rows where it can, so that reading a few rows touches at most two chunks. */
const LEAST_ROWS = 10;
/** The most bytes that a chunk has, unless the caller chooses its shape. */
export const LARGEST_DEFAULT_CHUNK = LEAST_ROWS * 16 * MIB;
const BYTES_IN_FLIGHT = 64 * MIB;
/** One default chunk: with its copies it takes a quarter of an isolate's memory. */
const BYTES_IN_FLIGHT_AT_EDGE = 8 * MIB;

/** The file of the chunk at a place of the grid. */
export const chunkName = (index: readonly number[]): string => `${index.join(',') || 0}.dat`;

/** The number of chunks along each axis. */
export const countsOf = (nsplits: readonly (readonly unknown[])[]): number[] => nsplits.map(({ length }) => length);

/** The number of chunks in a grid, which must be within the limit. */
export function checkChunkCount(counts: readonly number[]): number {
  const count = elementCount(counts);
  checkLimit('chunks', count, 'the number of chunks');
  return count;
}

/** How many chunks of this size to work on at once. */
export function chunksInFlight(chunkBytes: number): number {
  return Math.max(1, Math.min(16, Math.floor((isEdge() ? BYTES_IN_FLIGHT_AT_EDGE : BYTES_IN_FLIGHT) / chunkBytes)));
}

/** Every index below `counts`, in C order. */
export function* gridIndices(counts: readonly number[]): Generator<number[]> {
  if (counts.includes(0)) return;
  const index = counts.map(() => 0);
  for (;;) {
    yield index.slice();
    let axis = counts.length - 1;
    for (; axis >= 0 && ++index[axis] === counts[axis]; axis--) index[axis] = 0;
    if (axis < 0) return;
  }
}

/** An index's place in C order. */
export const gridPlace = (index: readonly number[], counts: readonly number[]): number =>
  index.reduce((place, at, axis) => place * counts[axis] + at, 0);

/** Whole rows where they are small enough, so that a chunk is one run of the tensor's bytes. */
function defaultChunks({ dtype, shape }: Described): number[] {
  const chunks = shape.slice();
  for (let axis = 0; axis < shape.length; axis++) {
    const rowBytes = byteLengthOf({ dtype, shape: shape.slice(axis + 1) }) || 1;
    chunks[axis] = 1;
    if (rowBytes * LEAST_ROWS > LARGEST_DEFAULT_CHUNK) continue;
    chunks[axis] = Math.max(LEAST_ROWS, Math.floor(CHUNK_BYTES / rowBytes));
    break;
  }
  return chunks;
}

/** The shape of a full chunk. A length in `tensor.shape` may be Infinity, where it is not yet known. */
export function chunkShapeOf(tensor: Described, chunks: Chunks | undefined): number[] {
  const { shape } = tensor;
  if (chunks === undefined) {
    const isEmpty = shape.includes(0) && shape.every(Number.isFinite);
    return isEmpty ? shape.slice() : defaultChunks(tensor).map((length, axis) => Math.min(length, shape[axis]));
  }
  if (!Array.isArray(chunks) || chunks.length !== shape.length) {
    const got = Array.isArray(chunks) ? formatShape(chunks.map(describeValue)) : describeValue(chunks);
    fail('INVALID_ARGUMENT', `chunks must give a length, or null, for each of the ${shape.length} axes; got ${got}`);
  }
  return shape.map((whole, axis) =>
    chunks[axis] === null ? whole : Math.min(whole, wholeNumber(`chunks[${axis}]`, chunks[axis], Math.min(whole, 1))),
  );
}

/** Chunks along each axis. An empty axis has one, of no length. */
export const chunkCounts = (shape: readonly number[], chunkShape: readonly number[]): number[] =>
  shape.map((length, axis) => (length === 0 ? 1 : Math.ceil(length / chunkShape[axis])));

/** The lengths of the chunks along each axis. */
export function nsplitsOf(shape: readonly number[], chunkShape: readonly number[]): number[][] {
  return chunkCounts(shape, chunkShape).map((length, axis) =>
    Array.from({ length }, (_, at) => Math.min(chunkShape[axis], shape[axis] - at * chunkShape[axis])),
  );
}

/** What a selection takes from one chunk along one axis. */
export interface Crossing {
  index: number;
  /** Counted from the chunk's start. */
  range: AxisRange;
  /** Where in the result it goes. */
  origin: number;
}

/** The chunks along one axis that hold any of a range. */
export function crossings(lengths: readonly number[], { start, step, count }: AxisRange): Crossing[] {
  const found: Crossing[] = [];
  let edge = 0;
  for (const [index, length] of lengths.entries()) {
    const [near, far] = step > 0 ? [edge, edge + length - 1] : [edge + length - 1, edge];
    const first = Math.max(0, Math.ceil((near - start) / step));
    const last = Math.min(count - 1, Math.floor((far - start) / step));
    const range = { start: start + first * step - edge, step, count: last - first + 1 };
    if (first <= last) found.push({ index, range, origin: first });
    edge += length;
  }
  return found;
}
