import { asBytes } from '../bytes.js';
import { describeValue, fail, withContext } from '../errors.js';
import { type DataOf, type DType, type DTypeInfo, dtypeInfo, findDType, type TypedArray } from './dtype.js';
import { adviceFor, type LooseTensor, looseParts } from './foreign.js';
import { arrayNameOf, bareDType, lengthOf } from './raw.js';
import { FusedRecipe, type Source } from './recipe.js';
import { checkShape, cStrides, denseCount, elementCount, formatShape, fortranStrides } from './shape.js';
import type { Tensor, TensorView } from './types.js';

export type { Source };

/** The dtype of the arrays that `bareDType` does not know. The usual polyfill of Float16Array is a Proxy with its tag. */
function dtypeByTag(array: TypedArray): DTypeInfo | undefined {
  if ((array?.[Symbol.toStringTag] as string) === 'Float16Array') return dtypeInfo('float16');
  return arrayNameOf(array) === 'Uint8ClampedArray' ? dtypeInfo('uint8') : undefined;
}

function typedData(data: unknown, dtype: unknown): { info: DTypeInfo; data: TypedArray } {
  const array = data as TypedArray;
  const natural = bareDType(array) ?? dtypeByTag(array);
  if (!natural) fail('INVALID_ARGUMENT', `data must be a typed array; got ${describeValue(data)}${adviceFor(data)}`);
  // A detached array would pass for an empty one.
  if (array.length === 0) asBytes(array.buffer, 'data');
  const info = dtype == null ? natural : dtypeInfo(dtype);
  if (info.array !== natural.array || (natural.name === 'float16' && info !== natural)) {
    const advice =
      natural.name === 'uint8' ? 'fromBytes() reads raw bytes, and cast() converts values' : 'cast() converts values';
    fail('INVALID_ARGUMENT', `${info.name} data is held in a ${info.arrayName}; got ${describeValue(data)}. ${advice}`);
  }
  if (array.constructor === info.array) return { info, data: array };
  return { info, data: new info.array(array.buffer, array.byteOffset, array.length) };
}

function checkStrides(strides: unknown, rank: number): number[] {
  const given = Array.from(strides as ArrayLike<unknown>);
  // @stdlib gives a 0-d array one stride.
  if (rank === 0 && given.length === 1) return [];
  if (given.length !== rank || !given.every(Number.isSafeInteger)) {
    fail('INVALID_ARGUMENT', `expected ${rank} whole strides; got ${formatShape(given.map(describeValue))}`);
  }
  return given as number[];
}

function checkReach({ shape, strides, offset }: TensorView, available: number): void {
  if (!Number.isSafeInteger(offset)) fail('INVALID_ARGUMENT', `offset must be whole; got ${describeValue(offset)}`);
  if (shape.includes(0)) return;
  let first = offset;
  let last = offset;
  for (let axis = 0; axis < shape.length; axis++) {
    const reach = (shape[axis] - 1) * strides[axis];
    if (reach < 0) first += reach;
    else last += reach;
  }
  if (first < 0 || last > available - 1) {
    const view = `shape ${formatShape(shape)} with strides ${formatShape(strides)} and offset ${offset}`;
    fail('INVALID_ARGUMENT', `${view} reaches elements ${first} to ${last}, but the data has ${available}`);
  }
}

function resolveParts(parts: LooseTensor): TensorView {
  const { info, data } = typedData(parts.data, parts.dtype);
  const available = data.length / info.lanes;
  const shape = checkShape(parts.shape ?? [Math.floor(available)]);
  let strides: number[];
  if (parts.strides != null) strides = checkStrides(parts.strides, shape.length);
  else strides = parts.fortranOrder ? fortranStrides(shape) : cStrides(shape);
  const view = { dtype: info.name, shape, data, strides, offset: (parts.offset ?? 0) as number };
  if (parts.strides != null || parts.offset != null) checkReach(view, available);
  else if (elementCount(shape) !== available) {
    const expected = `${info.name}${formatShape(shape)} takes ${elementCount(shape) * info.lanes} array items`;
    fail('INVALID_ARGUMENT', `${expected}, but the data has ${data.length}`);
  }
  return view;
}

/** Checks anything that is taken as a tensor. */
export function resolveInput(input: unknown): Source {
  if (input instanceof FusedRecipe) return input;
  return plainView(input) ?? resolveParts(looseParts(input));
}

