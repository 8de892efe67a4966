// Compares the elements of two tensors, as numpy's isclose does with equal_nan.
import { startsWith } from '../bytes.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { bytesOf } from '../tensor/raw.js';
import type { Tensor } from '../tensor/types.js';
import { runOf } from './lazy-tensor.js';
import { exactValuesOf, numbersOf } from './stats.js';
import { elementTexts } from './value-text.js';

/** Two numbers match if `|a - b| <= atol + rtol * |b|`. */
export interface Tolerance {
  atol: number;
  rtol: number;
}

type Real = number | bigint;

/** The largest error in a run, the first place that has it, and the two values there with all their digits. */
export interface RunError {
  error: Real;
  at: number;
  a: string;
  b: string;
}

export interface RunComparison {
  /** How many elements do not match. */
  count: number;
  /** The largest error among those, and among all. */
  worst?: RunError;
  largest?: RunError;
}

const isWhole = (value: Real): boolean => typeof value === 'bigint' || Number.isInteger(value);

/** The distance between two floats. It is 0 for two NaNs, and infinite between a NaN and anything else. */
function floatError(a: number, b: number): number {
  const error = Math.abs(a - b);
  if (!Number.isNaN(error)) return error;
  return Object.is(a, b) ? 0 : Number.POSITIVE_INFINITY;
}

/** The same for any two numbers. Where one is a bigint and the other whole, it is exact. */
export function errorBetween(a: Real, b: Real): Real {
  if (a === b) return 0;
  const isExact = (typeof a === 'bigint' || typeof b === 'bigint') && isWhole(a) && isWhole(b);
  if (!isExact) return floatError(Number(a), Number(b));
  const error = BigInt(a) - BigInt(b);
  return error < 0 ? -error : error;
}

/** Whether an error is allowed for an expected value of this size. An infinite one never is. */
export function isTolerated(error: Real, size: number, { atol, rtol }: Tolerance): boolean {
  return error <= 0 || (error !== Number.POSITIVE_INFINITY && error <= atol + rtol * size);
}

/** Real and imaginary parts in turn, for a run of any dtype. */
function pairsOf(run: Tensor): Float32Array | Float64Array {
  if (run.dtype === 'complex64' || run.dtype === 'complex128') return run.data;
  const values = numbersOf(run);
  return new Float64Array(2 * values.length).map((_, i) => (i % 2 ? 0 : values[i / 2]));
}

function complexErrors(a: Tensor, b: Tensor): Float64Array {
  const [x, y] = [pairsOf(a), pairsOf(b)];
  return new Float64Array(x.length / 2).map((_, i) => {
    const [real, imaginary] = [2 * i, 2 * i + 1];
    const xIsNaN = Number.isNaN(x[real]) || Number.isNaN(x[imaginary]);
    const yIsNaN = Number.isNaN(y[real]) || Number.isNaN(y[imaginary]);
    if (xIsNaN || yIsNaN) return xIsNaN && yIsNaN ? 0 : Number.POSITIVE_INFINITY;
    return Math.hypot(floatError(x[real], y[real]), floatError(x[imaginary], y[imaginary]));
  });
}

function errorsOf(a: Tensor, b: Tensor): ArrayLike<Real> {
  if ([a, b].some(({ dtype }) => dtypeInfo(dtype).kind === 'complex')) return complexErrors(a, b);
  const [x, y] = [exactValuesOf(a), exactValuesOf(b)];
  if (!(x instanceof Float64Array && y instanceof Float64Array)) {
    return Array.from({ length: x.length }, (_, i) => errorBetween(x[i], y[i]));
  }
  const errors = new Float64Array(x.length);
  for (let i = 0; i < x.length; i++) errors[i] = floatError(x[i], y[i]);
  return errors;
}

/** Most runs of most files are the same bit for bit, and this finds that out four bytes at a time. */
function areIdentical(a: Tensor, b: Tensor): boolean {
  if (a.dtype !== b.dtype) return false;
  const [x, y] = [bytesOf(a), bytesOf(b)];
  const [xWords, yWords] = [x, y].map(({ buffer, byteOffset, length }) => new DataView(buffer, byteOffset, length));
  const end = x.length - (x.length % 4);
  for (let at = 0; at < end; at += 4) if (xWords.getInt32(at, true) !== yWords.getInt32(at, true)) return false;
  return startsWith(x, y.subarray(end), end);
}

/** Compares two runs of the same length, whose dtypes may differ. */
export function compareRuns(a: Tensor, b: Tensor, tolerance: Tolerance): RunComparison {
  if (areIdentical(a, b)) return { count: 0 };
  const errors = errorsOf(a, b);
  const sizes = numbersOf(b);
  let [count, worstAt, largestAt] = [0, -1, 0];
  for (let i = 0; i < errors.length; i++) {
    const error = errors[i];
    if (error > errors[largestAt]) largestAt = i;
    if (isTolerated(error, Math.abs(sizes[i]), tolerance)) continue;
    if (count++ === 0 || error > errors[worstAt]) worstAt = i;
  }
  const describe = (at: number): RunError | undefined => {
    if (!(errors[at] > 0)) return undefined;
    const [x, y] = [a, b].map((run) => elementTexts(runOf(run, at, 1))[0]);
    return { error: errors[at], at, a: x, b: y };
  };
  return { count, worst: describe(worstAt), largest: describe(largestAt) };
}
