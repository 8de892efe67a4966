// Opens the bytes of an Arrow stream or file as arrays.

import { type ArrayNode, parseRecordBatch, type RecordBatch, SchemaMatcher } from '../arrow-ipc/record-batch.js';
import type { ArrowSchema } from '../arrow-ipc/schema.js';
import { ipcMessages } from '../arrow-ipc/walk.js';
import { startsWith } from '../bytes.js';
import { ARROW_FILE_MAGIC, type IpcMessage, walkBytes } from '../codec/ipc.js';
import { ValueTally, Weight } from '../pickle/value-tally.js';
import type { ArrowArray, ArrowBatch, ArrowSource } from './array.js';
import { compressionOf, Inflater } from './compression/inflater.js';

export interface InflateOptions {
  /** The most that compressed buffers may inflate to, all together. Columns that are not read do not count. */
  maxBytes?: number;
}

/** The arrays of a record batch. A buffer is taken from `body`, and inflated, when it is first read. */
export function batchOf(layout: RecordBatch, body: Uint8Array, inflater: Inflater): ArrowBatch {
  const { rowCount, columns, schema, spans, compression: type } = layout;
  const compression = type === undefined ? undefined : compressionOf(type);
  const opened: Uint8Array[] = [];
  const open = (place: number): Uint8Array => {
    const stored = body.subarray(spans[place * 2], spans[place * 2] + spans[place * 2 + 1]);
    return compression ? inflater.inflate(stored, compression) : stored;
  };
  const arrayOf = ({ field, length, nullCount, firstBuffer, children }: ArrayNode): ArrowArray => ({
    field,
    length,
    nullCount,
    bitOffset: 0,
    bigEndian: schema.bigEndian,
    compressed: compression !== undefined,
    children: children.map(arrayOf),
    buffer(slot) {
      opened[firstBuffer + slot] ??= open(firstBuffer + slot);
      return opened[firstBuffer + slot];
    },
  });
  return { rowCount, columns: columns.map(arrayOf) };
}

/** Checks the framing and every header. A buffer's contents are checked when it is read. */
export function ipcSource(bytes: Uint8Array, { maxBytes }: InflateOptions = {}): ArrowSource {
  const inflater = new Inflater(maxBytes);
  const tally = new ValueTally("the Arrow file's record batches");
  const matcher = new SchemaMatcher();
  const batches: ArrowBatch[] = [];
  const form = startsWith(bytes, ARROW_FILE_MAGIC.slice(0, bytes.length)) ? 'file' : 'stream';
  walkBytes(bytes, ipcMessages(bytes.length, form), (message, body) => {
    const layout = matcher.match(message);
    if (!layout) return;
    // Each array is a few objects, and has a place in `spans` for each of its buffers.
    tally.add((2 + layout.arrayCount) * Weight.object + (layout.spans.length >> 2));
    batches.push(batchOf(layout, body, inflater));
  });
  return { fields: matcher.schema?.fields ?? [], batches };
}

/** The arrays of a record batch's message. */
export const openBatch = (schema: ArrowSchema, message: IpcMessage, inflater: Inflater): ArrowBatch =>
  batchOf(parseRecordBatch(schema, message), message.body, inflater);
