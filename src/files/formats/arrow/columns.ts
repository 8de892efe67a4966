// Any other Arrow table: a field for each column, with all record batches joined.
import { columnTypeOf } from '../../../arrow/column-type.js';
import { readColumns } from '../../../arrow/read-columns.js';
import type { ArrayNode } from '../../../arrow-ipc/record-batch.js';
import type { ArrowField, ArrowSchema } from '../../../arrow-ipc/schema.js';
import { fail, quote } from '../../../errors.js';
import type { ByteSource } from '../../../io/byte-source.js';
import { checkLimit } from '../../../limits.js';
import { checkShape } from '../../../tensor/shape.js';
import type { TensorMap } from '../../../tensor/tensor-map.js';
import type { Tensor } from '../../../tensor/types.js';
import { held, joined, latestOnly } from '../../lazy-tensor.js';
import { type Field, type Item, type Opened, oneItem, tensorField, unreadField, withLabel } from '../../model.js';
import { formOf, type RangedBatch, recordBatches } from './record-batch.js';

const hasNulls = ({ nullCount, children }: ArrayNode): boolean => nullCount > 0 || children.some(hasNulls);

async function readPart(batch: RangedBatch, field: ArrowField, place: number): Promise<TensorMap> {
  return readColumns(await batch.fetch([{ place }]), { columns: [field.name] });
}

async function columnsItem(file: ByteSource, schema: ArrowSchema): Promise<Item> {
  const batches: RangedBatch[] = [];
  for await (const batch of recordBatches(file)) if (batch.layout.rowCount > 0) batches.push(batch);
  const rowCount = batches.reduce((sum, { layout }) => sum + layout.rowCount, 0);
  const latest = latestOnly<Tensor>();
  const lastPlaces = new Map(schema.fields.map(({ name }, place) => [name, place]));
  const repeated = new Set(schema.fields.filter(({ name }, i) => lastPlaces.get(name) !== i).map(({ name }) => name));
  let listedCount = 0;

  const fieldOf = async (field: ArrowField, place: number): Promise<Field> => {
    const { name } = field;
    if (repeated.has(name)) fail('UNSUPPORTED', 'several columns have this name');
    const type = columnTypeOf(field);
    if (batches.some(({ layout }) => hasNulls(layout.columns[place]))) fail('UNSUPPORTED', 'it has nulls');
    if (type.kind === 'dense') {
      const { dtype, shape, axes } = type.item;
      const parts = batches.map((batch, index) => ({
        rowCount: batch.layout.rowCount,
        load: latest(() =>
          withLabel(`record batch ${index}`, async () => (await readPart(batch, field, place)).tensor(name)),
        ),
      }));
      const lengths = checkShape([rowCount, ...axes.map((axis) => shape[axis])], 'BAD_DATA');
      return tensorField(name, joined(dtype, lengths, parts));
    }
    // The shapes of a list's members are in the body.
    listedCount += rowCount;
    checkLimit('tensors', listedCount, `the number of tensors up to column ${quote(name)}`);
    const lists: Tensor[][] = [];
    for (const batch of batches) lists.push((await readPart(batch, field, place)).list(name));
    return tensorField(name, lists.flat().map(held));
  };

  const fields: Field[] = [];
  for (const [place, field] of schema.fields.entries()) {
    fields.push(await fieldOf(field, place).catch((error) => unreadField(field.name, error)));
  }
  return { fields };
}

export function openColumns(file: ByteSource, schema: ArrowSchema): Opened {
  return oneItem('columns', `Arrow ${formOf(file)} of columns`, () => columnsItem(file, schema));
}
