// Arrow's three formats: batches in the native or the Ray dialect, and a table of columns. They share one reader.

import { schemaFault } from '../../../arrow/read-rows.js';
import { packRow } from '../../../arrow/write-rows.js';
import { tableEnd, tableStart } from '../../../arrow-ipc/own-file.js';
import { copyOf } from '../../../bytes.js';
import { ownRecord } from '../../../codec/record.js';
import { frameRecord } from '../../../codec/record-parts.js';
import { encodeValue } from '../../../dataset/values.js';
import { fail } from '../../../errors.js';
import type { ByteSource } from '../../../io/byte-source.js';
import { totalLength } from '../../../io/source.js';
import { nativeOf, refuseMeta, tensorMapOf } from '../../fit.js';
import { loadDisk } from '../../load-disk.js';
import type { FormatModule, Item, Opened, Parts, Place, WriteOptions } from '../../model.js';
import { openColumns } from './columns.js';
import { openPacked } from './packed.js';
import { formOf, readArrowSchema } from './record-batch.js';

/** Arrow's file form goes by these; any other name gets a stream. */
export const hasFooter = ({ extension }: WriteOptions): boolean => extension === '.arrow' || extension === '.feather';

/** Opens any Arrow table, as batches or as columns, by its schema. */
export async function open({ file }: Place): Promise<Opened> {
  const schema = await readArrowSchema(file);
  return (schemaFault(schema) ? openColumns : openPacked)(file, schema);
}

async function readsInOnePass(pipe: ByteSource): Promise<boolean> {
  return formOf(pipe) === 'stream' && !schemaFault(await readArrowSchema(pipe));
}

/** A writer of one record batch for each item. */
const rowWriter = (recordOf: (item: Item, options: WriteOptions) => Promise<Uint8Array[]>) =>
  async function* (items: AsyncIterable<Item>, options: WriteOptions): Parts {
    const lengths: number[] = [];
    const form = hasFooter(options) ? 'file' : 'stream';
    // Held back until the first record is accepted, so that a refusal leaves a pipe empty.
    const start = tableStart(form);
    for await (const item of items) {
      const record = await recordOf(item, options);
      if (form === 'file') lengths.push(totalLength(record));
      yield [...start.splice(0), ...record];
    }
    yield [...start, ...tableEnd(form, lengths)];
  };

/** A batch gets a checksum. */
async function nativeRecord(item: Item, { compress }: WriteOptions): Promise<Uint8Array[]> {
  return encodeValue(await nativeOf(item), 'native', ([bytes]) => [copyOf(ownRecord(bytes))], compress);
}

async function append(path: string, items: AsyncIterable<Item>, options: WriteOptions): Promise<void> {
  const disk = await loadDisk();
  // A file that exists is judged by its content, since writeBatches writes a stream under any name.
  if (hasFooter(options) && !disk.existsSync(path)) {
    fail('UNSUPPORTED', `${options.extension} is for Arrow's file form, which cannot be appended to; use .arrows`);
  }
  await disk.appendRecords(path, options, async (add) => {
    for await (const item of items) await add(await nativeRecord(item, options));
  });
}

/** The native dialect, which alone can be appended to. */
export const native: FormatModule = { open, readsInOnePass, write: rowWriter(nativeRecord), append };

/** The Ray dialect. */
export const ray: FormatModule = {
  open,
  write: rowWriter(async (item) => {
    refuseMeta(item, 'a Ray table');
    return frameRecord(packRow(await tensorMapOf(item, 'a Ray table'), { dialect: 'ray' }), false);
  }),
};
