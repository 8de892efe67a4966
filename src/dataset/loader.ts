// One rank's batches of one epoch.

import { setImmediate } from 'node:timers/promises';
import type { Batch } from '../codec/batch.js';
import { type Codec, encode } from '../codec/codec.js';
import { orAbort } from '../codec/puller.js';
import { checkSignal, describeValue, fail, wholeNumber, within } from '../errors.js';
import { warnUnknownOptions } from '../options.js';
import type { PyInput } from '../pickle/python-value.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { type Collation, collateRows, type Row, readCollations, toRow } from './collate.js';
import { shuffledOrder } from './order.js';
import { openShards, type ShardPaths } from './shards.js';

export interface LoadBatchesOptions<R> {
  /** Records in a batch, on each rank. The default is 1. */
  batchSize?: number;
  /** The order depends on `seed`, `epoch` and the dataset's length, and on nothing else. */
  shuffle?: boolean;
  seed?: number;
  epoch?: number;
  rank?: number;
  worldSize?: number;
  /** Leaves out the last records, so that every rank has the same number of full batches. */
  dropLast?: boolean;
  /** Skips that many batches without reading them. */
  startStep?: number;
  /** Batches made ahead of the one in use. The default is 2. */
  prefetch?: number;
  /** Replaces a record. Its tensors are read when the batch is made, so it must not reuse their memory. */
  map?: (record: R, index: number) => PyInput | TensorMap | Promise<PyInput | TensorMap>;
  collate?: Readonly<Record<string, Collation>>;
  codec?: Codec;
  signal?: AbortSignal;
}

/** Each iteration gives the same batches. They are copies, and the caller's to release. */
export interface BatchLoader extends AsyncIterable<Batch> {
  /** The number of batches that an iteration gives. */
  readonly length: number;
}

// biome-ignore format: the order, then the rest
const OPTIONS = [
  'batchSize', 'shuffle', 'seed', 'epoch', 'rank', 'worldSize', 'dropLast', 'startStep',
  'prefetch', 'map', 'collate', 'codec', 'signal',
] as const;
const HINTS = { transform: 'did you mean "map"?', numWorkers: 'batches are made ahead on this thread, by "prefetch"' };

interface Records<R> {
  readonly length: number;
  get(index: number): R | Promise<R>;
}

function recordsOf<R>(source: Records<R> | ShardPaths): Records<R | TensorMap> {
  if (typeof (source as Records<R> | undefined)?.get === 'function') return source as Records<R>;
  if (typeof source === 'string' || source instanceof URL || Array.isArray(source)) return openShards(source);
  const isOpenFile = typeof (source as { count?: unknown } | undefined)?.count === 'function';
  const got = isOpenFile
    ? 'for what openTensors gives, pass { length: await file.count(), get: async (i) => (await file.at(i)).load() }'
    : `got ${describeValue(source)}`;
  return fail('INVALID_ARGUMENT', `loadBatches takes an open dataset or the paths of Arrow files; ${got}`);
}

/** Yields the batches of steps `first` to `end` in order, with up to `prefetch` more under way. */
async function* prefetched(
  make: (step: number) => Promise<Batch>,
  [first, end]: [number, number],
  prefetch: number,
  signal: AbortSignal | undefined,
): AsyncGenerator<Batch, void> {
  const queue: Promise<Batch>[] = [];
  let isStopped = false;
  let turn: Promise<void> = Promise.resolve();
  const start = (step: number): Promise<Batch> => {
    // Each batch starts in a turn of its own, so that the reads do not hold up the caller's I/O for long.
    turn = turn.then(() => setImmediate());
    const batch = turn.then(() => (isStopped || signal?.aborted ? Promise.reject(signal?.reason) : make(step)));
    // A failure is reported when its step comes.
    batch.catch(() => {});
    return batch;
  };
  try {
    for (let step = first; step < end; step++) {
      while (queue.length <= prefetch && step + queue.length < end) queue.push(start(step + queue.length));
      signal?.throwIfAborted();
      const batch = await orAbort(queue[0], signal);
      queue.shift();
      yield batch;
    }
  } finally {
    isStopped = true;
    for (const pending of queue) pending.then((batch) => batch.release()).catch(() => {});
  }
}

