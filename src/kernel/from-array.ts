// Turns nested JavaScript arrays into a Tensor. Each family of dtypes has a loop of its own, so that no loop sees
// more kinds of array than the engine can keep fast.
import { describeValue, fail } from '../errors.js';
import { checkLimit } from '../limits.js';
import { cast } from '../tensor/cast.js';
import { type DType, type DTypeInfo, dtypeInfo, isSmallFloat, type TypedArray } from '../tensor/dtype.js';
import { newArray } from '../tensor/raw.js';
import { elementCount, formatShape, indexAt, isList } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import { contiguous } from './contiguous.js';

/** A value, or arrays of values nested to one depth. The innermost may be typed arrays. */
export type NestedInput = number | bigint | boolean | TypedArray | Uint8ClampedArray | readonly NestedInput[];

type Row = ArrayLike<unknown>;

/** Where the values go, and the range of numbers that the dtype holds. */
interface Target {
  /** Stores a row from item `at` on. Gives -1, or the index of a value that does not fit. */
  store(this: Target, row: Row, at: number): number;
  data: TypedArray;
  /** The same memory as the array that `store` writes numbers to. */
  numbers: Int32Array | Float64Array;
  least: number;
  most: number;
  info: DTypeInfo;
}

/** Booleans and bigints as numbers. Anything else that is no number gives NaN. */
const asNumber = (value: unknown): number =>
  typeof value === 'boolean' || typeof value === 'bigint' ? Number(value) : Number.NaN;

/** For a float, `most` is the least magnitude that rounds to no finite value. */
function storeFloats(this: Target, row: Row, at: number): number {
  const { numbers } = this;
  // Unboxing the limit and reading the length once, before the loop, halves its time.
  const past = +this.most;
  for (let i = 0, count = row.length; i < count; i++) {
    const given = row[i];
    const value = typeof given === 'number' ? given : asNumber(given);
    const fits =
      Math.abs(value) < past ||
      Number.isNaN(given) ||
      (Math.abs(value) === Infinity && value === given && this.info.name !== 'float8_e4m3fn');
    if (!fits) return i;
    numbers[at + i] = value;
  }
  return -1;
}

function storeIntegers(this: Target, row: Row, at: number): number {
  const { numbers, least, most } = this;
  for (let i = 0, count = row.length; i < count; i++) {
    const given = row[i];
    const value = typeof given === 'number' ? given : asNumber(given);
    if (!(value >= least && value <= most) || Math.floor(value) !== value) return i;
    numbers[at + i] = value;
  }
  return -1;
}

/** A number is stored as two halves, which spares making a bigint of it. */
function storeLongs(this: Target, row: Row, at: number): number {
  const { data, numbers, least } = this;
  for (let i = 0, count = row.length; i < count; i++, at++) {
    const given = row[i];
    if (typeof given === 'bigint') {
      data[at] = given;
      if (data[at] !== given) return i;
    } else {
      const value = typeof given === 'number' ? given : asNumber(given);
      if (!Number.isSafeInteger(value) || value < least) return i;
      numbers[2 * at] = value;
      numbers[2 * at + 1] = Math.floor(value / 2 ** 32);
    }
  }
  return -1;
}

/** Halfway from each float's largest value to the next step. That of float8_e4m3fn itself still rounds down. */
const FLOAT_LIMITS: Partial<Record<DType, number>> = {
  float8_e4m3fn: 464.00000000000006,
  float8_e5m2: 61440,
  float16: 65520,
  bfloat16: 3.39617752923046e38,
  float32: 3.4028235677973366e38,
  complex64: 3.4028235677973366e38,
};

