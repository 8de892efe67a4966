// Tables whose rows are packed batches, in the binary columns `_buffer` and `_metadata`.

import { PACKED_COLUMNS } from '../arrow-ipc/own-file.js';
import { CHECKSUM_MODES, type ChecksumMode } from '../codec/checksums.js';
import { mustCopy } from '../codec/copy-mode.js';
import { expansionLimit } from '../codec/decode.js';
import type { Parts } from '../codec/message.js';
import { expandedBytesOf, isOffsetTable, readParts } from '../codec/read-parts.js';
import { fail, oneOf, quote, wholeNumber, withContext } from '../errors.js';
import { readRayRow } from '../formats/ray-table.js';
import { type CopyOptions, copyMode } from '../io/stored-tensor.js';
import { LIMITS } from '../limits.js';
import { tensorWeight, ValueTally, Weight } from '../pickle/value-tally.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { type ArrowSource, binaryAt, findColumns, rowCountOf } from './array.js';
import { describeType } from './column-type.js';
import type { InflateOptions } from './ipc-source.js';

export interface RowOptions extends CopyOptions {
  /** `auto` verifies a checksum that is there, and `require` also refuses a row that has none. */
  checksum?: ChecksumMode;
  /** The most that the tensors of one compressed row may expand to: 1 GiB by default. */
  maxExpandedBytes?: number;
}

/** Why the schema is not that of packed batches, if it is not. */
export function schemaFault({ fields }: ArrowSource): string | undefined {
  for (const name of PACKED_COLUMNS) {
    const field = fields.find((candidate) => candidate.name === name);
    if (field && /^(large_binary|binary|binary_view)$/.test(field.type)) continue;
    return `expected a binary column ${quote(name)}; got ${field ? describeType(field) : 'no such column'}`;
  }
  return undefined;
}

function unpack({ table, payload }: Parts, options: RowOptions): TensorMap {
  if (isOffsetTable(table)) return readParts(table, payload, options);
  if (options.checksum === 'require') fail('CHECKSUM_MISMATCH', 'a checksum is required, and the Ray dialect has none');
  return readRayRow(table, payload, options);
}

/** A function that reads a row, given its record batch and its place there. `row` only names it in errors. */
function rowReader(
  source: ArrowSource,
  options: RowOptions & InflateOptions,
): (batch: number, index: number, row: number) => TensorMap {
  const copy = copyMode(options.copy);
  const checksum = oneOf('checksum', options.checksum, CHECKSUM_MODES);
  const maxExpandedBytes = expansionLimit(options.maxExpandedBytes);
  const { maxBytes = LIMITS.inflatedBytes } = options;
  const fault = schemaFault(source);
  if (fault) fail('UNSUPPORTED', `${fault}; fromColumns() reads ordinary columns`);
  const places = findColumns(source, PACKED_COLUMNS);
  let [viewedBytes, expandedBytes] = [0, 0];
  return (batch, index, row) => {
    const [payloads, tables] = places.map((place) => source.batches[batch].columns[place]);
    try {
      if (payloads.compressed) mustCopy(copy, 'it', 'is compressed');
      const parts = { table: binaryAt(tables, index), payload: binaryAt(payloads, index) };
      // Views may all point to the same bytes, which each row would then copy or check again.
      if (payloads.field.type === 'binary_view' || tables.field.type === 'binary_view') {
        viewedBytes += parts.table.length + parts.payload.length;
        if (viewedBytes > maxBytes)
          fail('LIMIT_EXCEEDED', `the rows view ${viewedBytes} bytes, past the maxBytes limit of ${maxBytes}`);
      }
      if (isOffsetTable(parts.table)) expandedBytes += expandedBytesOf(parts.table);
      if (expandedBytes > maxBytes)
        fail('LIMIT_EXCEEDED', `the rows expand to ${expandedBytes} bytes, past the maxBytes limit of ${maxBytes}`);
      return unpack(parts, { copy, checksum, maxExpandedBytes });
    } catch (error) {
      throw withContext(error, `row ${row}`);
    }
  };
}

/** Each row in turn, read only when it is asked for. */
function* eachRow(source: ArrowSource, options: RowOptions): Generator<TensorMap, void, undefined> {
  const read = rowReader(source, options);
  let row = 0;
  for (const [batch, { rowCount }] of source.batches.entries()) {
    for (let index = 0; index < rowCount; index++) yield read(batch, index, row++);
  }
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
  return Array.from(eachRow(source, options), (row) => {
    tally.add(2 * Weight.object + jsonWeight(row.meta));
    for (const name of row.keys()) {
      tally.add(textWeight(name) + Weight.scalar);
      for (const { shape } of row.list(name)) tally.add(tensorWeight(shape.length));
    }
    return row;
  });
}

/** `row` may be left out only where there is exactly one. */
export function oneRow(source: ArrowSource, row: number | undefined, options: RowOptions): TensorMap {
  const read = rowReader(source, options);
  const total = rowCountOf(source);
  if (row === undefined && total !== 1)
    fail('INVALID_ARGUMENT', `the table has ${total} rows; choose one with \`row\``);
  let index = wholeNumber('row', row ?? 0);
  for (const [batch, { rowCount }] of source.batches.entries()) {
    if (index < rowCount) return read(batch, index, row ?? 0);
    index -= rowCount;
  }
  return fail('INVALID_ARGUMENT', `row must be less than the table's ${total} rows; got ${row}`);
}
