// Tables whose rows are packed batches, in the binary columns `_buffer` and `_metadata`.

import { PACKED_COLUMNS } from '../arrow-ipc/own-file.js';
import type { ChecksumMode } from '../codec/checksums.js';
import { mustCopy } from '../codec/copy-mode.js';
import { checkDecodeOptions } from '../codec/decode-options.js';
import { expandedBytesOf, isOffsetTable, readParts } from '../codec/read-parts.js';
import { fail, quote, wholeNumber, within } from '../errors.js';
import { readRayRow } from '../formats/ray-table.js';
import type { CopyOptions } from '../io/stored-tensor.js';
import { LIMITS } from '../limits.js';
import { tensorWeight, ValueTally, Weight } from '../pickle/value-tally.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { type ArrowBatch, type ArrowSource, binaryAt, findColumns, rowCountOf } from './array.js';
import { describeType } from './column-type.js';
import type { InflateOptions } from './ipc-source.js';

export interface RowOptions extends CopyOptions {
  /** `auto` verifies a checksum that is there, and `require` also refuses a row that has none. */
  checksum?: ChecksumMode;
  /** The most that the tensors of one compressed row may expand to: 1 GiB by default. */
  maxExpandedBytes?: number;
}

/** Why the schema is not that of packed batches, if it is not. */
export function schemaFault({ fields }: Pick<ArrowSource, 'fields'>): string | undefined {
  for (const name of PACKED_COLUMNS) {
    const field = fields.find((candidate) => candidate.name === name);
    if (field && /^(large_binary|binary|binary_view)$/.test(field.type)) continue;
    return `expected a binary column ${quote(name)}; got ${field ? describeType(field) : 'no such column'}`;
  }
  return undefined;
}

/** A function that reads a row, given its record batch and its place there. `row` only names it in errors. */
function rowReader(source: ArrowSource, options: RowOptions & InflateOptions) {
  const checked = checkDecodeOptions(options);
  const { maxBytes = LIMITS.inflatedBytes } = options;
  const fault = schemaFault(source);
  if (fault) fail('UNSUPPORTED', `${fault}; fromColumns() reads ordinary columns`);
  const places = findColumns(source.fields, PACKED_COLUMNS);
  const pastLimit = `bytes, past the maxBytes limit of ${maxBytes}`;
  let [viewedBytes, expandedBytes] = [0, 0];
  const read = ({ columns }: ArrowBatch, index: number): TensorMap => {
    const [payloads, tables] = places.map((place) => columns[place]);
    if (payloads.compressed) mustCopy(checked.copy, 'it', 'is compressed');
    const [table, payload] = [binaryAt(tables, index), binaryAt(payloads, index)];
    // Views may all point to the same bytes, which each row would then copy or check again.
    const isViewed = payloads.field.type === 'binary_view' || tables.field.type === 'binary_view';
    if (isViewed) viewedBytes += table.length + payload.length;
    if (isOffsetTable(table)) expandedBytes += expandedBytesOf(table);
    if (viewedBytes > maxBytes) fail('LIMIT_EXCEEDED', `the rows view ${viewedBytes} ${pastLimit}`);
    if (expandedBytes > maxBytes) fail('LIMIT_EXCEEDED', `the rows expand to ${expandedBytes} ${pastLimit}`);
    if (isOffsetTable(table)) return readParts(table, payload, checked);
    if (checked.checksum !== 'require') return readRayRow(table, payload, checked);
    return fail('CHECKSUM_MISMATCH', 'a checksum is required, and the Ray dialect has none');
  };
  return (batch: ArrowBatch, index: number, row: number) => within(`row ${row}`, () => read(batch, index));
}

/** Text counts too, because a compressed row can hold far more of it than the file has bytes. */
const textWeight = (text: string): number => Weight.scalar + (text.length >> 5);

function jsonWeight(value: unknown): number {
  if (typeof value === 'string') return textWeight(value);
  if (typeof value !== 'object' || value === null) return Weight.scalar;
  const parts = Array.isArray(value) ? value : [...Object.keys(value), ...Object.values(value)];
  return parts.reduce((sum, part) => sum + jsonWeight(part), Weight.sequence);
}

/** Every row at once, within one cap on the memory that they take together. */
export function allRows(source: ArrowSource, options: RowOptions): TensorMap[] {
  const tally = new ValueTally('the rows read so far');
  const read = rowReader(source, options);
  const rows: TensorMap[] = [];
  for (const batch of source.batches) {
    for (let index = 0; index < batch.rowCount; index++) {
      const row = read(batch, index, rows.length);
      tally.add(2 * Weight.object + jsonWeight(row.meta));
      for (const name of row.keys()) {
        tally.add(textWeight(name) + Weight.scalar);
        for (const { shape } of row.list(name)) tally.add(tensorWeight(shape.length));
      }
      rows.push(row);
    }
  }
  return rows;
}

/** `row` may be left out only where there is exactly one. */
export function oneRow(source: ArrowSource, row: number | undefined, options: RowOptions): TensorMap {
  const read = rowReader(source, options);
  const total = rowCountOf(source);
  if (row === undefined && total !== 1)
    fail('INVALID_ARGUMENT', `the table has ${total} rows; choose one with \`row\``);
  let index = wholeNumber('row', row ?? 0);
  for (const batch of source.batches) {
    if (index < batch.rowCount) return read(batch, index, row ?? 0);
    index -= batch.rowCount;
  }
  return fail('INVALID_ARGUMENT', `row must be less than the table's ${total} rows; got ${row}`);
}
