// The Arrow framing of a message: a fixed template in which only the lengths change. docs/format.md has the layout.
import { layTable } from './table';

const BODY_AT: u32 = 416;
const TABLE_AT: u32 = 432;

// biome-ignore format: one FlatBuffer structure to a line
const TEMPLATE = memory.data<u32>([
  0xffffffff, 184, // the schema message
  16, 0x000c000a, 0x000a0008, 4, // root; vtable of Message
  12, 16, 0x00010004, // Message: V5, a Schema
  0x00080008, 0x00040000, 8, 4, // Schema: little-endian
  2, 24, 40, // its fields
  0x00140010, 0x00100004, 0x00080011, 0x000c0000, // vtable of Field
  16, 48, 36, 36, 0x0401, // the first Field: nullable, Binary
  36, 40, 16, 16, 0x0401, // the second
  0x00040004, 4, 0, // the Binary type; no children
  7, 0x6675625f, 0x00726566, // "_buffer"
  9, 0x74656d5f, 0x74616461, 0x61, // "_metadata"
  0, 0, 0, 0, 0, 0, 0, 0, // padding to 192

  0xffffffff, 216, // the record batch message
  16, 0x0018000c, 0x000a0008, 0x00100004, // root; vtable of Message
  12, 32, 0x00030004, 0, 0, 0, // Message: V5, a RecordBatch; the body's length at 232
  0x0014000a, 0x000c0004, 16, // vtable of RecordBatch
  12, 1, 0, 12, 48, // RecordBatch: one row
  0, 2, 1, 0, 0, 0, 1, 0, 0, 0, // two columns of one row and no nulls
  0, 6, // six buffers, each an offset and a length
  0, 0, 0, 0, 0, 0, 8, 0, 0, 0, 0, 0, // _buffer: validity, offsets, and data at 352
  8, 0, 0, 0, 8, 0, 8, 0, 16, 0, 0, 0, // _metadata: validity, offsets, and data at 400

  0, 0, 0, 0, // the body starts with each column's offsets
], 16);

@inline
function alignTo64(size: u32): u32 {
  return (size + 63) & ~63;
}

/** Writes the bytes that come before the table. */
export function writeFrame(messagePtr: usize, tableBytes: u32, payloadBytes: u32): void {
  for (let at: u32 = 0; at < TABLE_AT; at += 16) v128.store(messagePtr + at, v128.load(TEMPLATE + at));
  const payloadAt = alignTo64(TABLE_AT + tableBytes);
  store<u32>(messagePtr, alignTo64(payloadAt + payloadBytes) - BODY_AT, 232);
  store<u32>(messagePtr, payloadAt - BODY_AT, 352);
  store<u32>(messagePtr, payloadBytes, 360);
  store<u32>(messagePtr, tableBytes, 408);
  store<u32>(messagePtr, payloadBytes, 420);
  store<u32>(messagePtr, tableBytes, 428);
}

/** Whether the bytes before the table are exactly what `writeFrame` gives. It uses 432 bytes at `scratchPtr`. */
export function isOwnFrame(messagePtr: usize, tableBytes: u32, payloadBytes: u32, scratchPtr: usize): bool {
  writeFrame(scratchPtr, tableBytes, payloadBytes);
  return sameBytes(messagePtr, scratchPtr, TABLE_AT);
}

/** `length` is a multiple of 16. */
export function sameBytes(firstPtr: usize, secondPtr: usize, length: u32): bool {
  let difference = i32x4.splat(0);
  for (let at: u32 = 0; at < length; at += 16) {
    difference = v128.or(difference, v128.xor(v128.load(firstPtr + at), v128.load(secondPtr + at)));
  }
  return !v128.any_true(difference);
}

@inline
function zeroBefore(endPtr: usize, startPtr: usize): void {
  let at = startPtr;
  for (; (at & 7) !== 0; at++) store<u8>(at, 0);
  for (; at < endPtr; at += 8) store<u64>(at, 0);
}

/**
 * Completes a message around a drafted table, but for the tensors' own bytes. With `whole` off it writes nothing
 * past the start of the payload, for a message that is put together outside WASM memory.
 */
export function layMessage(messagePtr: usize, tableBytes: u32, whole: bool): void {
  const payloadPtr = messagePtr + alignTo64(TABLE_AT + tableBytes);
  const payloadBytes = layTable(messagePtr + TABLE_AT, whole ? payloadPtr : 0);
  writeFrame(messagePtr, tableBytes, payloadBytes);
  zeroBefore(payloadPtr, messagePtr + TABLE_AT + tableBytes);
  if (!whole) return;
  const endPtr = payloadPtr + alignTo64(payloadBytes);
  zeroBefore(endPtr, payloadPtr + payloadBytes);
  store<u64>(endPtr, 0xffffffff);
}
