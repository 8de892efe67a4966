import { concatBytes } from '../../bytes.js';
import { type DType, dtypeInfo } from '../../tensor/dtype.js';
import { tensorFromBytes } from '../../tensor/from-bytes.js';
import { bytesOf } from '../../tensor/raw.js';
import { elementCount } from '../../tensor/shape.js';
import type { Tensor } from '../../tensor/types.js';

/** A tensor whose bytes stay in the file until they are asked for. */
export interface LazyTensor {
  readonly dtype: DType;
  readonly shape: readonly number[];
  /** A run of its elements, counted in C order, as a 1-D tensor. */
  read(start: number, count: number): Promise<Tensor>;
}

export const BLOCK_BYTES = 2 ** 23;

/** A view on a run of elements, counted in C order. */
export function runOf({ dtype, data }: Tensor, start: number, count: number): Tensor {
  const { lanes } = dtypeInfo(dtype);
  return { dtype, shape: [count], data: data.subarray(start * lanes, (start + count) * lanes) } as Tensor;
}

export function held(tensor: Tensor): LazyTensor {
  return { dtype: tensor.dtype, shape: tensor.shape, read: async (start, count) => runOf(tensor, start, count) };
}

export async function load(tensor: LazyTensor): Promise<Tensor> {
  return { ...(await tensor.read(0, elementCount(tensor.shape))), shape: [...tensor.shape] };
}

/** All the elements in order, a few megabytes at a time. */
export async function* blocksOf(tensor: LazyTensor): AsyncGenerator<Tensor> {
  const total = elementCount(tensor.shape);
  const step = BLOCK_BYTES / dtypeInfo(tensor.dtype).size;
  for (let start = 0; start < total; start += step) yield await tensor.read(start, Math.min(step, total - start));
}

/**
 * For tensors that can only be read whole. It keeps the latest result, so that a walk through a file reads each once
 * and holds one at a time.
 */
export function latestOnly<T>(): (produce: () => Promise<T>) => () => Promise<T> {
  let latest: { produce: unknown; result: Promise<T> } | undefined;
  return (produce) => () => {
    if (latest?.produce !== produce) latest = { produce, result: produce() };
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
    for (const { rowCount, load: loadPart } of parts) {
      const partEnd = partStart + rowCount * rowElements;
      const [from, to] = [Math.max(start, partStart), Math.min(start + count, partEnd)];
      if (from < to) runs.push(bytesOf(runOf(await loadPart(), from - partStart, to - from)));
      partStart = partEnd;
    }
    return tensorFromBytes(runs.length === 1 ? runs[0] : concatBytes(runs), dtype, [count]);
  };
  return { dtype, shape, read };
}
