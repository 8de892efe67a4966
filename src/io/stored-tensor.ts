import { ByteReader } from '../byte-reader.js';
import { type CopyMode, mustCopy, viewOrCopy } from '../codec/copy-mode.js';
import { fail } from '../errors.js';
import { contiguous } from '../kernel/contiguous.js';
import { checkLimit } from '../limits.js';
import { namedValues, resolveNamed, tensorLabel } from '../tensor/batch-input.js';
import { type DType, dtypeInfo } from '../tensor/dtype.js';
import { swapBytes, tensorFromBytes } from '../tensor/from-bytes.js';
import { denseData, type Source } from '../tensor/input.js';
import { byteLengthOf } from '../tensor/raw.js';
import { cStrides, formatShape } from '../tensor/shape.js';
import { TensorMapBase } from '../tensor/tensor-map.js';
import type { BatchInput, Tensor } from '../tensor/types.js';

/** Where a tensor lies in a file, and how. */
export interface StoredTensor {
  name?: string;
  dtype: DType;
  shape: number[];
  /** In elements. */
  strides: number[];
  /** From the start of the file. */
  byteOffset: number;
  byteLength: number;
  bigEndian: boolean;
}

/** All that a header says of a tensor. */
export interface Described {
  readonly dtype: DType;
  readonly shape: readonly number[];
}

export interface CopyOptions {
  /** `auto` gives a view on the input where the bytes allow it; `never` refuses to copy; `always` gives no view. */
  copy?: 'auto' | 'always' | 'never';
}

export { copyMode } from '../codec/copy-mode.js';

/** Describes little-endian elements in C order at an offset. */
export function denseAt(byteOffset: number, dtype: DType, shape: number[]): StoredTensor {
  const byteLength = byteLengthOf({ dtype, shape });
  return { dtype, shape, strides: cStrides(shape), byteOffset, byteLength, bigEndian: false };
}

/** The tensor in C order: a view on `bytes` where it is aligned, little-endian and in that order, else a copy. */
export function readStored(bytes: Uint8Array, stored: StoredTensor, copy: CopyMode = 'auto'): Tensor {
  const { dtype, shape, strides, bigEndian } = stored;
  const { size, array } = dtypeInfo(dtype);
  const label = stored.name === undefined ? `${dtype}${formatShape(shape)}` : tensorLabel(stored.name);
  const raw = new ByteReader(bytes, label, stored.byteOffset).take(stored.byteLength);
  // An empty tensor has no bytes to view, so nothing is lost by a copy.
  const mode = raw.length > 0 ? copy : 'auto';
  const isSwapped = bigEndian && mustCopy(mode, label, 'is big-endian');
  const placed = isSwapped ? swapBytes(raw, dtype) : viewOrCopy(raw, array.BYTES_PER_ELEMENT, mode, label);
  const view = { dtype, shape, data: tensorFromBytes(placed, dtype, [raw.length / size]).data, strides, offset: 0 };
  const dense = denseData(view);
  if (dense?.length !== view.data.length && mustCopy(mode, label, 'is not in C order')) return contiguous(view);
  return { dtype, shape: [...shape], data: dense } as Tensor;
}

/** For a format that cannot hold `meta`, so that none is lost unnoticed. */
export function checkNoMeta(input: unknown, format: string): void {
  if (input instanceof TensorMapBase && input.meta !== undefined) {
    fail('UNSUPPORTED', `${format} has no place for meta; pass new Map(batch) to leave it out`);
  }
}

/** The value of one name, for a format that has one tensor to a name. A list of exactly one counts as its member. */
export function loneSource(value: unknown, name: string, format: string): Source {
  if (!Array.isArray(value)) return resolveNamed(value, name);
  if (value.length === 1) return resolveNamed(value[0], name, 0);
  return fail('UNSUPPORTED', `${tensorLabel(name)} is a list of ${value.length}, and ${format} holds no lists`);
}

/** The entries of a batch, for such a format. */
export function loneSources(input: BatchInput, format: string): [string, Source][] {
  const { names, values } = namedValues(input);
  checkLimit('tensors', names.length, 'the number of tensors');
  return names.map((name, place) => [name, loneSource(values[place], name, format)]);
}
