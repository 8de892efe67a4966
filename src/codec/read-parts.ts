// An offset table and a payload that another reader has found, in a Table or by ranges.
import { startsWith } from '../bytes.js';
import { oneOf } from '../errors.js';
import type { Coding } from '../kernel/expand-tensor.js';
import type { KernelInstance } from '../kernel/instance.js';
import { ORDINARY_MEMORY } from '../kernel/pool.js';
import type { DType } from '../tensor/dtype.js';
import { FixedTensorMap } from '../tensor/fixed-map.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import type { Json } from '../tensor/types.js';
import { CHECKSUM_MODES, verifySums, verifyTableSum } from './checksums.js';
import { isCompressed, readCodings } from './codings.js';
import { copyMode, viewOrCopy } from './copy-mode.js';
import { type DecodeOptions, expansionLimit } from './decode.js';
import { expandParts } from './expand.js';
import { PAYLOAD_WORD } from './layout.js';
import { u32At } from './parts.js';
import { checkScratchTable, copyToScratch, readContents, readEntries, readRecords } from './table.js';

const TABLE_MAGIC = [0x54, 0x57, 0x49, 0x52];

/** Views on `payload` where it is aligned, else on a copy in ordinary memory. */
export function readParts(table: Uint8Array, payload: Uint8Array, options: DecodeOptions = {}): TensorMap {
  const copy = copyMode(options.copy);
  const checksum = oneOf('checksum', options.checksum, CHECKSUM_MODES);
  const maxExpandedBytes = expansionLimit(options.maxExpandedBytes);
  if (isCompressed(table)) {
    return new FixedTensorMap(
      expandParts(ORDINARY_MEMORY, { table, payload }, copy, checksum, maxExpandedBytes).contents,
    );
  }
  const scratch = copyToScratch(table);
  const alignment = checkScratchTable(scratch, table.length, payload.length);
  verifySums(table, payload, checksum);
  const placed = viewOrCopy(payload, alignment, copy, 'the payload');
  return new FixedTensorMap(readContents(scratch, placed.buffer, placed.byteOffset));
}

/** Where a tensor is stored. `byteOffset` counts from the start of the payload. */
export interface DescribedTensor {
  dtype: DType;
  shape: number[];
  byteOffset: number;
  /** Set where it is compressed. */
  coding?: Coding;
}

export interface TableDescription {
  entries: { name: string; list: boolean; tensors: DescribedTensor[] }[];
  meta: Json | undefined;
  payloadChecksum: bigint | undefined;
}

function describeTensors(table: Uint8Array, payloadBytes: number): [KernelInstance, DescribedTensor[]] {
  if (isCompressed(table)) {
    const { scratch, records } = readCodings(table, payloadBytes);
    return [
      scratch,
      records.map(({ info, shape, storedAt, coding }) => ({ dtype: info.name, shape, byteOffset: storedAt, coding })),
    ];
  }
  const scratch = copyToScratch(table);
  checkScratchTable(scratch, table.length, payloadBytes);
  return [
    scratch,
    readRecords(scratch).map(({ info, shape, byteOffset }) => ({ dtype: info.name, shape, byteOffset })),
  ];
}

/** Checks a table, with its own checksum, and says what it holds. Of the payload it needs only the length. */
export function describeTable(table: Uint8Array, payloadBytes: number): TableDescription {
  const [scratch, tensors] = describeTensors(table, payloadBytes);
  const payloadChecksum = verifyTableSum(table);
  const { places, values, meta } = readEntries(scratch, tensors);
  const entries = Array.from(places, ([name, place]) => {
    const value = values[place];
    return Array.isArray(value) ? { name, list: true, tensors: value } : { name, list: false, tensors: [value] };
  });
  return { entries, meta, payloadChecksum };
}

/** What the message of a table says that it expands to, or 0 where it is not compressed. */
export const expandedBytesOf = (table: Uint8Array): number =>
  isCompressed(table) ? u32At(table, PAYLOAD_WORD * 4) : 0;

export function isOffsetTable(bytes: Uint8Array): boolean {
  return startsWith(bytes, TABLE_MAGIC);
}
