import { describeValue, fail, wholeNumber } from '../errors.js';
import { refuseBareNumber, refuseUnknownOptions } from '../options.js';
import { castStep } from './cast.js';
import { type DType, dtypeInfo, isSmallFloat } from './dtype.js';
import { resolveInput } from './input.js';
import { makeRecipe, writeAllStrided, writePart } from './recipe.js';
import { type FillValue, type Region, wholeRegion, withStep } from './region.js';
import { checkShape, cStrides, elementCount, formatShape, offsetAt } from './shape.js';
import type { Recipe, TensorInput } from './types.js';
import type { DTypeOf } from './views.js';

export interface PadOptions {
  /** What the new elements hold. The default is 0, and an integer dtype must hold it exactly. */
  value?: number | bigint | boolean;
}

/** The elements to add before and after one axis, or null for none. */
export type PadWidth = readonly [before: number, after: number] | null;

/** Up to this many elements stay in the cache, so one fill of them all beats a fill of each gap. */
export const PREFILLED_ELEMENTS = 8192;

/** Checks the value of the option named `option`, and stores it as one element of a dtype. */
export function fillValue(option: string, value: unknown, dtype: DType): FillValue {
  const info = dtypeInfo(dtype);
  const refuse = (): never =>
    fail('INVALID_ARGUMENT', `${option} must be a value of ${dtype}; got ${describeValue(value)}`);
  if (typeof value !== 'number' && typeof value !== 'bigint' && typeof value !== 'boolean') return refuse();
  if (isSmallFloat(info)) {
    return { view: fillValue(option, value, 'float64').view, step: castStep(dtypeInfo('float64'), info, [], {}) };
  }
  const data = new info.array(info.lanes);
  if (info.kind === 'float' || info.kind === 'complex') data[0] = Number(value);
  else if (value !== 0) {
    if (typeof value === 'number' && !Number.isInteger(value)) refuse();
    data[0] = info.size === 8 ? BigInt(value) : Number(value);
    if (BigInt(data[0]) !== BigInt(value) || (dtype === 'bool' && data[0] > 1)) refuse();
  }
  return { view: { dtype, shape: [], data, strides: [], offset: 0 } };
}

/** Writes the padding of a tensor of `shape` round the box at `corner`, as up to two boxes per axis. */
export function writePadding(
  value: FillValue,
  shape: readonly number[],
  corner: readonly number[],
  inner: readonly number[],
  region: Region,
): void {
  const start = shape.map(() => 0);
  const box = shape.slice();
  const filler = { dtype: value.view.dtype, shape: box, data: value.view.data, strides: start.slice(), offset: 0 };
  const filled = value.step ? withStep(region, value.step) : region;
  const fillRange = (axis: number, from: number, to: number): void => {
    start[axis] = from;
    box[axis] = to - from;
    if (from < to) writePart(filler, start, filled);
  };
  for (let axis = 0; axis < shape.length; axis++) {
    fillRange(axis, 0, corner[axis]);
    fillRange(axis, corner[axis] + inner[axis], shape[axis]);
    start[axis] = corner[axis];
    box[axis] = inner[axis];
  }
}

/**
 * Makes a recipe that adds elements of one value round a tensor. `widths` has `[before, after]` or null for each axis.
 *
 * @example
 * const framed = pad(image, [[2, 2], [2, 2], null], { value: 114 });
 */
export function pad<T extends TensorInput>(
  input: T,
  widths: readonly PadWidth[],
  options?: PadOptions,
): Recipe<DTypeOf<T>> {
  const source = resolveInput(input);
  refuseBareNumber('pad', options, 'value');
  const { value = 0 } = refuseUnknownOptions('pad', options, ['value']);
  if (!Array.isArray(widths) || widths.length !== source.shape.length) {
    const got = Array.isArray(widths) ? widths.length : describeValue(widths);
    fail('INVALID_ARGUMENT', `widths must have an entry for each axis of ${formatShape(source.shape)}; got ${got}`);
  }
  const corner: number[] = [];
  const shape = source.shape.map((length, axis) => {
    const width = widths[axis] ?? [0, 0];
    if (!Array.isArray(width) || width.length !== 2) {
      fail('INVALID_ARGUMENT', `widths[${axis}] must be [before, after] or null; got ${describeValue(width)}`);
    }
    corner.push(wholeNumber('each of widths', width[0]));
    return width[0] + length + wholeNumber('each of widths', width[1]);
  });
  const filling = fillValue('value', value, source.dtype);
  const write = (region: Region): void => {
    writePadding(filling, shape, corner, source.shape, region);
    writePart(source, corner, region);
  };
  return makeRecipe(source.dtype, checkShape(shape), [source], write, (writer, at) => {
    const count = elementCount(shape);
    if (count > PREFILLED_ELEMENTS) return write(wholeRegion(writer, shape, at));
    const strides = cStrides(shape);
    writer.fill(filling, at, count);
    writeAllStrided(source, writer, offsetAt(corner, strides, at), strides);
  });
}
