// Where things lie in a message and in its offset table. docs/format.md specifies both, and assembly/ mirrors this.
import { alignUp } from '../bytes.js';

export const SCHEMA_BYTES = 192;
export const BODY_AT = 416;
export const TABLE_AT = 432;
/** Where the body repeats the two lengths. */
export const PAYLOAD_BYTES_AT = 420;
export const TABLE_BYTES_AT = 428;
export const END_MARKER: readonly number[] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];
export const TENSOR_ALIGNMENT = 16;

export const payloadAt = (tableBytes: number): number => alignUp(TABLE_AT + tableBytes, 64);

export const messageBytes = (tableBytes: number, payloadBytes: number): number =>
  payloadAt(tableBytes) + alignUp(payloadBytes, 64) + 8;

// The table's head, in 32-bit words.
export const VERSION_WORD = 1;
export const PAYLOAD_WORD = 6;
export const NAMES_WORD = 8;
export const TENSORS_WORD = 9;
export const DIMS_WORD = 10;
export const NAME_BYTES_WORD = 11;
export const META_BYTES_WORD = 12;
export const HEAD_WORDS = 14;
/** A tensor's record: the offset in two words, its first dim, then dtype and rank in one. */
export const RECORD_WORDS = 4;
/** In place of a list's length. */
export const LONE = 0xffff_ffff;
