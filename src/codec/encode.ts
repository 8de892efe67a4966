import { copyOf } from '../bytes.js';
import { describeValue, fail, withContext } from '../errors.js';
import type { Block } from '../kernel/arena.js';
import { ArrayWriter } from '../kernel/array-writer.js';
import { HEAD_PTR } from '../kernel/memory-map.js';
import type { Allocator } from '../kernel/pool.js';
import { writeInMessage } from '../kernel/write.js';
import { namedValues, resolveNamed, tensorLabel } from '../tensor/batch-input.js';
import { DTYPES, type DType, type DTypeInfo, dtypeInfo, type TypedArray } from '../tensor/dtype.js';
import { denseData, type Source } from '../tensor/input.js';
import { checkShape, elementCount } from '../tensor/shape.js';
import { TensorMapBase } from '../tensor/tensor-map.js';
import type { BatchInput, Json } from '../tensor/types.js';
import { MessageBatch } from './batch.js';
import { addChecksums } from './checksums.js';
import { compressBatch } from './compress.js';
import { checkMessageSize, frameMessage, takeBlock } from './frame.js';
import { END_MARKER, HEAD_WORDS, payloadAt, RECORD_WORDS, TABLE_AT } from './layout.js';
import { ownParts } from './parts.js';
import { scratchFor } from './table.js';
import { TableBuilder } from './table-builder.js';

export interface EncodeOptions {
  /** Any JSON value. The default is the input's own, when it is a Batch or another TensorMap. */
  meta?: Json;
  /** Adds an XXH3-64 checksum, which `decode` verifies. */
  checksum?: boolean;
  /** Compresses each tensor that shrinks. Every reader expands them unasked. */
  compress?: boolean;
}

/** What `allocate` needs to know of a tensor. */
export interface TensorSpec {
  dtype: DType;
  shape: readonly number[];
}

/** Names, in order, to the spec of a tensor or of a list. */
export type BatchSpec =
  | { readonly [name: string]: TensorSpec | readonly TensorSpec[] }
  | ReadonlyMap<string, TensorSpec | readonly TensorSpec[]>;

export interface AllocateOptions {
  meta?: Json;
  /** With `false` the tensors start with whatever bytes the memory last held. */
  zero?: boolean;
}

/** A view or recipe that the kernels have to work out, with its place in the batch for their errors. */
interface KernelWork {
  source: Source;
  name: string;
  index: number | undefined;
}

/** A batch that has passed every check, and of which nothing is copied yet. */
export interface CheckedBatch {
  table: TableBuilder;
  /** Where each tensor's values come from. */
  sources: (TypedArray | KernelWork)[];
}

/** Adds whatever `addDense` stops at: an empty tensor, a view, a recipe or another library's tensor. */
function addOther({ table, sources }: CheckedBatch, input: unknown, name: string, index: number | undefined): void {
  const source = resolveNamed(input, name, index);
  sources[table.added] = denseData(source) ?? { source, name, index };
  table.add(dtypeInfo(source.dtype), source.shape);
}

function addList(batch: CheckedBatch, list: unknown[], name: string): void {
  const { table, sources } = batch;
  for (let i = table.addDense(list, 0, sources); i < list.length; i = table.addDense(list, i + 1, sources)) {
    addOther(batch, list[i], name, i);
  }
}

/** Checks a batch and builds its table. Without `meta`, a Batch or another TensorMap brings its own. */
export function checkBatch(input: BatchInput, meta: unknown): CheckedBatch {
  const { names, values } = namedValues(input);
  const table = TableBuilder.open(names, values);
  const sources = new Array<TypedArray | KernelWork>(table.tensorCount);
  const batch = { table, sources };
  for (let i = table.addDense(values, 0, sources); i < values.length; i = table.addDense(values, i + 1, sources)) {
    const value = values[i];
    if (Array.isArray(value)) addList(batch, value, names[i]);
    else addOther(batch, value, names[i], undefined);
  }
  table.finish(values, meta === undefined && input instanceof TensorMapBase ? input.meta : meta);
  return batch;
}

/** Lays out the table of a message that lies outside WASM. The view lasts until the next message is read or laid. */
export function layInScratch(builder: TableBuilder): { table: Uint8Array; payloadBytes: number } {
  const scratch = scratchFor(builder.tableBytes);
  const payloadBytes = builder.layIn(scratch, HEAD_PTR, false);
  return { table: new Uint8Array(scratch.buffer, HEAD_PTR + TABLE_AT, builder.tableBytes), payloadBytes };
}

