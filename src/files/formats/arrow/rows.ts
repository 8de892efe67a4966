// Finds the rows of a table of packed batches, without reading their tensors.
import { findColumns, offsetsBetween, Slot } from '../../../arrow/array.js';
import { binaryAt, PACKED_COLUMNS } from '../../../arrow/read-rows.js';
import type { ArrowSchema } from '../../../arrow-ipc/schema.js';
import { fail, withContext } from '../../../errors.js';
import { type ByteSource, openBytes } from '../../../io/byte-source.js';
import { latestOnly } from '../../lazy-tensor.js';
import { type RangedBatch, recordBatches } from './record-batch.js';

/** One row: the bytes of its `_metadata`, and where those of its `_buffer` lie. */
export interface Row {
  table: Uint8Array;
  /** The Arrow file, or the payload alone where that had to be inflated. */
  file: ByteSource;
  payloadAt: number;
  payloadLength: number;
}

type RowReader = (row: number) => Promise<Row>;

/** Fetches all of a record batch but the tensors' bytes, which only compression forces it to take too. */
async function rowReader(file: ByteSource, batch: RangedBatch, places: number[]): Promise<RowReader> {
  const { columns, spans, compression } = batch.layout;
  const bufferCount = compression === undefined ? Slot.bytes : undefined;
  const source = await batch.fetch([{ place: places[0], bufferCount }, { place: places[1] }]);
  const [payloads, tables] = places.map((place) => source.batches[0].columns[place]);
  const [dataAt, dataLength] = spans.slice(2 * (columns[places[0]].firstBuffer + Slot.bytes));
  return async (row) => {
    const table = binaryAt(tables, row);
    if (payloads.compressed) {
      const payload = await openBytes(binaryAt(payloads, row));
      return { table, file: payload, payloadAt: 0, payloadLength: payload.size };
    }
    const [start, end] = offsetsBetween(payloads, row, row + 1);
    if (end > dataLength) fail('BAD_DATA', `its bytes end at ${end}, in a column that has ${dataLength}`);
    return { table, file, payloadAt: batch.bodyAt + dataAt + start, payloadLength: end - start };
  };
}

/** A function for each row, which reads it. The walk itself reads only headers. */
export async function* rowsOf(file: ByteSource, { fields }: ArrowSchema): AsyncGenerator<() => Promise<Row>> {
  const places = findColumns({ fields, batches: [] }, PACKED_COLUMNS);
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
      const reader = latest(() => rowReader(file, batch, places));
      for (let row = 0; row < rowCount; row++, count++) yield async () => (await reader())(row);
      file.forget?.(batch.bodyAt);
    }
  } catch (error) {
    throw withContext(error, `batch ${count}`);
  }
}
