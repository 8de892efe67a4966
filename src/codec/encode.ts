import { newBytes } from '../bytes.js';
import { describeValue, fail, withContext } from '../errors.js';
import type { Block } from '../kernel/arena.js';
import { ArrayWriter, setArray } from '../kernel/array-writer.js';
import { xxh3 } from '../kernel/checksum.js';
import type { Allocator } from '../kernel/pool.js';
import { writeSource } from '../kernel/write.js';
import { namedValues, resolveNamed, tensorLabel } from '../tensor/batch-input.js';
import { DTYPES, type DType, dtypeInfo, type TypedArray } from '../tensor/dtype.js';
import { denseData, type Source } from '../tensor/input.js';
import { byteLengthOf } from '../tensor/raw.js';
import { checkShape } from '../tensor/shape.js';
import { TensorMapBase } from '../tensor/tensor-map.js';
import type { BatchInput, Json } from '../tensor/types.js';
import { MessageBatch } from './batch.js';
import { writeChecksums } from './checksums.js';
import { END_MARKER, HEAD_WORDS, payloadAt, RECORD_WORDS, TABLE_AT } from './layout.js';
import { ownParts } from './parts.js';
import { encodeByPlan, noteMiss } from './plan.js';
import { BENCH_MESSAGE, scratchFor } from './table.js';
import { TableBuilder } from './table-builder.js';

export interface EncodeOptions {
  /** Any JSON value. The default is the input's own, when it is a Batch or another TensorMap. */
  meta?: Json;
  /** Adds an XXH3-64 checksum, which `decode` verifies. */
  checksum?: boolean;
}

export interface TensorSpec {
  dtype: DType;
  shape: readonly number[];
}

export type BatchSpec =
  | { readonly [name: string]: TensorSpec | readonly TensorSpec[] }
  | ReadonlyMap<string, TensorSpec | readonly TensorSpec[]>;

export interface AllocateOptions {
  meta?: Json;
  /** With `false` the tensors start with whatever bytes the memory last held. */
  zero?: boolean;
}

/** A source that the kernels have to flatten, with its place in the batch for their errors. */
class KernelWork {
  readonly source: Source;
  readonly name: string;
  readonly index: number | undefined;

  constructor(source: Source, name: string, index: number | undefined) {
    this.source = source;
    this.name = name;
    this.index = index;
  }

  writeTo(writer: ArrayWriter, byteOffset: number): void {
    try {
      writeSource(this.source, new Uint8Array(writer.buffer, byteOffset, byteLengthOf(this.source)));
    } catch (error) {
      throw withContext(error, tensorLabel(this.name, this.index));
    }
  }
}

function draftAny(
  draft: TableBuilder,
  input: unknown,
  name: string,
  index: number | undefined,
): TypedArray | KernelWork {
  const source = resolveNamed(input, name, index);
  draft.add(dtypeInfo(source.dtype), source.shape);
  return denseData(source) ?? new KernelWork(source, name, index);
}

function draftTensors(draft: TableBuilder, names: string[], values: unknown[]): (TypedArray | KernelWork)[] {
  const fills = new Array<TypedArray | KernelWork>(draft.tensorCount);
  let filled = 0;
  for (let place = 0; place < names.length; place++) {
    const value = values[place];
    const isList = Array.isArray(value);
    // A lone tensor is a run of one among the values.
    const inputs = isList ? value : values;
    const end = isList ? value.length : place + 1;
    for (let index = isList ? 0 : place; index < end; ) {
      const taken = draft.addPlainRun(inputs, index, end, fills, filled);
      if (taken === 0) fills[filled] = draftAny(draft, inputs[index], names[place], isList ? index : undefined);
      index += taken || 1;
      filled += taken || 1;
    }
  }
  return fills;
}

/** The message up to its payload, as a view that lasts until the scratch instance is next used. */
export function layHead(draft: TableBuilder): Uint8Array {
  const scratch = scratchFor(draft.tableBytes);
  draft.copyTo(scratch.words, (BENCH_MESSAGE + TABLE_AT) / 4);
  scratch.kernels.layMessage(BENCH_MESSAGE, draft.tableBytes, false);
  return scratch.bytes.subarray(BENCH_MESSAGE, BENCH_MESSAGE + payloadAt(draft.tableBytes));
}