/** Checks the list of a verb that joins tensors. An error names the member. */
export function resolveMembers(list: unknown, verb: string): Source[] {
  if (!Array.isArray(list) || list.length === 0) {
    const got = Array.isArray(list) ? 'an empty one' : describeValue(list);
    fail('INVALID_ARGUMENT', `${verb} takes an array of one tensor or more; got ${got}`);
  }
  const members = new Array<Source>(list.length);
  let i = 0;
  try {
    for (; i < list.length; i++) members[i] = resolveInput(list[i]);
  } catch (error) {
    throw withContext(error, `member ${i} of the ${verb}`);
  }
  return members;
}

const UNIT_STRIDE: readonly number[] = [1];

/** Checks a bare array or a plain Tensor with less work than `resolveParts`. Anything else gives undefined. */
function plainView(input: unknown): TensorView | undefined {
  let data = input as TypedArray;
  let info: DTypeInfo | undefined;
  let shape: number[];
  if (ArrayBuffer.isView(input)) {
    info = bareDType(data);
    if (!info) return undefined;
    shape = [lengthOf(data)];
  } else {
    const loose = input as (LooseTensor & { stride?: unknown }) | null | undefined;
    info = findDType(loose?.dtype);
    if (!info || !Array.isArray(loose?.shape)) return undefined;
    if ((loose.strides ?? loose.stride ?? loose.offset ?? loose.fortranOrder) !== undefined) return undefined;
    data = loose.data as TypedArray;
    if (arrayNameOf(data) !== info.arrayName) return undefined;
    shape = checkShape(loose.shape);
    if (elementCount(shape) * info.lanes !== lengthOf(data)) return undefined;
  }
  // A detached array would pass for an empty one, and a subclass such as Buffer has methods of its own.
  if (lengthOf(data) === 0 || data.constructor !== info.array) return undefined;
  return { dtype: info.name, shape, data, strides: shape.length === 1 ? UNIT_STRIDE : cStrides(shape), offset: 0 };
}

/** A source's elements as a view on its own data, if they lie there in C order with no gaps. */
export function denseData(source: Source): TypedArray | undefined {
  if (source instanceof FusedRecipe) return undefined;
  const { shape, offset, data } = source;
  if (shape.includes(0)) return new (dtypeInfo(source.dtype).array)(0);
  const count = denseCount(source);
  if (count < 0) return undefined;
  const { lanes } = dtypeInfo(source.dtype);
  return count * lanes === data.length ? data : data.subarray(offset * lanes, (offset + count) * lanes);
}

/** A Tensor of a source's dtype and shape on this data. */
export const tensorLike = ({ dtype, shape }: Source, data: TypedArray): Tensor =>
  ({ dtype, shape: shape.slice(), data }) as Tensor;

/** A source as a Tensor on its own data, if it lies there in C order with no gaps. */
export function denseTensor(source: Source): Tensor | undefined {
  const data = denseData(source);
  return data && tensorLike(source, data);
}

/** The dtype that an array type holds by itself. */
export type NaturalDType<A> = A extends Uint8Array | Uint8ClampedArray
  ? 'uint8'
  : A extends TypedArray
    ? { [D in OwnArrayDType]: A extends DataOf[D] ? D : never }[OwnArrayDType]
    : A extends { readonly [Symbol.toStringTag]: 'Float16Array' }
      ? 'float16'
      : DType;

/** The dtypes that have a typed array of their own. */
type OwnArrayDType = Extract<DType, `${'int' | 'uint'}${number}` | 'float32' | 'float64'>;

/**
 * Makes a Tensor on the same data, with no copy. The shape defaults to 1-D, and the dtype to the array's own.
 *
 * @example
 * const matrix = tensor(new Float32Array(6), [2, 3]);
 */
export function tensor<A extends ArrayBufferView>(data: A, shape?: ArrayLike<number>): Tensor<NaturalDType<A>>;
export function tensor<D extends DType>(
  data: ArrayBufferView,
  shape: ArrayLike<number> | undefined,
  dtype: D,
): Tensor<D>;
export function tensor(data: ArrayBufferView, shape?: ArrayLike<number>, dtype?: DType): Tensor {
  const view = resolveParts({ data, shape, dtype });
  return tensorLike(view, view.data);
}
