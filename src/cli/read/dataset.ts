import { isTensorMap } from '../../dataset/fields.js';
import { SourceDataset } from '../../dataset/records.js';
import { decodeValue, encodingOf } from '../../dataset/values.js';
import { quote } from '../../errors.js';
import type { SyncSource } from '../../io/sync-source.js';
import { held } from './lazy-tensor.js';
import { type Entry, type Item, type Opened, tensorField } from './model.js';
import { pythonItem } from './python.js';

/** The name of a record's one field, where the record is no dict. */
const STEM = 'value';

/** A value of an encoding that we do not know is bytes. */
export function recordItem(bytes: Uint8Array): Item {
  const encoding = encodingOf(bytes);
  const record = encoding ? decodeValue(bytes, { exact: true }) : bytes;
  const facts = { encoding: encoding ?? 'raw', checksummed: encoding === 'native' };
  if (!isTensorMap(record)) return { ...pythonItem(record, STEM), ...facts };
  const fields = Array.from(record, ([name, value]) =>
    tensorField(name, Array.isArray(value) ? value.map(held) : held(value)),
  );
  return { fields, meta: record.meta, ...facts };
}

export function recordEntry(dataset: SourceDataset, index: number): Entry & { key: string } {
  const key = dataset.keyOf(index);
  const label = key === String(index) ? `record ${index}` : `record ${index} (key ${quote(key)})`;
  return { key, label, load: async () => recordItem(dataset.getRaw(key)) };
}

export function openLmdb(source: SyncSource): Opened {
  const dataset = new SourceDataset(source);
  return {
    format: 'lmdb',
    description: 'LMDB dataset',
    unit: 'record',
    count: dataset.length,
    dataset,
    async *entries(skip = 0) {
      for (let index = skip; index < dataset.length; index++) yield recordEntry(dataset, index);
    },
  };
}
