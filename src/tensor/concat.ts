import { fail } from '../errors.js';
import { resolveMembers } from './input.js';
import { makeRecipe, type Source, writeAllStrided, writeRegion } from './recipe.js';
import { alongAxis, distanceAt, narrowed, type Region, type RegionWriter, restated } from './region.js';
import { cStrides, formatShape, withLength } from './shape.js';
import type { Recipe, TensorInput } from './types.js';
import { type AxisOptions, axisOption, type DTypeOf } from './views.js';

/** The number of the member that holds an index of the axis, given where each starts. */
function memberAt(starts: readonly number[], index: number): number {
  let low = 0;
  for (let high = starts.length - 2; low < high; ) {
    const middle = (low + high + 1) >>> 1;
    if (starts[middle] <= index) low = middle;
    else high = middle - 1;
  }
  return low;
}

/** `starts` says where along the axis each member starts, and last where they all end. */
function concatRecipe<T>(members: Source[], shape: number[], axis: number, starts: number[]): Recipe<DTypeOf<T>> {
  const writeMembers = (writer: RegionWriter, at: number): void => {
    const strides = cStrides(shape);
    for (let i = 0; i < members.length; i++)
      writeAllStrided(members[i], writer, at + starts[i] * strides[axis], strides);
  };

  /** Cuts walk `k`, the only one along the axis, into the stretches that stay within one member. */
  const writeAlong = (region: Region, k: number): void => {
    const walk = region.walks[k];
    const count = k < 0 ? 1 : walk.count;
    for (let done = 0, turns = 1; done < count; done += turns) {
      const index = region.origin[axis] + (k < 0 ? 0 : distanceAt(walk, done));
      const i = memberAt(starts, index);
      if (k >= 0 && !walk.picks) {
        const edge = walk.step > 0 ? starts[i + 1] - 1 : starts[i];
        turns = Math.min(count - done, Math.floor((edge - index) / walk.step) + 1);
      }
      const part = k < 0 ? region : narrowed(region, k, done, turns);
      writeRegion(members[i], restated(part, part.origin.with(axis, index - starts[i])));
    }
  };

  return makeRecipe(members[0].dtype, shape, members, (region) => alongAxis(region, axis, writeAlong), writeMembers);
}

/**
 * Makes a recipe that joins tensors along one of their axes, as numpy's `concatenate` does. They must agree in dtype
 * and in every other axis.
 *
 * @example
 * const features = concat([boxes, scores], { axis: 1 });
 */
export function concat<T extends TensorInput>(list: readonly T[], options?: AxisOptions): Recipe<DTypeOf<T>> {
  const members = resolveMembers(list, 'concat');
  const { dtype, shape: first } = members[0];
  const axis = axisOption('concat', options, first.length);
  const starts = new Array<number>(members.length + 1);
  starts[0] = 0;
  for (let i = 0; i < members.length; i++) {
    const { dtype: own, shape } = members[i];
    let fits = own === dtype && shape.length === first.length;
    for (let each = 0; each < shape.length; each++) fits &&= each === axis || shape[each] === first[each];
    if (!fits) {
      const clash = `is ${own}${formatShape(shape)}, but member 0 is ${dtype}${formatShape(first)}`;
      fail('INVALID_ARGUMENT', `member ${i} of the concat ${clash}; they may differ only along axis ${axis}`);
    }
    starts[i + 1] = starts[i] + shape[axis];
  }
  return concatRecipe<T>(members, withLength(first, axis, starts[members.length]), axis, starts);
}
