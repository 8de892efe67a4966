// The Arrow framing of a message: a fixed template in which only the lengths change. docs/format.md has the layout.
import {
  BODY_AT,
  BODY_BYTES_FIELD,
  PAYLOAD_AT_FIELD,
  PAYLOAD_BYTES_AT,
  PAYLOAD_BYTES_FIELD,
  TABLE_AT,
  TABLE_BYTES_AT,
  TABLE_BYTES_FIELD,
} from '../src/codec/layout';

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
  for (let at = 0; at < TABLE_AT; at += 16) v128.store(messagePtr + at, v128.load(TEMPLATE + at));
  const payloadAt = alignTo64(tableBytes + TABLE_AT);
  store<u32>(messagePtr, alignTo64(payloadAt + payloadBytes) - BODY_AT, BODY_BYTES_FIELD);
  store<u32>(messagePtr, payloadAt - BODY_AT, PAYLOAD_AT_FIELD);
  store<u32>(messagePtr, payloadBytes, PAYLOAD_BYTES_FIELD);
  store<u32>(messagePtr, tableBytes, TABLE_BYTES_FIELD);
  store<u32>(messagePtr, payloadBytes, PAYLOAD_BYTES_AT);
  store<u32>(messagePtr, tableBytes, TABLE_BYTES_AT);
}

/** Whether the message has the template's bytes from `start` to `end`, which are at least 16 apart. */
function matchesTemplate(messagePtr: usize, start: u32, end: u32): bool {
  let difference = v128.xor(v128.load(messagePtr + end - 16), v128.load(TEMPLATE + end - 16));
  for (let at = start; at < end - 16; at += 16) {
    difference = v128.or(difference, v128.xor(v128.load(messagePtr + at), v128.load(TEMPLATE + at)));
  }
  return !v128.any_true(difference);
}

/** Whether the bytes before the table are exactly what `writeFrame` gives. */
export function isOwnFrame(messagePtr: usize, tableBytes: u32, payloadBytes: u32): bool {
  const payloadAt = alignTo64(tableBytes + TABLE_AT);
  return (
    load<u64>(messagePtr, BODY_BYTES_FIELD) === <u64>(alignTo64(payloadAt + payloadBytes) - BODY_AT) &&
    load<u64>(messagePtr, PAYLOAD_AT_FIELD) === <u64>(payloadAt - BODY_AT) &&
    load<u64>(messagePtr, PAYLOAD_BYTES_FIELD) === <u64>payloadBytes &&
    load<u64>(messagePtr, TABLE_BYTES_FIELD) === <u64>tableBytes &&
    // Each column's Arrow offsets are 0 and then its length.
    load<u64>(messagePtr, PAYLOAD_BYTES_AT - 4) === (<u64>payloadBytes) << 32 &&
    load<u64>(messagePtr, TABLE_BYTES_AT - 4) === (<u64>tableBytes) << 32 &&
    matchesTemplate(messagePtr, 0, BODY_BYTES_FIELD) &&
    matchesTemplate(messagePtr, BODY_BYTES_FIELD + 8, PAYLOAD_AT_FIELD) &&
    matchesTemplate(messagePtr, PAYLOAD_BYTES_FIELD + 8, TABLE_BYTES_FIELD)
  );
}

/** Zeroes the bytes from `startPtr` to `endPtr`, which is a multiple of 8. */
function zeroPadding(startPtr: usize, endPtr: usize): void {
  if (startPtr === endPtr) return;
  const firstPtr = startPtr & ~7;
  store<u64>(firstPtr, load<u64>(firstPtr) & ~((<u64>-1) << (<u64>(startPtr & 7) * 8)));
  for (let at = firstPtr + 8; at < endPtr; at += 8) store<u64>(at, 0);
}

/** Writes all of a message but its table and payload: the frame, the padding after each, and the end marker. */
export function frameMessage(messagePtr: usize, tableBytes: u32, payloadBytes: u32): void {
  const payloadPtr = messagePtr + alignTo64(tableBytes + TABLE_AT);
  const endPtr = payloadPtr + alignTo64(payloadBytes);
  writeFrame(messagePtr, tableBytes, payloadBytes);
  zeroPadding(messagePtr + TABLE_AT + tableBytes, payloadPtr);
  zeroPadding(payloadPtr + payloadBytes, endPtr);
  store<u64>(endPtr, 0xffffffff);
}
