// Builds one result from parts of stored tensors. Bytes go straight to their place where they lie in the file as
// they do in the result, and otherwise through a scratch buffer and the strided kernels.

import { newBytes } from '../bytes.js';
import { writeBox } from '../kernel/write-box.js';
import { type DType, dtypeInfo } from '../tensor/dtype.js';
import { swapBytes, tensorFromBytes } from '../tensor/from-bytes.js';
import { byteLengthOf, bytesOf } from '../tensor/raw.js';
import { cStrides, denseCount, elementCount } from '../tensor/shape.js';
import type { Tensor, TensorView } from '../tensor/types.js';
import type { AxisRange, Slice } from '../tensor/views.js';
import { BufferPool } from './buffer-pool.js';
import { LARGEST_DEFAULT_CHUNK } from './grid.js';
import type { RangeReader } from './range-reader.js';
import { type Indices, nearPicks, picksWithin, type RowPick, rangeOfPicks, select } from './rows.js';
import type { TransferOptions } from './source.js';
import { pitchesOf, rowsToReadThrough, type Span, spanShape, spansOf } from './spans.js';
import type { StoredTensor } from './stored-tensor.js';
import { runEach, Slots } from './tasks.js';

/** A slice of a stored tensor, and its place in the result. */
export interface Share {
  reader: RangeReader;
  stored: StoredTensor;
  ranges: readonly AxisRange[];
  origin: readonly number[];
  /** Scattered rows, sorted, which stand in for the first range and the first place of `origin`. */
  picks?: readonly RowPick[];
  signal: AbortSignal | undefined;
}

/** A part of a tensor: its rows at `indices`, or else its `slices`. */
export interface PartOptions extends TransferOptions {
  slices?: readonly Slice[];
  indices?: Indices;
}

/** A span to fetch. The rows of its `picks` count from its own first row. */
type PickedSpan = Span & { picks?: readonly RowPick[] };

const SCRATCH_SPAN_BYTES = 8 * 2 ** 20;
/** Progress is told after each span, so spans are shorter where someone listens. */
const PROGRESS_SPAN_BYTES = 16 * 2 ** 20;
const READS_IN_FLIGHT = 16;

/** Whether picks take each of `count` rows once, to places that follow each other. */
const areInOrder = (picks: readonly RowPick[], count: number): boolean =>
  picks.length === count && picks.every(({ row, place }, at) => row === at && place === picks[0].place + at);

/** Collects the parts of one result. */
export class Gather {
  readonly #dtype: DType;
  readonly #shape: number[];
  readonly #strides: number[];
  readonly #onProgress: TransferOptions['onProgress'];
  readonly #scratch = new BufferPool();
  readonly #slots = new Slots(READS_IN_FLIGHT);
  #result: Tensor | undefined;
  #done = 0;

  constructor(dtype: DType, ranges: readonly AxisRange[], onProgress: TransferOptions['onProgress']) {
    this.#dtype = dtype;
    this.#shape = ranges.map(({ count }) => count);
    this.#strides = cStrides(this.#shape);
    this.#onProgress = onProgress;
  }

