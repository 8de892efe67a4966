// Arrow tables whose rows are batches, in the native or the Ray dialect.
import { PACKED_COLUMNS } from '../../../arrow-ipc/own-file.js';
import type { ArrowSchema } from '../../../arrow-ipc/schema.js';
import { isOffsetTable } from '../../../codec/read-parts.js';
import { isJsonObject, joinRecord } from '../../../dataset/fields.js';
import { SHAPE_KEY } from '../../../dataset/values.js';
import { describeRayRow } from '../../../formats/ray-table.js';
import type { ByteSource } from '../../../io/byte-source.js';
import { type Placed, RangedTensor } from '../../lazy-tensor.js';
import {
  type Entry,
  type Field,
  type Item,
  loadFields,
  type Opened,
  type TensorField,
  tensorField,
} from '../../model.js';
import { pythonItem } from '../../python-item.js';
import { nativeItem } from './native.js';
import { formOf } from './record-batch.js';
import { openRows, type Row } from './rows.js';

/** A batch that was made of a Python value appears as that value, as it does in a dataset. */
async function restored(item: Item): Promise<Item> {
  if (!isJsonObject(item.meta) || !Object.hasOwn(item.meta, SHAPE_KEY)) return item;
  const { [SHAPE_KEY]: shape, ...meta } = item.meta;
  const tensors = await loadFields(((await item.verified?.()) ?? item).fields as TensorField[]);
  return { ...pythonItem(joinRecord({ tensors, meta }, shape), 'value'), checksummed: item.checksummed };
}

function rayItem({ table, file, payloadAt, payloadLength }: Row): Item {
  const inFile = (placed: Placed) => new RangedTensor(file, placed, payloadAt);
  return { fields: describeRayRow(table, payloadLength).map(([name, list]) => tensorField(name, list.map(inFile))) };
}

function withFields(item: Item, more: Field[]): Item {
  if (more.length === 0) return item;
  const { verified, fields } = item;
  const verifiedWhole = verified && (async () => withFields(await verified(), more));
  return { ...item, python: undefined, fields: [...fields, ...more], verified: verifiedWhole };
}

/** Opens a table of packed batches. Its first row gives the dialect. */
export async function openPacked(file: ByteSource, schema: ArrowSchema): Promise<Opened> {
  const extras: Field[] = schema.fields
    .filter(({ name }) => !PACKED_COLUMNS.some((packed) => packed === name))
    .map(({ name }) => ({ kind: 'unread', name, reason: 'an extra column beside the batches' }));
  const rows = await openRows(file, schema);
  const first = (await rows.from(0).next()).value as (() => Promise<Row>) | undefined;
  // Damage is for the walk to report, with its place.
  const firstRow = await first?.().catch(() => undefined);
  const isRay = firstRow !== undefined && !isOffsetTable(firstRow.table);

  async function* entries(skip = 0): AsyncGenerator<Entry> {
    let index = skip;
    for await (const readRow of rows.from(skip)) {
      const load = async (): Promise<Item> => {
        const row = await readRow();
        return withFields(isOffsetTable(row.table) ? await restored(nativeItem(row)) : rayItem(row), extras);
      };
      yield { label: `batch ${index++}`, load };
    }
  }
  const description = `Arrow ${formOf(file)}, ${isRay ? 'Ray' : 'native'} dialect`;
  return { format: isRay ? 'ray' : 'native', description, unit: 'batch', count: rows.count, entries };
}
