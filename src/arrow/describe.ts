// What an Arrow file holds, for tools that must look before they read.
import { isOffsetTable } from '../codec/parts.js';
import { TensorwireError } from '../errors.js';
import type { DType } from '../tensor/dtype.js';
import {
  type ArrowArray,
  type ArrowSource,
  arraysOf,
  checkValues,
  findColumns,
  offsetsBetween,
  rowCountOf,
} from './array.js';
import { columnTypeOf, describeType } from './column-type.js';
import { binaryAt, schemaFault } from './read-rows.js';
import type { Dialect } from './write-rows.js';

export interface ColumnSummary {
  name: string;
  /** Its Arrow type, safe to print. */
  type: string;
  /** What it reads as: a tensor, or a list with a tensor a row, whose lengths that vary are null. */
  reads?: { dtype: DType; list: boolean; shape: (number | null)[] };
  /** Why it does not read as tensors. */
  refused?: string;
}

/** From the schema and the first row. Packed batches with no rows count as native. */
export function arrowKind(source: ArrowSource): Dialect | 'columns' {
  if (schemaFault(source)) return 'columns';
  const [tables] = arraysOf(source, findColumns(source, ['_metadata'])[0]);
  return !tables || isOffsetTable(binaryAt(tables, 0)) ? 'native' : 'ray';
}

function checkNoNulls(array: ArrowArray, start: number, end: number): void {
  checkValues(array, start, end);
  const { type, listSize = 1 } = array.field;
  const offsets =
    type === 'list' || type === 'large_list' ? offsetsBetween(array, start, end) : [start * listSize, end * listSize];
  for (const child of array.children) checkNoNulls(child, offsets[0], offsets[offsets.length - 1]);
}

function readsAs(source: ArrowSource, place: number, rowCount: number): ColumnSummary['reads'] {
  const type = columnTypeOf(source.fields[place]);
  for (const array of arraysOf(source, place)) checkNoNulls(array, 0, array.length);
  if (type.kind === 'variable') return { dtype: type.dtype, list: true, shape: type.axes.map(() => null) };
  const { dtype, shape, axes } = type.item;
  const list = type.kind === 'list';
  return { dtype, list, shape: [list ? null : rowCount, ...axes.map((axis) => shape[axis])] };
}

/** Every column. No values are read, only null bitmaps and the offsets of lists. */
export function summarizeColumns(source: ArrowSource): ColumnSummary[] {
  const rowCount = rowCountOf(source);
  const counts = new Map<string, number>();
  for (const { name } of source.fields) counts.set(name, (counts.get(name) ?? 0) + 1);
  return source.fields.map((field, place) => {
    const column = { name: field.name, type: describeType(field) };
    if (counts.get(field.name) !== 1) return { ...column, refused: 'several columns have this name' };
    try {
      return { ...column, reads: readsAs(source, place, rowCount) };
    } catch (error) {
      if (!(error instanceof TensorwireError) || error.code !== 'UNSUPPORTED') throw error;
      return { ...column, refused: error.message };
    }
  });
}
