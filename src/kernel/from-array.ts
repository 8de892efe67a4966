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

/** Stores a row from item `at` on. Gives -1, or the index of a value that does not fit. */
type RowWriter = (row: Row, at: number) => number;

/** Booleans and bigints as numbers. Anything else that is no number gives NaN. */
const asNumber = (value: unknown): number =>
  typeof value === 'boolean' || typeof value === 'bigint' ? Number(value) : Number.NaN;

/** `limit` is the least magnitude that rounds to no finite value. */
function floatWriter(out: Float32Array | Float64Array, limit: number, hasInfinity: boolean): RowWriter {
  return (row, at) => {
    // Unboxing the limit and reading the length once, before the loop, halves its time.
    const past = +limit;
    for (let i = 0, count = row.length; i < count; i++) {
      const given = row[i];
      const value = typeof given === 'number' ? given : asNumber(given);
      const fits =
        Math.abs(value) < past ||
        Number.isNaN(given) ||
        (hasInfinity && Math.abs(value) === Infinity && value === given);
      if (!fits) return i;
      out[at + i] = value;
    }
    return -1;
  };
}

function integerWriter(out: Int8Array | Int16Array | Int32Array, least: number, most: number): RowWriter {
  return (row, at) => {
    for (let i = 0, count = row.length; i < count; i++) {
      const given = row[i];
      const value = typeof given === 'number' ? given : asNumber(given);
      if (!(value >= least && value <= most) || Math.floor(value) !== value) return i;
      out[at + i] = value;
    }
    return -1;
  };
}

/** A number is stored as two halves, which spares making a bigint of it. */
function longWriter(out: BigInt64Array | BigUint64Array, isSigned: boolean): RowWriter {
  const halves = new Int32Array(out.buffer);
  return (row, at) => {
    for (let i = 0, count = row.length; i < count; i++, at++) {
      const given = row[i];
      if (typeof given === 'bigint') {
        out[at] = given;
        if (out[at] !== given) return i;
      } else {
        const value = typeof given === 'number' ? given : asNumber(given);
        if (!Number.isSafeInteger(value) || (value < 0 && !isSigned)) return i;
        halves[2 * at] = value;
        halves[2 * at + 1] = Math.floor(value / 2 ** 32);
      }
    }
    return -1;
  };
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

function rowWriter({ name, kind, size }: DTypeInfo, data: TypedArray): RowWriter {
  if (kind === 'float' || kind === 'complex') {
    return floatWriter(data as Float64Array, FLOAT_LIMITS[name] ?? Infinity, name !== 'float8_e4m3fn');
  }
  if (size === 8) return longWriter(data as BigInt64Array, kind === 'int');
  const span = kind === 'bool' ? 2 : 256 ** size;
  const least = kind === 'int' ? -span / 2 : 0;
  const signed = kind === 'int' ? data : new (dtypeInfo(`int${8 * size}`).array)(data.buffer);
  return integerWriter(signed as Int32Array, least, least + span - 1);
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
  const writeRow = rowWriter(info, data);
  const write = (row: Row, axis: number, position: number): void => {
    const at = position * row.length;
    if (axis < lengths.length - 1) for (let i = 0; i < row.length; i++) write(row[i] as Row, axis + 1, at + i);
    else {
      const misfit = writeRow(row, at);
      if (misfit >= 0) failValue(row[misfit], indexAt(at + misfit, lengths), info);
    }
  };
  write(isList(nested) ? nested : [nested], 0, 0);
  const tensor = { dtype: stored.name, shape: hasPairs ? lengths.slice(0, -1) : lengths, data } as Tensor;
  return (stored === info ? tensor : contiguous(cast(tensor, dtype))) as Tensor<D>;
}
