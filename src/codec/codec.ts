import type { Bytes } from '../bytes.js';
import { describeValue, fail, wholeNumber } from '../errors.js';
import { Pool, type PoolStats } from '../kernel/pool.js';
import type { BatchInput } from '../tensor/types.js';
import type { Batch } from './batch.js';
import { type DecodeOptions, decodeIn } from './decode.js';
import { type AllocateOptions, allocateIn, type BatchSpec, type EncodeOptions, encodeInto } from './encode.js';

/** `encode`, `decode` and `allocate` on a pool of their own. */
export interface Codec {
  encode(input: BatchInput, options?: EncodeOptions): Batch;
  decode(bytes: Bytes, options?: DecodeOptions): Batch;
  allocate(spec: BatchSpec, options?: AllocateOptions): Batch;
  stats(): PoolStats;
}

export interface CodecOptions {
  /** Pools shared memory, whose views other threads can be given. Many web APIs refuse or garble such views. */
  shared?: boolean;
  /** The most WASM memory to hold for messages: 512 MiB, or 32 MiB on an edge runtime. */
  maxPoolBytes?: number;
}

export interface WithCodec {
  /** Whose pool to use in place of the default one. */
  codec?: Codec;
}

const pools = new WeakMap<Codec, Pool>();
let defaultPool: Pool | undefined;

function defaultPoolBytes(): number {
  // Globals of workerd and of Vercel's edge runtime, which allow about 128 MB in all.
  const isEdge = 'WebSocketPair' in globalThis || 'EdgeRuntime' in globalThis;
  return (isEdge ? 32 : 512) * 2 ** 20;
}

export function poolOf(codec: Codec | undefined): Pool {
  if (codec === undefined) {
    defaultPool ??= new Pool(false, defaultPoolBytes());
    return defaultPool;
  }
  return (
    pools.get(codec) ?? fail('INVALID_ARGUMENT', `codec must come from createCodec(); got ${describeValue(codec)}`)
  );
}

export function createCodec({ shared = false, maxPoolBytes = defaultPoolBytes() }: CodecOptions = {}): Codec {
  const pool = new Pool(Boolean(shared), wholeNumber('maxPoolBytes', maxPoolBytes));
  const codec: Codec = {
    encode: (input, options) => encodeInto(pool, input, options),
    decode: (bytes, options) => decodeIn(pool, bytes, options),
    allocate: (spec, options) => allocateIn(pool, spec, options),
    stats: () => pool.stats(),
  };
  pools.set(codec, pool);
  return codec;
}

/** Copies the tensors into one message. Views and recipes are worked out on the way. */
export function encode(input: BatchInput, options?: EncodeOptions & WithCodec): Batch {
  return encodeInto(poolOf(options?.codec), input, options);
}

/** Reads one message. The tensors are views on `bytes` where those are aligned, and last as long as they do. */
export function decode(bytes: Bytes, options?: DecodeOptions & WithCodec): Batch {
  return decodeIn(poolOf(options?.codec), bytes, options);
}

/** A message of zeroed tensors, for the caller to fill in place. */
export function allocate(spec: BatchSpec, options?: AllocateOptions & WithCodec): Batch {
  return allocateIn(poolOf(options?.codec), spec, options);
}
