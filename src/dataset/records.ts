// A dataset over any source of bytes: records by index, through `__keys__`, and by key.
import { describeValue, fail, quote, TensorwireError, withContext } from '../errors.js';
import { warnUnknownOptions } from '../options.js';
import type { PyValue } from '../pickle/python-value.js';
import type { BytesToText } from '../pickle/value-tally.js';
import type { SyncSource } from '../sync-source.js';
import { arrayNameOf } from '../tensor/raw.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { keyToText, textToKey } from './key-text.js';
import { LmdbReader } from './lmdb/reader.js';
import { decodeValue, encodingOf, encodingOfHead, type FoundEncoding, type ReadEncoding } from './values.js';

/** The key under which a dataset lists its records' keys. */
export const KEYS_KEY = '__keys__';
/** The key under which it counts them. */
export const LENGTH_KEY = '__len__';
/** Where other tools keep the count. It may also be a record's key. */
const COUNT_KEY = 'length';
/** More than a count takes in any encoding. */
const MOST_COUNT_BYTES = 4096;
const DATABASES_SHOWN = 8;
const GET_OPTIONS = ['into'] as const;
const WHOLE_NUMBER = /^(0|[1-9]\d*)$/;

/** A native value is a TensorMap; any other is a Python value. */
export type DatasetRecord = PyValue | TensorMap;

export interface DatasetGetOptions {
  /**
   * Memory to read into, in place of a new buffer, if it has 16 bytes more than the value.
   * The result may then be views on it, which change when it is used again.
   */
  into?: Uint8Array;
}

/** An open LMDB file. What it returns belongs to the caller, and outlives `close`. */
export interface Dataset extends Disposable {
  /** The number of records, which leaves out `__keys__`, `__len__`, a `length` that counts them, and named databases. */
  readonly length: number;
  /**
   * The decoded record at an index, or under a key. Its bytes and tensors are views on one new buffer.
   * `T` states the type that the caller expects; it is not checked.
   */
  get<T extends DatasetRecord = DatasetRecord>(indexOrKey: number | string, options?: DatasetGetOptions): T;
  /** A copy of the bytes under a key, whatever their encoding. */
  getRaw(key: string | Uint8Array, options?: DatasetGetOptions): Uint8Array;
  /** Whether a value lies under a key. */
  has(key: string | Uint8Array): boolean;
  /** The key of the record at an index. */
  keyOf(index: number): string;
  /** Every key in the file, `__keys__` and `__len__` included, in bytewise order. */
  keys(): IterableIterator<string>;
  close(): void;
}

/** Keys "0", "1", … need no list. */
type Order = { length: number; keys?: string[] };

/** Whether a key belongs to the list of records, rather than to a record. */
export function isIndexKey(key: string): boolean {
  return key === KEYS_KEY || key === LENGTH_KEY;
}

const keyLabel = (key: string | Uint8Array): string => `key ${quote(typeof key === 'string' ? key : keyToText(key))}`;

function listedKey(item: unknown): string {
  if (item instanceof Uint8Array) return keyToText(item);
  if (typeof item === 'string' || Number.isSafeInteger(item)) return String(item);
  return fail('BAD_DATA', `expected keys in ${KEYS_KEY}, found ${describeValue(item)}`);
}

function decodeUnder(key: string, bytes: Uint8Array, encoding?: ReadEncoding, toText?: BytesToText): DatasetRecord {
  try {
    return decodeValue(bytes, { encoding, toText }) as DatasetRecord;
  } catch (error) {
    throw withContext(error, keyLabel(key));
  }
}

/** Refuses a file that has only named databases, which would pass for an empty dataset. */
function checkHasValues(lmdb: LmdbReader): void {
  const names: string[] = [];
  for (const { key, isDatabase } of lmdb.keyEntries()) {
    if (!isDatabase) return;
    if (names.length <= DATABASES_SHOWN) names.push(names.length < DATABASES_SHOWN ? quote(keyToText(key)) : '…');
  }
  if (names.length === 0) return;
  const problem = `it holds only named databases (${names.join(', ')}), and only the main one can be read`;
  fail('UNSUPPORTED', `${problem}; copy one to a file of its own with mdb_dump -s NAME and mdb_load`);
}

