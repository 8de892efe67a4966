import { type DType, dtypeInfo } from './dtype.js';
import { elementCount } from './shape.js';

export function byteLengthOf({ dtype, shape }: { dtype: DType; shape: readonly number[] }): number {
  return elementCount(shape) * dtypeInfo(dtype).size;
}

/** A view on a tensor's bytes. */
export function bytesOf({ data }: { data: ArrayBufferView }): Uint8Array {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}
