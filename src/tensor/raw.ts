import { fail } from '../errors.js';
import { type DType, type DTypeInfo, dtypeInfo, type TypedArray } from './dtype.js';
import { elementCount } from './shape.js';

/** The bytes that a tensor of this dtype and shape takes. */
export function byteLengthOf({ dtype, shape }: { dtype: DType; shape: readonly number[] }): number {
  return elementCount(shape) * dtypeInfo(dtype).size;
}

/** A view on a tensor's bytes. */
export function bytesOf({ data }: { data: ArrayBufferView }): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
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

/** Refuses an array with fewer than `items` items. A recipe reads its sources late, and by then a buffer may be gone. */
export function checkHeld(data: TypedArray, items: number): void {
  if (lengthOf(data) >= items) return;
  const needed = items * data.BYTES_PER_ELEMENT;
  fail('INVALID_ARGUMENT', `a source was transferred or has shrunk: it has ${data.byteLength} of ${needed} bytes`);
}
