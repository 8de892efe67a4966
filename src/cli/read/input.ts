import type { ReadRange } from '../../arrow-ipc/walk.js';
import { ByteReader } from '../../byte-reader.js';
import type { FileSource } from '../../io/source.js';
import { readStored, type StoredTensor } from '../../io/stored-tensor.js';
import type { SyncSource } from '../../io/sync-source.js';
import { dtypeInfo } from '../../tensor/dtype.js';
import { cStrides } from '../../tensor/shape.js';
import type { Tensor } from '../../tensor/types.js';
import { openRanges } from '../../volume/open-file.js';
import { BLOCK_BYTES, type LazyTensor, latestOnly, runOf } from './lazy-tensor.js';

const READ_AHEAD_BYTES = 2 ** 16;

/** The bytes of one file. */
export interface Input {
  /** Infinite for a pipe. */
  size: number;
  read: ReadRange;
  /** Says that nothing before `offset` will be read again. */
  forget?(offset: number): void;
  /** The same bytes without waiting, which is how a dataset is read. */
  synchronous?(): Promise<SyncSource>;
  /** The file that holds the second of two tensor frames. */
  dataFrame?: Input;
}

export function memoryInput(bytes: Uint8Array): Input {
  return { size: bytes.length, read: async (offset, length) => bytes.subarray(offset, offset + length) };
}

/** A file or a URL. Small reads take more than they need, since the next is likely to be near. */
export async function rangedInput(location: URL | Blob | FileSource, signal?: AbortSignal): Promise<Input> {
  const { reader, size } = await openRanges(location, READ_AHEAD_BYTES, { signal });
  const read: ReadRange = async (offset, wanted) => {
    const count = Math.min(wanted, size - offset);
    return count > 0 ? reader.peek(offset, count, READ_AHEAD_BYTES, signal) : new Uint8Array(0);
  };
  return { size, read };
}

export async function readExactly(input: Input, offset: number, length: number): Promise<Uint8Array> {
  return new ByteReader(await input.read(offset, length), `the data at offset ${offset}`).take(length);
}

export const readAll = (input: Input): Promise<Uint8Array> => readExactly(input, 0, input.size);

export async function* rangesOf(input: Input, start = 0, end = input.size): AsyncGenerator<Uint8Array> {
  for (let offset = start; offset < end; offset += BLOCK_BYTES)
    yield input.read(offset, Math.min(BLOCK_BYTES, end - offset));
}

/** Where C-order little-endian elements lie, in the terms of any stored tensor. */
export type Placed = Pick<StoredTensor, 'dtype' | 'shape' | 'byteOffset'> & Partial<StoredTensor>;

/** Reads only the runs that are asked for, unless the elements are stored in another order. */
export function storedTensor(input: Input, placed: Placed): LazyTensor {
  const { dtype, shape, byteOffset, byteLength = 0, strides, bigEndian = false } = placed;
  const { size } = dtypeInfo(dtype);
  const fetch = async (
    offset: number,
    layout: Pick<StoredTensor, 'shape' | 'strides' | 'byteLength'>,
  ): Promise<Tensor> =>
    readStored(await readExactly(input, offset, layout.byteLength), { ...layout, dtype, bigEndian, byteOffset: 0 });
  if (strides && !cStrides(shape).every((stride, axis) => shape[axis] === 1 || stride === strides[axis])) {
    const whole = latestOnly<Tensor>()(() => fetch(byteOffset, { shape, strides, byteLength }));
    return { dtype, shape, read: async (start, count) => runOf(await whole(), start, count) };
  }
  const read: LazyTensor['read'] = (start, count) =>
    fetch(byteOffset + start * size, { shape: [count], strides: [1], byteLength: count * size });
  return { dtype, shape, read };
}
