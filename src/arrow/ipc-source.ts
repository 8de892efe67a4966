// Opens Arrow IPC bytes. A stream is a schema, record batches and an end marker. A file is "ARROW1", a stream,
// a footer that lists the record batches, the footer's length and "ARROW1".
// https://arrow.apache.org/docs/format/Columnar.html#ipc-streaming-format

import { type ArrayNode, parseRecordBatch } from '../arrow-ipc/record-batch.js';
import { type ArrowField, type ArrowSchema, MetadataVersion, parseSchema, readSchema } from '../arrow-ipc/schema.js';
import { ByteReader } from '../byte-reader.js';
import { startsWith } from '../bytes.js';
import { FlatTable } from '../codec/flatbuffer.js';
import { ARROW_FILE_MAGIC, IPC_CONTINUATION, IpcKind, type IpcMessage, readIpcMessage } from '../codec/ipc.js';
import { fail } from '../errors.js';
import { checkLimit } from '../limits.js';
import { ValueTally, Weight } from '../pickle/value-tally.js';
import type { ArrowArray, ArrowBatch, ArrowSource } from './array.js';
import { compressionOf, Inflater } from './compression/inflater.js';

export interface InflateOptions {
  /** The most that compressed buffers may inflate to, all together. Columns that are not read do not count. */
  maxBytes?: number;
}

/** The magic with its padding. */
export const FILE_HEAD_BYTES = 8;
/** The footer's length and the magic. */
const FILE_TAIL_BYTES = 10;

const countFields = (fields: readonly ArrowField[]): number =>
  fields.reduce((sum, { children }) => sum + countFields(children), fields.length);

/** Not by way of JSON, whose escapes could make long names into a string that is too long for the engine. */
function isSameData(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object') return a === b;
  const [left, right] = [a, b].map((parts) => Object.values(parts as object));
  return left.length === right.length && left.every((part, place) => isSameData(part, right[place]));
}

export function openBatch(
  schema: ArrowSchema,
  message: IpcMessage,
  inflater: Inflater,
  tally?: ValueTally,
): ArrowBatch {
  const { rowCount, columns, body, spans, compression: type } = parseRecordBatch(schema, message);
  // Each array is a few objects, and has a place in `spans` for each of its buffers.
  tally?.add(2 * Weight.object + countFields(schema.fields) * Weight.object + (spans.length >> 2));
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

function openStream(bytes: Uint8Array, inflater: Inflater, tally: ValueTally): ArrowSource {
  const reader = new ByteReader(bytes, 'the Arrow stream');
  // Streams from before Arrow 0.15 have no mark, only the length of their schema.
  if (
    bytes.length >= FILE_HEAD_BYTES &&
    reader.view.getInt32(0) !== IPC_CONTINUATION &&
    reader.view.getUint32(0, true) > bytes.length
  ) {
    fail('BAD_DATA', 'expected an Arrow stream or file, which starts with ff ff ff ff or "ARROW1"');
  }
  const first = readSchema(reader);
  const batches: ArrowBatch[] = [];
  for (let schema = first; ; ) {
    const message = readIpcMessage(reader);
    if (message) {
      if (message.kind !== IpcKind.dictionary) batches.push(openBatch(schema, message, inflater, tally));
      continue;
    }
    if (reader.remaining === 0) return { fields: first.fields, batches };
    // Streams may be laid end to end, as messages are when they are appended to one file.
    const start = reader.position;
    schema = readSchema(reader);
    if (!isSameData(schema.fields, first.fields)) {
      fail('BAD_DATA', `the Arrow stream ends at offset ${start}, and one with other columns follows it`);
    }
  }
}

function openFile(bytes: Uint8Array, inflater: Inflater, tally: ValueTally): ArrowSource {
  const tail = bytes.length - FILE_TAIL_BYTES;
  if (tail < FILE_HEAD_BYTES || !startsWith(bytes, ARROW_FILE_MAGIC, tail + 4)) {
    fail('TRUNCATED', `the Arrow file ends early: its ${bytes.length} bytes do not end in "ARROW1"`);
  }
  const footerBytes = new ByteReader(bytes, 'the Arrow file', tail).u32();
  const footerStart = tail - footerBytes;
  if (footerStart < FILE_HEAD_BYTES)
    fail('BAD_DATA', `an Arrow file of ${bytes.length} has a footer of ${footerBytes}`);
  checkLimit('headerBytes', footerBytes, 'the size of an Arrow footer');
  // Slots: version, schema, dictionaries, record batches. Old writers leave the version out, so each message gives it.
  const footer = FlatTable.root(bytes.subarray(footerStart, tail));
  const table = footer.table(1) ?? fail('BAD_DATA', 'the footer of the Arrow file has no schema');
  const schema = parseSchema(table, MetadataVersion.v5, footerBytes);
  // A block is a message's offset, the length of its header and that of its body.
  const blocks = footer.i64s(3, 3);
  const reader = new ByteReader(bytes.subarray(0, footerStart), 'the Arrow file', FILE_HEAD_BYTES);
  const batches: ArrowBatch[] = [];
  for (let i = 0; i < blocks.length; i += 3) {
    if (blocks[i] < reader.position) {
      fail('BAD_DATA', `expected record batch ${i / 3} at offset ${reader.position} or later; got ${blocks[i]}`);
    }
    reader.position = blocks[i];
    const message = readIpcMessage(reader) ?? fail('BAD_DATA', `there is no record batch at offset ${blocks[i]}`);
    batches.push(openBatch({ ...schema, version: message.version }, message, inflater, tally));
  }
  return { fields: schema.fields, batches };
}

/** Checks the framing and every header. A buffer is inflated, and its contents checked, when it is read. */
export function ipcSource(bytes: Uint8Array, { maxBytes }: InflateOptions = {}): ArrowSource {
  const open = startsWith(bytes, ARROW_FILE_MAGIC) ? openFile : openStream;
  return open(bytes, new Inflater(maxBytes), new ValueTally("the Arrow file's record batches"));
}
