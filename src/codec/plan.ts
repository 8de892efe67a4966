// The batches of a pipeline repeat their names and shapes. For a small batch, laying out and checking the table takes
// longer than its bytes do, so the heads of a few recent messages are kept. A plan is used only after a full comparison.
import { newBytes, startsWith } from '../bytes.js';
import { ArrayWriter } from '../kernel/array-writer.js';
import { scratchInstance } from '../kernel/instance.js';
import { SCRATCH_END } from '../kernel/memory-map.js';
import type { Allocator } from '../kernel/pool.js';
import { arrayOn, type TypedArray } from '../tensor/dtype.js';
import { plainData } from '../tensor/input.js';
import type { Contents } from '../tensor/tensor-map.js';
import type { Tensor } from '../tensor/types.js';
import { MessageBatch } from './batch.js';
import { IPC_CONTINUATION } from './ipc.js';
import { payloadAt, TENSOR_ALIGNMENT } from './layout.js';
import { hasEndMarker, loadHead, ownParts, ownTableBytes } from './parts.js';
import {
  BENCH_MESSAGE,
  checkScratchTable,
  copyToScratch,
  isChecksummed,
  PLAN_HEADS_BYTES,
  readEntries,
  readRecords,
  type TensorRecord,
} from './table.js';

const PLAN_COUNT = 4;
const MAX_HEAD_BYTES = PLAN_HEADS_BYTES / PLAN_COUNT;
/** Making a plan takes as long as a few batches, which batches that never repeat should seldom pay. */
const MISSES_PER_PLAN = 32;

interface Plan {
  /** The message up to its payload, and where the scratch instance has a copy. */
  head: Uint8Array;
  headPtr: number;
  messageBytes: number;
  /** The words after the head that no tensor fills whole. */
  paddingWords: number[];
  alignment: number;
  names: string[];
  places: ReadonlyMap<string, number>;
  /** For each name; -1 for a lone tensor. */
  listLengths: number[];
  /** Their offsets count from the start of the message. */
  tensors: TensorRecord[];
}

const plans: Plan[] = [];
let misses = 0;
let nextSlot = 0;

/** Undefined unless encoding the same tensors afresh would give the same head. */
function planOf(message: Uint8Array, headPtr: number): Plan | undefined {
  const { table, payload } = ownParts(message);
  const head = new Uint8Array(message.subarray(0, payloadAt(table.length)));
  const scratch = copyToScratch(table);
  const alignment = checkScratchTable(scratch, table.length, payload.length);
  const tensors = readRecords(scratch);
  for (const tensor of tensors) tensor.byteOffset += head.length;
  const { places, values, meta } = readEntries(scratch, tensors);
  const tableEnd = table.byteOffset - message.byteOffset + table.length;
  if (meta !== undefined || isChecksummed(scratch) || head.subarray(tableEnd).some(Boolean)) return undefined;

  const paddingWords: number[] = [];
  let end = head.length;
  const padTo = (offset: number): void => {
    for (let word = end >>> 2; word < offset / 4; word++) paddingWords.push(word);
  };
  for (const { info, byteOffset, items } of tensors) {
    if (byteOffset - end >= TENSOR_ALIGNMENT) return undefined;
    padTo(byteOffset);
    end = byteOffset + (items << info.itemShift);
  }
  if (end !== head.length + payload.length) return undefined;
  padTo(message.length);
  const listLengths = values.map((value) => (Array.isArray(value) ? value.length : -1));
  // Property keys are interned, so that comparing them with a record's keys compares pointers.
  const names = Array.from(places.keys(), (name) => Object.keys({ [name]: 0 })[0]);
  const interned = new Map(names.map((name, place) => [name, place]));
  const messageBytes = message.length;
  return { head, headPtr, messageBytes, paddingWords, alignment, names, places: interned, listLengths, tensors };
}

/** Takes note of a sound message in our own framing that no plan served. */
export function noteMiss(message: Uint8Array): void {
  misses = (misses + 1) % MISSES_PER_PLAN;
  if (misses !== 0 || payloadAt(ownTableBytes(message)) > MAX_HEAD_BYTES) return;
  const plan = planOf(message, SCRATCH_END + nextSlot * MAX_HEAD_BYTES);
  if (!plan || plans.some(({ head }) => head.length === plan.head.length && startsWith(head, plan.head))) return;
  scratchInstance().bytes.set(plan.head, plan.headPtr);
  plans[nextSlot] = plan;
  nextSlot = (nextSlot + 1) % PLAN_COUNT;
}