/** Writes all of a message but its tensors: in `block`, or without one in ordinary memory. */
function layOut(draft: TableBuilder, total: number, block: Block | undefined): Uint8Array {
  if (block) {
    const { instance } = block.arena;
    draft.copyTo(instance.words, (block.start + TABLE_AT) / 4);
    instance.kernels.layMessage(block.start, draft.tableBytes, true);
    return new Uint8Array(instance.buffer, block.start, total);
  }
  const message = newBytes(total);
  message.set(layHead(draft));
  message.set(END_MARKER, total - END_MARKER.length);
  return message;
}

const LONG_LIST = 64;

function writeTensors(
  fills: (TypedArray | KernelWork)[],
  writer: ArrayWriter,
  start: number,
  tableBytes: number,
): void {
  const { words } = writer;
  // In a long list the tensors are small, and not worth a look at their length.
  const isPlainSet = fills.length > LONG_LIST && !writer.isShared;
  const payloadOffset = (start + payloadAt(tableBytes)) | 0;
  let record = ((start + TABLE_AT) >>> 2) + HEAD_WORDS;
  let code = -1;
  let target: TypedArray = words;
  let itemShift = 0;
  for (let i = 0; i < fills.length; i++, record += RECORD_WORDS) {
    const fill = fills[i];
    const byteOffset = (payloadOffset + words[record]) >>> 0;
    if ((words[record + 3] & 0xffff) !== code) {
      code = words[record + 3] & 0xffff;
      target = writer.arrayOf(DTYPES[code]);
      itemShift = DTYPES[code].itemShift;
    }
    if (!ArrayBuffer.isView(fill)) fill.writeTo(writer, byteOffset);
    else if (isPlainSet) setArray.call(target, fill, byteOffset >>> itemShift);
    else writer.put(DTYPES[code], fill, byteOffset);
  }
}

export const ownMeta = (input: BatchInput): Json | undefined =>
  input instanceof TensorMapBase ? input.meta : undefined;

export function encodeInto(allocator: Allocator, input: BatchInput, options: EncodeOptions | undefined): MessageBatch {
  const { names, values } = namedValues(input);
  const meta = options?.meta === undefined ? ownMeta(input) : options.meta;
  if (meta !== undefined || options?.checksum)
    return assemble(allocator, draftBatch(names, values, meta), options?.checksum);
  const planned = encodeByPlan(allocator, names, values);
  if (planned) return planned;
  const batch = assemble(allocator, draftBatch(names, values, undefined), false);
  noteMiss(batch.bytes);
  return batch;
}

/** A checked batch of which nothing is copied yet. */
export interface DraftedBatch {
  draft: TableBuilder;
  fills: (TypedArray | KernelWork)[];
  total: number;
}

export function draftBatch(names: string[], values: unknown[], meta: unknown): DraftedBatch {
  const draft = TableBuilder.open(values);
  const fills = draftTensors(draft, names, values);
  return { draft, fills, total: draft.finish(names, values, meta) };
}

export function assemble(allocator: Allocator, { draft, fills, total }: DraftedBatch, checksum = false): MessageBatch {
  const block = allocator.take(total);
  try {
    const message = layOut(draft, total, block);
    const writer = block ? block.arena.writer : new ArrayWriter(message.buffer);
    writeTensors(fills, writer, block ? block.start : 0, draft.tableBytes);
    if (checksum) {
      const { table, payload } = ownParts(message);
      writeChecksums(table, xxh3(payload));
    }
    draft.close();
    return new MessageBatch(message, block, undefined);
  } catch (error) {
    block?.release();
    throw error;
  }
}

function draftSpec(draft: TableBuilder, spec: unknown, name: string, index: number | undefined): void {
  try {
    if (typeof spec !== 'object' || spec === null) {
      fail('INVALID_ARGUMENT', `expected { dtype, shape }; got ${describeValue(spec)}`);
    }
    const info = dtypeInfo((spec as TensorSpec).dtype);
    draft.add(info, checkShape((spec as TensorSpec).shape));
  } catch (error) {
    throw withContext(error, tensorLabel(name, index));
  }
}

export function allocateIn(allocator: Allocator, spec: BatchSpec, options: AllocateOptions | undefined): MessageBatch {
  const { names, values } = namedValues(spec);
  const draft = TableBuilder.open(values);
  values.forEach((value, place) => {
    if (!Array.isArray(value)) draftSpec(draft, value, names[place], undefined);
    else for (let i = 0; i < value.length; i++) draftSpec(draft, value[i], names[place], i);
  });
  const total = draft.finish(names, values, options?.meta);
  const block = allocator.take(total);
  const message = layOut(draft, total, block);
  if (block && options?.zero !== false) message.fill(0, payloadAt(draft.tableBytes), total - END_MARKER.length);
  draft.close();
  return new MessageBatch(message, block, undefined);
}
