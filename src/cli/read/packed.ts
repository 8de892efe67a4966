// Arrow tables whose rows are batches, in the native or the Ray dialect.
import { findColumns, offsetsBetween, Slot } from '../../arrow/array.js';
import { binaryAt, PACKED_COLUMNS } from '../../arrow/read-rows.js';
import type { ArrowSchema } from '../../arrow-ipc/schema.js';
import { verifySums } from '../../codec/checksums.js';
import { describeTable, isOffsetTable } from '../../codec/read-parts.js';
import { isJsonObject, joinRecord } from '../../dataset/fields.js';
import { SHAPE_KEY } from '../../dataset/values.js';
import { fail, withContext } from '../../errors.js';
import { describeRayRow } from '../../formats/ray-table.js';
import { type Input, memoryInput, readAll, readExactly, storedTensor } from './input.js';
import { type Entry, type Field, type Item, loadFields, type Opened, type TensorField, tensorField } from './model.js';
import { pythonItem } from './python.js';
import { type ArrowForm, type RangedBatch, recordBatches } from './record-batch.js';

interface Row {
  table: Uint8Array;
  payload: Input;
}

function nativeItem({ table, payload }: Row): Item {
  const { entries, meta, payloadBytes, payloadChecksum } = describeTable(table);
  if (payloadBytes !== payload.size) {
    fail('BAD_DATA', `the offset table describes ${payloadBytes} bytes, but _buffer has ${payload.size}`);
  }
  const checksummed = payloadChecksum !== undefined;
  // Once the payload has been read for its checksum, tensors come from those very bytes.
  const source = { ...payload };
  const check = async (): Promise<void> => {
    const bytes = await readAll(source);
    verifySums(table, bytes, 'auto');
    source.read = memoryInput(bytes).read;
  };
  const fields = entries.map(({ name, list, tensors }) => {
    const members = tensors.map((placed) => storedTensor(source, placed));
    return tensorField(name, list ? members : members[0]);
  });
  return { fields, meta, checksummed, check: checksummed ? check : undefined };
}

/** A batch that was made of a Python value appears as that value, as it does in a dataset. */
async function restored(item: Item): Promise<Item> {
  if (!isJsonObject(item.meta) || !Object.hasOwn(item.meta, SHAPE_KEY)) return item;
  await item.check?.();
  const { [SHAPE_KEY]: shape, ...meta } = item.meta;
  const tensors = await loadFields(item.fields as TensorField[]);
  return { ...pythonItem(joinRecord({ tensors, meta }, shape), 'value'), checksummed: item.checksummed };
}

function rayItem({ table, payload }: Row): Item {
  const { lists, features } = describeRayRow(table, payload.size);
  const tensors = features.map((feature) => storedTensor(payload, feature));
  let end = 0;
  const fields = lists.map(([name, count]) => {
    end += count;
    return tensorField(name, tensors.slice(end - count, end));
  });
  return { fields };
}

/** Fetches all of a record batch but the tensors' bytes, which only compression forces it to take too. */
async function rowReader(input: Input, batch: RangedBatch, places: number[]): Promise<(row: number) => Row> {
  const { columns, spans, compression } = batch.layout;
  const bufferCount = compression === undefined ? Slot.bytes : undefined;
  const source = await batch.fetch([{ place: places[0], bufferCount }, { place: places[1] }]);
  const [payloads, tables] = places.map((place) => source.batches[0].columns[place]);
  const [dataAt, dataLength] = spans.slice(2 * (columns[places[0]].firstBuffer + Slot.bytes));
  return (row) => {
    const table = binaryAt(tables, row);
    if (payloads.compressed) return { table, payload: memoryInput(binaryAt(payloads, row)) };
    const [start, end] = offsetsBetween(payloads, row, row + 1);
    if (end > dataLength) fail('BAD_DATA', `its bytes end at ${end}, in a column that has ${dataLength}`);
    const read: Input['read'] = (offset, length) => readExactly(input, batch.bodyAt + dataAt + start + offset, length);
    return { table, payload: { size: end - start, read } };
  };
}

async function* rowsOf(input: Input, form: ArrowForm, places: number[]): AsyncGenerator<() => Promise<Row>> {
  let count = 0;
  try {
    for await (const batch of recordBatches(input, form)) {
      const { rowCount, columns, spans, compression } = batch.layout;
      const offsetBytes = spans[2 * (columns[places[0]].firstBuffer + Slot.offsets) + 1];
      // Counting rows reads no body, so the claim needs a bound. No codec fits 16 rising offsets in a byte.
      if (rowCount > offsetBytes * (compression === undefined ? 1 : 16)) {
        fail('BAD_DATA', `a record batch of ${rowCount} rows has only ${offsetBytes} bytes of offsets`);
      }
      let reader: ReturnType<typeof rowReader> | undefined;
      for (let row = 0; row < rowCount; row++, count++) {
        yield async () => {
          reader ??= rowReader(input, batch, places);
          return (await reader)(row);
        };
      }
      input.forget?.(batch.bodyAt);
    }
  } catch (error) {
    throw withContext(error, `batch ${count}`);
  }
}

export async function openPacked(input: Input, form: ArrowForm, { fields }: ArrowSchema): Promise<Opened> {
  const places = findColumns({ fields, batches: [] }, PACKED_COLUMNS);
  const extras: Field[] = fields
    .filter((_, place) => !places.includes(place))
    .map(({ name }) => ({ kind: 'unread', name, reason: 'an extra column beside the batches' }));
  const first = (await rowsOf(input, form, places).next()).value as (() => Promise<Row>) | undefined;
  // Damage is for the walk to report, with its place.
  const firstRow = await first?.().catch(() => undefined);
  const isRay = firstRow !== undefined && !isOffsetTable(firstRow.table);

  async function* entries(skip = 0): AsyncGenerator<Entry> {
    let index = 0;
    for await (const readRow of rowsOf(input, form, places)) {
      const load = async (): Promise<Item> => {
        const row = await readRow();
        const item = isOffsetTable(row.table) ? await restored(nativeItem(row)) : rayItem(row);
        return extras.length > 0 ? { ...item, python: undefined, fields: [...item.fields, ...extras] } : item;
      };
      if (index >= skip) yield { label: `batch ${index}`, load };
      index++;
    }
  }
  const description = `Arrow ${form}, ${isRay ? 'Ray' : 'native'} dialect`;
  return { format: isRay ? 'ray' : 'native', description, unit: 'batch', entries };
}
