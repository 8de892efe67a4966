import { describeValue, fail, within } from '../errors.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { resolveInput } from '../tensor/input.js';
import { makeRecipe, writeRegion } from '../tensor/recipe.js';
import { alongAxis, distanceAt, type Picks, type Region, restated } from '../tensor/region.js';
import { reshaped } from '../tensor/reshape.js';
import { checkShape, withLength } from '../tensor/shape.js';
import type { Recipe, TensorInput } from '../tensor/types.js';
import { type AxisOptions, axisOption, type DTypeOf } from '../tensor/views.js';
import { asTensor } from './as-tensor.js';
import { gather } from './gather.js';

/** One index, a list of them, or a tensor of them. Negative ones count from the end. */
export type Indices = number | readonly (number | bigint)[] | TensorInput;

function failIndex(given: ArrayLike<unknown>, i: number, length: number): never {
  const value = describeValue(given[i]);
  return fail('INVALID_ARGUMENT', `indices[${i}] is ${value}, which is no index of an axis of length ${length}`);
}

/** Copies indices to an array that holds every index of an axis of this length. An Int32Array needs no loop. */
function copyIndices(given: ArrayLike<unknown>, length: number): Picks['indices'] {
  const indices = length < 2 ** 31 ? new Int32Array(given.length) : new Float64Array(given.length);
  if (given instanceof Int32Array) indices.set(given);
  else {
    for (let i = 0; i < indices.length; i++) {
      const value = given[i];
      const index = (typeof value === 'bigint' ? Number(value) : value) as number;
      if (!Number.isInteger(index) || index < -length || index >= length) failIndex(given, i, length);
      indices[i] = index;
    }
  }
  return indices;
}

/** Checks and copies indices for an axis of this length. */
function picksOf(given: ArrayLike<unknown>, length: number): Picks {
  const indices = copyIndices(given, length);
  let least = length;
  let most = -1;
  for (let i = 0, count = indices.length; i < count; i++) {
    let index = indices[i];
    if (index >= least && index <= most) continue;
    if (index < 0) {
      index += length;
      indices[i] = index;
    }
    if (index < 0 || index >= length) failIndex(given, i, length);
    if (index < least) least = index;
    if (index > most) most = index;
  }
  return { indices, least, most, gather };
}

function indexTensor(indices: unknown): { shape: readonly number[]; data: ArrayLike<unknown> } {
  if (Array.isArray(indices)) return { shape: [indices.length], data: indices };
  if (typeof indices === 'number') return { shape: [], data: [indices] };
  const tensor = asTensor(indices as TensorInput);
  const { kind } = dtypeInfo(tensor.dtype);
  return kind === 'int' || kind === 'uint'
    ? tensor
    : fail('INVALID_ARGUMENT', `expected integers; got ${tensor.dtype}`);
}

/**
 * Makes a recipe that picks indices of one axis, in any order, as numpy's `take` does: the shape of `indices` takes
 * the place of that axis. The indices are copied at once.
 *
 * @example
 * const best = take(boxes, [4, 0, 7]);
 */
export function take<T extends TensorInput>(input: T, indices: Indices, options?: AxisOptions): Recipe<DTypeOf<T>> {
  const source = resolveInput(input);
  const axis = axisOption('take', options, source.shape.length);
  const { shape, data } = within('indices', () => indexTensor(indices));
  const length = source.shape[axis];
  const all = picksOf(data, length);

  /** Walk `k` alone moves along the axis, or with -1 none does. */
  const writeAlong = (region: Region, k: number): void => {
    const first = region.origin[axis];
    const origin = region.origin.slice();
    const walks = region.walks.slice();
    if (k < 0) origin[axis] = all.indices[first];
    else {
      const walk = walks[k];
      const { count, stride } = walk;
      const isWhole = count === all.indices.length && walk.step === 1 && !walk.picks;
      const indexAt = (_: unknown, i: number): number => all.indices[first + distanceAt(walk, i)];
      const picks = isWhole ? all : picksOf(Array.from({ length: count }, indexAt), length);
      origin[axis] = picks.least;
      walks[k] = { count, axis, step: 1, stride, picks };
    }
    writeRegion(source, restated(region, origin, walks));
  };

  const flat = withLength(source.shape, axis, all.indices.length);
  const taken = makeRecipe(source.dtype, flat, [source], (region) => alongAxis(region, axis, writeAlong));
  const result = shape.length === 1 ? taken : reshaped(taken, checkShape(source.shape.toSpliced(axis, 1, ...shape)));
  return result as unknown as Recipe<DTypeOf<T>>;
}
