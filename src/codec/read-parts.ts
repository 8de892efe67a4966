// An offset table and a payload that another reader has found, in a Table or by ranges.
import { startsWith } from '../bytes.js';
import { oneOf } from '../errors.js';
import type { DType } from '../tensor/dtype.js';
import { FixedTensorMap } from '../tensor/fixed-map.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import type { Json } from '../tensor/types.js';
import { CHECKSUM_MODES, type ChecksumMode, verifySums, verifyTableSum } from './checksums.js';
import { type CopyMode, copyMode, viewOrCopy } from './copy-mode.js';
import {
  checkScratchTable,
  copyToScratch,
  readContents,
  readEntries,
  readRecords,
  statedPayloadBytes,
} from './table.js';

const TABLE_MAGIC = [0x54, 0x57, 0x49, 0x52];

/** Views on `payload` where it is aligned, else on a copy in ordinary memory. */
export function readParts(
  table: Uint8Array,
  payload: Uint8Array,
  options: { copy?: CopyMode; checksum?: ChecksumMode } = {},
): TensorMap {
  const copy = copyMode(options.copy);
  const checksum = oneOf('checksum', options.checksum, CHECKSUM_MODES);
  const scratch = copyToScratch(table);
  const alignment = checkScratchTable(scratch, table.length, payload.length);
  verifySums(table, payload, checksum);
  const placed = viewOrCopy(payload, alignment, copy, 'the payload');
  return new FixedTensorMap(readContents(scratch, placed.buffer, placed.byteOffset));
}

export interface TableDescription {
  /** A `byteOffset` counts from the start of the payload. */
  entries: { name: string; list: boolean; tensors: { dtype: DType; shape: number[]; byteOffset: number }[] }[];
  meta: Json | undefined;
  payloadBytes: number;
  payloadChecksum: bigint | undefined;
}

/** Checks a table, with its own checksum, and says what it holds, without the payload. */
export function describeTable(table: Uint8Array): TableDescription {
  const scratch = copyToScratch(table);
  checkScratchTable(scratch, table.length, undefined);
  const payloadChecksum = verifyTableSum(table);
  const tensors = readRecords(scratch).map(({ info, shape, byteOffset }) => ({ dtype: info.name, shape, byteOffset }));
  const { places, values, meta } = readEntries(scratch, tensors);
  const entries = Array.from(places, ([name, place]) => {
    const value = values[place];
    return Array.isArray(value) ? { name, list: true, tensors: value } : { name, list: false, tensors: [value] };
  });
  return { entries, meta, payloadBytes: statedPayloadBytes(scratch), payloadChecksum };
}

export function isOffsetTable(bytes: Uint8Array): boolean {
  return startsWith(bytes, TABLE_MAGIC);
}
