import { describeValue, fail, quote, wholeNumber, withContext } from '../errors.js';
import { Gather } from '../io/gather.js';
import type { RangeReader } from '../io/range-reader.js';
import type { TransferOptions } from '../io/source.js';
import { readStored, type StoredTensor } from '../io/stored-tensor.js';
import { tensorLabel } from '../tensor/batch-input.js';
import type { DType } from '../tensor/dtype.js';
import type { Json, Tensor } from '../tensor/types.js';
import { resolveSlices, type Slice } from '../tensor/views.js';
import type { Catalog } from './native-file.js';

export interface TensorInfo {
  dtype: DType;
  shape: number[];
  byteLength: number;
}

/** One batch of a file. It holds no connection or descriptor, so there is nothing to close. */
export interface TensorFile {
  readonly format: 'native' | 'safetensors' | 'npy';
  /** Of the whole file. */
  readonly byteLength: number;
  readonly meta: Json | undefined;
  /** In the file's order. The tensor of an npy file is named `arr_0`. */
  readonly names: string[];
  /** `index` picks a member of a list; a list of exactly one needs none. */
  info(name: string, index?: number): TensorInfo;
  /** Undefined for a lone tensor. */
  listLength(name: string): number | undefined;
  /** A tensor, or a slice of it, as a copy in ordinary memory. */
  read(name: string, slices?: readonly Slice[], options?: TransferOptions & { index?: number }): Promise<Tensor>;
  /** Every member of a list, fetched together, in ordinary memory. A lone tensor comes as a list of one. */
  readList(name: string, options?: TransferOptions): Promise<Tensor[]>;
  /** Every batch of the file from the first, each read when it is reached. Only a native file has several. */
  batches(options?: { signal?: AbortSignal }): AsyncIterable<TensorFile>;
}

export interface OpenedFile {
  format: TensorFile['format'];
  byteLength: number;
  reader: RangeReader;
  catalogs(skip: number, signal: AbortSignal | undefined): AsyncIterable<Catalog> | Iterable<Catalog>;
}

async function readSlice(
  reader: RangeReader,
  stored: StoredTensor,
  slices: readonly Slice[],
  { signal, onProgress }: TransferOptions,
): Promise<Tensor> {
  signal?.throwIfAborted();
  const ranges = resolveSlices(stored.shape, slices);
  const gather = new Gather(stored.dtype, ranges, onProgress);
  await gather.fetchSpans({ reader, stored, ranges, origin: ranges.map(() => 0), signal });
  return gather.result;
}

/** The members of a list lie side by side, so they are read as one run of bytes. */
async function readMembers(reader: RangeReader, members: StoredTensor[], options: TransferOptions): Promise<Tensor[]> {
  if (members.length === 0) return [];
  const byteOffset = members.reduce((least, member) => Math.min(least, member.byteOffset), members[0].byteOffset);
  const byteLength =
    members.reduce((most, member) => Math.max(most, member.byteOffset + member.byteLength), 0) - byteOffset;
  const run: StoredTensor = {
    dtype: 'uint8',
    shape: [byteLength],
    strides: [1],
    byteOffset,
    byteLength,
    bigEndian: false,
  };
  const bytes = (await readSlice(reader, run, [], options)).data as Uint8Array;
  return members.map((member) => readStored(bytes, { ...member, byteOffset: member.byteOffset - byteOffset }));
}

export function tensorFile(file: OpenedFile, { tensors, meta }: Catalog): TensorFile {
  const { format, byteLength, reader } = file;
  const entry = (name: string) =>
    tensors.get(name) ?? fail('NOT_FOUND', `none of the file's ${tensors.size} names is ${describeValue(name)}`);
  const membersOf = (name: string): StoredTensor[] => {
    const found = entry(name);
    return Array.isArray(found) ? found : [found];
  };
  const member = (name: string, index: number | undefined): StoredTensor => {
    const members = membersOf(name);
    const list = `${quote(name)} is a list of ${members.length} tensors`;
    if (index === undefined && members.length !== 1)
      fail('INVALID_ARGUMENT', `${list}; give an index, or use readList()`);
    return members[wholeNumber('index', index ?? 0)] ?? fail('NOT_FOUND', `${list}, and has no index ${index}`);
  };
  const named = <T>(work: Promise<T>, name: string, options: TransferOptions & { index?: number }): Promise<T> =>
    work.catch((error) => {
      options.signal?.throwIfAborted();
      throw withContext(error, tensorLabel(name, options.index));
    });
  return {
    format,
    byteLength,
    meta,
    names: [...tensors.keys()],
    info(name, index) {
      const stored = member(name, index);
      return { dtype: stored.dtype, shape: stored.shape.slice(), byteLength: stored.byteLength };
    },
    listLength(name) {
      const found = entry(name);
      return Array.isArray(found) ? found.length : undefined;
    },
    read: async (name, slices = [], options = {}) =>
      named(readSlice(reader, member(name, options.index), slices, options), name, options),
    readList: async (name, options = {}) => named(readMembers(reader, membersOf(name), options), name, options),
    async *batches({ signal } = {}) {
      signal?.throwIfAborted();
      for await (const catalog of file.catalogs(0, signal)) yield tensorFile(file, catalog);
    },
  };
}
