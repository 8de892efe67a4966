// An LMDB dataset: an entry for each record.
import { isTensorMap } from '../../../dataset/fields.js';
import { KEYS_KEY, SourceDataset } from '../../../dataset/records.js';
import { decodeValue, READ_ENCODINGS } from '../../../dataset/values.js';
import { fail, oneOf, quote } from '../../../errors.js';
import { pacer } from '../../../io/pace.js';
import { held } from '../../lazy-tensor.js';
import { type Entry, type Item, type Opened, type Place, tensorField } from '../../model.js';
import { AS_SAVED, pythonItem } from '../../python-item.js';
import { counted } from '../../text.js';

/** An open dataset, which the writer can copy key for key. */
export interface OpenedDataset extends Opened {
  dataset: SourceDataset;
  /** How many values it stores that no record leads to. */
  unlistedCount: number;
}

/** The name of a record's one field, where the record is no dict. */
const STEM = 'value';

/** One value of a dataset as an item. A value of an encoding that we do not know is bytes. */
export function recordItem(dataset: SourceDataset, bytes: Uint8Array): Item {
  const encoding = dataset.encodingOf(bytes);
  const record = encoding ? decodeValue(bytes, { ...AS_SAVED, encoding: dataset.statedEncoding }) : bytes;
  const facts = { encoding: encoding ?? 'raw', checksummed: encoding === 'native' };
  if (!isTensorMap(record)) return { ...pythonItem(record, STEM), ...facts };
  const fields = Array.from(record, ([name, value]) =>
    tensorField(name, Array.isArray(value) ? value.map(held) : held(value)),
  );
  return { fields, meta: record.meta, ...facts };
}

/** The entry of the record at an index. */
export function recordEntry(dataset: SourceDataset, index: number): Entry & { key: string } {
  const key = dataset.keyOf(index);
  const label = key === String(index) ? `record ${index}` : `record ${index} (key ${quote(key)})`;
  return { key, label, load: async () => recordItem(dataset, dataset.getRaw(key)) };
}

const unlistedCountOf = (dataset: SourceDataset): number =>
  dataset.lmdb.header.main.entries - dataset.indexKeys.length - dataset.length;

/** Outside a dataset a record has only its place, so any other key would be lost. */
function refuseOtherKeys(dataset: SourceDataset): void {
  const cure = 'which only a dataset holds; `dropMeta` leaves';
  const unlisted = unlistedCountOf(dataset);
  if (unlisted > 0) fail('UNSUPPORTED', `it has ${counted(unlisted, 'key')} beside its records, ${cure} those out`);
  for (let index = 0; index < dataset.length; index++) {
    const key = dataset.keyOf(index);
    if (key !== String(index)) fail('UNSUPPORTED', `record ${index} has the key ${quote(key)}, ${cure} keys out`);
  }
}

/** Opens a dataset, with an entry for each record. */
export async function open({ synchronous, encoding, signal }: Place): Promise<OpenedDataset> {
  const dataset = new SourceDataset(await synchronous(), encoding && oneOf('encoding', encoding, READ_ENCODINGS));
  return {
    format: 'lmdb',
    description: 'LMDB dataset',
    unit: 'record',
    count: dataset.length,
    unlistedCount: unlistedCountOf(dataset),
    dataset,
    async *entries(skip = 0) {
      for (let index = skip; index < dataset.length; index++) yield recordEntry(dataset, index);
    },
    refuseLoss: () => refuseOtherKeys(dataset),
    async verifyRest({ count, rawCount, firstRaw }) {
      // Damage to a record's first bytes hides its encoding, and shows only by contrast with the others.
      if (rawCount > 0 && rawCount <= count / 2 && dataset.has(KEYS_KEY)) {
        fail('BAD_DATA', `${firstRaw}: unlike most records, it is not a pyarrow blob, a pickle or a native message`);
      }
      dataset.checkIndex();
      const pace = pacer(signal);
      for (const _ of dataset.lmdb.entries()) await pace();
    },
  };
}