function targetOf(info: DTypeInfo, data: TypedArray): Target {
  const { name, kind, size } = info;
  if (kind === 'float' || kind === 'complex') {
    const most = FLOAT_LIMITS[name] ?? Infinity;
    return { store: storeFloats, data, numbers: data as Float64Array, least: -most, most, info };
  }
  const span = kind === 'bool' ? 2 : 256 ** size;
  const least = kind === 'int' ? -span / 2 : 0;
  const isLong = size === 8;
  const signed = kind === 'int' && !isLong ? data : new (dtypeInfo(`int${isLong ? 32 : 8 * size}`).array)(data.buffer);
  const store = isLong ? storeLongs : storeIntegers;
  return { store, data, numbers: signed as Int32Array, least, most: least + span - 1, info };
}

/** Refuses a ragged nest. It runs before anything is allocated, since the first rows alone can claim any size. */
function checkRows(rows: Row, shape: readonly number[], axis: number, position: number): void {
  for (let i = 0; i < rows.length; i++) {
    const row = rows[i];
    const at = position * rows.length + i;
    if (!isList(row) || row.length !== shape[axis]) {
      const [index, first] = [at, 0].map((each) => formatShape(indexAt(each, shape.slice(0, axis))));
      const got = isList(row) ? `has length ${row.length}` : `is ${describeValue(row)}`;
      const advice = 'stack() with { pad } joins rows of different lengths';
      fail(
        'INVALID_ARGUMENT',
        `the array is ragged: index ${index} ${got}, but ${first} has length ${shape[axis]}; ${advice}`,
      );
    }
    if (axis + 1 < shape.length) checkRows(row, shape, axis + 1, at);
  }
}

function failValue(value: unknown, index: readonly number[], { name, kind, size }: DTypeInfo): never {
  const place = `at index ${formatShape(index)}`;
  if (isList(value)) fail('INVALID_ARGUMENT', `the array is ragged: it nests deeper ${place} than at its start`);
  const isInexact = size === 8 && kind.endsWith('int') && Number.isInteger(value) && !Number.isSafeInteger(value);
  const advice = isInexact ? '; a number past 2^53 may have lost digits, so give a bigint' : '';
  return fail('INVALID_ARGUMENT', `${name} cannot hold ${describeValue(value)}, ${place}${advice}`);
}

function storeRows(target: Target, row: Row, shape: readonly number[], axis: number, position: number): void {
  const at = position * row.length;
  if (axis < shape.length - 1) {
    for (let i = 0; i < row.length; i++) storeRows(target, row[i] as Row, shape, axis + 1, at + i);
    return;
  }
  const misfit = target.store(row, at);
  if (misfit >= 0) failValue(row[misfit], indexAt(at + misfit, shape), target.info);
}

/**
 * Copies nested arrays into a new Tensor. Floats are rounded to the nearest, and a complex number is `[real, imaginary]`.
 * A value that the dtype cannot hold, or a ragged nest, is an error that gives its index.
 *
 * @example
 * const ids = fromArray([[101, 7592], [101, 102]], 'int64'); // int64[2, 2]
 */
export function fromArray<D extends DType>(nested: NestedInput, dtype: D): Tensor<D> {
  const info = dtypeInfo(dtype);
  const lengths: number[] = [];
  for (let first: unknown = nested; isList(first); first = first[0]) {
    lengths.push(first.length);
    checkLimit('rank', lengths.length + 1 - info.lanes, 'the depth of the array');
  }
  if (lengths.length > 1) checkRows(nested as Row, lengths, 1, 0);
  const count = elementCount(lengths);
  const hasPairs = info.lanes === 2 && count > 0;
  if (hasPairs && lengths.at(-1) !== 2) {
    fail('INVALID_ARGUMENT', `a ${dtype} value is [real, imaginary]; got arrays of shape ${formatShape(lengths)}`);
  }

  const stored = isSmallFloat(info) ? dtypeInfo('float64') : info;
  const data = newArray(stored, count);
  storeRows(targetOf(info, data), isList(nested) ? nested : [nested], lengths, 0, 0);
  const tensor = { dtype: stored.name, shape: hasPairs ? lengths.slice(0, -1) : lengths, data } as Tensor;
  return (stored === info ? tensor : contiguous(cast(tensor, dtype))) as Tensor<D>;
}
