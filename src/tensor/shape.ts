import { describeValue, type ErrorCode, fail } from '../errors.js';
import { checkLimit, LIMITS } from '../limits.js';

/** A shape or an index as it is printed in messages. */
export function formatShape(shape: readonly unknown[]): string {
  return `[${shape.join(', ')}]`;
}

/** Whether a value is an array or a typed array. */
export const isList = (value: unknown): value is ArrayLike<unknown> =>
  Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);

/** The product of a shape's lengths. */
export function elementCount(shape: readonly number[]): number {
  let count = 1;
  for (let axis = 0; axis < shape.length; axis++) count *= shape[axis];
  return count;
}

/**
 * A checked copy of a shape. `code` is BAD_DATA where the shape came from a file.
 * As in numpy, the lengths other than zero must have a countable product, so that strides stay exact.
 */
export function checkShape(lengths: unknown, code: ErrorCode = 'INVALID_ARGUMENT'): number[] {
  if (!isList(lengths)) fail(code, `a shape must be an array of lengths; got ${describeValue(lengths)}`);
  if (lengths.length > LIMITS.rank) checkLimit('rank', lengths.length, 'the number of axes');
  const checked = new Array<number>(lengths.length);
  let extent = 1;
  for (let axis = 0; axis < lengths.length; axis++) {
    const given = lengths[axis];
    const length = typeof given === 'bigint' ? Number(given) : given;
    if (typeof length !== 'number' || !Number.isInteger(length) || length < 0) {
      fail(code, `axis ${axis} must have a whole length of 0 or more; got ${describeValue(given)}`);
    }
    // Adding zero turns -0 into 0.
    checked[axis] = length + 0;
    extent *= length || 1;
  }
  if (extent > LIMITS.elements) checkLimit('elements', extent, 'the product of the lengths other than zero');
  return checked;
}

/** A checked copy of a shape, with another length along one axis. `Array.prototype.with` takes four times as long. */
export function withLength(shape: readonly number[], axis: number, length: number): number[] {
  const lengths = shape.slice();
  lengths[axis] = length;
  return checkShape(lengths);
}

/** Strides of C order, in elements. */
export function cStrides(shape: readonly number[]): number[] {
  const strides = new Array<number>(shape.length);
  let stride = 1;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

/** Strides of Fortran order, in elements. */
export function fortranStrides(shape: readonly number[]): number[] {
  return cStrides(shape.toReversed()).reverse();
}

/** Whether two lists of numbers are equal. */
export function sameShape(a: readonly number[], b: readonly number[]): boolean {
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

/** The index of the element that comes at `position` in C order. */
export function indexAt(position: number, shape: readonly number[]): number[] {
  return cStrides(shape).map((stride, axis) => Math.floor(position / stride) % shape[axis]);
}

/** Where the element at `index` lies under these strides, if the first lies at `first`. */
export function offsetAt(index: readonly number[], strides: readonly number[], first = 0): number {
  for (let axis = 0; axis < index.length; axis++) first += index[axis] * strides[axis];
  return first;
}

/** The number of a view's elements if they follow each other in C order with no gaps, and otherwise -1. */
export function denseCount({ shape, strides }: { shape: readonly number[]; strides: readonly number[] }): number {
  let count = 1;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    if (shape[axis] !== 1 && strides[axis] !== count) return -1;
    count *= shape[axis];
  }
  return count;
}
