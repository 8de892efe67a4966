// Tensors whose bytes stay in their file until they are asked for.

import { concatBytes } from '../bytes.js';
import type { ByteSource } from '../io/byte-source.js';
import { type PartOptions, readStoredPart } from '../io/gather.js';
import { denseAt, readStored, type StoredTensor } from '../io/stored-tensor.js';
import { type DType, dtypeInfo } from '../tensor/dtype.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { bytesOf } from '../tensor/raw.js';
import { denseCount, elementCount } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';

/** A tensor in a file. */
export interface LazyTensor {
  readonly dtype: DType;
  readonly shape: readonly number[];
  /** A run of its elements, counted in C order, as a 1-D tensor. It may be a view, and must not be changed. */
  read(start: number, count: number): Promise<Tensor>;
  /** A copy of a part, for a format that can fetch one with less work than runs would take. */
  readPart?(options: PartOptions): Promise<Tensor>;
}

/** How much of a tensor is held at a time when it is streamed. */
export const BLOCK_BYTES = 2 ** 23;

/** Where a tensor lies. Without `strides` and `bigEndian` it is little-endian and in C order. */
export type Placed = Pick<StoredTensor, 'dtype' | 'shape' | 'byteOffset'> & Partial<StoredTensor>;

/** A tensor whose elements lie uncompressed in a file. It is a class because a file may have a million. */
export class RangedTensor implements LazyTensor {
  readonly dtype: DType;
  readonly shape: number[];
  readonly byteOffset: number;
  readonly file: ByteSource;
  /** Kept only where the elements are not plain: big-endian, or in another order. */
  readonly #unusual: StoredTensor | undefined;
  #whole: Promise<Tensor> | undefined;

  /** `base` is added to the tensor's offset. */
  constructor(file: ByteSource, placed: Placed, base = 0) {
    this.file = file;
    this.dtype = placed.dtype;
    this.shape = placed.shape;
    this.byteOffset = base + placed.byteOffset;
    if (placed.bigEndian || !isInCOrder(placed))
      this.#unusual = { ...this.stored, ...placed, byteOffset: this.byteOffset };
  }

  get isPlain(): boolean {
    return !this.#unusual;
  }

  get stored(): StoredTensor {
    return this.#unusual ?? denseAt(this.byteOffset, this.dtype, this.shape);
  }

  async read(start: number, count: number): Promise<Tensor> {
    const { dtype, shape, byteOffset } = this;
    if (!this.#unusual || isInCOrder(this.#unusual)) {
      const run = denseAt(byteOffset + start * dtypeInfo(dtype).size, dtype, [count]);
      return this.#fetch({ ...run, bigEndian: this.#unusual !== undefined });
    }
    // A run of another order is spread over all the bytes, so the whole is kept until its last run is read.
    const whole = this.#whole ?? this.#fetch(this.#unusual);
    this.#whole = start + count < elementCount(shape) ? whole : undefined;
    return runOf(await whole, start, count);
  }

  readPart(options: PartOptions): Promise<Tensor> {
    return readStoredPart(this.file.reader, this.stored, options);
  }

  async #fetch(stored: StoredTensor): Promise<Tensor> {
    return readStored(await this.file.readExactly(stored.byteOffset, stored.byteLength), { ...stored, byteOffset: 0 });
  }
}

const isInCOrder = ({ shape, strides }: Placed): boolean => !strides || denseCount({ shape, strides }) >= 0;

/** A view on a run of elements, counted in C order. */
export function runOf({ dtype, data }: Tensor, start: number, count: number): Tensor {
  const { lanes } = dtypeInfo(dtype);
  return { dtype, shape: [count], data: data.subarray(start * lanes, (start + count) * lanes) } as Tensor;
}

/** A tensor that is already in memory. */
export function held(tensor: Tensor): LazyTensor {
  return { dtype: tensor.dtype, shape: tensor.shape, read: async (start, count) => runOf(tensor, start, count) };
}

/** Reads a tensor whole. As with `read`, the result must not be changed. */
export async function loadTensor(tensor: LazyTensor): Promise<Tensor> {
  return { ...(await tensor.read(0, elementCount(tensor.shape))), shape: [...tensor.shape] };
}

/** All the elements in order, a few megabytes at a time. */
export async function* blocksOf(tensor: LazyTensor): AsyncGenerator<Tensor> {
  const total = elementCount(tensor.shape);
  const step = BLOCK_BYTES / dtypeInfo(tensor.dtype).size;
  for (let start = 0; start < total; start += step) yield await tensor.read(start, Math.min(step, total - start));
}

/** The blocks of tensors as the parts of a file. Each is read while the one before it is being written. */
export async function* partsOfTensors(tensors: readonly LazyTensor[]): AsyncGenerator<Uint8Array[]> {
  const blocks = (async function* () {
    for (const tensor of tensors) yield* blocksOf(tensor);
  })();
  let next = blocks.next();
  try {
    for (let block = await next; !block.done; block = await next) {
      next = blocks.next();
      // Its failure is thrown when its turn comes.
      next.catch(() => {});
      yield [bytesOf(block.value)];
    }
  } finally {
    await blocks.return();
  }
}

/**
 * Makes a cache of one result, for things that can only be read whole. Functions that are wrapped with it share that
 * place, so a walk through a file reads each thing once and holds one at a time. A failure is not kept.
 */
export function latestOnly<T>(): (produce: () => Promise<T>) => () => Promise<T> {
  let latest: { produce: unknown; result: Promise<T> } | undefined;
  return (produce) => () => {
    if (latest?.produce !== produce) {
      latest = { produce, result: produce() };
      latest.result.catch(() => (latest = undefined));
    }
    return latest.result;
  };
}

/** One tensor of parts that follow each other along the first axis. `load` gives a part whole. */
export function joined(
  dtype: DType,
  shape: readonly number[],
  parts: readonly { rowCount: number; load(): Promise<Tensor> }[],
): LazyTensor {
  const rowElements = elementCount(shape.slice(1));
  const read: LazyTensor['read'] = async (start, count) => {
    const runs: Uint8Array[] = [];
    let partStart = 0;
    for (const { rowCount, load } of parts) {
      const partEnd = partStart + rowCount * rowElements;
      const [from, to] = [Math.max(start, partStart), Math.min(start + count, partEnd)];
      if (from < to) runs.push(bytesOf(runOf(await load(), from - partStart, to - from)));
      partStart = partEnd;
    }
    return tensorFromBytes(runs.length === 1 ? runs[0] : concatBytes(runs), dtype, [count]);
  };
  return { dtype, shape, read };
}
