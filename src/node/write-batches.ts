import { WriteStream } from 'node:fs';
import { Socket } from 'node:net';
import { finished, type Writable } from 'node:stream';
import { concatBytes } from '../bytes.js';
import { poolOf, type WithCodec } from '../codec/codec.js';
import { orAbort, Puller } from '../codec/puller.js';
import { type Batches, eachBatch, streamEnd, streamStart } from '../codec/record.js';
import { checkSignal, describeValue, fail } from '../errors.js';
import type { Allocator } from '../kernel/pool.js';
import { warnOnce, warnUnknownOptions } from '../options.js';
import type { BatchInput } from '../tensor/types.js';
import { appendRecords } from './append.js';
import { writeAll, writeAtomically } from './atomic.js';
import { recordOf } from './gather.js';
import { ioFailure } from './io-error.js';
import { pathOf } from './path.js';
import { holdErrors, streamError } from './stream-errors.js';

export interface WriteBatchesOptions extends WithCodec {
  /** Gives every batch a checksum. On by default for a file. */
  checksum?: boolean;
  /** Compresses every batch. A Batch that `encode` compressed stays so, unless this is `false`. */
  compress?: boolean;
  /** For a file: replaces one that exists. */
  overwrite?: boolean;
  /** For a file: adds the batches to the stream that it holds, or starts one. A failure keeps those before it. */
  append?: boolean;
  /** For a Writable: `false` leaves it open for another stream. */
  end?: boolean;
  signal?: AbortSignal;
}

const OPTION_NAMES = ['checksum', 'compress', 'overwrite', 'append', 'end', 'signal', 'codec'] as const;

/** Resolves when the parts may be reused. */
type Sink = (parts: Uint8Array[]) => Promise<void>;

async function pump(
  source: Puller<BatchInput>,
  sink: Sink,
  pool: Allocator,
  options: WriteBatchesOptions,
): Promise<void> {
  for (let next = await source.next(); !next.done; next = await source.next()) {
    const { parts, lease } = recordOf(pool, next.value, options);
    try {
      await sink(parts);
    } finally {
      // When the write ends, not at an abort, since the system may still be reading the bytes.
      lease?.release();
    }
  }
}

/** Has `write` put its records between a schema and an end marker. */
async function wholeStream(sink: Sink, write: (sink: Sink) => Promise<void>): Promise<void> {
  await sink([streamStart()]);
  await write(sink);
  await sink([streamEnd()]);
}

async function writeToFile(path: string, batches: Batches, options: WriteBatchesOptions): Promise<void> {
  const { checksum = true, compress, overwrite, append, signal } = options;
  const pool = poolOf(options.codec);
  const source = new Puller(eachBatch(batches), signal);
  const refuse = ioFailure(path);
  // A system error of the source, or one that is the reason for an abort, must not be put down to the file.
  let failure: unknown;
  const write = (sink: Sink): Promise<void> =>
    pump(source, sink, pool, { checksum, compress }).catch((error) => {
      failure = error;
      throw error;
    });
  try {
    if (append) await appendRecords(path, options, write);
    else {
      await writeAtomically(path, { overwrite }, (file) =>
        wholeStream((parts) => writeAll(file, parts).catch(refuse), write),
      );
    }
  } catch (error) {
    throw failure ?? error;
  } finally {
    await source.stop();
  }
}

async function writeToStream(stream: Writable, batches: Batches, options: WriteBatchesOptions): Promise<void> {
  const pool = poolOf(options.codec);
  const source = new Puller(eachBatch(batches), undefined);
  // These two are done with a chunk at its callback. Any other may hold it, as a PassThrough does.
  const takesViews = stream instanceof Socket || stream instanceof WriteStream;
  const broken = new AbortController();
  const signal = options.signal ? AbortSignal.any([options.signal, broken.signal]) : broken.signal;
  let stopWatching = (): void => {};
  const ended = new Promise<void>((resolve) => {
    stopWatching = finished(stream, { readable: false }, (error) =>
      error ? broken.abort(streamError('writing', error)) : resolve(),
    );
  });
  let abandonWrite = (): void => {};
  const sink: Sink = (parts) =>
    new Promise((resolve, reject) => {
      abandonWrite = reject;
      signal.throwIfAborted();
      const chunks = takesViews ? parts : [concatBytes(parts)];
      const last = chunks.length - 1;
      stream.cork();
      for (let i = 0; i < last; i++) stream.write(chunks[i]);
      stream.write(chunks[last], (error) => (error ? reject(streamError('writing', error)) : resolve()));
      stream.uncork();
    });
  try {
    // One listener for the whole stream: one for each batch costs as much as writing a small one.
    const write = (): Promise<void> => pump(source, sink, pool, options);
    await orAbort(wholeStream(sink, write), signal);
    if (options.end !== false) {
      stream.end();
      await orAbort(ended, signal);
    }
    stopWatching();
  } catch (error) {
    // The reader must see a cut stream, and the stream must let go of the caller's bytes.
    stream.destroy();
    // A stalled stream never calls back. One that was given views may read them until it has closed.
    if (takesViews && !stream.closed) stream.once('close', abandonWrite);
    else abandonWrite();
    await source.stop();
    throw error;
  }
}

/**
 * Writes one Arrow stream of the batches, straight from their memory. A file appears under its name only when it is
 * whole and synced, unless `append` adds to it in place. Each batch must stay unchanged until the next is asked for,
 * and a Batch is the caller's to release.
 *
 * @example
 * await writeBatches('train.arrows', [{ x: Float32Array.of(1, 2) }, { x: Float32Array.of(3) }]);
 */
export async function writeBatches(
  target: string | URL | Writable,
  batches: Batches,
  options?: WriteBatchesOptions,
): Promise<void> {
  holdErrors(target);
  holdErrors(batches);
  const checked = warnUnknownOptions('writeBatches', options, OPTION_NAMES);
  checkSignal(checked.signal);
  const path = pathOf(target);
  if (path !== undefined) return writeToFile(path, batches, checked);
  if (typeof (target as Writable | undefined)?.cork !== 'function') {
    fail('INVALID_ARGUMENT', `expected a path or a Node Writable; got ${describeValue(target)}`);
  }
  if (checked.append) warnOnce('append', () => 'writeBatches appends only to a path; a Writable gets a new stream');
  return writeToStream(target as Writable, batches, checked);
}
