// Turns a tensor into nested JavaScript arrays. Each kind of value has a loop of its own, so that the engine keeps
// numbers unboxed in the arrays.
import { checkLimit } from '../limits.js';
import { cast } from '../tensor/cast.js';
import { type DType, type DTypeInfo, dtypeInfo, isSmallFloat, type TypedArray } from '../tensor/dtype.js';
import { denseData, resolveInput } from '../tensor/input.js';
import type { TensorInput } from '../tensor/types.js';
import type { DTypeOf } from '../tensor/views.js';
import { copyToTensor } from './contiguous.js';

/** One element of a dtype in JavaScript. */
export type ValueOf<D extends DType> = D extends 'bool'
  ? boolean
  : D extends 'int64' | 'uint64'
    ? bigint
    : D extends `complex${number}`
      ? [real: number, imaginary: number]
      : number;

/** A value, or arrays of values nested to any depth. */
export type NestedArray<V> = V | NestedArray<V>[];

type NestedByRank<V, Rank, Levels extends unknown[] = []> = number extends Rank
  ? NestedArray<V>
  : Rank extends Levels['length']
    ? V
    : NestedByRank<V[], Rank, [...Levels, V]>;

/** What `toArray` gives. Its depth is known for a typed array, and for a shape whose type is a tuple. */
export type ArrayOf<T> = NestedByRank<
  ValueOf<DTypeOf<T>>,
  T extends ArrayBufferView ? 1 : T extends { shape: { length: infer Rank extends number } } ? Rank : number
>;

type RowReader = (data: TypedArray, at: number, length: number) => unknown[];

// A minifier drops the `new` of `new Array`, and the engine then makes each row twice: for integers, then for floats.
const List = Array;

const readFloats: RowReader = (data, at, length) => {
  const row = new List(length);
  for (let i = 0; i < length; i++) row[i] = data[at + i];
  return row;
};

const readIntegers: RowReader = (data, at, length) => {
  const row = new List(length);
  for (let i = 0; i < length; i++) row[i] = data[at + i];
  return row;
};

const readLongs: RowReader = (data, at, length) => {
  const row = new List(length);
  for (let i = 0; i < length; i++) row[i] = data[at + i];
  return row;
};

const readBooleans: RowReader = (data, at, length) => {
  const row = new List(length);
  for (let i = 0; i < length; i++) row[i] = data[at + i] !== 0;
  return row;
};

function rowReader({ kind, size }: DTypeInfo): RowReader {
  if (kind === 'bool') return readBooleans;
  if (kind === 'float' || kind === 'complex') return readFloats;
  return size === 8 ? readLongs : readIntegers;
}

function nest(
  readRow: RowReader,
  data: TypedArray,
  shape: readonly number[],
  axis: number,
  position: number,
): unknown[] {
  const length = shape[axis];
  if (axis === shape.length - 1) return readRow(data, position * length, length);
  const rows = new List(length);
  for (let i = 0; i < length; i++) rows[i] = nest(readRow, data, shape, axis + 1, position * length + i);
  return rows;
}

/**
 * Copies a tensor, view or recipe into nested arrays; a tensor with no axes gives its one value. Every float is a
 * number there, bool is boolean, a 64-bit integer is a bigint, and a complex number is `[real, imaginary]`.
 *
 * @example
 * toArray(tensor(Float32Array.of(1, 2, 3, 4), [2, 2])); // [[1, 2], [3, 4]]
 */
export function toArray<T extends TensorInput>(input: T): ArrayOf<T> {
  let source = resolveInput(input);
  const info = dtypeInfo(source.dtype);
  const shape = info.lanes === 2 ? [...source.shape, 2] : source.shape;
  let values = 0;
  for (let axis = 0, count = 1; axis < shape.length; axis++) {
    count *= shape[axis];
    values += count;
  }
  checkLimit('decodedValues', values, 'the number of values and arrays');
  if (isSmallFloat(info)) source = resolveInput(cast(source as TensorInput, 'float32'));
  const data = denseData(source) ?? copyToTensor(source).data;
  const readRow = rowReader(info);
  return (shape.length === 0 ? readRow(data, 0, 1)[0] : nest(readRow, data, shape, 0, 0)) as ArrayOf<T>;
}
