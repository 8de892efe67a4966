// Tables are put together from buffers. apache-arrow's builders would copy, and they compile code from strings.

import { Binary, type Data, Field, makeData, RecordBatch, Schema, Struct, Table } from 'apache-arrow';
import { PACKED_COLUMNS } from '../arrow-ipc/own-file.js';
import { warnUnknownOptions } from '../options.js';
import type { BatchInput } from '../tensor/types.js';
import { packRow, type ToTableOptions } from './write-rows.js';

export interface Column {
  readonly name: string;
  readonly data: Data;
  readonly metadata?: Map<string, string>;
}

/** A Table of one record batch with these columns. */
export function tableOf(columns: readonly Column[], rowCount: number): Table {
  const schema = new Schema(columns.map(({ name, data, metadata }) => new Field(name, data.type, true, metadata)));
  const children = columns.map(({ data }) => data);
  const rows = makeData({ type: new Struct(schema.fields), length: rowCount, nullCount: 0, children });
  return new Table(schema, new RecordBatch(schema, rows));
}

/**
 * A table of one row that holds the whole batch. For a Batch, `_buffer` is a view on its memory and lasts until its
 * release, unless the options call for other bytes. Any other input is copied to ordinary memory.
 *
 * @example
 * const table = toTable({ ids: Int32Array.of(1, 2, 3) }, { dialect: 'ray' });
 */
export function toTable(input: BatchInput, options: ToTableOptions = {}): Table {
  const checked = warnUnknownOptions('toTable', options, ['dialect', 'meta', 'checksum', 'compress']);
  const { table, payload } = packRow(input, checked);
  const columns = [payload, table].map((bytes, place) => {
    const valueOffsets = Int32Array.of(0, bytes.length);
    const data = makeData({ type: new Binary(), length: 1, nullCount: 0, valueOffsets, data: bytes });
    return { name: PACKED_COLUMNS[place], data };
  });
  return tableOf(columns, 1);
}
