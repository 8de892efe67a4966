// Builds one result from parts of stored tensors. Bytes go straight to their place where they lie in the file as
// they do in the result, and otherwise through a scratch buffer and the strided kernels.
import { newBytes } from '../bytes.js';
import { writeBox } from '../kernel/write-box.js';
import { type DType, dtypeInfo } from '../tensor/dtype.js';
import { swapBytes, tensorFromBytes } from '../tensor/from-bytes.js';
import type { Source } from '../tensor/input.js';
import { byteLengthOf, bytesOf } from '../tensor/raw.js';
import { cStrides } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import type { AxisRange } from '../tensor/views.js';
import { BufferPool } from './buffer-pool.js';
import { LARGEST_DEFAULT_CHUNK } from './grid.js';
import type { RangeReader } from './range-reader.js';
import type { TransferOptions } from './source.js';
import { pitchesOf, type Span, spanShape, spansOf } from './spans.js';
import type { StoredTensor } from './stored-tensor.js';
import { runEach, Slots } from './tasks.js';

/** A slice of a stored tensor, and its place in the result. */
export interface Share {
  reader: RangeReader;
  stored: StoredTensor;
  ranges: readonly AxisRange[];
  origin: readonly number[];
  signal: AbortSignal | undefined;
}

const SCRATCH_SPAN_BYTES = 8 * 2 ** 20;
/** Progress is told after each span, so spans are shorter where someone listens. */
const PROGRESS_SPAN_BYTES = 16 * 2 ** 20;
const READS_IN_FLIGHT = 16;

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

  /** Places elements that are already in memory. */
  put(source: Source, origin: readonly number[]): void {
    writeBox(this.result, origin, source);
    this.#advance(source.shape);
  }

  /** Fetches only the spans that the share needs. */
  async fetchSpans(share: Share): Promise<void> {
    const { reader, stored, ranges, signal } = share;
    if (ranges.some(({ count }) => count === 0)) return;
    let box = spanShape(stored, ranges, this.#onProgress ? PROGRESS_SPAN_BYTES : LARGEST_DEFAULT_CHUNK);
    if (!this.#isDirect(stored, box, pitchesOf(stored, ranges))) box = spanShape(stored, ranges, SCRATCH_SPAN_BYTES);
    await runEach(spansOf(stored, ranges, box), { width: READS_IN_FLIGHT, signal }, (span, stop) =>
      this.#slots.run(() => this.#place(share, span, (bytes) => reader.fill(span.byteOffset, [bytes], stop)), stop),
    );
  }

  /** Fetches a file that ends with its tensor in one request, and shows all its bytes to `check`. */
  async fetchWhole(share: Share, check: (parts: Uint8Array[]) => void): Promise<void> {
    const { reader, stored, ranges, signal } = share;
    const counts = ranges.map(({ count }) => count);
    const [{ view, corner, byteOffset }] = spansOf(stored, ranges, counts);
    const offset = view.offset + (byteOffset - stored.byteOffset) / dtypeInfo(stored.dtype).size;
    await this.#place(share, { ...stored, corner, view: { ...view, offset } }, async (bytes) => {
      const parts = [newBytes(stored.byteOffset), bytes];
      await reader.fill(0, parts, signal);
      check(parts);
    });
  }

  /** Whether a box is one run of the same bytes in the file and in the result. */
  #isDirect({ bigEndian }: StoredTensor, box: readonly number[], strides: readonly number[]): boolean {
    const dense = cStrides(box);
    const isDense = (given: readonly number[]) =>
      box.every((length, axis) => length === 1 || given[axis] === dense[axis]);
    return !bigEndian && isDense(strides) && isDense(this.#strides);
  }

  async #place(share: Share, span: Span, fill: (bytes: Uint8Array) => Promise<void>): Promise<void> {
    const { view, byteLength } = span;
    const dtype = this.#dtype;
    const { size } = dtypeInfo(dtype);
    const origin = span.corner.map((at, axis) => share.origin[axis] + at);
    if (byteLength === byteLengthOf({ dtype, ...view }) && this.#isDirect(share.stored, view.shape, view.strides)) {
      const start = origin.reduce((sum, at, axis) => sum + at * this.#strides[axis] * size, 0);
      await fill(bytesOf(this.result).subarray(start, start + byteLength));
      this.#advance(view.shape);
      return;
    }
    const bytes = this.#scratch.take(byteLength);
    await fill(bytes);
    const { data } = tensorFromBytes(share.stored.bigEndian ? swapBytes(bytes, dtype) : bytes, dtype, [
      byteLength / size,
    ]);
    this.put({ dtype, data, ...view }, origin);
    this.#scratch.give(bytes);
  }

  #advance(shape: readonly number[]): void {
    this.#done += byteLengthOf({ dtype: this.#dtype, shape });
    this.#onProgress?.({ done: this.#done, total: this.result.data.byteLength });
  }
}
