import type { Bytes } from '../bytes.js';
import { isEdge } from '../edge.js';
import { describeValue, fail, wholeNumber } from '../errors.js';
import { ORDINARY_MEMORY, Pool, type PoolStats } from '../kernel/pool.js';
import { refuseUnknownOptions, warnUnknownOptions } from '../options.js';
import type { BatchInput, BatchOf, Json, WithMeta } from '../tensor/types.js';
import type { Batch } from './batch.js';
import { decodeIn } from './decode.js';
import type { DecodeOptions } from './decode-options.js';
import { type AllocateOptions, allocateIn, type BatchSpec, type EncodeOptions, encodeInto } from './encode.js';

/** `encode`, `decode` and `allocate` on a pool of their own. */
export interface Codec {
  encode<T extends BatchOf<T> = BatchInput, M = Json>(input: T, options?: WithMeta<EncodeOptions, M>): Batch;
  decode(bytes: Bytes, options?: DecodeOptions): Batch;
  allocate<M = Json>(spec: BatchSpec, options?: WithMeta<AllocateOptions, M>): Batch;
  stats(): PoolStats;
}

export interface CodecOptions {
  /** Pools shared memory, whose views other threads can be given. Many web APIs refuse or garble such views. */
  shared?: boolean;
  /** The most WASM memory to hold for messages: 512 MiB, or 32 MiB on an edge runtime. */
  maxPoolBytes?: number;
}

/** The option of every function that yields a Batch. */
export interface WithCodec {
  /** Whose pool to use in place of the default one. */
  codec?: Codec;
}

const ENCODE_OPTIONS = ['meta', 'checksum', 'compress'] as const;
const DECODE_OPTIONS = ['copy', 'checksum', 'maxExpandedBytes'] as const;
const ALLOCATE_OPTIONS = ['meta', 'zero'] as const;
const ENCODE_OR_CODEC = ['meta', 'checksum', 'codec', 'compress'] as const;
const DECODE_OR_CODEC = ['copy', 'checksum', 'codec', 'maxExpandedBytes'] as const;
const ALLOCATE_OR_CODEC = ['meta', 'zero', 'codec'] as const;

const pools = /* @__PURE__ */ new WeakMap<Codec, Pool>();
let defaultPool: Pool | undefined;

function defaultPoolBytes(): number {
  return (isEdge() ? 32 : 512) * 2 ** 20;
}

/** Gives the pool of a codec, or the default pool for none. */
export function poolOf(codec: Codec | undefined): Pool {
  if (codec === undefined) {
    defaultPool ??= new Pool(false, defaultPoolBytes());
    return defaultPool;
  }
  return (
    pools.get(codec) ?? fail('INVALID_ARGUMENT', `codec must come from createCodec(); got ${describeValue(codec)}`)
  );
}

/**
 * Makes a pool of memory, with `encode`, `decode` and `allocate` that use it.
 * @example
 * const codec = createCodec({ maxPoolBytes: 64 * 2 ** 20 });
 * codec.encode({ x: new Float32Array(4) }).release();
 * codec.stats().pooled; // 1
 */
export function createCodec(options?: CodecOptions): Codec {
  const given = warnUnknownOptions('createCodec', options, ['shared', 'maxPoolBytes']);
  const { shared = false, maxPoolBytes = defaultPoolBytes() } = given;
  const pool = new Pool(Boolean(shared), wholeNumber('maxPoolBytes', maxPoolBytes));
  const codec: Codec = {
    encode: (input: BatchInput, options?: EncodeOptions) =>
      encodeInto(pool, input, warnUnknownOptions('codec.encode', options, ENCODE_OPTIONS)),
    decode: (bytes, options) => decodeIn(pool, bytes, warnUnknownOptions('codec.decode', options, DECODE_OPTIONS)),
    allocate: (spec: BatchSpec, options?: AllocateOptions) =>
      allocateIn(pool, spec, warnUnknownOptions('codec.allocate', options, ALLOCATE_OPTIONS)),
    stats: () => pool.stats(),
  };
  pools.set(codec, pool);
  return codec;
}

/**
 * Copies the tensors into one message in pooled memory, which lasts until the Batch is released.
 * Views and recipes are worked out on the way.
 * @example
 * using batch = encode({ ids: BigInt64Array.of(101n, 102n) }, { meta: { step: 7 } });
 * await fetch('/steps', { method: 'POST', body: batch.bytes });
 */
export function encode<T extends BatchOf<T> = BatchInput, M = Json>(
  input: T,
  options?: WithMeta<EncodeOptions & WithCodec, M>,
): Batch {
  const given = warnUnknownOptions('encode', options, ENCODE_OR_CODEC);
  return encodeInto(poolOf(given.codec), input, given);
}

/**
 * Copies the tensors into one message that owns its whole buffer, so that it is safe to post, store and keep.
 * @example
 * const bytes = encodeBytes({ embedding: new Float32Array(384) }, { meta: { id: 7 } });
 * worker.postMessage(bytes, [bytes.buffer]);
 */
export function encodeBytes<T extends BatchOf<T> = BatchInput, M = Json>(
  input: T,
  options?: WithMeta<EncodeOptions, M>,
): Uint8Array<ArrayBuffer> {
  return encodeInto(ORDINARY_MEMORY, input, refuseUnknownOptions('encodeBytes', options, ENCODE_OPTIONS)).bytes;
}

/**
 * Checks and reads one message. The tensors are views on `bytes` where those are aligned, and last as long as they do.
 * @example
 * const batch = decode(await response.arrayBuffer());
 * const { shape, data } = batch.tensor('logits');
 */
export function decode(bytes: Bytes, options?: DecodeOptions & WithCodec): Batch {
  const given = warnUnknownOptions('decode', options, DECODE_OR_CODEC);
  return decodeIn(poolOf(given.codec), bytes, given);
}

/**
 * Makes a message of zeroed tensors in pooled memory, for the caller to fill in place.
 * @example
 * using batch = allocate({ scores: { dtype: 'float32', shape: [32, 10] } });
 * batch.tensor('scores', 'float32').data.fill(0.1);
 */
export function allocate<M = Json>(spec: BatchSpec, options?: WithMeta<AllocateOptions & WithCodec, M>): Batch {
  const given = warnUnknownOptions('allocate', options, ALLOCATE_OR_CODEC);
  return allocateIn(poolOf(given.codec), spec, given);
}
