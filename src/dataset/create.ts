// Writes a dataset: encoded records under their keys, then `__keys__` and `__len__`.
import { asBytes, type Bytes } from '../bytes.js';
import { checkSignal, fail, quote, TensorwireError, withContext } from '../errors.js';
import { checkLimit } from '../limits.js';
import { warnUnknownOptions } from '../options.js';
import type { PyInput } from '../pickle/python-value.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { bytesOfStrings, keyToText, textToKey } from './key-text.js';
import { type LmdbWriter, writeLmdb } from './lmdb-writer.js';
import { isIndexKey, KEYS_KEY, LENGTH_KEY } from './records.js';
import { chooseEncoding, encodeValue, keyListParts, type ValueEncoding } from './values.js';

export interface CreateDatasetOptions {
  /** `'pyarrow'`, the default, needs pyarrow 11 or older to be read in Python. */
  values?: ValueEncoding;
  /** Compresses the tensors of each record, and makes `values` default to `'native'`, which it needs. */
  compress?: boolean;
  overwrite?: boolean;
  signal?: AbortSignal;
}

/** A dataset that is being written. Nothing is under its name until `finish` resolves. */
export interface DatasetWriter extends AsyncDisposable {
  /** The records added so far. */
  readonly length: number;
  /**
   * Adds a record under `key`, which defaults to its index. The record is copied before this returns.
   * One that is refused leaves the writer as it was.
   */
  add(record: PyInput | TensorMap, key?: string | Uint8Array): Promise<void>;
  /** The same for bytes that are stored as they are. */
  addRaw(bytes: Bytes, key?: string | Uint8Array): Promise<void>;
  finish(): Promise<void>;
  /** Removes what was written. After `finish` it does nothing; disposing of the writer calls it. */
  abort(): Promise<void>;
}

const HINTS = { encoding: 'did you mean "values"?', force: 'did you mean "overwrite"?' };

class Writer implements DatasetWriter {
  length = 0;
  readonly #lmdb: LmdbWriter;
  readonly #values: ValueEncoding;
  readonly #compress: boolean | undefined;
  /** Lets the file be completed, or with a rejection removed, and resolves when that is done. */
  readonly #end: (outcome: Promise<void>) => Promise<void>;
  #ending: Promise<void> | undefined;
  #failure: { reason: unknown } | undefined;

  constructor(
    lmdb: LmdbWriter,
    values: ValueEncoding,
    compress: boolean | undefined,
    end: (outcome: Promise<void>) => Promise<void>,
  ) {
    this.#lmdb = lmdb;
    this.#values = values;
    this.#compress = compress;
    this.#end = end;
  }

  add(record: PyInput | TensorMap, key?: string | Uint8Array): Promise<void> {
    return this.#put(key, (keyBytes) =>
      encodeValue(record, this.#values, (parts) => this.#lmdb.put(keyBytes, parts), this.#compress),
    );
  }

  addRaw(bytes: Bytes, key?: string | Uint8Array): Promise<void> {
    return this.#put(key, (keyBytes) => this.#lmdb.put(keyBytes, [asBytes(bytes, 'a raw value')]));
  }

  async finish(): Promise<void> {
    this.#checkOpen();
    this.#ending = this.#end(this.#writeIndex());
    await this.#ending;
  }

  abort(): Promise<void> {
    return this.stop(new TensorwireError('CLOSED', 'the dataset was aborted'));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.abort();
  }

  /** Later calls reject with `reason`. */
  async stop(reason: unknown): Promise<void> {
    if (!this.#ending) {
      this.#failure = { reason };
      this.#ending = this.#end(Promise.reject(reason));
    }
    // The rejection is `reason` itself, or one that `finish` reports.
    await this.#ending.catch(() => {});
  }

  #checkOpen(): void {
    if (this.#failure) throw this.#failure.reason;
    if (this.#ending) fail('CLOSED', 'the dataset is finished');
  }

  async #put(key: string | Uint8Array | undefined, put: (key: Uint8Array) => Promise<void>): Promise<void> {
    // A failure is reported only once its clean-up is done.
    if (this.#failure) await this.abort();
    this.#checkOpen();
    let stored: Promise<void>;
    try {
      checkLimit('datasetRecords', this.length + 1, 'the number of records');
      const keyBytes = textToKey(key ?? String(this.length));
      const text = keyToText(keyBytes);
      if (isIndexKey(text)) fail('INVALID_ARGUMENT', `the key ${quote(text)} is written by finish()`);
      stored = put(keyBytes);
    } catch (error) {
      throw withContext(error, `record ${this.length}`);
    }
    this.length++;
    try {
      await stored;
    } catch (error) {
      await this.stop(error);
      throw error;
    }
  }

  async #writeIndex(): Promise<void> {
    // Python reads a pickle with no help, so that is what a native dataset lists its keys in.
    const encoding = this.#values === 'native' ? 'pickle' : this.#values;
    await this.#lmdb.put(textToKey(KEYS_KEY), keyListParts(bytesOfStrings([...this.#lmdb.keys()]), encoding));
    await encodeValue(this.length, encoding, (parts) => this.#lmdb.put(textToKey(LENGTH_KEY), parts));
  }
}

/**
 * Starts a dataset at `path`, or in `data.mdb` where `path` is a folder. Records go to disk; only keys stay in memory.
 *
 * @example
 * await using writer = await createDataset('train.lmdb', { values: 'native' });
 * await writer.add({ pixels: new Uint8Array(784), label: 7 });
 * await writer.finish();
 */
export function createDataset(path: string | URL, options: CreateDatasetOptions = {}): Promise<DatasetWriter> {
  return new Promise((resolve, reject) => {
    const given = warnUnknownOptions('createDataset', options, ['values', 'compress', 'overwrite', 'signal'], HINTS);
    const { overwrite, compress } = given;
    const signal = checkSignal(given.signal);
    const values = chooseEncoding(given.values, compress);
    const fill = (lmdb: LmdbWriter): Promise<void> =>
      new Promise((settle) => {
        signal?.throwIfAborted();
        const onAbort = (): Promise<void> => writer.stop(signal?.reason);
        const writer = new Writer(lmdb, values, compress, (outcome) => {
          signal?.removeEventListener('abort', onAbort);
          settle(outcome);
          return written;
        });
        signal?.addEventListener('abort', onAbort);
        resolve(writer);
      });
    const written = writeLmdb(path, { overwrite, signal }, fill);
    written.catch(reject);
  });
}
