// A volume on a Cloudflare Worker's R2 binding. https://developers.cloudflare.com/r2/api/workers/workers-api-reference/

import { orAbort } from '../codec/puller.js';
import { describeValue, fail, quote, TensorwireError, withContext } from '../errors.js';
import { DEFAULT_RETRIES, RetryableFailure, WRITE_INTERVAL_MS, withRetries } from '../io/retry.js';
import { checkRange, type RangeOptions, type RangeResult } from '../io/source.js';
import { refuseUnknownOptions } from '../options.js';
import { type Uploader, uploadFile } from './upload-parts.js';
import { prefixFolders, type Volume, volumeOn } from './volume.js';

interface R2File {
  readonly size: number;
  readonly etag: string;
}

interface R2Part {
  partNumber: number;
  etag: string;
}

/** The part of an `R2Bucket` that a volume uses. */
export interface R2Binding {
  head(key: string): Promise<R2File | null>;
  get(
    key: string,
    options?: { range?: { offset: number; length?: number } },
  ): Promise<(R2File & { arrayBuffer(): Promise<ArrayBuffer> }) | null>;
  put(key: string, body: ArrayBufferView, options?: { onlyIf?: { etagDoesNotMatch: string } }): Promise<R2File | null>;
  delete(key: string): Promise<void>;
  createMultipartUpload(key: string): Promise<{
    uploadPart(partNumber: number, body: ArrayBufferView): Promise<R2Part>;
    complete(parts: R2Part[]): Promise<unknown>;
    abort(): Promise<void>;
  }>;
}

export interface R2VolumeOptions {
  /** The object's folder in the bucket, such as `runs/7/weights`. */
  prefix?: string;
}

/** R2 ends the message of an error with one of its codes. */
const [INTERNAL_ERROR, UNAVAILABLE, TOO_MANY_WRITES] = [10001, 10043, 10058];
const codeOf = (error: unknown): number => Number(/\((\d+)\)$/.exec(String(error))?.[1]);

/** Makes a call on the binding, and tries it again after a failure that may pass. */
function call<T>(key: string, signal: AbortSignal | undefined, request: () => Promise<T>): Promise<T> {
  const attempt = async (): Promise<T> => {
    try {
      return await request();
    } catch (error) {
      const [code, message] = [codeOf(error), `R2 failed with ${quote(String(Object(error).message))}`];
      if (code === TOO_MANY_WRITES) throw new RetryableFailure(message, WRITE_INTERVAL_MS);
      if (code === INTERNAL_ERROR || code === UNAVAILABLE) throw new RetryableFailure(message);
      throw new TensorwireError('IO', message, { cause: error });
    }
  };
  return withRetries(DEFAULT_RETRIES, signal, attempt).catch((error) => {
    signal?.throwIfAborted();
    throw withContext(error, quote(key));
  });
}

async function readRange(bucket: R2Binding, key: string, options: RangeOptions): Promise<RangeResult> {
  const { offset, length } = checkRange(options);
  const resultOf = (file: R2File | null, bytes = new Uint8Array(0)) =>
    file && { bytes, size: file.size, version: file.etag };
  const fetchRange = async (): Promise<RangeResult | null> => {
    // R2 has no empty range, and refuses one that starts at the end of the file or beyond.
    if (length === 0) return resultOf(await bucket.head(key));
    try {
      const file = await bucket.get(key, { range: Number.isFinite(length) ? { offset, length } : { offset } });
      return file && resultOf(file, new Uint8Array(await file.arrayBuffer()));
    } catch (error) {
      // The size tells whether that was the cause: the error's code differs between R2 and its local simulator.
      const file = await bucket.head(key);
      if (offset < (file?.size ?? 0)) throw error;
      return resultOf(file);
    }
  };
  const result = await orAbort(call(key, options.signal, fetchRange), options.signal);
  return result ?? fail('NOT_FOUND', `the bucket has no file ${quote(key)}`);
}

const refuseExisting = (key: string): never => fail('ALREADY_EXISTS', `the bucket already has a file ${quote(key)}`);

function uploader(bucket: R2Binding, key: string, overwrite: boolean, signal?: AbortSignal): Uploader<R2Part> {
  return {
    async whole(body) {
      signal?.throwIfAborted();
      const condition = overwrite ? {} : { onlyIf: { etagDoesNotMatch: '*' } };
      if (!(await call(key, signal, () => bucket.put(key, body, condition)))) refuseExisting(key);
    },
    async beginParts() {
      const upload = await call(key, signal, () => bucket.createMultipartUpload(key));
      return {
        put: ({ number, body }, stop) => call(key, stop, () => upload.uploadPart(number, body)),
        async complete(stored) {
          // The binding takes no condition here, so looking first is the best that can be done.
          if (!overwrite && (await call(key, signal, () => bucket.head(key)))) refuseExisting(key);
          signal?.throwIfAborted();
          await call(key, signal, () => upload.complete(stored));
        },
        abort: () => upload.abort(),
      };
    },
  };
}

/**
 * A volume in an R2 bucket, through a Worker's binding.
 * @example
 * const rows = await readObject(r2Volume(env.MODELS, { prefix: 'run-7/embeddings' }), { indices: [3, 99] });
 */
export function r2Volume(bucket: R2Binding, options?: R2VolumeOptions): Volume {
  if (typeof bucket?.createMultipartUpload !== 'function') {
    fail('INVALID_ARGUMENT', `r2Volume takes an R2 binding, such as env.BUCKET; got ${describeValue(bucket)}`);
  }
  const folders = prefixFolders(refuseUnknownOptions('r2Volume', options, ['prefix']).prefix ?? '');
  const keyOf = (name: string): string => [...folders, name].join('/');
  return volumeOn({
    file: (name) => ({ read: (range = {}) => readRange(bucket, keyOf(name), range) }),
    write: (name, parts, { overwrite, signal }) =>
      uploadFile(parts, { signal }, uploader(bucket, keyOf(name), overwrite, signal)),
    delete: (name, signal) => call(keyOf(name), signal, () => bucket.delete(keyOf(name))),
  });
}
