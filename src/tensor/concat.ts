import { fail } from '../errors.js';
import { resolveMembers } from './input.js';
import { FusedRecipe, type Source, writeAsRun, writeRegion } from './recipe.js';
import { alongAxis, distanceAt, isWholeRun, narrowed, type Region, restated, wholeRegion } from './region.js';
import { checkShape, cStrides, formatShape } from './shape.js';
import type { Recipe, TensorInput } from './types.js';
import { type AxisOptions, axisOption, type DTypeOf } from './views.js';

class ConcatRecipe extends FusedRecipe {
  readonly axis: number;
  /** Where along the axis each source starts, and last where they all end. */
  readonly starts: readonly number[];

  constructor(members: Source[], shape: number[], axis: number, starts: number[]) {
    super(members[0].dtype, shape, members);
    this.axis = axis;
    this.starts = starts;
  }

  write(region: Region): void {
    if (isWholeRun(region, this.shape)) this.#writeAll(region);
    else alongAxis(region, this.axis, (part, k) => this.#writeAlong(part, k));
  }

  #writeAll({ writer, at: start }: Region): void {
    const { sources, starts, axis, shape } = this;
    const strides = cStrides(shape);
    const stride = strides[axis];
    const isOutermost = shape.every((length, each) => each >= axis || length === 1);
    for (let i = 0; i < sources.length; i++) {
      const at = start + starts[i] * stride;
      const count = (starts[i + 1] - starts[i]) * stride;
      if (count === 0 || (isOutermost && writeAsRun(sources[i], writer, at, count))) continue;
      writeRegion(sources[i], wholeRegion(writer, sources[i].shape, strides, at));
    }
  }

  /** The number of the source that holds an index of the axis. */
  #sourceAt(index: number): number {
    let low = 0;
    for (let high = this.sources.length - 1; low < high; ) {
      const middle = (low + high + 1) >>> 1;
      if (this.starts[middle] <= index) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** Cuts walk `k`, the only one along the axis, into the stretches that stay within one source. */
  #writeAlong(region: Region, k: number): void {
    const { starts, axis } = this;
    const walk = region.walks[k];
    const count = k < 0 ? 1 : walk.count;
    for (let done = 0, turns = 1; done < count; done += turns) {
      const index = region.origin[axis] + (k < 0 ? 0 : distanceAt(walk, done));
      const i = this.#sourceAt(index);
      if (k >= 0 && !walk.picks) {
        const edge = walk.step > 0 ? starts[i + 1] - 1 : starts[i];
        turns = Math.min(count - done, Math.floor((edge - index) / walk.step) + 1);
      }
      const part = k < 0 ? region : narrowed(region, k, done, turns);
      writeRegion(this.sources[i], restated(part, part.origin.with(axis, index - starts[i])));
    }
  }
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
  const starts = [0];
  for (let i = 0; i < members.length; i++) {
    const { dtype: own, shape } = members[i];
    let fits = own === dtype && shape.length === first.length;
    for (let each = 0; each < shape.length; each++) fits &&= each === axis || shape[each] === first[each];
    if (!fits) {
      const clash = `is ${own}${formatShape(shape)}, but member 0 is ${dtype}${formatShape(first)}`;
      fail('INVALID_ARGUMENT', `member ${i} of the concat ${clash}; they may differ only along axis ${axis}`);
    }
    starts.push(starts[i] + shape[axis]);
  }
  const shape = first.slice();
  shape[axis] = starts[members.length];
  return new ConcatRecipe(members, checkShape(shape), axis, starts) as unknown as Recipe<DTypeOf<T>>;
}
