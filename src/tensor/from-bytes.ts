import { asBytes, type Bytes, copyOf } from '../bytes.js';
import { fail } from '../errors.js';
import { arrayOn, type DType, dtypeInfo } from './dtype.js';
import { checkShape, elementCount, formatShape } from './shape.js';
import type { Tensor } from './types.js';

function tensorOn(bytes: Uint8Array, dtype: DType, shape: number[]): Tensor {
  const info = dtypeInfo(dtype);
  const itemBytes = 1 << info.itemShift;
  const aligned = bytes.byteOffset % itemBytes === 0 ? bytes : copyOf(bytes);
  return { dtype, shape, data: arrayOn(info, aligned.buffer, aligned.byteOffset, bytes.length / itemBytes) } as Tensor;
}

/** A tensor over little-endian C-order bytes from outside: a view where they are aligned, else a copy. */
export function tensorFromBytes(bytes: Uint8Array, dtype: DType, shape: unknown): Tensor {
  const { size } = dtypeInfo(dtype);
  const lengths = checkShape(shape, 'BAD_DATA');
  const expected = elementCount(lengths) * size;
  if (bytes.length !== expected) {
    const code = bytes.length < expected ? 'TRUNCATED' : 'BAD_DATA';
    fail(code, `${dtype}${formatShape(lengths)} takes ${expected} bytes, but the data has ${bytes.length}`);
  }
  return tensorOn(bytes, dtype, lengths);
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
  const expected = elementCount(lengths) * dtypeInfo(dtype).size;
  if (raw.length !== expected) {
    fail('INVALID_ARGUMENT', `${dtype} of shape ${formatShape(lengths)} takes ${expected} bytes; got ${raw.length}`);
  }
  return tensorOn(raw, dtype, lengths) as Tensor<D>;
}

/** A copy with the byte order of each number turned round. The halves of a complex number keep their places. */
export function swapBytes(bytes: Uint8Array, dtype: DType): Uint8Array {
  const last = dtypeInfo(dtype).array.BYTES_PER_ELEMENT - 1;
  const swapped = copyOf(bytes);
  if (last > 0) for (let i = 0; i < bytes.length; i++) swapped[i] = bytes[i ^ last];
  return swapped;
}
