// Cuts a tensor, or rows that arrive in blocks, into chunks.
import { fail, withContext } from '../errors.js';
import { BufferPool } from '../io/buffer-pool.js';
import { type Chunks, checkChunkCount, chunkCounts, chunkShapeOf, gridIndices } from '../io/grid.js';
import type { Described } from '../io/stored-tensor.js';
import { writeBox } from '../kernel/write-box.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { resolveInput, type Source } from '../tensor/input.js';
import { byteLengthOf } from '../tensor/raw.js';
import { checkShape, elementCount, formatShape, sameShape } from '../tensor/shape.js';
import type { Tensor, TensorInput } from '../tensor/types.js';
import { slice } from '../tensor/views.js';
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
}

/** Whether a value is an async iterable or a generator, and so is taken as blocks of rows. */
export function isRowBlocks(value: unknown): value is RowBlocks {
  if (typeof value !== 'object' || value === null) return false;
  return Symbol.asyncIterator in value || Object.prototype.toString.call(value) === '[object Generator]';
}

const boxOf = (source: Source, origin: number[], shape: readonly number[]): Source =>
  resolveInput(
    slice(
      source as TensorInput,
      origin.map((start, axis) => [start, start + shape[axis]]),
    ),
  );

function* cutsOf(source: Source, chunkShape: number[]): Generator<Cut> {
  for (const index of gridIndices(chunkCounts(source.shape, chunkShape))) {
    yield {
      index,
      source: boxOf(
        source,
        index.map((at, axis) => at * chunkShape[axis]),
        chunkShape,
      ),
    };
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

function checkBlock(given: unknown, place: number, first: Described | undefined): Source {
  try {
    const block = resolveInput(given);
    const { dtype, shape } = block;
    if (shape.length === 0) fail('INVALID_ARGUMENT', 'a tensor with no axes has no rows');
    if (first && (dtype !== first.dtype || !sameShape(shape.slice(1), first.shape.slice(1)))) {
      const expected = `${first.dtype}${formatShape(['any', ...first.shape.slice(1)])}`;
      fail('INVALID_ARGUMENT', `expected ${expected}, like the first; got ${dtype}${formatShape(shape)}`);
    }
    return block;
  } catch (error) {
    throw withContext(error, `row block ${place}`);
  }
}

/** A block is copied before the next is asked for, so its producer may reuse its memory. */
async function* bandsOf(
  blocks: RowBlocks,
  chunks: Chunks | undefined,
  scratch: BufferPool,
): AsyncGenerator<Band, void> {
  let band: Tensor | undefined;
  let chunkShape: number[] = [];
  let filled = 0;
  let place = 0;
  const newBand = ({ dtype, shape }: Described): Tensor => {
    const full = checkShape([chunkShape[0], ...shape.slice(1)]);
    return tensorFromBytes(scratch.take(byteLengthOf({ dtype, shape: full })), dtype, full);
  };
  for await (const given of blocks) {
    const block = checkBlock(given, place++, band);
    const [rowCount, ...rest] = block.shape;
    const zeros = rest.map(() => 0);
    if (!band) {
      chunkShape = chunkShapeOf({ dtype: block.dtype, shape: [Number.POSITIVE_INFINITY, ...rest] }, chunks);
      if (!Number.isFinite(chunkShape[0])) fail('INVALID_ARGUMENT', 'for rows in blocks, chunks[0] must be a number');
      band = newBand(block);
    }
    for (let row = 0; row < rowCount; ) {
      if (filled === chunkShape[0]) {
        yield { rows: band, isLast: false, chunkShape };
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
  yield { rows: { ...band, shape: band.shape.with(0, filled), data } as Tensor, isLast: true, chunkShape };
}

/** Cuts rows into chunks as their blocks arrive. */
export class RowChunker {
  readonly #scratch = new BufferPool();
  readonly #bands: AsyncGenerator<Band, void>;

  constructor(blocks: RowBlocks, chunks: Chunks | undefined) {
    this.#bands = bandsOf(blocks, chunks, this.#scratch);
  }

  /** Waits for the first band, which tells the dtype and whether the tensor is split. */
  async start(): Promise<Chunking> {
    const first = (await this.#bands.next()).value as Band;
    const whole = chunkTensor(resolveInput(first.rows), first.chunkShape);
    if (first.isLast) return whole;
    const counts = chunkCounts(whole.shape, first.chunkShape);
    const grid = counts.with(0, Math.max(2, Math.floor(GUESSED_CHUNKS / elementCount(counts))));
    const shape = whole.shape.with(0, 0);
    return { ...whole, shape, grid, totalBytes: undefined, cuts: this.#cuts(first, shape) };
  }

  /** Lets the producer clean up. Not awaited, since it may be stuck on its next block. */
  stop(): void {
    this.#bands.return().catch(() => {});
  }

  async *#cuts(first: Band, shape: number[]): AsyncGenerator<Cut> {
    let band: Band | undefined = first;
    for (let place = 0; band; place++) {
      const { rows, chunkShape } = band;
      shape[0] += rows.shape[0];
      let unwritten = checkChunkCount(chunkCounts(checkShape(shape), chunkShape)) / (place + 1);
      const release = (): void => {
        if (--unwritten === 0) this.#scratch.give(rows.data);
      };
      for (const { index, source } of cutsOf(resolveInput(rows), chunkShape)) {
        yield { index: index.with(0, place), source, release };
      }
      band = (await this.#bands.next()).value ?? undefined;
    }
  }
}