/**
 * Batches of shards: Arrow files or streams, in which each batch is one record. The files count as one dataset in the
 * order given, so give every rank the same list.
 *
 * @example
 * const loader = loadBatches(['train-0.arrows', 'train-1.arrow'], { batchSize: 32, shuffle: true, rank, worldSize });
 */
export function loadBatches(
  shards: string | URL | readonly (string | URL)[],
  options?: LoadBatchesOptions<TensorMap>,
): BatchLoader;
/**
 * Batches of a dataset, or of anything else with `length` and `get`. Tensors and bytes become tensors, and other fields
 * arrays in `meta`. Ranks take turns at the records of one order, so they share none and together have all.
 *
 * @example
 * for await (using batch of loadBatches(openDataset('train.lmdb'), { batchSize: 32, shuffle: true })) {
 *   console.log(batch.list('img').length, batch.meta);
 * }
 */
export function loadBatches<R>(
  dataset: { readonly length: number; get(index: number): R | Promise<R> },
  options?: LoadBatchesOptions<R>,
): BatchLoader;
export function loadBatches(source: Records<unknown> | ShardPaths, options?: LoadBatchesOptions<never>): BatchLoader {
  const dataset = recordsOf(source);
  const given = warnUnknownOptions('loadBatches', options, OPTIONS, HINTS);
  const { shuffle, dropLast, map, codec } = given;
  const signal = checkSignal(given.signal);
  const length = wholeNumber("the dataset's length", dataset.length);
  const batchSize = wholeNumber('batchSize', given.batchSize ?? 1, 1);
  const worldSize = wholeNumber('worldSize', given.worldSize ?? 1, 1);
  const rank = wholeNumber('rank', given.rank ?? 0);
  const seed = wholeNumber('seed', given.seed ?? 0);
  const epoch = wholeNumber('epoch', given.epoch ?? 0);
  const startStep = wholeNumber('startStep', given.startStep ?? 0);
  const prefetch = wholeNumber('prefetch', given.prefetch ?? 2);
  const collations = readCollations(given.collate);
  if (rank >= worldSize) fail('INVALID_ARGUMENT', `rank must be below the worldSize of ${worldSize}; got ${rank}`);
  if (map !== undefined && typeof map !== 'function') {
    fail('INVALID_ARGUMENT', `map must be a function; got ${describeValue(map)}`);
  }
  if (shuffle && length >= 2 ** 32) fail('UNSUPPORTED', `expected fewer than 2^32 records to shuffle; got ${length}`);

  const share = dropLast
    ? Math.floor(length / (worldSize * batchSize)) * batchSize
    : Math.max(0, Math.ceil((length - rank) / worldSize));
  const steps = Math.ceil(share / batchSize);
  const order = shuffle ? shuffledOrder(length, seed, epoch) : undefined;

  async function loadRow(index: number): Promise<Row> {
    const record = await dataset.get(index);
    const mapped = map ? await map(record as never, index) : record;
    return within(`record ${index}`, () => toRow(mapped, index));
  }

  async function make(step: number): Promise<Batch> {
    const indices = Array.from({ length: Math.min(batchSize, share - step * batchSize) }, (_, place) => {
      const position = (step * batchSize + place) * worldSize + rank;
      return order ? order[position] : position;
    });
    const rows = await Promise.all(indices.map(loadRow));
    return within(`step ${step}`, () => {
      const { tensors, meta } = collateRows(rows, collations);
      return encode(tensors, { meta, codec });
    });
  }

  return {
    length: Math.max(0, steps - startStep),
    [Symbol.asyncIterator]: () => prefetched(make, [startStep, steps], prefetch, signal),
  };
}
