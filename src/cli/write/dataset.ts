import { concatBytes } from '../../bytes.js';
import { createDataset } from '../../dataset/create.js';
import { textToKey } from '../../dataset/key-text.js';
import { type LmdbWriter, writeLmdb } from '../../dataset/lmdb-writer.js';
import { isIndexKey, type SourceDataset } from '../../dataset/records.js';
import { decodeValue, encodeValue, encodingOf, type ValueEncoding } from '../../dataset/values.js';
import { quote } from '../../errors.js';
import type { PyInput } from '../../pickle/python-value.js';
import type { TensorMap } from '../../tensor/tensor-map.js';
import { recordEntry, recordItem } from '../read/dataset.js';
import { at, type Item } from '../read/model.js';
import { nativeOf, pythonOf, refuseMeta } from './fit.js';

export interface DatasetOptions {
  values?: ValueEncoding;
  overwrite?: boolean;
  signal: AbortSignal;
}

/** Without a choice, what came from Python stays readable by Python alone, and a batch stays a batch. */
const defaultEncoding = ({ python, encoding }: Item): ValueEncoding =>
  python === undefined || encoding === 'native' ? 'native' : 'pickle';

async function recordOf(item: Item, encoding: ValueEncoding): Promise<PyInput | TensorMap> {
  if (encoding === 'native' && item.python === undefined) return nativeOf(item);
  refuseMeta(item, `a ${encoding} record`);
  return pythonOf(item);
}

/** A new dataset with a record for each item, under the keys "0", "1", … */
export async function writeDataset(
  path: string,
  eachItem: (take: (item: Item) => Promise<void>) => AsyncIterable<void>,
  options: DatasetOptions,
): Promise<void> {
  const writer = await createDataset(path, { ...options, values: options.values ?? 'pickle' });
  const add = async (item: Item): Promise<void> => {
    const encoding = options.values ?? defaultEncoding(item);
    await encodeValue(await recordOf(item, encoding), encoding, (parts) => writer.addRaw(concatBytes(parts)));
  };
  try {
    for await (const _ of eachItem(add));
    await writer.finish();
  } finally {
    await writer.abort();
  }
}

async function copyValue(
  lmdb: LmdbWriter,
  key: string,
  bytes: Uint8Array,
  change: (item: Item) => Item,
  values: ValueEncoding | undefined,
): Promise<void> {
  const put = (parts: readonly Uint8Array[]): Promise<void> => lmdb.put(textToKey(key), parts);
  if (!encodingOf(bytes)) return put([bytes]);
  // Python must be able to read the list of keys, whatever the records are.
  if (isIndexKey(key))
    return encodeValue(decodeValue(bytes, { exact: true }), values === 'pyarrow' ? values : 'pickle', put);
  const item = recordItem(bytes);
  const encoding = values ?? defaultEncoding(item);
  return encodeValue(await recordOf(change(item), encoding), encoding, put);
}

/**
 * Rewrites a dataset key for key. `change` applies to the records that `__keys__` lists, and a value in no known
 * encoding stays as it is.
 */
export function rewriteDataset(
  path: string,
  { dataset, label }: { dataset: SourceDataset; label: string },
  change: (item: Item) => Item,
  options: DatasetOptions,
): Promise<void> {
  const fill = async (lmdb: LmdbWriter): Promise<void> => {
    const written = new Set<string>();
    const copy = async (key: string, place: string | undefined, alter: typeof change): Promise<void> => {
      if (written.has(key)) return;
      written.add(key);
      await at(place, () => copyValue(lmdb, key, dataset.getRaw(key), alter, options.values));
    };
    // In the order of the records, so that a loader's reads stay sequential.
    for (let index = 0; index < dataset.length; index++) {
      const entry = recordEntry(dataset, index);
      await copy(entry.key, entry.label, change);
    }
    for (const key of dataset.keys()) if (!written.has(key)) await copy(key, `key ${quote(key)}`, (item) => item);
  };
  return writeLmdb(path, options, (lmdb) => at(label, () => fill(lmdb)));
}
