// Finds the rows of a table of packed batches, without reading their tensors.

import { binaryAt, findColumns, locateValue, Slot } from '../../../arrow/array.js';
import { checkOneRow, isOwnFile, PACKED_COLUMNS } from '../../../arrow-ipc/own-file.js';
import type { ArrowSchema } from '../../../arrow-ipc/schema.js';
import { fail, withContext } from '../../../errors.js';
import { type ByteSource, openBytes } from '../../../io/byte-source.js';
import { checkLimit } from '../../../limits.js';
import { latestOnly } from '../../lazy-tensor.js';
import { fetchColumn, listedBatches, type RangedBatch, recordBatches } from './record-batch.js';

/** One row: the bytes of its `_metadata`, and where those of its `_buffer` lie. */
export interface Row {
  table: Uint8Array;
  /** The Arrow file, or the payload alone where that had to be inflated. */
  file: ByteSource;
  payloadAt: number;
  payloadLength: number;
}

type RowReader = (row: number) => Promise<Row>;

/** Fetches where the rows of a record batch lie. Only compression forces it to take their bytes too. */
async function rowReader(batch: RangedBatch, places: number[]): Promise<RowReader> {
  const { file, layout, bodyAt } = batch;
  const isCompressed = layout.compression !== undefined;
  const arrays = [await fetchColumn(batch, places[0], isCompressed), await fetchColumn(batch, places[1], isCompressed)];
  const extent = (column: number, row: number): [number, number] => {
    const { slot, start, end } = locateValue(arrays[column], row);
    const buffer = layout.columns[places[column]].firstBuffer + slot;
    const length = layout.spans[2 * buffer + 1];
    if (end > length) fail('BAD_DATA', `its bytes end at ${end}, in a column that has ${length}`);
    return [bodyAt + layout.spans[2 * buffer] + start, end - start];
  };
  return async (row) => {
    if (isCompressed) {
      const payload = await openBytes(binaryAt(arrays[0], row));
      return { table: binaryAt(arrays[1], row), file: payload, payloadAt: 0, payloadLength: payload.size };
    }
    const [[payloadAt, payloadLength], [tableAt, tableLength]] = [extent(0, row), extent(1, row)];
    checkLimit('headerBytes', tableLength, 'the length of _metadata');
    return { table: await file.readExactly(tableAt, tableLength), file, payloadAt, payloadLength };
  };
}

/** The walk itself reads only headers. */
async function* walkRows(file: ByteSource, places: number[], skip: number): AsyncGenerator<() => Promise<Row>> {
  const latest = latestOnly<RowReader>();
  let count = 0;
  try {
    for await (const batch of recordBatches(file)) {
      const { rowCount, columns, spans, compression } = batch.layout;
      const offsetBytes = spans[2 * (columns[places[0]].firstBuffer + Slot.offsets) + 1];
      // Counting rows reads no body, so the claim needs a bound. No codec fits 16 rising offsets in a byte.
      if (rowCount > offsetBytes * (compression === undefined ? 1 : 16)) {
        fail('BAD_DATA', `a record batch of ${rowCount} rows has only ${offsetBytes} bytes of offsets`);
      }
      const reader = latest(() => rowReader(batch, places));
      for (let row = 0; row < rowCount; row++, count++) if (count >= skip) yield async () => (await reader())(row);
      file.forget?.(batch.bodyAt);
    }
  } catch (error) {
    throw withContext(error, `batch ${count}`);
  }
}

/** The rows of a table. */
export interface Rows {
  /** Set where the footer gives it. Then `from` skips without reading. */
  count?: number;
  /** A function for each row from number `skip` on, which reads it. */
  from(skip: number): AsyncGenerator<() => Promise<Row>>;
}

/** Finds rows by the footer where it lists each, and otherwise by a walk. */
export async function openRows(file: ByteSource, { fields }: ArrowSchema): Promise<Rows> {
  const places = findColumns(fields, PACKED_COLUMNS);
  if (!isOwnFile(file.head)) return { from: (skip) => walkRows(file, places, skip) };
  const { count, at } = await listedBatches(file);
  const readRow = async (index: number): Promise<Row> => {
    const batch = await at(index);
    checkOneRow(batch.layout.rowCount);
    return (await rowReader(batch, places))(0);
  };
  return {
    count,
    async *from(skip) {
      for (let index = skip; index < count; index++) yield () => readRow(index);
    },
  };
}
