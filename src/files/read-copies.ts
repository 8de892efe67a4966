// Reads lazy tensors, or parts of them, into memory that is the caller's to keep.

import { type PartOptions, readStoredPart } from '../io/gather.js';
import { RangeReader } from '../io/range-reader.js';
import type { FileSource, TransferOptions } from '../io/source.js';
import { denseAt, readStored } from '../io/stored-tensor.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { byteLengthOf, bytesOf } from '../tensor/raw.js';
import type { Tensor } from '../tensor/types.js';
import { type LazyTensor, RangedTensor } from './lazy-tensor.js';

/** Tensors with less than this between them are fetched together, up to the size that every runtime can allocate. */
const MOST_GAP_BYTES = 4096;
const MOST_GROUP_BYTES = 2 ** 30;

/** A tensor's elements as a file. Reads take turns, so that a format which holds one part at a time loads each once. */
function elementsOf(tensor: LazyTensor): FileSource {
  const { size } = dtypeInfo(tensor.dtype);
  let last: Promise<unknown> = Promise.resolve();
  return {
    async read({ offset = 0, length = 0 } = {}) {
      const run = last.then(() => tensor.read(offset / size, length / size));
      last = run;
      return { bytes: bytesOf(await run) };
    },
  };
}

/** A copy of a tensor's slices, or of its rows at `indices`. */
export async function readPart(tensor: LazyTensor, options: PartOptions): Promise<Tensor> {
  if (tensor.readPart) return tensor.readPart(options);
  return readStoredPart(new RangeReader(elementsOf(tensor)), denseAt(0, tensor.dtype, [...tensor.shape]), options);
}

/** Tensors that lie side by side in one file, from byte `start` to `end`; or any other tensor, alone. */
interface Group {
  members: LazyTensor[];
  start: number;
  end: number;
}

const isPlain = (tensor: LazyTensor): tensor is RangedTensor => tensor instanceof RangedTensor && tensor.isPlain;

function groupsOf(tensors: readonly LazyTensor[]): Group[] {
  const groups: Group[] = [];
  for (const tensor of tensors) {
    const start = isPlain(tensor) ? tensor.byteOffset : 0;
    const end = start + byteLengthOf(tensor);
    const last = groups.at(-1);
    const isSameFile = last && isPlain(tensor) && isPlain(last.members[0]) && last.members[0].file === tensor.file;
    if (isSameFile && start >= last.end && start - last.end < MOST_GAP_BYTES && end - last.start <= MOST_GROUP_BYTES) {
      last.members.push(tensor);
      last.end = end;
    } else groups.push({ members: [tensor], start, end });
  }
  return groups;
}

/** Copies of whole tensors. Those that lie side by side come in one request, and share a buffer. */
export async function readTogether(tensors: readonly LazyTensor[], { signal, onProgress }: TransferOptions) {
  const groups = groupsOf(tensors);
  const total = groups.reduce((sum, { start, end }) => sum + end - start, 0);
  const results: Tensor[] = [];
  let before = 0;
  for (const { members, start, end } of groups) {
    const options: PartOptions = { signal };
    if (onProgress) options.onProgress = ({ done }) => onProgress({ done: before + done, total });
    if (members.length === 1) results.push(await readPart(members[0], options));
    else {
      const ranged = members as RangedTensor[];
      const whole = denseAt(start, 'uint8', [end - start]);
      const bytes = bytesOf(await readStoredPart(ranged[0].file.reader, whole, options));
      for (const { dtype, shape, byteOffset } of ranged)
        results.push(readStored(bytes, denseAt(byteOffset - start, dtype, shape)));
    }
    before += end - start;
  }
  return results;
}