/** The Dataset on a source of bytes. `encoding` states what the records are, in place of telling it from each. */
export class SourceDataset implements Dataset {
  readonly #source: SyncSource;
  readonly statedEncoding: ReadEncoding | undefined;
  #lmdb: LmdbReader | undefined;
  #length: number | undefined;
  #counted: { indexKeys: string[]; others: number } | undefined;
  #order: Order | undefined;

  constructor(source: SyncSource, encoding?: ReadEncoding) {
    this.#source = source;
    this.statedEncoding = encoding;
    this.#lmdb = new LmdbReader(source);
    checkHasValues(this.#lmdb);
  }

  get lmdb(): LmdbReader {
    return this.#lmdb ?? fail('CLOSED', 'the dataset is closed');
  }

  /** The keys that list or count the records: those of `__keys__`, `__len__` and `length` that do so in this file. */
  get indexKeys(): readonly string[] {
    this.#counted ??= this.#countValues();
    return this.#counted.indexKeys;
  }

  get length(): number {
    if (this.#length === undefined) {
      this.#counted ??= this.#countValues();
      const { indexKeys, others } = this.#counted;
      // The list of keys is long, so it is read only when the two counts leave a doubt.
      const isCertain = !indexKeys.includes(KEYS_KEY) || this.#readIndex(LENGTH_KEY) === others;
      this.#length = isCertain ? others : this.#loadOrder().length;
    }
    return this.#length;
  }

  /** The encoding of a record's bytes: the stated one, or else what they look like. Undefined for plain bytes. */
  encodingOf(bytes: Uint8Array): FoundEncoding | undefined {
    return this.statedEncoding === 'raw' ? undefined : (this.statedEncoding ?? encodingOf(bytes));
  }

  get<T extends DatasetRecord = DatasetRecord>(indexOrKey: number | string, options?: DatasetGetOptions): T {
    const key = typeof indexOrKey === 'number' ? this.keyOf(indexOrKey) : indexOrKey;
    const bytes = this.#read(key, warnUnknownOptions('get', options, GET_OPTIONS).into);
    // The list of keys and the count need not have the records' encoding.
    const encoding = this.statedEncoding && !this.indexKeys.includes(key) ? this.statedEncoding : undefined;
    return decodeUnder(key, bytes, encoding) as T;
  }

  getRaw(key: string | Uint8Array, options?: DatasetGetOptions): Uint8Array {
    return this.#read(key, warnUnknownOptions('getRaw', options, GET_OPTIONS).into);
  }

  #read(key: string | Uint8Array, into?: Uint8Array): Uint8Array {
    if (into !== undefined && arrayNameOf(into) !== 'Uint8Array') {
      fail('INVALID_ARGUMENT', `into must be a Uint8Array; got ${describeValue(into)}`);
    }
    const entry = this.lmdb.find(textToKey(key)) ?? fail('NOT_FOUND', `the dataset has no ${keyLabel(key)}`);
    try {
      return this.lmdb.read(entry, into);
    } catch (error) {
      throw withContext(error, keyLabel(key));
    }
  }

  has(key: string | Uint8Array): boolean {
    return this.lmdb.find(textToKey(key))?.isDatabase === false;
  }

  keyOf(index: number): string {
    const { length, keys } = this.#loadOrder();
    if (!Number.isInteger(index) || index < 0 || index >= length) {
      fail('INVALID_ARGUMENT', `expected an index of 0 or more and below ${length}; got ${describeValue(index)}`);
    }
    return keys ? keys[index] : String(index);
  }

  *keys(): IterableIterator<string> {
    for (const entry of this.lmdb.entries()) yield keyToText(entry.key);
  }

