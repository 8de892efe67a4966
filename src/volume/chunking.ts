// Cuts a tensor, or rows that arrive in blocks, into chunks.

import { orAbort } from '../codec/puller.js';
import { fail, within } from '../errors.js';
import { BufferPool } from '../io/buffer-pool.js';
import { type Chunks, checkChunkCount, chunkCounts, chunkShapeOf, gridIndices } from '../io/grid.js';
import type { Described } from '../io/stored-tensor.js';
import { writeBox } from '../kernel/write-box.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { resolveInput, type Source } from '../tensor/input.js';
import { byteLengthOf } from '../tensor/raw.js';
import { checkShape, elementCount, formatShape, sameShape } from '../tensor/shape.js';
import type { Tensor, TensorInput } from '../tensor/types.js';
import { type Slice, slice } from '../tensor/views.js';
import { gridOf } from './meta-file.js';

/** A stream's first marker covers this many chunks, since some stores allow a file only one write a second. */
const GUESSED_CHUNKS = 128;

/** A tensor that arrives as blocks of its rows. */
export type RowBlocks = AsyncIterable<TensorInput> | Generator<TensorInput>;

/** One chunk's place in the grid, and its elements. */
export interface Cut {
  index: number[];
  source: Source;
  /** Says that `source` is no longer read. */
  release?(): void;
}

/** A tensor as the chunks to write. */
export interface Chunking extends Described {
  /** Where rows arrive in blocks, its first length grows as the cuts are taken. */
  shape: number[];
  chunkShape: number[];
  /** As `.meta` has it. For rows in blocks, its first count is a guess. */
  grid: number[];
  totalBytes: number | undefined;
  /** In C order. */
  cuts: Iterable<Cut> | AsyncIterable<Cut>;
}

/** Rows for one layer of chunks. Only the last band may be short. */
interface Band {
  rows: Tensor;
  isLast: boolean;
  chunkShape: number[];
  /** Takes back the memory of `rows` once they are written. */
  pool: BufferPool;
}

/** Whether a value is an async iterable or a generator, and so is taken as blocks of rows. */
export function isRowBlocks(value: unknown): value is RowBlocks {
  if (typeof value !== 'object' || value === null) return false;
  return Symbol.asyncIterator in value || Object.prototype.toString.call(value) === '[object Generator]';
}

function boxOf(source: Source, origin: number[], shape: readonly number[]): Source {
  const ranges = origin.map((start, axis): Slice => [start, start + shape[axis]]);
  return resolveInput(slice(source as TensorInput, ranges));
}

function* cutsOf(source: Source, chunkShape: number[]): Generator<Cut> {
  for (const index of gridIndices(chunkCounts(source.shape, chunkShape))) {
    const origin = index.map((at, axis) => at * chunkShape[axis]);
    yield { index, source: boxOf(source, origin, chunkShape) };
  }
}

/** Cuts a tensor that is all in memory. The cuts are views. */
export function chunkTensor(source: Source, chunks: Chunks | undefined): Chunking {
  const { dtype, shape } = source;
  const chunkShape = chunkShapeOf(source, chunks);
  const counts = chunkCounts(shape, chunkShape);
  checkChunkCount(counts);
  const cuts = cutsOf(source, chunkShape);
  return { dtype, shape: [...shape], chunkShape, grid: gridOf(counts), totalBytes: byteLengthOf(source), cuts };
}

function checkBlock(given: unknown, first: Described | undefined): Source {
  const block = resolveInput(given);
  const { dtype, shape } = block;
  if (shape.length === 0) fail('INVALID_ARGUMENT', 'a tensor with no axes has no rows');
  if (!first || (dtype === first.dtype && sameShape(shape.slice(1), first.shape.slice(1)))) return block;
  const expected = `${first.dtype}${formatShape(['any', ...first.shape.slice(1)])}`;
  return fail('INVALID_ARGUMENT', `expected ${expected}, like the first; got ${dtype}${formatShape(shape)}`);
}

/** A block is copied before the next is asked for, so its producer may reuse its memory. */
async function* bandsOf(blocks: RowBlocks, chunks: Chunks | undefined): AsyncGenerator<Band, void> {
  const pool = new BufferPool();
  let band: Tensor | undefined;
  let chunkShape: number[] = [];
  let filled = 0;
  let place = 0;
  const newBand = ({ dtype, shape }: Described): Tensor => {
    const full = checkShape([chunkShape[0], ...shape.slice(1)]);
    return tensorFromBytes(pool.take(byteLengthOf({ dtype, shape: full })), dtype, full);
  };
  for await (const given of blocks) {
    const block = within(`row block ${place++}`, () => checkBlock(given, band));
    const [rowCount, ...rest] = block.shape;
    const zeros = rest.map(() => 0);
    if (!band) {
      chunkShape = chunkShapeOf({ dtype: block.dtype, shape: [Number.POSITIVE_INFINITY, ...rest] }, chunks);
      if (!Number.isFinite(chunkShape[0])) fail('INVALID_ARGUMENT', 'for rows in blocks, chunks[0] must be a number');
      band = newBand(block);
    }
    for (let row = 0; row < rowCount; ) {
      if (filled === chunkShape[0]) {
        yield { rows: band, isLast: false, chunkShape, pool };
        band = newBand(block);
        filled = 0;
      }
      const count = Math.min(rowCount - row, chunkShape[0] - filled);
      writeBox(band, [filled, ...zeros], boxOf(block, [row], [count]));
      filled += count;
      row += count;
    }
  }
  if (!band) fail('INVALID_ARGUMENT', 'the iterable gave no row block, so the dtype and shape are unknown');
  const data = band.data.subarray(0, (band.data.length / chunkShape[0]) * filled);
  yield { rows: { ...band, shape: band.shape.with(0, filled), data } as Tensor, isLast: true, chunkShape, pool };
}

/** The cuts of every band from `first` on. `shape` grows by each band's rows. */
async function* cutsOfBands(first: Band, rest: AsyncGenerator<Band, void>, shape: number[]): AsyncGenerator<Cut> {
  let band: Band | undefined = first;
  for (let place = 0; band; place++) {
    const { rows, chunkShape, pool } = band;
    shape[0] += rows.shape[0];
    let unwritten = checkChunkCount(chunkCounts(checkShape(shape), chunkShape)) / (place + 1);
    const release = () => --unwritten === 0 && pool.give(rows.data);
    for (const { index, source } of cutsOf(resolveInput(rows), chunkShape)) {
      yield { index: index.with(0, place), source, release };
    }
    band = (await rest.next()).value ?? undefined;
  }
}

/** Cuts rows into chunks as their blocks arrive, for `use`. The first band tells whether the tensor is split. */
export async function withRowChunks<T>(
  blocks: RowBlocks,
  { chunks, signal }: { chunks?: Chunks; signal?: AbortSignal },
  use: (chunking: Chunking) => Promise<T>,
): Promise<T> {
  const bands = bandsOf(blocks, chunks);
  try {
    const first = (await orAbort(bands.next(), signal)).value as Band;
    const whole = chunkTensor(resolveInput(first.rows), first.chunkShape);
    if (first.isLast) return await use(whole);
    const counts = chunkCounts(whole.shape, first.chunkShape);
    const grid = counts.with(0, Math.max(2, Math.floor(GUESSED_CHUNKS / elementCount(counts))));
    const shape = whole.shape.with(0, 0);
    return await use({ ...whole, shape, grid, totalBytes: undefined, cuts: cutsOfBands(first, bands, shape) });
  } finally {
    // Lets the producer clean up. Not awaited, since it may be stuck on its next block.
    bands.return().catch(() => {});
  }
}
