// Any other Arrow table: a field for each column, with all record batches joined.

import { columnTypeOf } from '../../../arrow/column-type.js';
import { readColumn, rowForms } from '../../../arrow/read-columns.js';
import { type ArrayNode, checkSameColumns } from '../../../arrow-ipc/record-batch.js';
import type { ArrowField, ArrowSchema } from '../../../arrow-ipc/schema.js';
import { fail, quote } from '../../../errors.js';
import type { ByteSource } from '../../../io/byte-source.js';
import { checkLimit } from '../../../limits.js';
import { checkShape } from '../../../tensor/shape.js';
import type { Tensor } from '../../../tensor/types.js';
import { joined, type LazyTensor, latestOnly, runOf } from '../../lazy-tensor.js';
import { type Field, type Opened, oneItem, tensorField, unreadField, withLabel } from '../../model.js';
import { textBudget } from '../../text-budget.js';
import { fetchColumn, formOf, type RangedBatch, recordBatches } from './record-batch.js';
import { isTextColumn, readTextColumn } from './text-column.js';

/** A null among floats is read as NaN, as numpy gets it. A tensor has no place for any other. */
const hasNulls = ({ field, nullCount, children }: ArrayNode): boolean =>
  (nullCount > 0 && field.type !== 'float') || children.some(hasNulls);

/** Makes the fields of one or more tables, which share the limits on tensors and text, and one cache of a record batch. */
export class ColumnReader {
  readonly #latest = latestOnly<Tensor[]>();
  readonly #spendText = textBudget();
  #listedCount = 0;

  /** A field for each column of a table whose rows lie in `files`, in turn. `prefix` leads each name. */
  async fields(files: readonly ByteSource[], schema: ArrowSchema, prefix = ''): Promise<Field[]> {
    const batches: RangedBatch[] = [];
    for (const file of files) {
      for await (const batch of recordBatches(file)) {
        if (batch.layout.schema !== batches.at(-1)?.layout.schema) {
          checkSameColumns(schema, batch.layout.schema, 'a file with other columns is among its parts');
        }
        if (batch.layout.rowCount > 0 || batch.dictionaries.length > 0) batches.push(batch);
      }
    }
    const counts = new Map<string, number>();
    for (const { name } of schema.fields) counts.set(name, (counts.get(name) ?? 0) + 1);
    const fields: Field[] = [];
    for (const [place, field] of schema.fields.entries()) {
      const name = prefix + field.name;
      if (counts.get(field.name) === 1) {
        const found = (): Promise<Field> =>
          this.#field(name, field, batches, place).catch((error) => unreadField(name, error));
        fields.push(await withLabel(`column ${quote(name)}`, found));
      } else fields.push({ kind: 'unread', name, reason: 'several columns have this name' });
    }
    return fields;
  }

  async #field(name: string, field: ArrowField, batches: RangedBatch[], place: number): Promise<Field> {
    if (field.dictionary || isTextColumn(field))
      return { kind: 'value', name, value: await readTextColumn(batches, place, this.#spendText) };
    const type = columnTypeOf(field);
    if (batches.some(({ layout }) => hasNulls(layout.columns[place]))) fail('UNSUPPORTED', 'it has nulls');
    const rowCount = batches.reduce((sum, { layout }) => sum + layout.rowCount, 0);
    // Each gives the one tensor of a dense column in a record batch, or the tensor of each row.
    const loaders = batches.map((batch, index) => {
      const read = async () => readColumn([await fetchColumn(batch, place)], type, { copy: 'auto', nullIsNaN: true });
      return this.#latest(async () => [await withLabel(`record batch ${index}`, read)].flat());
    });
    if (type.kind === 'dense') {
      const { dtype, shape, axes } = type.item;
      const parts = loaders.map((load, index) => ({
        rowCount: batches[index].layout.rowCount,
        load: async () => (await load())[0],
      }));
      const lengths = checkShape([rowCount, ...axes.map((axis) => shape[axis])], 'BAD_DATA');
      return tensorField(name, joined(dtype, lengths, parts));
    }
    this.#listedCount += rowCount;
    checkLimit('tensors', this.#listedCount, 'the number of tensors so far');
    const rows: LazyTensor[] = [];
    for (const [index, batch] of batches.entries()) {
      rowForms(await fetchColumn(batch, place, false), type).forms.forEach(({ shape, axes }, row) => {
        rows.push({
          dtype: type.item.dtype,
          shape: checkShape(axes?.map((axis) => shape[axis]) ?? shape, 'BAD_DATA'),
          read: async (start, count) => runOf((await loaders[index]())[row], start, count),
        });
      });
    }
    return tensorField(name, rows);
  }
}

/** Opens a table of columns as one item. */
export function openColumns(file: ByteSource, schema: ArrowSchema): Opened {
  const load = async () => ({ fields: await new ColumnReader().fields([file], schema) });
  return oneItem('columns', `Arrow ${formOf(file)} of columns`, load);
}
