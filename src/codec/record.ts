// A batch as one record batch of a longer stream: a message without its schema and end marker.

import { ORDINARY_MEMORY } from '../kernel/pool.js';
import { isOneBatch } from '../tensor/batch-input.js';
import type { BatchInput } from '../tensor/types.js';
import type { Batch } from './batch.js';
import { hasChecksums } from './checksums.js';
import { CompressedBatch } from './compress.js';
import { encodeInto } from './encode.js';
import { frameFor } from './frame.js';
import { END_MARKER, SCHEMA_BYTES } from './layout.js';
import { partsOf } from './parts.js';
import type { Pullable } from './puller.js';

/** Any number of batches. One batch counts as one. */
export type Batches = BatchInput | Pullable<BatchInput>;

/** Gives one batch or many as a source of batches. */
export const eachBatch = (batches: Batches): Pullable<BatchInput> => (isOneBatch(batches) ? [batches] : batches);

/** What a stream starts with, in a buffer of its own. */
export const streamStart = (): Uint8Array<ArrayBuffer> => frameFor(0, 0).slice(0, SCHEMA_BYTES);

/** What a stream ends with, in a buffer of its own. */
export const streamEnd = (): Uint8Array<ArrayBuffer> => Uint8Array.from(END_MARKER);

/** The record of a message in our own framing, as a view. */
export const ownRecord = <T extends ArrayBufferLike>(message: Uint8Array<T>): Uint8Array<T> =>
  message.subarray(SCHEMA_BYTES, message.length - END_MARKER.length);

/**
 * The message to send on for a Batch. It is encoded anew, keeping any checksum, where `compress` asks for the other
 * form, or where the batch's tensors were expanded from it and may have been changed since.
 */
export function messageOf(batch: Batch, compress: boolean | undefined): Uint8Array {
  const { bytes } = batch;
  const isCompressed = batch instanceof CompressedBatch;
  compress ??= isCompressed;
  if (isCompressed ? compress && !batch.wasRead : !compress) return bytes;
  return encodeInto(ORDINARY_MEMORY, batch, { compress, checksum: hasChecksums(partsOf(bytes).table) }).bytes;
}
