import { type FileHandle, open } from 'node:fs/promises';
import { finished, type Readable } from 'node:stream';
import { asBytes, startsWith } from '../bytes.js';
import type { Batch } from '../codec/batch.js';
import { END_MARKER } from '../codec/layout.js';
import { orAbort } from '../codec/puller.js';
import { streamEnd } from '../codec/record.js';
import { type DecodeStreamOptions, STREAM_OPTIONS, StreamDecoder } from '../codec/stream-decoder.js';
import { checkSignal, describeValue, fail } from '../errors.js';
import { warnUnknownOptions } from '../options.js';
import { ioFailure } from './io-error.js';
import { pathOf } from './path.js';
import { holdErrors, streamError } from './stream-errors.js';

/** Headers and small batches are read this much at a time. A longer body is read straight to its place. */
const READ_AHEAD_BYTES = 65536;

/** Where the end marker that closes a file lies. Infinite for a pipe, or where there is none. */
async function endMarkerAt(file: FileHandle): Promise<number> {
  const stats = await file.stat();
  const last = new Uint8Array(END_MARKER.length);
  const offset = stats.size - last.length;
  if (stats.isFile() && offset > 0) await file.read(last, 0, last.length, offset);
  return startsWith(last, END_MARKER) ? offset : Number.POSITIVE_INFINITY;
}

async function* readFile(path: string, decoder: StreamDecoder, signal?: AbortSignal): AsyncGenerator<Batch> {
  const refuse = ioFailure(path);
  signal?.throwIfAborted();
  const file = await open(path, 'r').catch(refuse);
  try {
    const ahead = new Uint8Array(READ_AHEAD_BYTES);
    // An append writes over the end marker. Stopping there gives the file as it was, even to a loop that appends to it.
    for (let left = await endMarkerAt(file).catch(refuse); left > 0; ) {
      const target = decoder.wantedBytes < ahead.length ? ahead : decoder.wanted;
      const { bytesRead } = await file.read(target, 0, Math.min(target.length, left), null).catch(refuse);
      left -= bytesRead;
      signal?.throwIfAborted();
      if (bytesRead === 0) return decoder.finish();
      for (const batch of target === ahead ? decoder.push(ahead.subarray(0, bytesRead)) : decoder.advance(bytesRead)) {
        yield batch;
        signal?.throwIfAborted();
      }
    }
    yield* decoder.push(streamEnd());
    decoder.finish();
  } finally {
    decoder.close();
    await file.close();
  }
}

/** By 'data' events, because iterating a Readable joins its buffered chunks, which is one more copy. */
async function* readStream(stream: Readable, decoder: StreamDecoder, signal?: AbortSignal): AsyncGenerator<Batch> {
  const chunks: unknown[] = [];
  let end: { error: unknown } | undefined;
  let wake: (() => void) | undefined;
  const onData = (chunk: unknown): void => {
    // The middle of a body cannot fail or end a batch, so it is copied while it is still in the cache.
    if (wake && chunks.length === 0 && chunk instanceof Uint8Array && chunk.length < decoder.wantedBytes) {
      decoder.push(chunk).next();
      return;
    }
    chunks.push(chunk);
    if (wake) wake();
    else stream.pause();
  };
  const stopWatching = finished(stream, { writable: false }, (error) => {
    end = { error };
    wake?.();
  });
  stream.on('data', onData);
  try {
    while (chunks.length > 0 || !end) {
      signal?.throwIfAborted();
      if (chunks.length === 0) {
        const woken = new Promise<void>((resolve) => {
          wake = () => {
            wake = undefined;
            resolve();
          };
        });
        stream.resume();
        await orAbort(woken, signal);
        continue;
      }
      for (const batch of decoder.push(asBytes(chunks.shift() as Uint8Array, 'a chunk'))) {
        yield batch;
        signal?.throwIfAborted();
      }
    }
    if (end.error) throw streamError('reading', end.error);
    decoder.finish();
    stopWatching();
  } finally {
    stream.off('data', onData);
    decoder.close();
    // A socket that was read to its end stays open for the answer.
    if (!end) stream.destroy();
  }
}

/** Destroys the stream when the loop is left, even before its first step, when a generator runs no `finally`. */
function closingEarly(batches: AsyncGenerator<Batch>, stream: Readable): AsyncGenerator<Batch> {
  const leave = batches.return.bind(batches);
  batches.return = (value) => {
    if (!stream.readableEnded) stream.destroy();
    return leave(value);
  };
  return batches;
}

/**
 * Gives a Batch for each row of a file or a Node Readable, in pooled memory. Leaving the loop early closes the source.
 * A stream's error is thrown by the loop, and never as an unhandled event.
 *
 * @example
 * for await (using batch of readBatches('train.arrows')) console.log(batch.tensor('x').shape);
 */
export function readBatches(
  source: string | URL | Readable,
  options?: DecodeStreamOptions,
): AsyncIterableIterator<Batch> {
  holdErrors(source);
  const checked = warnUnknownOptions('readBatches', options, STREAM_OPTIONS);
  const decoder = new StreamDecoder(checked);
  const signal = checkSignal(checked.signal);
  const path = pathOf(source);
  if (path !== undefined) return readFile(path, decoder, signal);
  const stream = source as Readable;
  if (typeof stream?.pause !== 'function') {
    fail('INVALID_ARGUMENT', `expected a path or a Node Readable; got ${describeValue(source)}`);
  }
  return closingEarly(readStream(stream, decoder, signal), stream);
}
