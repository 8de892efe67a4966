import type { RecordBatch, Table } from 'apache-arrow';
import { asBytes, type Bytes } from '../bytes.js';
import { decodeFile } from '../formats/decode-file.js';
import { warnUnknownOptions } from '../options.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import type { ArrowSource } from './array.js';
import { type InflateOptions, ipcSource } from './ipc-source.js';
import { type FromColumnsOptions, readColumns } from './read-columns.js';
import { allRows, oneRow, type RowOptions } from './read-rows.js';
import { tableSource } from './table-source.js';

export interface FromTableOptions extends RowOptions {
  /** Which row to read. It may be left out only when the table has exactly one. */
  row?: number;
}

export interface ReadArrowOptions extends RowOptions, InflateOptions {}

const openBytes = (bytes: Bytes, options: InflateOptions): ArrowSource =>
  decodeFile(bytes, ['an Arrow stream', 'an Arrow file'], (file) => ipcSource(file, options));

/**
 * Reads the batch in one row, of either dialect. Aligned tensors are views on the table; others are copies.
 *
 * @example
 * const ids = fromTable(table, { row: 0 }).tensor('ids');
 */
export function fromTable(table: Table | RecordBatch, options: FromTableOptions = {}): TensorMap {
  const checked = warnUnknownOptions('fromTable', options, ['row', 'copy', 'checksum', 'maxExpandedBytes']);
  return oneRow(tableSource(table), checked.row, checked);
}

/**
 * Reads the batch in each row of an Arrow stream or file, of either dialect.
 * Aligned tensors are views on `bytes`; others, and compressed ones, lie in ordinary memory.
 *
 * @example
 * for (const batch of readArrow(await readFile('batches.arrow'))) console.log(batch.tensor('ids').shape);
 */
export function readArrow(bytes: Bytes, options: ReadArrowOptions = {}): TensorMap[] {
  const checked = warnUnknownOptions('readArrow', options, ['copy', 'checksum', 'maxBytes', 'maxExpandedBytes']);
  return allRows(openBytes(bytes, checked), checked);
}

/**
 * Reads ordinary columns as tensors, from a table or from the bytes of a stream or file.
 * A column is a view where it lies in one record batch as aligned, uncompressed numbers in C order; else it is a copy.
 *
 * @example
 * const image = fromColumns(await readFile('train.feather'), { columns: ['image'] }).tensor('image');
 */
export function fromColumns(input: Table | RecordBatch | Bytes, options: FromColumnsOptions = {}): TensorMap {
  const checked = warnUnknownOptions('fromColumns', options, ['columns', 'copy', 'maxBytes']);
  const isTable = typeof input === 'object' && input !== null && 'schema' in input;
  return readColumns(isTable ? tableSource(input) : openBytes(asBytes(input, 'what is not a Table'), checked), checked);
}
