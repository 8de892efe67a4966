import { describeValue, fail } from '../errors.js';
import { refuseBareNumber, refuseUnknownOptions } from '../options.js';
import type { DType } from './dtype.js';
import { type NaturalDType, resolveInput, type Source } from './input.js';
import { FusedRecipe, writeRegion } from './recipe.js';
import { type Region, redirected, restated } from './region.js';
import { formatShape, offsetAt } from './shape.js';
import type { Recipe, Tensor, TensorInput, TensorView } from './types.js';

/** The dtype of an input, as far as its type tells. */
export type DTypeOf<T> = T extends { dtype: infer D extends DType }
  ? D
  : T extends ArrayBufferView
    ? NaturalDType<T>
    : DType;

/** A view of a recipe is a recipe. */
export type ViewOf<T> = T extends Recipe ? Recipe<DTypeOf<T>> : TensorView<DTypeOf<T>>;

/** An input whose type shows that it lies in C order with no gaps: a typed array or a Tensor. */
export type DenseInput = ArrayBufferView | (Tensor & { strides?: undefined }) | (Tensor & TensorView);

export interface AxisOptions {
  /** The default is 0. A negative axis counts from the back. */
  axis?: number;
}

type Bound = number | null | undefined;

/** `start:stop:step` of numpy, where null stands for a part left out. A bare null takes the whole axis. */
export type Slice = readonly [start: Bound, stop: Bound, step?: Bound] | null;

/** The indices `start + i * step` for i below `count`. */
export interface AxisRange {
  start: number;
  step: number;
  count: number;
}

/** Checks an axis, and counts it from the front. Negative ones count from the back. */
export function resolveAxis(axis: unknown, rank: number): number {
  if (typeof axis !== 'number' || !Number.isInteger(axis) || axis < -rank || axis >= rank) {
    fail('INVALID_ARGUMENT', `a tensor of ${rank} axes has no axis ${describeValue(axis)}`);
  }
  return (axis + rank) % rank;
}

/** Checks the options of a verb whose only one is `axis`, and gives that axis counted from the front. */
export function axisOption(verb: string, options: AxisOptions | undefined, rank: number): number {
  refuseBareNumber(verb, options, 'axis');
  const { axis = 0 } = refuseUnknownOptions(verb, options, ['axis']);
  return resolveAxis(axis, rank);
}

/** A view on a recipe. Its axis i moves `steps[i]` along axis `axes[i]` of the source, from the index `origin` on. */
class ViewRecipe extends FusedRecipe {
  readonly origin: readonly number[];
  readonly axes: readonly number[];
  readonly steps: readonly number[];

  constructor(source: Source, shape: number[], origin: readonly number[], axes: number[], steps: number[]) {
    super(source.dtype, shape, [source], 0);
    this.origin = origin;
    this.axes = axes;
    this.steps = steps;
  }

  /** An index of this view as one of its source. */
  locate(index: readonly number[]): number[] {
    const located = this.origin.slice();
    for (let axis = 0; axis < index.length; axis++) located[this.axes[axis]] += index[axis] * this.steps[axis];
    return located;
  }

  write(region: Region): void {
    const { axes, steps } = this;
    const walks = region.walks.map((walk) =>
      walk.count === 1 ? walk : redirected(walk, axes[walk.axis], walk.step * steps[walk.axis]),
    );
    writeRegion(this.sources[0], restated(region, this.locate(region.origin), walks));
  }
}

/** The view whose axis i moves `steps[i]` along axis `axes[i]` of the source, from the index `origin` on. */
export function viewOn(source: Source, shape: number[], origin: number[], axes: number[], steps: number[]): Source {
  if (source instanceof ViewRecipe) {
    const innerAxes = axes.map((axis) => source.axes[axis]);
    const innerSteps = axes.map((axis, i) => source.steps[axis] * steps[i]);
    return new ViewRecipe(source.sources[0], shape, source.locate(origin), innerAxes, innerSteps);
  }
  if (source instanceof FusedRecipe) return new ViewRecipe(source, shape, origin, axes, steps);
  const { dtype, data, strides, offset } = source;
  if (shape.includes(0)) return { dtype, shape, data, strides: axes.map((axis) => strides[axis]), offset };
  return {
    dtype,
    shape,
    data,
    strides: axes.map((axis, i) => strides[axis] * steps[i] || 0),
    offset: offsetAt(origin, strides, offset),
  };
}

