import type { RecordBatch, Table } from 'apache-arrow';
import { asBytes, type Bytes } from '../bytes.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { type InflateOptions, ipcSource } from './ipc-source.js';
import { type FromColumnsOptions, readColumns } from './read-columns.js';
import { allRows, oneRow, type RowOptions } from './read-rows.js';
import { tableSource } from './table-source.js';

export interface FromTableOptions extends RowOptions {
  /** Which row to read. It may be left out only when the table has exactly one. */
  row?: number;
}

export interface ReadArrowOptions extends RowOptions, InflateOptions {}

/** The batch in one row, of either dialect. Aligned tensors are views on the table; others are copies. */
export function fromTable(table: Table | RecordBatch, options: FromTableOptions = {}): TensorMap {
  return oneRow(tableSource(table), options.row, options);
}

/**
 * The batch in each row of an Arrow stream or file, of either dialect.
 * Aligned tensors are views on `bytes`; others, and compressed ones, lie in ordinary memory.
 */
export function readArrow(bytes: Bytes, options: ReadArrowOptions = {}): TensorMap[] {
  return allRows(ipcSource(asBytes(bytes), options), options);
}

/**
 * Ordinary columns as tensors, from a table or from the bytes of a stream or file.
 * A column is a view where it lies in one record batch as aligned, uncompressed numbers in C order; else it is a copy.
 */
export function fromColumns(input: Table | RecordBatch | Bytes, options: FromColumnsOptions = {}): TensorMap {
  const isTable = typeof input === 'object' && input !== null && 'schema' in input;
  return readColumns(isTable ? tableSource(input) : ipcSource(asBytes(input, 'what is not a Table'), options), options);
}
