import { alignUp, copyOf, u32At } from '../bytes.js';
import { fail } from '../errors.js';
import { type Coding, isRowLength } from '../kernel/expand-tensor.js';
import { SEGMENT_BYTES } from '../kernel/memory-map.js';
import { COMPRESSED_VERSION, RESERVED_WORD, TABLE_VERSION, TENSOR_ALIGNMENT, VERSION_WORD } from './layout.js';
import {
  checkPayloadSize,
  checkScratchTable,
  copyToScratch,
  readRecords,
  statedPayloadBytes,
  type TensorRecord,
} from './table.js';

/** A tensor's record, whose `byteOffset` is in the expanded payload, with its place in the stored one. */
export interface StoredRecord extends TensorRecord {
  storedAt: number;
  storedEnd: number;
  /** Unset for a tensor that is stored as it is. */
  coding: Coding | undefined;
}

/** Whether the table that starts at `at` has version 2. */
export const isCompressed = (bytes: Uint8Array, at = 0): boolean =>
  bytes[at + VERSION_WORD * 4] === COMPRESSED_VERSION && bytes[at + VERSION_WORD * 4 + 1] === 0;

/** How many frames a tensor of `byteLength` has: one for each plane of each segment. */
export const frameCount = (byteLength: number, planes: number): number =>
  Math.ceil(byteLength / SEGMENT_BYTES) * planes;

/**
 * Checks a table of version 2 against a stored payload of `payloadBytes`. `plainTable` is its first part as version 1,
 * and lies checked in `scratch`.
 */
export function readCodings(table: Uint8Array, payloadBytes: number) {
  // A length that is past the table leaves the magic and the version, so that the check reports the first fault.
  const plainTable = copyOf(table.subarray(0, Math.max(table.length - u32At(table, RESERVED_WORD * 4), 8)));
  plainTable.fill(0, RESERVED_WORD * 4, RESERVED_WORD * 4 + 4)[VERSION_WORD * 4] = TABLE_VERSION;
  const scratch = copyToScratch(plainTable);
  const alignment = checkScratchTable(scratch, plainTable.length, undefined);
  let [at, expandedBytes, storedEnd, hasGaps] = [plainTable.length, 0, 0, false];
  const nextWord = (): number => {
    at += 4;
    return at > table.length ? fail('TRUNCATED', 'the offset table ends early, in its codings') : u32At(table, at - 4);
  };
  const records = readRecords(scratch).map(({ info, shape, byteOffset, items }, index): StoredRecord => {
    const word = nextWord();
    const [planes, rowBytes] = [word & 0xffff, word >>> 16];
    const rowFits = rowBytes === 0 || (planes === 1 && isRowLength(rowBytes));
    if (!rowFits || (planes !== 0 && planes !== 1 << info.itemShift)) {
      fail('BAD_DATA', `tensor ${index} is ${info.name}, which cannot have ${planes} planes and a row of ${rowBytes}`);
    }
    const frameLengths = Array.from({ length: frameCount(items * planes, planes) }, nextWord);
    const storedAt = alignUp(storedEnd, TENSOR_ALIGNMENT);
    hasGaps ||= byteOffset !== alignUp(expandedBytes, TENSOR_ALIGNMENT);
    expandedBytes = byteOffset + (items << info.itemShift);
    storedEnd = frameLengths.reduce(
      (end, length) => end + length,
      storedAt + (planes ? 0 : expandedBytes - byteOffset),
    );
    const coding = planes === 0 ? undefined : { rowBytes, frameLengths };
    return { info, shape, byteOffset, items, storedAt, storedEnd, coding };
  });
  if (hasGaps || at !== table.length || expandedBytes !== statedPayloadBytes(scratch)) {
    fail('BAD_DATA', 'the offset table has bytes that no tensor uses, in its codings or its expanded payload');
  }
  checkPayloadSize(storedEnd, payloadBytes);
  return { scratch, plainTable, records, alignment, expandedBytes };
}
