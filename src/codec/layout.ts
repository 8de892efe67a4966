// Where things lie in a message and in its offset table, as docs/format.md specifies.
// assembly/ imports this file too, so it imports nothing.

export const SCHEMA_BYTES = 192;
/** Where the record batch's header states the body's length, the payload's place in it, and the two lengths. */
export const BODY_BYTES_FIELD = 232;
export const PAYLOAD_AT_FIELD = 352;
export const PAYLOAD_BYTES_FIELD = 360;
export const TABLE_BYTES_FIELD = 408;
export const BODY_AT = 416;
/** Where the body repeats the two lengths. */
export const PAYLOAD_BYTES_AT = 420;
export const TABLE_BYTES_AT = 428;
export const TABLE_AT = 432;
export const END_MARKER = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];
export const TENSOR_ALIGNMENT = 16;

/** The size with the zeros that follow the table and the payload. */
export function paddedBytes(size: number): number {
  return size + ((64 - size) & 63);
}

/** Where the payload starts in a message with such a table. */
export function payloadAt(tableBytes: number): number {
  return paddedBytes(TABLE_AT + tableBytes);
}

/** The size of a whole message. */
export function messageBytes(tableBytes: number, payloadBytes: number): number {
  return payloadAt(tableBytes) + paddedBytes(payloadBytes) + 8;
}

/** "TWIR". */
export const TABLE_MAGIC = 0x52495754;
export const TABLE_VERSION = 1;
export const COMPRESSED_VERSION = 2;
/** The flags of a table with checksums. It is two bits, so that no single flipped bit turns the check off. */
export const CHECKSUMMED = 3;

// The table's head, in 32-bit words.
/** The version, then the flags, in 16 bits each. */
export const VERSION_WORD = 1;
export const TABLE_SUM_WORD = 2;
export const PAYLOAD_SUM_WORD = 4;
export const PAYLOAD_WORD = 6;
export const NAMES_WORD = 8;
export const TENSORS_WORD = 9;
export const DIMS_WORD = 10;
export const NAME_BYTES_WORD = 11;
export const META_BYTES_WORD = 12;
/** In version 2 it holds the length of the codings. */
export const RESERVED_WORD = 13;
export const HEAD_WORDS = 14;
/** A tensor's record: the offset in two words, its first dim, then dtype and rank in one. */
export const RECORD_WORDS = 4;
/** An entry has this in place of a list's length when its tensor is lone. */
export const LONE = -1;

// Why the kernels refuse a table; 0 means that they do not. table-faults.ts words each.
export const BAD_MAGIC = 1;
export const BAD_VERSION = 2;
export const BAD_FLAGS = 3;
export const BAD_COUNTS = 4;
export const BAD_PAYLOAD_SIZE = 5;
export const BAD_ENTRIES = 6;
export const BAD_DTYPE = 7;
export const BAD_RANK = 8;
export const BAD_FIRST_DIM = 9;
export const BAD_ELEMENT_COUNT = 10;
export const BAD_OFFSET = 11;
export const BAD_EXTENT = 12;
