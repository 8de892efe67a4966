import { BODY_ALIGNMENT, writeMessage } from '../../arrow-ipc/flat-writer.js';
import { IPC_CONTINUATION } from '../../arrow-ipc/messages.js';
import { RecordBatchWriter } from '../../arrow-ipc/record-batch.js';
import { schemaSlots } from '../../arrow-ipc/schema.js';
import { concatBytes } from '../../bytes.js';
import { IpcKind } from '../../codec/ipc.js';
import { fail } from '../../errors.js';
import { PartWriter } from '../../io/part-writer.js';
import { asTensor } from '../../kernel/as-tensor.js';
import { checkLimit } from '../../limits.js';
import { classifyPy, classifyPyKey, type PyInput } from '../../pickle/python-value.js';
import { ValueTally, Weight } from '../../pickle/value-tally.js';
import type { Tensor } from '../../tensor/types.js';
import { writeTensor } from './attachments.js';
import { customValue } from './custom-types.js';
import { COUNTS_BYTES, extraWeight, NDARRAY_COUNT_AT, Tag, TYPE_KEY } from './tags.js';
import { Union } from './union.js';

/** Sorting takes 16 bytes of heap a value, so past this many the whole is counted first. */
const COUNT_FIRST_AT = 2 ** 20;

function countValues(value: unknown, tally: ValueTally, depth: number): void {
  checkLimit('arrowDepth', depth, 'the depth of the Arrow schema for this value');
  tally.add(Weight.scalar);
  if (typeof value !== 'object') return;
  const sorted = classifyPy(value);
  if (sorted.kind === 'dict') tally.add(sorted.keys.length);
  const members = sorted.kind === 'dict' ? sorted.values : 'items' in sorted ? sorted.items : [];
  for (const member of members) countValues(member, tally, depth + 1);
}

/** Sorts a value into unions, and sets its arrays aside. */
function sortValues(whole: unknown, bytesWeight: number): { root: Union; ndarrays: Tensor[] } {
  const ndarrays: Tensor[] = [];
  const tally = new ValueTally('the pyarrow blob');
  let count = 0;

  function addDict(union: Union, keys: readonly unknown[], values: readonly unknown[]): void {
    tally.add(extraWeight(Tag.dict));
    const [keyUnion, valueUnion] = union.addContainer(Tag.dict, keys.length);
    for (let i = 0; i < keys.length; i++) {
      add(keyUnion, keys[i], true);
      add(valueUnion, values[i], false);
    }
  }

  function add(union: Union, value: unknown, isKey: boolean): void {
    if (++count === COUNT_FIRST_AT) countValues(whole, new ValueTally('the pyarrow blob'), 1);
    const sorted = isKey ? classifyPyKey(value) : classifyPy(value);
    if (isKey && (sorted.kind === 'set' || sorted.kind === 'tensor')) {
      fail('UNSUPPORTED', `pyarrow.serialize cannot hold a ${sorted.kind} as a dict key or a set member`);
    }
    tally.add(sorted.kind === 'bytes' ? bytesWeight : Weight.scalar);
    const custom = customValue(sorted);
    if (custom) addDict(union, ['data', TYPE_KEY], [custom.data, custom.name]);
    else if (sorted.kind === 'tensor') {
      tally.add(extraWeight(Tag.ndarray));
      union.add(Tag.ndarray, ndarrays.push(asTensor(sorted.source)) - 1);
    } else if (sorted.kind === 'dict') {
      if (sorted.keys.includes(TYPE_KEY)) fail('UNSUPPORTED', `pyarrow.serialize reserves the dict key ${TYPE_KEY}`);
      addDict(union, sorted.keys, sorted.values);
    } else if ('items' in sorted) {
      tally.add(extraWeight(Tag[sorted.kind]));
      const [items] = union.addContainer(Tag[sorted.kind], sorted.items.length);
      for (const item of sorted.items) add(items, item, isKey || sorted.kind === 'set');
    } else union.add(Tag[sorted.kind], sorted.kind === 'none' ? null : sorted.value);
  }

  const root = new Union(1);
  add(root, whole, false);
  return { root, ndarrays };
}

const HEADS_KEPT = 16;
const LONGEST_SIGNATURE_KEPT = 256;
/** The records of a dataset share a few schemas, and writing one is much of the work. */
const recentHeads = new Map<string, Uint8Array>();

/** The four counts, as zeros, and the schema message. */
function headOf(root: Union): Uint8Array {
  const signature = root.signature();
  let head = recentHeads.get(signature);
  if (head) return head;
  const out = new PartWriter();
  out.skip(COUNTS_BYTES);
  writeMessage(out, IpcKind.schema, schemaSlots([root.field('list')]), 0);
  [head] = out.finish();
  if (recentHeads.size === HEADS_KEPT) recentHeads.clear();
  if (signature.length <= LONGEST_SIGNATURE_KEPT) recentHeads.set(signature, head);
  return head;
}

/**
 * A blob as parts to be written in order. Large bytes and contiguous tensors are views on the caller's data.
 * `bytesWeight` is for bytes that will be read back as text.
 */
export function pyarrowParts(value: PyInput, bytesWeight: number = Weight.bytes): Uint8Array[] {
  const { root, ndarrays } = sortValues(value, bytesWeight);
  checkLimit('tensors', ndarrays.length, 'the number of arrays');
  const batch = new RecordBatchWriter();
  root.write(batch);
  checkLimit('messageBytes', batch.body.length, 'the size of the values other than arrays');

  const out = new PartWriter();
  out.patch(out.copy(headOf(root)) + NDARRAY_COUNT_AT, ndarrays.length);
  batch.writeTo(out, 1);
  // The end marker.
  out.i32(IPC_CONTINUATION);
  out.i32(0);
  out.align(BODY_ALIGNMENT);
  for (const tensor of ndarrays) writeTensor(out, tensor);
  return out.finish();
}

/**
 * Writes a value as `pyarrow.serialize` did from 1.0 to 11, into a new buffer. Tensors load as numpy arrays.
 *
 * @example
 * const blob = encodePyarrow({ img: jpegBytes, sents: ['a dog'] });
 */
export function encodePyarrow(value: PyInput): Uint8Array<ArrayBuffer> {
  return concatBytes(pyarrowParts(value));
}
