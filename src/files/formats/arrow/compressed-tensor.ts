// A compressed tensor of a native row. Only the segments that a read touches are fetched and expanded.

import { newBytes } from '../../../bytes.js';
import type { ByteSource } from '../../../io/byte-source.js';
import { type PartOptions, readStoredPart } from '../../../io/gather.js';
import { RangeReader } from '../../../io/range-reader.js';
import { totalLength } from '../../../io/source.js';
import { denseAt } from '../../../io/stored-tensor.js';
import { type Coding, expandTensor } from '../../../kernel/expand-tensor.js';
import { SEGMENT_BYTES } from '../../../kernel/memory-map.js';
import { type DType, dtypeInfo } from '../../../tensor/dtype.js';
import { tensorFromBytes } from '../../../tensor/from-bytes.js';
import { byteLengthOf } from '../../../tensor/raw.js';
import type { Tensor } from '../../../tensor/types.js';
import type { LazyTensor, Placed } from '../../lazy-tensor.js';

/** The segments of one request, which bounds the stored bytes that are held beside the result. */
const SEGMENTS_AT_ONCE = 64;

/** Fills `target` with the expanded bytes from `offset` on. */
type Fill = (offset: number, target: Uint8Array) => Promise<void>;

const sumOf = (lengths: readonly number[]): number => lengths.reduce((sum, length) => sum + length, 0);

/** A tensor whose frames start at `base` plus its `byteOffset` in a file. */
export class CompressedTensor implements LazyTensor {
  readonly dtype: DType;
  readonly shape: number[];
  readonly #file: ByteSource;
  readonly #byteOffset: number;
  readonly #coding: Coding;

  constructor(file: ByteSource, placed: Placed, coding: Coding, base: number) {
    this.dtype = placed.dtype;
    this.shape = placed.shape;
    this.#file = file;
    this.#byteOffset = base + placed.byteOffset;
    this.#coding = coding;
  }

  async read(start: number, count: number): Promise<Tensor> {
    const { size } = dtypeInfo(this.dtype);
    const bytes = newBytes(count * size);
    await this.#filler(undefined)(start * size, bytes);
    return tensorFromBytes(bytes, this.dtype, [count]);
  }

  readPart(options: PartOptions): Promise<Tensor> {
    const fill = this.#filler(options.signal);
    const reader = new RangeReader({
      async read({ offset = 0, length = 0 } = {}) {
        const bytes = newBytes(length);
        await fill(offset, bytes);
        return { bytes };
      },
      async readInto(targets, { offset = 0 } = {}) {
        await Promise.all(targets.map((target, i) => fill(offset + totalLength(targets.slice(0, i)), target)));
        return { bytesRead: totalLength(targets) };
      },
    });
    return readStoredPart(reader, denseAt(0, this.dtype, this.shape), options);
  }

  /** Whole segments are expanded in their place. The last that was needed in part is kept, for the next range in it. */
  #filler(signal: AbortSignal | undefined): Fill {
    const byteLength = byteLengthOf(this);
    let kept: { start: number; bytes: Promise<Uint8Array> } | undefined;
    const fillPart = async (at: number, part: Uint8Array): Promise<void> => {
      if (part.length === 0) return;
      const start = at - (at % SEGMENT_BYTES);
      if (kept?.start !== start) {
        kept = { start, bytes: this.#expand(start, newBytes(Math.min(SEGMENT_BYTES, byteLength - start)), signal) };
      }
      part.set((await kept.bytes).subarray(at - start, at - start + part.length));
    };
    const fillWhole = async (start: number, whole: Uint8Array): Promise<void> => {
      const step = SEGMENTS_AT_ONCE * SEGMENT_BYTES;
      for (let at = 0; at < whole.length; at += step)
        await this.#expand(start + at, whole.subarray(at, at + step), signal);
    };
    return async (offset, target) => {
      const end = offset + target.length;
      const from = Math.min(Math.ceil(offset / SEGMENT_BYTES) * SEGMENT_BYTES, end);
      const to = end === byteLength ? end : Math.max(end - (end % SEGMENT_BYTES), from);
      await Promise.all([
        fillPart(offset, target.subarray(0, from - offset)),
        fillWhole(from, target.subarray(from - offset, to - offset)),
        fillPart(to, target.subarray(to - offset)),
      ]);
    };
  }

  /** Fills `target` with whole segments, from the one at byte `start` of the tensor. */
  async #expand(start: number, target: Uint8Array, signal: AbortSignal | undefined): Promise<Uint8Array> {
    const planes = 2 ** dtypeInfo(this.dtype).itemShift;
    const { rowBytes, frameLengths: all } = this.#coding;
    const first = (start / SEGMENT_BYTES) * planes;
    const frameLengths = all.slice(first, first + Math.ceil(target.length / SEGMENT_BYTES) * planes);
    const file = signal ? this.#file.withSignal(signal) : this.#file;
    const stored = await file.readExactly(this.#byteOffset + sumOf(all.slice(0, first)), sumOf(frameLengths));
    expandTensor(stored, planes, { rowBytes, frameLengths }, target);
    return target;
  }
}
