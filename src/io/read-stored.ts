// Fetches a part of one stored tensor, whatever its strides and byte order. Results are copies in ordinary memory.
import type { Tensor } from '../tensor/types.js';
import type { Slice } from '../tensor/views.js';
import { Gather } from './gather.js';
import type { RangeReader } from './range-reader.js';
import { type Indices, type Selection, select } from './rows.js';
import type { TransferOptions } from './source.js';
import type { StoredTensor } from './stored-tensor.js';

async function readSelection(
  reader: RangeReader,
  stored: StoredTensor,
  { ranges, picks }: Selection,
  { signal, onProgress }: TransferOptions,
): Promise<Tensor> {
  signal?.throwIfAborted();
  const gather = new Gather(stored.dtype, ranges, onProgress);
  await gather.fetchSpans({ reader, stored, ranges, picks, origin: ranges.map(() => 0), signal });
  return gather.result;
}

/** Fetches only the ranges that a slice needs. */
export async function readSlice(
  reader: RangeReader,
  stored: StoredTensor,
  slices: readonly Slice[],
  options: TransferOptions = {},
): Promise<Tensor> {
  return readSelection(reader, stored, select(stored.shape, slices), options);
}

/** Fetches scattered rows in merged ranges, and gives them in the order asked. `slices` cuts the other axes. */
export async function readRows(
  reader: RangeReader,
  stored: StoredTensor,
  indices: Indices,
  options: TransferOptions & { slices?: readonly Slice[] } = {},
): Promise<Tensor> {
  return readSelection(reader, stored, select(stored.shape, options.slices, indices ?? null), options);
}
