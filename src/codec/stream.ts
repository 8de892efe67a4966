import { asBytes, type Bytes } from '../bytes.js';
import { fail } from '../errors.js';
import { ORDINARY_MEMORY } from '../kernel/pool.js';
import { warnUnknownOptions } from '../options.js';
import type { BatchInput } from '../tensor/types.js';
import { type Batch, isBatch } from './batch.js';
import { addChecksums } from './checksums.js';
import { copyMessage } from './decode.js';
import { encodeInto } from './encode.js';
import { partsOf } from './parts.js';
import { type Pullable, Puller } from './puller.js';
import { type Batches, eachBatch, messageOf, ownRecord, streamEnd, streamStart } from './record.js';
import { type DecodeStreamOptions, STREAM_OPTIONS, StreamDecoder } from './stream-decoder.js';

export type { Batches, DecodeStreamOptions };

export interface EncodeStreamOptions {
  /** Gives every batch a checksum. Without it a Batch keeps the one that it has. */
  checksum?: boolean;
  /** Compresses every batch. A Batch that `encode` compressed stays so, unless this is `false`. */
  compress?: boolean;
  signal?: AbortSignal;
}

/** In ordinary memory, since the stream's reader may keep a chunk for as long as it likes. */
function ownedRecord(input: BatchInput, { checksum, compress }: EncodeStreamOptions): Uint8Array<ArrayBuffer> {
  const { bytes } = isBatch(input)
    ? copyMessage(ORDINARY_MEMORY, partsOf(messageOf(input, compress)))
    : encodeInto(ORDINARY_MEMORY, input, { compress });
  if (checksum) addChecksums(bytes);
  return ownRecord(bytes);
}

/**
 * Writes the batches as one Arrow stream. The next batch is asked for only when the stream is read, and has been
 * copied before the one after it is. Every chunk is the reader's to keep.
 * @example
 * const response = new Response(encodeStream([{ loss: Float32Array.of(1) }, { loss: Float32Array.of(0.5) }]));
 */
export function encodeStream(batches: Batches, options?: EncodeStreamOptions): ReadableStream<Uint8Array<ArrayBuffer>> {
  const hints = { meta: 'give each batch its own, with encode(input, { meta })' };
  const given = warnUnknownOptions('encodeStream', options, ['checksum', 'compress', 'signal'], hints);
  const { signal } = given;
  const source = new Puller(eachBatch(batches), signal);
  let started = false;
  let onAbort = (): void => {};
  const stop = (reason?: unknown): Promise<void> => {
    signal?.removeEventListener('abort', onAbort);
    return source.stop(reason);
  };
  return new ReadableStream(
    {
      start(controller) {
        onAbort = () => {
          controller.error(signal?.reason);
          void stop(signal?.reason);
        };
        if (signal?.aborted) onAbort();
        else signal?.addEventListener('abort', onAbort);
      },
      async pull(controller) {
        try {
          if (!started) {
            started = true;
            return controller.enqueue(streamStart());
          }
          const { done, value } = await source.next();
          if (!done) return controller.enqueue(ownedRecord(value, given));
          controller.enqueue(streamEnd());
          controller.close();
          await stop();
        } catch (error) {
          await stop(error);
          throw error;
        }
      },
      cancel: stop,
    },
    { highWaterMark: 0 },
  );
}

/** The body of a fetch whose connection is lost fails with a bare TypeError, or in Bun with the socket's code. */
function refuseCutBody(error: unknown, signal: AbortSignal | undefined): never {
  signal?.throwIfAborted();
  const { name, code, message } = Object(error);
  if (name !== 'TypeError' && code !== 'ECONNRESET') throw error;
  return fail('IO', `the stream failed before its end (${message}); if its connection was lost, fetch it again`, error);
}

async function* decodeChunks(
  source: Puller<Bytes>,
  isWebStream: boolean,
  decoder: StreamDecoder,
  signal?: AbortSignal,
): AsyncGenerator<Batch> {
  // An abort frees the batch under way even if the consumer never asks for another.
  const close = (): void => decoder.close();
  signal?.addEventListener('abort', close);
  const pull = (): Promise<IteratorResult<Bytes>> =>
    isWebStream ? source.next().catch((error) => refuseCutBody(error, signal)) : source.next();
  try {
    for (let next = await pull(); !next.done; next = await pull()) {
      signal?.throwIfAborted();
      for (const batch of decoder.push(asBytes(next.value, 'a chunk'))) {
        yield batch;
        signal?.throwIfAborted();
      }
    }
    decoder.finish();
  } finally {
    signal?.removeEventListener('abort', close);
    decoder.close();
    await source.stop(signal?.reason);
  }
}

/**
 * Yields a Batch for each row of the streams in `source`, in any chunking. Each has pooled memory of its own.
 * @example
 * for await (using batch of decodeStream(response.body ?? [])) console.log(batch.tensor('loss').data[0]);
 */
export function decodeStream(
  source: Pullable<Bytes> | Bytes,
  options?: DecodeStreamOptions,
): AsyncIterableIterator<Batch> {
  const given = warnUnknownOptions('decodeStream', options, STREAM_OPTIONS);
  const decoder = new StreamDecoder(given);
  const isOneChunk = ArrayBuffer.isView(source) || (source as Partial<ArrayBuffer>)?.byteLength !== undefined;
  const chunks = isOneChunk ? [source as Bytes] : (source as Pullable<Bytes>);
  const puller = new Puller(chunks, given.signal);
  return decodeChunks(puller, 'getReader' in chunks, decoder, given.signal);
}
