import { contiguous } from '../kernel/contiguous.js';
import { cast } from '../tensor/cast.js';
import type { Tensor } from '../tensor/types.js';
import { blocksOf, type LazyTensor } from './lazy-tensor.js';

/** Over all but the NaNs; undefined where nothing else is left. A complex number counts by its magnitude. */
export interface Stats {
  /** A bigint for the 64-bit integers, so that it is exact. */
  min: number | bigint | undefined;
  max: number | bigint | undefined;
  mean: number | undefined;
  nans: number;
}

/** The values of a tensor, or for complex ones their magnitudes. It may be a view. */
export function numbersOf(tensor: Tensor): Float64Array {
  if (tensor.dtype === 'float64') return tensor.data;
  if (tensor.dtype !== 'complex64' && tensor.dtype !== 'complex128') {
    return contiguous(cast(tensor, 'float64')).data as Float64Array;
  }
  const { data } = tensor;
  return new Float64Array(data.length / 2).map((_, i) => Math.hypot(data[2 * i], data[2 * i + 1]));
}

function sumUp(values: Float64Array): { min: number; max: number; sum: number; nans: number } {
  let min = Number.POSITIVE_INFINITY;
  let max = Number.NEGATIVE_INFINITY;
  let sum = 0;
  let nans = 0;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (value < min) min = value;
    if (value > max) max = value;
    if (Number.isNaN(value)) nans++;
    else sum += value;
  }
  return { min, max, sum, nans };
}

function exactRange(values: BigInt64Array | BigUint64Array): { min: bigint; max: bigint } {
  let [min, max] = [values[0], values[0]];
  for (const value of values) {
    if (value < min) min = value;
    if (value > max) max = value;
  }
  return { min, max };
}

/** One pass over the tensors, a block at a time. */
export async function statsOf(tensors: readonly LazyTensor[]): Promise<Stats> {
  const stats: Stats = { min: undefined, max: undefined, mean: undefined, nans: 0 };
  let total = 0;
  let count = 0;
  for (const tensor of tensors) {
    for await (const block of blocksOf(tensor)) {
      const values = numbersOf(block);
      const rough = sumUp(values);
      stats.nans += rough.nans;
      if (rough.nans === values.length) continue;
      const { min, max } = block.dtype === 'int64' || block.dtype === 'uint64' ? exactRange(block.data) : rough;
      if (stats.min === undefined || min < stats.min) stats.min = min;
      if (stats.max === undefined || max > stats.max) stats.max = max;
      total += rough.sum;
      count += values.length - rough.nans;
      stats.mean = total / count;
    }
  }
  return stats;
}
