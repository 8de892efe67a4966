// What follows a blob's stream: Tensor messages, each on a multiple of 64, and then buffers, each after its length.
// https://github.com/apache/arrow/blob/main/format/Tensor.fbs

import { BODY_ALIGNMENT, writeMessage } from '../../arrow-ipc/flat-writer.js';
import { readIpcMessage } from '../../arrow-ipc/messages.js';
import { type FieldType, readType, scalarType, typeSlots } from '../../arrow-ipc/schema.js';
import type { ByteReader } from '../../byte-reader.js';
import { alignUp } from '../../bytes.js';
import { IpcKind } from '../../codec/ipc.js';
import { fail } from '../../errors.js';
import type { PartWriter } from '../../io/part-writer.js';
import { asTensor } from '../../kernel/as-tensor.js';
import { checkLimit } from '../../limits.js';
import { dtypeInfo } from '../../tensor/dtype.js';
import { tensorFromBytes } from '../../tensor/from-bytes.js';
import { byteLengthOf, bytesOf } from '../../tensor/raw.js';
import { checkShape, cStrides, formatShape, fortranStrides } from '../../tensor/shape.js';
import type { Tensor } from '../../tensor/types.js';

export interface AttachmentCounts {
  tensors: number;
  ndarrays: number;
  buffers: number;
}

/** Each is taken once, and leaves a gap. */
export type Attachments = Record<keyof AttachmentCounts, (Tensor | Uint8Array | undefined)[]>;

function skipPadding(reader: ByteReader): void {
  reader.skip(alignUp(reader.position, BODY_ALIGNMENT) - reader.position);
}

function readTensor(reader: ByteReader): Tensor {
  skipPadding(reader);
  const start = reader.position;
  const message = readIpcMessage(reader);
  if (message?.kind === IpcKind.sparseTensor) fail('UNSUPPORTED', `${reader.subject} holds a sparse tensor`);
  if (message?.kind !== IpcKind.tensor) fail('BAD_DATA', `${reader.subject} has no tensor at offset ${start}`);
  // Slots: type (two), shape, strides in bytes, and where the data lies in the body.
  const { table, body } = message;
  const { type, dtype } = readType(table, 0);
  if (!dtype || type === 'bool') fail('BAD_DATA', `the tensor at offset ${start} has the type ${type}`);
  const lengths = table.tables(2).map((axis) => axis.i64(0));
  const shape = checkShape(lengths, 'BAD_DATA');
  const offset = table.i64(4);
  if (offset < 0) fail('BAD_DATA', `the tensor at offset ${start} has its data at ${offset}`);
  const stored = tensorFromBytes(body.subarray(offset, offset + byteLengthOf({ dtype, shape })), dtype, shape);

  const byteStrides = table.i64s(3);
  const { size } = dtypeInfo(dtype);
  const matches = (strides: number[]): boolean =>
    byteStrides.length === shape.length &&
    strides.every((stride, axis) => shape[axis] === 1 || stride * size === byteStrides[axis]);
  if (byteStrides.length === 0 || shape.includes(0) || matches(cStrides(shape))) return stored;
  const strides = fortranStrides(shape);
  if (matches(strides)) return asTensor({ ...stored, strides });
  const layout = `${dtype}${formatShape(shape)} at offset ${start}`;
  return fail('BAD_DATA', `the strides of the tensor ${layout} are of neither C nor Fortran order`);
}

/** Reads as many tensors, ndarrays and buffers as the blob counts. */
export function readAttachments(reader: ByteReader, counts: AttachmentCounts): Attachments {
  const found: Attachments = { tensors: [], ndarrays: [], buffers: [] };
  checkLimit('tensors', counts.tensors + counts.ndarrays + counts.buffers, 'the number of arrays and buffers');
  for (let i = 0; i < counts.tensors; i++) found.tensors.push(readTensor(reader));
  for (let i = 0; i < counts.ndarrays; i++) found.ndarrays.push(readTensor(reader));
  if (counts.buffers > 0) skipPadding(reader);
  for (let i = 0; i < counts.buffers; i++) found.buffers.push(reader.take(reader.u64()));
  return found;
}

/** The tensor's dtype is an integer or an IEEE float. */
export function writeTensor(out: PartWriter, tensor: Tensor): void {
  const { dtype, shape } = tensor;
  const bytes = bytesOf(tensor);
  const { size } = dtypeInfo(dtype);
  const header = [
    ...typeSlots(scalarType(dtype) as FieldType),
    { tables: shape.map((length) => [{ inline: [length] }, '']) },
    { vector: cStrides(shape).map((stride) => (bytes.length === 0 ? 0 : stride * size)), perItem: 1 },
    { inline: [0, bytes.length] },
  ];
  writeMessage(out, IpcKind.tensor, header, bytes.length);
  out.bytes(bytes);
  out.align(BODY_ALIGNMENT);
}
