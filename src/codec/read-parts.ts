// An offset table and a payload that another reader has found, in a Table or by ranges.

import { startsWith, u32At } from '../bytes.js';
import type { Coding } from '../kernel/expand-tensor.js';
import type { KernelInstance } from '../kernel/instance.js';
import { ORDINARY_MEMORY } from '../kernel/pool.js';
import { FixedTensorMap } from '../tensor/fixed-map.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { verifySums, verifyTableSum } from './checksums.js';
import { isCompressed, readCodings } from './codings.js';
import { viewOrCopy } from './copy-mode.js';
import { checkDecodeOptions, type DecodeOptions } from './decode-options.js';
import { expandParts } from './expand.js';
import { PAYLOAD_WORD } from './layout.js';
import {
  checkScratchTable,
  copyToScratch,
  readContents,
  readEntries,
  readRecords,
  type TensorRecord,
} from './table.js';

const TABLE_MAGIC = [0x54, 0x57, 0x49, 0x52];

/** Views on `payload` where it is aligned, else on a copy in ordinary memory. */
export function readParts(table: Uint8Array, payload: Uint8Array, options: DecodeOptions = {}): TensorMap {
  const checked = checkDecodeOptions(options);
  if (isCompressed(table)) {
    return new FixedTensorMap(expandParts(ORDINARY_MEMORY, { table, payload }, checked).contents);
  }
  const scratch = copyToScratch(table);
  const alignment = checkScratchTable(scratch, table.length, payload.length);
  verifySums(table, payload, checked.checksum);
  const placed = viewOrCopy(payload, alignment, checked.copy, 'the payload');
  return new FixedTensorMap(readContents(scratch, placed.buffer, placed.byteOffset));
}

/** Where a tensor lies in the payload, and its coding if it is compressed. */
export type StoredRecord = TensorRecord & { storedAt?: number; coding?: Coding };

function checkedRecords(table: Uint8Array, payloadBytes: number): { scratch: KernelInstance; records: StoredRecord[] } {
  if (isCompressed(table)) return readCodings(table, payloadBytes);
  const scratch = copyToScratch(table);
  checkScratchTable(scratch, table.length, payloadBytes);
  return { scratch, records: readRecords(scratch) };
}

/** Checks a table, with its own checksum, and gives what `make` makes of each tensor. It needs no payload, only its size. */
export function describeTable<T>(table: Uint8Array, payloadBytes: number, make: (record: StoredRecord) => T) {
  const { scratch, records } = checkedRecords(table, payloadBytes);
  const isChecksummed = verifyTableSum(table) !== undefined;
  return { ...readEntries(scratch, records.map(make)), isChecksummed };
}

/** What the message of a table says that it expands to, or 0 where it is not compressed. */
export const expandedBytesOf = (table: Uint8Array): number =>
  isCompressed(table) ? u32At(table, PAYLOAD_WORD * 4) : 0;

/** Whether a row's `_metadata` is ours, and not a Ray table's pickle. */
export function isOffsetTable(bytes: Uint8Array): boolean {
  return startsWith(bytes, TABLE_MAGIC);
}
