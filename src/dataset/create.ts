// Writes a dataset: encoded records under their keys, then `__keys__` and `__len__`.

import { asBytes, type Bytes } from '../bytes.js';
import { checkSignal, fail, quote, TensorwireError, within } from '../errors.js';
import { onAbort } from '../io/tasks.js';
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

/** The options, checked. */
type Settings = CreateDatasetOptions & { values: ValueEncoding };
/** Lets the file be completed, or with a rejection removed, and resolves when that is done. */
type End = (outcome: Promise<void>) => Promise<void>;

function writerOn(lmdb: LmdbWriter, { values, compress, signal }: Settings, end: End): DatasetWriter {
  let ending: Promise<void> | undefined;
  let failure: { reason: unknown } | undefined;

  /** Later calls reject with `reason`. */
  async function stop(reason: unknown): Promise<void> {
    if (!ending) {
      forgetSignal();
      failure = { reason };
      ending = end(Promise.reject(reason));
    }
    // The rejection is `reason` itself, or one that `finish` reports.
    await ending.catch(() => {});
  }

  function checkOpen(): void {
    if (failure) throw failure.reason;
    if (ending) fail('CLOSED', 'the dataset is finished');
  }

  async function put(key: string | Uint8Array | undefined, store: (key: Uint8Array) => Promise<void>): Promise<void> {
    // A failure is reported only once its clean-up is done.
    if (failure) await stop(failure.reason);
    checkOpen();
    const stored = within(`record ${writer.length}`, () => {
      checkLimit('datasetRecords', writer.length + 1, 'the number of records');
      const keyBytes = textToKey(key ?? String(writer.length));
      const text = keyToText(keyBytes);
      if (isIndexKey(text)) fail('INVALID_ARGUMENT', `the key ${quote(text)} is written by finish()`);
      return store(keyBytes);
    });
    writer.length++;
    await stored.catch((error) => stop(error).then(() => Promise.reject(error)));
  }

  async function writeIndex(): Promise<void> {
    // Python reads a pickle with no help, so that is what a native dataset lists its keys in.
    const encoding = values === 'native' ? 'pickle' : values;
    await lmdb.put(textToKey(KEYS_KEY), keyListParts(bytesOfStrings([...lmdb.keys()]), encoding));
    await encodeValue(writer.length, encoding, (parts) => lmdb.put(textToKey(LENGTH_KEY), parts));
  }

  const forgetSignal = onAbort(signal, () => stop(signal?.reason));
  const writer: DatasetWriter & { length: number } = {
    length: 0,
    add: (record, key) => put(key, (name) => encodeValue(record, values, (parts) => lmdb.put(name, parts), compress)),
    addRaw: (bytes, key) => put(key, (name) => lmdb.put(name, [asBytes(bytes, 'a raw value')])),
    async finish() {
      checkOpen();
      forgetSignal();
      ending = end(writeIndex());
      await ending;
    },
    abort: () => stop(new TensorwireError('CLOSED', 'the dataset was aborted')),
    [Symbol.asyncDispose]: () => writer.abort(),
  };
  return writer;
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
    const { overwrite, compress, signal } = given;
    checkSignal(signal);
    const values = chooseEncoding(given.values, compress);
    const fill = (lmdb: LmdbWriter): Promise<void> =>
      new Promise((settle) => {
        signal?.throwIfAborted();
        const end: End = (outcome) => {
          settle(outcome);
          return written;
        };
        resolve(writerOn(lmdb, { values, compress, signal }, end));
      });
    const written = writeLmdb(path, { overwrite, signal }, fill);
    written.catch(reject);
  });
}
