// Opens the bytes of an Arrow stream or file as arrays.

import { ARROW_FILE_MAGIC, walkSync } from '../arrow-ipc/messages.js';
import { type ArrayNode, type RecordBatch, SchemaMatcher } from '../arrow-ipc/record-batch.js';
import { ipcMessages } from '../arrow-ipc/walk.js';
import { startsWith } from '../bytes.js';
import { ValueTally, Weight } from '../pickle/value-tally.js';
import { bytesSource } from '../sync-source.js';
import type { ArrowArray, ArrowBatch, ArrowSource } from './array.js';
import { compressionOf, Inflater } from './compression/inflater.js';

export interface InflateOptions {
  /** The most that compressed buffers may inflate to, all together. Columns that are not read do not count. */
  maxBytes?: number;
}

/** Makes the arrays of a record batch. A buffer is taken from `stored`, and inflated, when it is first read. */
export function arrayOpener(batch: RecordBatch, stored: (buffer: number) => Uint8Array, inflater: Inflater) {
  const compression = batch.compression === undefined ? undefined : compressionOf(batch.compression);
  const opened: Uint8Array[] = [];
  const open = (buffer: number): Uint8Array =>
    compression ? inflater.inflate(stored(buffer), compression) : stored(buffer);
  const arrayOf = ({ field, length, nullCount, firstBuffer, bufferCount, children }: ArrayNode): ArrowArray => ({
    field,
    length,
    nullCount,
    bufferCount,
    bitOffset: 0,
    bigEndian: batch.schema.bigEndian,
    compressed: compression !== undefined,
    children: children.map(arrayOf),
    buffer(slot) {
      opened[firstBuffer + slot] ??= open(firstBuffer + slot);
      return opened[firstBuffer + slot];
    },
  });
  return arrayOf;
}

/** Checks the framing and every header. A buffer's contents are checked when it is read. */
export function ipcSource(bytes: Uint8Array, { maxBytes }: InflateOptions = {}): ArrowSource {
  const inflater = new Inflater(maxBytes);
  const tally = new ValueTally("the Arrow file's record batches");
  const matcher = new SchemaMatcher();
  const batches: ArrowBatch[] = [];
  const form = startsWith(bytes, ARROW_FILE_MAGIC.slice(0, bytes.length)) ? 'file' : 'stream';
  walkSync(ipcMessages(bytes.length, form), bytesSource(bytes), (message) => {
    const layout = matcher.match(message);
    if (!layout) return;
    // Each array is a few objects, and has a place in `spans` for each of its buffers.
    tally.add((2 + layout.arrayCount) * Weight.object + (layout.spans.length >> 2));
    const { rowCount, columns, spans } = layout;
    const body = bytes.subarray(message.bodyAt);
    const stored = (buffer: number) => body.subarray(spans[2 * buffer], spans[2 * buffer] + spans[2 * buffer + 1]);
    batches.push({ rowCount, columns: columns.map(arrayOpener(layout, stored, inflater)) });
  });
  return { fields: matcher.schema?.fields ?? [], batches, nullIsNaN: matcher.schema?.isFromPandas };
}