function dataAsPlanned(input: unknown, { info, shape, items }: TensorRecord): TypedArray | undefined {
  const data = plainData(input, info.name, info.arrayName);
  if (data === undefined || data.length !== items || items === 0) return undefined;
  const given = (input as Tensor).shape;
  if (given.length !== shape.length) return undefined;
  for (let axis = 0; axis < shape.length; axis++) if (given[axis] !== shape[axis]) return undefined;
  return data;
}

/** Each tensor's data, if the batch is exactly what the plan is for. */
function matchPlan(plan: Plan, names: string[], values: unknown[]): TypedArray[] | undefined {
  if (names.length !== plan.names.length) return undefined;
  for (let place = 0; place < names.length; place++) if (names[place] !== plan.names[place]) return undefined;
  const arrays = new Array<TypedArray>(plan.tensors.length);
  let next = 0;
  for (let place = 0; place < names.length; place++) {
    const value = values[place];
    const isList = Array.isArray(value);
    const listLength = plan.listLengths[place];
    if ((isList ? value.length : -1) !== listLength) return undefined;
    for (let index = 0, count = isList ? listLength : 1; index < count; index++, next++) {
      const data = dataAsPlanned(isList ? value[index] : value, plan.tensors[next]);
      if (data === undefined) return undefined;
      arrays[next] = data;
    }
  }
  return arrays;
}

function writePlanned(allocator: Allocator, plan: Plan, arrays: TypedArray[]): MessageBatch {
  const { messageBytes, paddingWords, tensors } = plan;
  const block = allocator.take(messageBytes);
  const writer = block ? block.arena.writer : new ArrayWriter(newBytes(messageBytes).buffer);
  const start = block ? block.start : 0;
  const message = new Uint8Array(writer.buffer, start, messageBytes);
  const { words } = writer;
  message.set(plan.head);
  for (let i = 0; i < paddingWords.length; i++) words[(start >>> 2) + paddingWords[i]] = 0;
  words[(start + messageBytes - 8) >>> 2] = IPC_CONTINUATION;
  for (let i = 0; i < tensors.length; i++) writer.put(tensors[i].info, arrays[i], start + tensors[i].byteOffset);
  return new MessageBatch(message, block, undefined);
}

export function encodeByPlan(allocator: Allocator, names: string[], values: unknown[]): MessageBatch | undefined {
  for (let i = 0; i < plans.length; i++) {
    const plan = plans[i];
    const arrays = matchPlan(plan, names, values);
    if (arrays) return writePlanned(allocator, plan, arrays);
  }
  return undefined;
}

function plannedView({ info, shape, byteOffset, items }: TensorRecord, buffer: ArrayBufferLike, start: number): Tensor {
  const lengths = shape.length === 1 ? [shape[0]] : shape.length === 2 ? [shape[0], shape[1]] : shape.slice();
  return { dtype: info.name, shape: lengths, data: arrayOn(info, buffer, start + byteOffset, items) } as Tensor;
}

function plannedContents({ places, listLengths, tensors }: Plan, buffer: ArrayBufferLike, start: number): Contents {
  const values = new Array<Tensor | Tensor[]>(listLengths.length);
  let next = 0;
  for (let place = 0; place < listLengths.length; place++) {
    if (listLengths[place] < 0) values[place] = plannedView(tensors[next++], buffer, start);
    else {
      const list = new Array<Tensor>(listLengths[place]);
      for (let index = 0; index < list.length; index++) list[index] = plannedView(tensors[next++], buffer, start);
      values[place] = list;
    }
  }
  return { places, values, meta: undefined };
}

/** Views on an aligned message whose head is that of a plan, byte for byte. */
export function decodeByPlan(message: Uint8Array): Contents | undefined {
  for (let i = 0; i < plans.length; i++) {
    const plan = plans[i];
    if (plan.messageBytes !== message.length) continue;
    const scratch = scratchInstance();
    loadHead(scratch, message, plan.head.length);
    if (!scratch.kernels.sameBytes(BENCH_MESSAGE, plan.headPtr, plan.head.length)) continue;
    const start = message.byteOffset;
    const usable = (start & (plan.alignment - 1)) === 0 && hasEndMarker(message);
    return usable ? plannedContents(plan, message.buffer, start) : undefined;
  }
  return undefined;
}