  /** Refuses a `__keys__` or `__len__` that does not fit the records. */
  checkIndex(): void {
    for (let index = 0; index < this.#loadOrder().length; index++) {
      const key = this.keyOf(index);
      if (!this.has(key)) fail('BAD_DATA', `record ${index} is missing: ${KEYS_KEY} lists the ${keyLabel(key)}`);
    }
  }

  close(): void {
    if (this.#lmdb) this.#source.close?.();
    this.#lmdb = undefined;
    this.#order = undefined;
  }

  [Symbol.dispose](): void {
    this.close();
  }

  /** Nothing, if the key is absent or another tool wrote it in an encoding of its own. */
  #readIndex(key: string, toText?: BytesToText): unknown {
    const bytes = this.has(key) ? this.getRaw(key) : undefined;
    const encoding = bytes && encodingOfHead(bytes);
    return encoding && decodeUnder(key, bytes, encoding, toText);
  }

  /** The number under `length`, as decimal text or in any of the encodings. */
  #statedCount(): unknown {
    if ((this.lmdb.find(textToKey(COUNT_KEY))?.size ?? 0) > MOST_COUNT_BYTES || !this.has(COUNT_KEY)) return undefined;
    const bytes = this.getRaw(COUNT_KEY);
    try {
      const value = encodingOf(bytes) ? decodeValue(bytes) : keyToText(bytes);
      return typeof value === 'string' && /^\d+\s*$/.test(value) ? Number(value) : value;
    } catch (error) {
      // Then it is a record, and reading it reports the fault.
      if (error instanceof TensorwireError) return undefined;
      throw error;
    }
  }

  /** Sorts the entries into keys of the index and other values. Only a walk of the tree shows named databases. */
  #countValues(): { indexKeys: string[]; others: number } {
    const indexKeys = [KEYS_KEY, LENGTH_KEY].filter((key) => this.has(key));
    let others = this.lmdb.header.main.entries - indexKeys.length;
    if (indexKeys.includes(KEYS_KEY)) return { indexKeys, others };
    for (const { isDatabase } of this.lmdb.keyEntries()) if (isDatabase) others--;
    if (this.#statedCount() !== others - 1) return { indexKeys, others };
    return { indexKeys: [...indexKeys, COUNT_KEY], others: others - 1 };
  }

  #loadOrder(): Order {
    this.#order ??= this.#listedOrder() ?? this.#foundOrder();
    return this.#order;
  }

  #listedOrder(): Order | undefined {
    const listed = this.#readIndex(KEYS_KEY, keyToText);
    if (listed === undefined) return undefined;
    if (!Array.isArray(listed)) fail('BAD_DATA', `expected a list under ${KEYS_KEY}, found ${describeValue(listed)}`);
    const { length } = listed;
    const stated = this.#readIndex(LENGTH_KEY) ?? length;
    if (stated !== length) {
      fail('BAD_DATA', `${KEYS_KEY} lists ${length} records, but ${LENGTH_KEY} is ${describeValue(stated)}`);
    }
    const isNumbered = listed.every((item, index) => listedKey(item) === String(index));
    return { length, keys: isNumbered ? undefined : listed.map(listedKey) };
  }

  /** Key order, in which "10" comes before "2". Numbers go in their own order if they count from 0 or have a `length`. */
  #foundOrder(): Order {
    const { indexKeys } = this;
    const keys: string[] = [];
    for (const entry of this.lmdb.keyEntries()) {
      const key = keyToText(entry.key);
      if (!entry.isDatabase && !indexKeys.includes(key)) keys.push(key);
    }
    const { length } = keys;
    if (!keys.every((key) => WHOLE_NUMBER.test(key))) return { length, keys };
    if (keys.every((key) => Number(key) < length)) return { length };
    // The sort is stable, and numbers of one length are in order already.
    return { length, keys: indexKeys.includes(COUNT_KEY) ? keys.sort((a, b) => a.length - b.length) : keys };
  }
}