  /** Made when first needed, so that a header's claim alone allocates nothing. */
  get result(): Tensor {
    const [dtype, shape] = [this.#dtype, this.#shape];
    this.#result ??= tensorFromBytes(newBytes(byteLengthOf({ dtype, shape })), dtype, shape);
    return this.#result;
  }

  /** Fetches only the spans that the share needs. */
  async fetchSpans(share: Share): Promise<void> {
    const { reader, ranges, signal } = share;
    if (ranges.some(({ count }) => count === 0)) return;
    const spans = share.picks ? this.#spansOfRows(share, share.picks) : this.#spansOfSlice(share);
    await runEach<PickedSpan>(spans, { width: READS_IN_FLIGHT, signal }, (span, stop) =>
      this.#slots.run(() => this.#place(share, span, (bytes) => reader.fill(span.byteOffset, [bytes], stop)), stop),
    );
  }

  #spansOfSlice({ stored, ranges }: Share): Iterable<Span> {
    let box = spanShape(stored, ranges, this.#onProgress ? PROGRESS_SPAN_BYTES : LARGEST_DEFAULT_CHUNK);
    if (!this.#isDirect(stored, box, pitchesOf(stored, ranges))) box = spanShape(stored, ranges, SCRATCH_SPAN_BYTES);
    return spansOf(stored, ranges, box);
  }

  *#spansOfRows({ stored, ranges }: Share, all: readonly RowPick[]): Generator<PickedSpan> {
    for (const near of nearPicks(all, rowsToReadThrough(stored, this.#shape[0]))) {
      const run = ranges.with(0, rangeOfPicks(near));
      for (const span of spansOf(stored, run, spanShape(stored, run, SCRATCH_SPAN_BYTES))) {
        const picks = picksWithin(near, run[0].start + span.corner[0], span.view.shape[0]);
        if (picks.length > 0) yield { ...span, picks };
      }
    }
  }

  #putRows(source: TensorView, origin: readonly number[], picks: readonly RowPick[]): void {
    const { data, strides, offset } = source;
    const shape = source.shape.with(0, 1);
    const rowAt = (row: number) => ({ ...source, shape, offset: offset + row * strides[0] });
    if (!this.#isDirect({ bigEndian: false }, shape, strides)) {
      for (const { row, place } of picks) writeBox(this.result, origin.with(0, place), rowAt(row));
      return;
    }
    const { size } = dtypeInfo(this.#dtype);
    const [from, to, rowBytes] = [bytesOf({ data }), bytesOf(this.result), elementCount(shape) * size];
    const start = this.#byteOffsetOf(origin.with(0, 0));
    for (const { row, place } of picks) {
      const at = (offset + row * strides[0]) * size;
      to.set(from.subarray(at, at + rowBytes), start + place * this.#strides[0] * size);
    }
  }

  #byteOffsetOf(origin: readonly number[]): number {
    return origin.reduce((sum, at, axis) => sum + at * this.#strides[axis], 0) * dtypeInfo(this.#dtype).size;
  }

  /** Fetches a file that ends with its tensor in one request, and shows all its bytes to `check`. */
  async fetchWhole(share: Share, check: (parts: Uint8Array[]) => void): Promise<void> {
    const { reader, stored, signal } = share;
    const ranges = share.picks ? share.ranges.with(0, { start: 0, step: 1, count: stored.shape[0] }) : share.ranges;
    const counts = ranges.map(({ count }) => count);
    const [{ view, corner, byteOffset }] = spansOf(stored, ranges, counts);
    const offset = view.offset + (byteOffset - stored.byteOffset) / dtypeInfo(stored.dtype).size;
    await this.#place(share, { ...stored, corner, view: { ...view, offset }, picks: share.picks }, async (bytes) => {
      const parts = [newBytes(stored.byteOffset), bytes];
      await reader.fill(0, parts, signal);
      check(parts);
    });
  }

  /** Whether a box is one run of the same bytes in the file and in the result. */
  #isDirect({ bigEndian }: { bigEndian: boolean }, box: readonly number[], strides: readonly number[]): boolean {
    return !bigEndian && [strides, this.#strides].every((each) => denseCount({ shape: box, strides: each }) >= 0);
  }

  async #place(share: Share, span: PickedSpan, fill: (bytes: Uint8Array) => Promise<void>): Promise<void> {
    const { view, byteLength, picks } = span;
    const dtype = this.#dtype;
    const { size } = dtypeInfo(dtype);
    const origin = span.corner.map((at, axis) => share.origin[axis] + at);
    const isInOrder = !picks || areInOrder(picks, view.shape[0]);
    const hasNoGaps = byteLength === byteLengthOf({ dtype, ...view });
    if (isInOrder && hasNoGaps && this.#isDirect(share.stored, view.shape, view.strides)) {
      const start = this.#byteOffsetOf(picks ? origin.with(0, picks[0].place) : origin);
      await fill(bytesOf(this.result).subarray(start, start + byteLength));
      this.#advance(view.shape);
      return;
    }
    const bytes = this.#scratch.take(byteLength);
    await fill(bytes);
    const littleEndian = share.stored.bigEndian ? swapBytes(bytes, dtype) : bytes;
    const source = { ...tensorFromBytes(littleEndian, dtype, [byteLength / size]), ...view };
    if (picks) this.#putRows(source, origin, picks);
    else writeBox(this.result, origin, source);
    this.#advance(picks ? view.shape.with(0, picks.length) : view.shape);
    this.#scratch.give(bytes);
  }

  #advance(shape: readonly number[]): void {
    this.#done += byteLengthOf({ dtype: this.#dtype, shape });
    this.#onProgress?.({ done: this.#done, total: this.result.data.byteLength });
  }
}

/** A copy of a part of one stored tensor, whatever its strides and byte order. Only the ranges that it needs are fetched. */
export async function readStoredPart(reader: RangeReader, stored: StoredTensor, options: PartOptions): Promise<Tensor> {
  const { ranges, picks } = select(stored.shape, options.slices, options.indices);
  options.signal?.throwIfAborted();
  const gather = new Gather(stored.dtype, ranges, options.onProgress);
  await gather.fetchSpans({ reader, stored, ranges, picks, origin: ranges.map(() => 0), signal: options.signal });
  return gather.result;
}
