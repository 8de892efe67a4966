import { type DTypeInfo, dtypeInfo, type TypedArray } from '../tensor/dtype.js';
import { type Source, writeAll } from '../tensor/recipe.js';
import type { ArrayWriter } from './array-writer.js';
import { instanceOf } from './instance.js';
import { TensorWriter } from './tensor-writer.js';

/**
 * Fills exactly `bytes`, in WASM or ordinary memory and at any alignment, with the source's elements in C order.
 * A caller that has the same bytes as the dtype's own array passes them as `items`.
 */
export function writeSource(source: Source, bytes: Uint8Array, items?: TypedArray): void {
  const { buffer, byteOffset, length } = bytes;
  if (length === 0) return;
  const info = dtypeInfo(source.dtype);
  const itemBytes = 1 << info.itemShift;
  if (byteOffset % itemBytes === 0) items ??= new info.array(buffer, byteOffset, length / itemBytes);
  writeAll(source, new TensorWriter(bytes, items, instanceOf(buffer), info, source.shape), 0);
}

/** The same for a tensor of a message, at `byteOffset` of the buffer. It makes no views, which are slow to make. */
export function writeInMessage(source: Source, info: DTypeInfo, arrays: ArrayWriter, byteOffset: number): void {
  const first = byteOffset / info.size;
  const writer = new TensorWriter(arrays.bytes, arrays.arrayOf(info), arrays.instance, info, source.shape, first);
  writeAll(source, writer, first);
}