/**
 * Makes a view, with no copy, whose axis i is axis `axes[i]` of the input.
 *
 * @example
 * const chw = permute(image, [2, 0, 1]);
 */
export function permute<T extends TensorInput>(input: T, axes: readonly number[]): ViewOf<T> {
  const source = resolveInput(input);
  const rank = source.shape.length;
  if (!Array.isArray(axes)) fail('INVALID_ARGUMENT', `axes must be an array; got ${describeValue(axes)}`);
  const order = new Array<number>(axes.length);
  const shape = new Array<number>(rank);
  const origin = new Array<number>(rank);
  const steps = new Array<number>(rank);
  let isPermutation = axes.length === rank;
  for (let at = 0; at < axes.length; at++) {
    const axis = resolveAxis(axes[at], rank);
    // An axis that was named before has its origin already.
    isPermutation &&= origin[axis] === undefined;
    order[at] = axis;
    shape[at] = source.shape[axis];
    origin[axis] = 0;
    steps[at] = 1;
  }
  if (!isPermutation)
    fail('INVALID_ARGUMENT', `axes must name each of the ${rank} axes once; got ${formatShape(axes)}`);
  return viewOn(source, shape, origin, order, steps) as ViewOf<T>;
}

function resolveSlice(given: unknown, length: number, axis: number): AxisRange {
  const parts = given ?? [];
  const isBound = (part: unknown): boolean => part == null || Number.isInteger(part);
  if (!Array.isArray(parts) || parts.length === 1 || parts.length > 3 || !parts.every(isBound) || parts[2] === 0) {
    const got = Array.isArray(parts) ? formatShape(parts.slice(0, 4).map(describeValue)) : describeValue(parts);
    const expected = 'null or [start, stop, step?] in whole numbers, with a step other than 0';
    fail('INVALID_ARGUMENT', `the slice of axis ${axis} must be ${expected}; got ${got}`);
  }
  const step: number = parts[2] ?? 1;
  const [least, most] = step > 0 ? [0, length] : [-1, length - 1];
  const clip = (index: Bound, otherwise: number): number =>
    index == null ? otherwise : Math.max(least, Math.min(most, index < 0 ? index + length : index + 0));
  const start = clip(parts[0], step > 0 ? least : most);
  const stop = clip(parts[1], step > 0 ? most : least);
  const count = Math.max(0, Math.ceil((stop - start) / step));
  // A start or step that picks nothing may lie far outside the axis.
  return { start: count > 0 ? start : 0, step: count > 1 ? step : 1, count };
}

/** One range per axis, with numpy's meaning. Axes past the end of `slices` are taken whole. */
export function resolveSlices(shape: readonly number[], slices: readonly Slice[]): AxisRange[] {
  if (!Array.isArray(slices) || slices.length > shape.length) {
    const got = Array.isArray(slices) ? slices.length : describeValue(slices);
    fail('INVALID_ARGUMENT', `expected at most ${shape.length} slices for shape ${formatShape(shape)}; got ${got}`);
  }
  return shape.map((length, axis) => resolveSlice(slices[axis], length, axis));
}

/**
 * Makes a view, with no copy, of `input[start:stop:step, ...]` as numpy means it. It keeps every axis.
 *
 * @example
 * const rgb = slice(rgba, [null, null, [0, 3]]);
 */
export function slice<T extends TensorInput>(input: T, slices: readonly Slice[]): ViewOf<T> {
  const source = resolveInput(input);
  const ranges = resolveSlices(source.shape, slices);
  const shape = ranges.map(({ count }) => count);
  const origin = ranges.map(({ start }) => start);
  const axes = ranges.map((_, axis) => axis);
  const steps = ranges.map(({ step }) => step);
  return viewOn(source, shape, origin, axes, steps) as ViewOf<T>;
}
