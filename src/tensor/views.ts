import { describeValue, fail } from '../errors.js';
import type { DType } from './dtype.js';
import { type NaturalDType, resolveInput, type Source } from './input.js';
import { CastRecipe, PadRecipe, StackRecipe } from './recipe.js';
import { formatShape } from './shape.js';
import type { Recipe, TensorInput, TensorView } from './types.js';

/** The dtype of an input, as far as its type tells. */
export type DTypeOf<T> = T extends { dtype: infer D extends DType }
  ? D
  : T extends ArrayBufferView
    ? NaturalDType<T>
    : DType;

/** A view of a recipe is a recipe. */
export type ViewOf<T> = T extends Recipe ? Recipe<DTypeOf<T>> : TensorView<DTypeOf<T>>;

type Bound = number | null | undefined;

/** `start:stop:step` of numpy, where null stands for a part left out. A bare null takes the whole axis. */
export type Slice = readonly [start: Bound, stop: Bound, step?: Bound] | null;

/** The indices `start + i * step` for i below `count`. */
export interface AxisRange {
  start: number;
  step: number;
  count: number;
}

/** An axis counted from the front. Negative ones count from the back. */
export function resolveAxis(axis: unknown, rank: number): number {
  if (typeof axis !== 'number' || !Number.isInteger(axis) || axis < -rank || axis >= rank) {
    fail('INVALID_ARGUMENT', `a tensor of ${rank} axes has no axis ${describeValue(axis)}`);
  }
  return (axis + rank) % rank;
}

function permuted(source: Source, axes: readonly number[]): Source {
  const pick = (values: readonly number[]): number[] => axes.map((axis) => values[axis]);
  const shape = pick(source.shape);
  if (source instanceof CastRecipe) {
    return new CastRecipe(permuted(source.source, axes), { ...source.step, axis: axes.indexOf(source.step.axis) });
  }
  if (source instanceof PadRecipe) {
    return new PadRecipe(shape, permuted(source.source, axes), pick(source.origin), source.pad);
  }
  if (source instanceof StackRecipe) {
    const inner = axes.filter((axis) => axis !== source.axis).map((axis) => (axis > source.axis ? axis - 1 : axis));
    const members = source.members.map((member) => permuted(member, inner));
    return new StackRecipe(source.dtype, shape, members, axes.indexOf(source.axis));
  }
  const { dtype, data, strides, offset } = source as TensorView;
  return { dtype, shape, data, strides: pick(strides), offset };
}

/** A view, with no copy, whose axis i is axis `axes[i]` of the input. */
export function permute<T extends TensorInput>(input: T, axes: readonly number[]): ViewOf<T> {
  const source = resolveInput(input);
  const rank = source.shape.length;
  if (!Array.isArray(axes)) fail('INVALID_ARGUMENT', `axes must be an array; got ${describeValue(axes)}`);
  const order = [...axes].map((axis) => resolveAxis(axis, rank));
  if (order.length !== rank || order.some((axis, at) => order.indexOf(axis) !== at)) {
    fail('INVALID_ARGUMENT', `axes must name each of the ${rank} axes once; got ${formatShape(axes)}`);
  }
  return permuted(source, order) as ViewOf<T>;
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

function picked<T>(items: ArrayLike<T>, { start, step, count }: AxisRange): T[] {
  return Array.from({ length: count }, (_, i) => items[start + i * step]);
}

function slicedPad({ source, origin, pad }: PadRecipe, ranges: readonly AxisRange[], shape: number[]): Source {
  const corner: number[] = [];
  const inner = ranges.map(({ start, step, count }, axis) => {
    const ends = [0, source.shape[axis] - 1].map((index) => (origin[axis] + index - start) / step);
    const [low, high] = step > 0 ? ends : ends.reverse();
    const first = Math.min(count, Math.max(0, Math.ceil(low)));
    const last = Math.min(count - 1, Math.floor(high));
    corner.push(first);
    return { start: start + first * step - origin[axis], step, count: Math.max(0, last - first + 1) };
  });
  return new PadRecipe(shape, sliced(source, inner), corner, pad);
}

function sliced(source: Source, ranges: readonly AxisRange[]): Source {
  const shape = ranges.map(({ count }) => count);
  if (source instanceof CastRecipe) {
    let { affine, axis } = source.step;
    if (affine && axis >= 0) {
      const pick = (factors: Float32Array | Float64Array): Float32Array | Float64Array =>
        new (factors.constructor as Float64ArrayConstructor)(picked(factors, ranges[axis]));
      affine = { scale: pick(affine.scale), bias: pick(affine.bias) };
    }
    return new CastRecipe(sliced(source.source, ranges), { ...source.step, affine });
  }
  if (source instanceof PadRecipe) return slicedPad(source, ranges, shape);
  if (source instanceof StackRecipe) {
    const inner = ranges.toSpliced(source.axis, 1);
    const members = picked(source.members, ranges[source.axis]).map((member) => sliced(member, inner));
    return new StackRecipe(source.dtype, shape, members, source.axis);
  }
  const { dtype, data, strides, offset } = source as TensorView;
  if (shape.includes(0)) return { dtype, shape, data, strides, offset };
  return {
    dtype,
    shape,
    data,
    strides: ranges.map(({ step }, axis) => strides[axis] * step || 0),
    offset: ranges.reduce((sum, { start }, axis) => sum + start * strides[axis], offset),
  };
}

/** A view, with no copy, of `input[start:stop:step, ...]` as numpy means it. It keeps every axis. */
export function slice<T extends TensorInput>(input: T, slices: readonly Slice[]): ViewOf<T> {
  const source = resolveInput(input);
  return sliced(source, resolveSlices(source.shape, slices)) as ViewOf<T>;
}
