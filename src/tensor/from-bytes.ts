// Tensors from the bytes of a file. The core needs none of this.
import { copyOf } from '../bytes.js';
import { fail } from '../errors.js';
import { type DType, dtypeInfo } from './dtype.js';
import { fromBytes } from './raw.js';
import { checkShape, elementCount, formatShape } from './shape.js';
import type { Tensor } from './types.js';

/** A tensor over little-endian C-order bytes from outside: a view where they are aligned, else a copy. */
export function tensorFromBytes(bytes: Uint8Array, dtype: DType, shape: unknown): Tensor {
  const { size } = dtypeInfo(dtype);
  const lengths = checkShape(shape, 'BAD_DATA');
  const expected = elementCount(lengths) * size;
  if (bytes.length !== expected) {
    const code = bytes.length < expected ? 'TRUNCATED' : 'BAD_DATA';
    fail(code, `${dtype}${formatShape(lengths)} takes ${expected} bytes, but the data has ${bytes.length}`);
  }
  return fromBytes(bytes, lengths, dtype);
}

/** A copy with the byte order of each number turned round. The halves of a complex number keep their places. */
export function swapBytes(bytes: Uint8Array, dtype: DType): Uint8Array {
  const last = dtypeInfo(dtype).array.BYTES_PER_ELEMENT - 1;
  const swapped = copyOf(bytes);
  if (last > 0) for (let i = 0; i < bytes.length; i++) swapped[i] = bytes[i ^ last];
  return swapped;
}