/** Writes all of a message but its tensors: in `block`, or without one in ordinary memory. */
function startMessage(builder: TableBuilder, block: Block | undefined): Uint8Array {
  if (block) return frameMessage(block, builder.tableBytes, builder.layIn(block.arena.instance, block.start, true));
  const { table, payloadBytes } = layInScratch(builder);
  const message = frameMessage(undefined, table.length, payloadBytes);
  message.set(table, TABLE_AT);
  return message;
}

function runKernels(
  { source, name, index }: KernelWork,
  info: DTypeInfo,
  writer: ArrayWriter,
  byteOffset: number,
): void {
  try {
    if (elementCount(source.shape) > 0) writeInMessage(source, info, writer, byteOffset);
  } catch (error) {
    throw withContext(error, tensorLabel(name, index));
  }
}

/** Copies each tensor to the offset that the kernels gave it in the message at `start` of the writer's buffer. */
function writeTensors({ table, sources }: CheckedBatch, writer: ArrayWriter, start: number): void {
  const { words } = writer;
  const payloadOffset = (start + payloadAt(table.tableBytes)) | 0;
  let record = ((start + TABLE_AT) >>> 2) + HEAD_WORDS;
  for (let i = 0; i < sources.length; i++, record += RECORD_WORDS) {
    const source = sources[i];
    const byteOffset = (payloadOffset + words[record]) >>> 0;
    const info = DTYPES[words[record + 3] & 0xffff];
    if (ArrayBuffer.isView(source)) writer.put(info, source, byteOffset);
    else runKernels(source, info, writer, byteOffset);
  }
}

/** Copies a checked batch into one message in memory from `allocator`. */
export function writeBatch(allocator: Allocator, batch: CheckedBatch, checksum: boolean | undefined): MessageBatch {
  const { table } = batch;
  const block = takeBlock(allocator, table.tableBytes, table.paddedBytes);
  try {
    const message = startMessage(table, block);
    writeTensors(batch, block ? block.arena.writer : new ArrayWriter(message), block ? block.start : 0);
    if (checksum) addChecksums(message);
    table.close();
    return new MessageBatch(message, block, undefined);
  } catch (error) {
    block?.release();
    throw error;
  }
}

/** The same for a compressed message, or a plain one where that is as short. */
function writeCompressed(allocator: Allocator, batch: CheckedBatch, checksum: boolean | undefined): MessageBatch {
  const { table, sources } = batch;
  checkMessageSize(table.tableBytes, table.paddedBytes);
  const plainTable = copyOf(layInScratch(table).table);
  if (sources.every((source) => ArrayBuffer.isView(source))) {
    const compressed = compressBatch(allocator, plainTable, sources, checksum);
    if (compressed) table.close();
    return compressed ?? writeBatch(allocator, batch, checksum);
  }
  // Views and recipes are worked out first, into a plain message.
  const plain = writeBatch(allocator, batch, checksum);
  const compressed = compressBatch(allocator, plainTable, ownParts(plain.bytes).payload, checksum);
  if (compressed) plain.release();
  return compressed ?? plain;
}

/** `encode`, with memory from `allocator`. It does not check the names of the options. */
export function encodeInto(allocator: Allocator, input: BatchInput, options: EncodeOptions | undefined): MessageBatch {
  const batch = checkBatch(input, options?.meta);
  return options?.compress
    ? writeCompressed(allocator, batch, options.checksum)
    : writeBatch(allocator, batch, options?.checksum);
}

function addSpec(table: TableBuilder, spec: unknown, name: string, index: number | undefined): void {
  try {
    if (typeof spec !== 'object' || spec === null) {
      fail('INVALID_ARGUMENT', `expected { dtype, shape }; got ${describeValue(spec)}`);
    }
    const info = dtypeInfo((spec as TensorSpec).dtype);
    table.add(info, checkShape((spec as TensorSpec).shape));
  } catch (error) {
    throw withContext(error, tensorLabel(name, index));
  }
}

/** `allocate`, with memory from `allocator`. It does not check the names of the options. */
export function allocateIn(allocator: Allocator, spec: BatchSpec, options: AllocateOptions | undefined): MessageBatch {
  const { names, values } = namedValues(spec);
  const table = TableBuilder.open(names, values);
  values.forEach((value, place) => {
    if (!Array.isArray(value)) addSpec(table, value, names[place], undefined);
    else for (let i = 0; i < value.length; i++) addSpec(table, value[i], names[place], i);
  });
  table.finish(values, options?.meta);
  const block = takeBlock(allocator, table.tableBytes, table.paddedBytes);
  const message = startMessage(table, block);
  if (block && options?.zero !== false) message.fill(0, payloadAt(table.tableBytes), -END_MARKER.length);
  table.close();
  return new MessageBatch(message, block, undefined);
}
