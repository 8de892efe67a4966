// The members with which `openFile` and `openTensors` both read one batch's tensors by name.

import { describeValue, fail, quote, wholeNumber, withContext } from '../errors.js';
import type { PartOptions } from '../io/gather.js';
import type { TransferOptions } from '../io/source.js';
import { tensorLabel } from '../tensor/batch-input.js';
import type { DType } from '../tensor/dtype.js';
import { byteLengthOf } from '../tensor/raw.js';
import type { Json, Tensor } from '../tensor/types.js';
import type { Slice } from '../tensor/views.js';
import type { LazyTensor } from './lazy-tensor.js';
import type { TensorField } from './model.js';
import { readPart, readTogether } from './read-copies.js';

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

/** `warnUnknownOptions` for the released `openFile`, and `refuseUnknownOptions` for `openTensors`. */
export type CheckOptions = <T extends object>(
  caller: string,
  options: T | null | undefined,
  known: readonly (keyof T & string)[],
) => Partial<T>;

/** The options of a read of whole lists. */
export const TRANSFER_OPTIONS = ['signal', 'onProgress'] as const;
/** The options of a read of one tensor. */
export const MEMBER_OPTIONS = [...TRANSFER_OPTIONS, 'index'] as const;

/** Makes the reading members over a batch's tensors. `absent` explains a name that is in the file but is no tensor. */
export function readingMembers(
  fields: ReadonlyMap<string, TensorField>,
  checkOptions: CheckOptions,
  absent?: (name: string) => void,
) {
  const fieldOf = (name: string): TensorField => {
    if (!fields.has(name)) absent?.(name);
    return fields.get(name) ?? fail('NOT_FOUND', `none of the file's ${fields.size} names is ${describeValue(name)}`);
  };
  const member = (name: string, index: number | undefined): LazyTensor => {
    const { tensors } = fieldOf(name);
    const list = `${quote(name)} is a list of ${tensors.length} tensors`;
    if (index === undefined && tensors.length !== 1)
      fail('INVALID_ARGUMENT', `${list}; give an index, or use readList()`);
    return tensors[wholeNumber('index', index ?? 0)] ?? fail('NOT_FOUND', `${list}, and has no index ${index}`);
  };
  const named = <T>(work: Promise<T>, name: string, { signal, index }: { signal?: AbortSignal; index?: number }) =>
    work.catch((error) => {
      signal?.throwIfAborted();
      throw withContext(error, tensorLabel(name, index));
    });
  /** Reads a part of the tensor that a name and an index pick. */
  const readNamed = (name: string, options: PartOptions & { index?: number }): Promise<Tensor> =>
    named(readPart(member(name, options.index), options), name, options);

  const members: Pick<TensorFile, 'names' | 'info' | 'listLength' | 'read' | 'readList'> = {
    names: [...fields.keys()],
    info(name, index) {
      const { dtype, shape } = member(name, index);
      return { dtype, shape: [...shape], byteLength: byteLengthOf({ dtype, shape }) };
    },
    listLength: (name) => (fieldOf(name).list ? fieldOf(name).tensors.length : undefined),
    async read(name, slices, options) {
      const { signal, onProgress, index } = checkOptions('read', options, MEMBER_OPTIONS);
      return readNamed(name, { signal, onProgress, index, slices });
    },
    async readList(name, given) {
      const options = checkOptions('readList', given, TRANSFER_OPTIONS);
      return named(readTogether(fieldOf(name).tensors, options), name, options);
    },
  };
  return { members, readNamed };
}
