import { contiguous } from '../kernel/contiguous.js';
import { cast } from '../tensor/cast.js';
import { elementCount, indexAt } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import type { LazyTensor } from './lazy-tensor.js';

/** Over all but the NaNs; undefined where nothing else is left. A complex number counts by its magnitude. */
export interface Stats {
  /** A bigint for the 64-bit integers, so that it is exact. */
  min: number | bigint | undefined;
  max: number | bigint | undefined;
  mean: number | undefined;
  /** The same without the infinities. */
  finiteMin: number | bigint | undefined;
  finiteMax: number | bigint | undefined;
  nans: number;
  infinities: number;
  /** The first NaN or infinity. */
  firstBad: Position | undefined;
}

/** One element among a list of tensors. */
export interface Position {
  member: number;
  index: number[];
}

/** Is awaited after each run, with the number of its elements. It may throw to stop the work. */
export type OnRun = (count: number) => unknown;

/** How many elements are worked on at a time. As float64 they take 8 MiB. */
export const RUN_ELEMENTS = 2 ** 20;

/** A tensor's elements in order, a run at a time, each with the place where it starts. */
export async function* runsOf(tensor: LazyTensor, onRun?: OnRun): AsyncGenerator<[run: Tensor, start: number]> {
  const total = elementCount(tensor.shape);
  for (let start = 0; start < total; start += RUN_ELEMENTS) {
    const count = Math.min(RUN_ELEMENTS, total - start);
    yield [await tensor.read(start, count), start];
    await onRun?.(count);
  }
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

/** As `numbersOf`, but 64-bit integers stay bigints, since a number would round them. */
export function exactValuesOf(tensor: Tensor): Float64Array | BigInt64Array | BigUint64Array {
  return tensor.dtype === 'int64' || tensor.dtype === 'uint64' ? tensor.data : numbersOf(tensor);
}

/** `min` and `max` are those of the finite values. */
function sumUp(values: Float64Array) {
  let min = Number.POSITIVE_INFINITY;
  let max = Number.NEGATIVE_INFINITY;
  let [sum, nans, above, below, firstBad] = [0, 0, 0, 0, -1];
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (Number.isFinite(value)) {
      if (value < min) min = value;
      if (value > max) max = value;
      sum += value;
      continue;
    }
    if (firstBad < 0) firstBad = i;
    if (value > 0) above++;
    else if (value < 0) below++;
    else nans++;
  }
  return { min, max, sum, nans, above, below, firstBad };
}

function exactRange(values: BigInt64Array | BigUint64Array): { min: bigint; max: bigint } {
  let [min, max] = [values[0], values[0]];
  for (const value of values) {
    if (value < min) min = value;
    if (value > max) max = value;
  }
  return { min, max };
}

/** One pass over the tensors, a run at a time. */
export async function statsOf(tensors: readonly LazyTensor[], onRun?: OnRun): Promise<Stats> {
  let finiteMin: Stats['min'];
  let finiteMax: Stats['max'];
  let firstBad: Stats['firstBad'];
  let [sum, count, nans, above, below] = [0, 0, 0, 0, 0];
  for (const [member, tensor] of tensors.entries()) {
    for await (const [run, start] of runsOf(tensor, onRun)) {
      const found = sumUp(numbersOf(run));
      if (found.firstBad >= 0) firstBad ??= { member, index: indexAt(start + found.firstBad, tensor.shape) };
      sum += found.sum;
      count += run.shape[0] - found.nans;
      nans += found.nans;
      above += found.above;
      below += found.below;
      if (found.min > found.max) continue;
      const { min, max } = run.dtype === 'int64' || run.dtype === 'uint64' ? exactRange(run.data) : found;
      if (finiteMin === undefined || min < finiteMin) finiteMin = min;
      if (finiteMax === undefined || max > finiteMax) finiteMax = max;
    }
  }
  const top = above > 0 ? Number.POSITIVE_INFINITY : undefined;
  const bottom = below > 0 ? Number.NEGATIVE_INFINITY : undefined;
  return {
    min: bottom ?? finiteMin ?? top,
    max: top ?? finiteMax ?? bottom,
    mean: count > 0 ? (sum + (top ?? 0) + (bottom ?? 0)) / count : undefined,
    finiteMin,
    finiteMax,
    nans,
    infinities: above + below,
    firstBad,
  };
}
