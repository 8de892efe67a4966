import { existsSync } from 'node:fs';
import { concatBytes } from '../../../bytes.js';
import { createDataset } from '../../../dataset/create.js';
import { keyToText, textToKey } from '../../../dataset/key-text.js';
import { type LmdbWriter, writeLmdb } from '../../../dataset/lmdb-writer.js';
import { dataFileOf } from '../../../dataset/location.js';
import type { SourceDataset } from '../../../dataset/records.js';
import { chooseEncoding, decodeValue, encodeValue, encodingOf, type ValueEncoding } from '../../../dataset/values.js';
import { fail, quote } from '../../../errors.js';
import { torchParts } from '../../../formats/torch/encode.js';
import type { PyInput } from '../../../pickle/python-value.js';
import type { TensorMap } from '../../../tensor/tensor-map.js';
import { nativeOf, pythonOf, refuseExisting, refuseMeta } from '../../fit.js';
import { type Item, type WriteOptions, withLabel } from '../../model.js';
import { type OpenedDataset, recordEntry, recordItem } from './read.js';

/** Without a choice, what came from Python stays readable by Python alone, and a batch stays a batch. */
function defaultEncoding({ python, encoding, fields }: Item): ValueEncoding {
  const isBatch = python === undefined && !fields.some(({ kind }) => kind === 'unread');
  return isBatch || encoding === 'native' ? 'native' : 'pickle';
}

async function recordOf(item: Item, encoding: ValueEncoding): Promise<PyInput | TensorMap> {
  if (encoding === 'native' && item.python === undefined) return nativeOf(item);
  refuseMeta(item, `a ${encoding} record`);
  return pythonOf(item);
}

/** A new dataset with a record for each item, under the keys "0", "1", … */
async function writeRecords(path: string, items: AsyncIterable<Item>, options: WriteOptions): Promise<void> {
  const { values, compress, overwrite, signal } = options;
  const writer = await createDataset(path, { values: values ?? 'pickle', overwrite, signal });
  try {
    for await (const item of items) {
      const encoding = values ?? defaultEncoding(item);
      const record = await recordOf(item, encoding);
      await encodeValue(record, encoding, (parts) => writer.addRaw(concatBytes(parts)), compress);
    }
    await writer.finish();
  } finally {
    await writer.abort();
  }
}

type Change = (item: Item) => Item;

/** Copies a dataset key for key. `change` applies to its records, and a value of plain bytes stays as it is. */
async function copyKeys(lmdb: LmdbWriter, dataset: SourceDataset, change: Change, { values, compress }: WriteOptions) {
  for (const { key, isDatabase } of dataset.lmdb.keyEntries()) {
    if (isDatabase) fail('UNSUPPORTED', `it has the named database ${quote(keyToText(key))}, which would be lost`);
  }
  const written = new Set<string>();
  const copy = async (key: string, alter: Change): Promise<void> => {
    const bytes = dataset.getRaw(key);
    const put = (parts: readonly Uint8Array[]): Promise<void> => lmdb.put(textToKey(key), parts);
    written.add(key);
    if (dataset.indexKeys.includes(key)) {
      // Python must be able to read the list of keys, whatever the records are.
      const encoding = values === 'pyarrow' ? values : 'pickle';
      return encodingOf(bytes) ? encodeValue(decodeValue(bytes, { exact: true }), encoding, put) : put([bytes]);
    }
    if (!dataset.encodingOf(bytes)) return put([bytes]);
    const item = recordItem(dataset, bytes);
    const altered = alter(item);
    if (item.encoding === 'torch' && !values) {
      // Python reads these with torch.load, so they stay what they are.
      return put(altered.fields === item.fields ? [bytes] : torchParts(await pythonOf(altered)));
    }
    const encoding = values ?? defaultEncoding(item);
    return encodeValue(await recordOf(altered, encoding), encoding, put, compress);
  };
  // In the order of the records, so that a loader's reads stay sequential.
  for (let index = 0; index < dataset.length; index++) {
    const { key, label } = recordEntry(dataset, index);
    if (!written.has(key)) await withLabel(label, () => copy(key, change));
  }
  for (const key of dataset.keys()) {
    if (!written.has(key)) await withLabel(`key ${quote(key)}`, () => copy(key, (item) => item));
  }
}

/** Writes a dataset: key for key where the items are all of another one, and otherwise a record for each item. */
export async function writePath(path: string, items: AsyncIterable<Item>, given: WriteOptions): Promise<void> {
  const { whole, values, compress, overwrite, signal } = given;
  const chosen = chooseEncoding(values, compress);
  const options = compress ? { ...given, values: chosen } : given;
  if (!overwrite && existsSync(dataFileOf(path))) refuseExisting(dataFileOf(path));
  if (whole?.opened.format !== 'lmdb') return writeRecords(path, items, options);
  const { dataset } = whole.opened as OpenedDataset;
  await writeLmdb(path, { overwrite, signal }, (lmdb) =>
    withLabel(whole.label, () => copyKeys(lmdb, dataset, whole.change, options)),
  );
}
