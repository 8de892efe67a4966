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
