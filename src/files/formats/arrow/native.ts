// A row in the native dialect: an offset table, and the payload that it describes.

import { schemaFault } from '../../../arrow/read-rows.js';
import { verifySums } from '../../../codec/checksums.js';
import { describeTable, isOffsetTable, type StoredRecord } from '../../../codec/read-parts.js';
import { fail } from '../../../errors.js';
import { type ByteSource, openBytes } from '../../../io/byte-source.js';
import { type LazyTensor, RangedTensor } from '../../lazy-tensor.js';
import { type Item, tensorField } from '../../model.js';
import { CompressedTensor } from './compressed-tensor.js';
import { readArrowSchema } from './record-batch.js';
import { openRows, type Row } from './rows.js';

/** The tensors of a native row, left in the file. */
export function nativeItem(row: Row): Item {
  const { table, file, payloadAt, payloadLength } = row;
  const lazyTensor = ({ info, shape, byteOffset, storedAt = byteOffset, coding }: StoredRecord): LazyTensor => {
    const placed = { dtype: info.name, shape, byteOffset: storedAt };
    return coding ? new CompressedTensor(file, placed, coding, payloadAt) : new RangedTensor(file, placed, payloadAt);
  };
  const { places, values, meta, isChecksummed } = describeTable(table, payloadLength, lazyTensor);
  const fields = Array.from(places, ([name, place]) => tensorField(name, values[place]));
  return { fields, meta, checksummed: isChecksummed, verified: isChecksummed ? () => verifiedItem(row) : undefined };
}

async function verifiedItem(row: Row): Promise<Item> {
  const payload = await row.file.readExactly(row.payloadAt, row.payloadLength);
  verifySums(row.table, payload, 'auto');
  return { ...nativeItem({ ...row, file: await openBytes(payload), payloadAt: 0 }), verified: undefined };
}

/** The batches of a file that must be native, from number `skip` on, just as they are stored. */
export async function* nativeItems(file: ByteSource, skip: number): AsyncGenerator<Item> {
  const cure = 'openTensors of tensorwire/files reads Ray tables and tables of columns';
  const schema = await readArrowSchema(file);
  const fault = schemaFault(schema);
  if (fault) fail('UNSUPPORTED', `${fault}; ${cure}`);
  for await (const readRow of (await openRows(file, schema)).from(skip)) {
    const row = await readRow();
    if (!isOffsetTable(row.table)) fail('UNSUPPORTED', `this Arrow file is not in the native dialect; ${cure}`);
    yield nativeItem(row);
  }
}
