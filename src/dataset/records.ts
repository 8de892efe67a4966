// A dataset over any source of bytes: records by index, through `__keys__`, and by key.
import { describeValue, fail, quote, withContext } from '../errors.js';
import type { SyncSource } from '../io/sync-source.js';
import type { PyValue } from '../pickle/python-value.js';
import type { BytesToText } from '../pickle/value-tally.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { keyToText, textToKey } from './key-text.js';
import { type Entry, LmdbReader } from './lmdb/reader.js';
import { decodeValue, encodingOf } from './values.js';

export const KEYS_KEY = '__keys__';
export const LENGTH_KEY = '__len__';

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
  /** The number of records, which leaves out `__keys__` and `__len__`. */
  readonly length: number;
  /**
   * The decoded record at an index, or under a key. Its bytes and tensors are views on one new buffer.
   * `T` states the type that the caller expects; it is not checked.
   */
  get<T extends DatasetRecord = DatasetRecord>(indexOrKey: number | string, options?: DatasetGetOptions): T;
  /** A copy of the bytes under a key, whatever their encoding. */
  getRaw(key: string | Uint8Array, options?: DatasetGetOptions): Uint8Array;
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

function decodeUnder(key: string, bytes: Uint8Array, toText?: BytesToText): DatasetRecord {
  try {
    return decodeValue(bytes, { toText }) as DatasetRecord;
  } catch (error) {
    throw withContext(error, keyLabel(key));
  }
}

export class SourceDataset implements Dataset {
  readonly #source: SyncSource;
  #lmdb: LmdbReader | undefined;
  #length: number | undefined;
  #order: Order | undefined;

  constructor(source: SyncSource) {
    this.#source = source;
    this.#lmdb = new LmdbReader(source);
  }

  get lmdb(): LmdbReader {
    return this.#lmdb ?? fail('CLOSED', 'the dataset is closed');
  }

  get length(): number {
    if (this.#length === undefined) {
      const indexKeys = [KEYS_KEY, LENGTH_KEY].filter((key) => this.has(key));
      const others = this.lmdb.header.main.entries - indexKeys.length;
      // The list of keys is long, so it is read only when the two counts leave a doubt.
      const isCertain = !indexKeys.includes(KEYS_KEY) || this.#readIndex(LENGTH_KEY) === others;
      this.#length = isCertain ? others : this.#loadOrder().length;
    }
    return this.#length;
  }

  get<T extends DatasetRecord = DatasetRecord>(indexOrKey: number | string, options?: DatasetGetOptions): T {
    const key = typeof indexOrKey === 'number' ? this.keyOf(indexOrKey) : indexOrKey;
    return decodeUnder(key, this.getRaw(key, options)) as T;
  }

  getRaw(key: string | Uint8Array, options?: DatasetGetOptions): Uint8Array {
    const into = options?.into;
    if (into !== undefined && !(into instanceof Uint8Array)) {
      fail('INVALID_ARGUMENT', `into must be a Uint8Array; got ${describeValue(into)}`);
    }
    const entry = this.#find(key) ?? fail('NOT_FOUND', `the dataset has no ${keyLabel(key)}`);
    try {
      return this.lmdb.read(entry, entry.size, into);
    } catch (error) {
      throw withContext(error, keyLabel(key));
    }
  }

  has(key: string | Uint8Array): boolean {
    return this.#find(key) !== undefined;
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

  #find(key: string | Uint8Array): Entry | undefined {
    return this.lmdb.find(textToKey(key));
  }

  /** Nothing, if the key is absent or another tool wrote it in an encoding of its own. */
  #readIndex(key: string, toText?: BytesToText): unknown {
    const bytes = this.has(key) ? this.getRaw(key) : undefined;
    return bytes && encodingOf(bytes) ? decodeUnder(key, bytes, toText) : undefined;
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

  /** Key order, except that keys which count up from "0" are taken as numbers, since "10" sorts before "2". */
  #foundOrder(): Order {
    const keys: string[] = [];
    for (const key of this.keys()) if (!isIndexKey(key)) keys.push(key);
    const { length } = keys;
    const isNumbered = keys.every((key) => /^(0|[1-9]\d*)$/.test(key) && Number(key) < length);
    return { length, keys: isNumbered ? undefined : keys };
  }
}
