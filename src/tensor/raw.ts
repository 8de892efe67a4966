import { asBytes, type Bytes, copyOf } from '../bytes.js';
import { fail } from '../errors.js';
import { arrayOn, DTYPES, type DType, type DTypeInfo, dtypeInfo, type TypedArray } from './dtype.js';
import { checkShape, elementCount, formatShape } from './shape.js';
import type { Tensor } from './types.js';

/** The bytes that a tensor of this dtype and shape takes. */
export function byteLengthOf({ dtype, shape }: { dtype: DType; shape: readonly number[] }): number {
  return elementCount(shape) * dtypeInfo(dtype).size;
}

/** A view on a tensor's bytes. */
export function bytesOf({ data }: { data: ArrayBufferView }): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

/**
 * Reads raw little-endian bytes, in C order, as a Tensor. It is a view where the bytes are aligned, and else a copy.
 *
 * @example
 * const embedding = fromBytes(await response.arrayBuffer(), [384], 'float16');
 */
export function fromBytes<D extends DType>(bytes: Bytes, shape: ArrayLike<number>, dtype: D): Tensor<D> {
  const raw = asBytes(bytes, 'bytes');
  const lengths = checkShape(shape);
  const info = dtypeInfo(dtype);
  const expected = elementCount(lengths) * info.size;
  if (raw.length !== expected) {
    fail('INVALID_ARGUMENT', `${dtype} of shape ${formatShape(lengths)} takes ${expected} bytes; got ${raw.length}`);
  }
  const itemBytes = 1 << info.itemShift;
  const { buffer, byteOffset } = raw.byteOffset % itemBytes === 0 ? raw : copyOf(raw);
  return { dtype, shape: lengths, data: arrayOn(info, buffer, byteOffset, expected / itemBytes) } as Tensor<D>;
}

/** A zeroed array of the dtype's own type. The engine's refusal becomes a typed error. */
export function newArray({ array, itemShift }: DTypeInfo, items: number): TypedArray {
  try {
    return new array(items);
  } catch (cause) {
    return fail('LIMIT_EXCEEDED', `this runtime cannot allocate ${items * 2 ** itemShift} bytes in one buffer`, cause);
  }
}

function typedArrayGetter<T>(key: PropertyKey): (this: unknown) => T {
  return Object.getOwnPropertyDescriptor(Object.getPrototypeOf(Uint8Array.prototype), key)?.get as () => T;
}

// Where many kinds of array pass, reading these as properties takes 25 ns, and calling their getters 2 to 6 ns.
const getArrayName = /* @__PURE__ */ (() => typedArrayGetter<string | undefined>(Symbol.toStringTag))();
const getLength = /* @__PURE__ */ typedArrayGetter<number>('length');

/** The name of a typed array's class, such as Float32Array, or undefined for any other value. */
export const arrayNameOf = (value: unknown): string | undefined => getArrayName.call(value);

/** The length of any typed array. */
export const lengthOf = (array: TypedArray): number => getLength.call(array);

/** bool and the small floats only borrow their arrays. */
const DTYPE_OF_ARRAY = /* @__PURE__ */ (() =>
  new Map<unknown, DTypeInfo>(
    DTYPES.slice(1)
      .reverse()
      .map((info) => [info.arrayName, info]),
  ))();

/** The dtype of a typed array that is that dtype's own kind of array. */
export function bareDType(data: TypedArray): DTypeInfo | undefined {
  const arrayName = arrayNameOf(data);
  // A stand-in for Float16Array may be a Uint16Array under that tag.
  return DTYPE_OF_ARRAY.get(arrayName === 'Uint16Array' ? data[Symbol.toStringTag] : arrayName);
}

/** Refuses an array with fewer than `items` items. A recipe reads its sources late, and by then a buffer may be gone. */
export function checkHeld(data: TypedArray, items: number): void {
  if (lengthOf(data) >= items) return;
  const needed = items * data.BYTES_PER_ELEMENT;
  fail('INVALID_ARGUMENT', `a source was transferred or has shrunk: it has ${data.byteLength} of ${needed} bytes`);
}
