// The framing of Arrow IPC: ff ff ff ff, the header's length, a FlatBuffer Message, then the body.
// https://arrow.apache.org/docs/format/Columnar.html#encapsulated-message-format

import { ByteReader } from '../byte-reader.js';
import { alignUp } from '../bytes.js';
import { fail } from '../errors.js';
import { hexStart } from '../known-formats.js';
import { checkLimit, LIMITS } from '../limits.js';
import type { SyncSource } from '../sync-source.js';
import { FlatTable } from './flatbuffer.js';

/** The kinds of message, by their number in the MessageHeader union. */
export const IpcKind = { schema: 1, dictionary: 2, recordBatch: 3, tensor: 4, sparseTensor: 5 } as const;
/** Arrow's metadata versions V4 (Arrow 0.8 to 0.17) and V5. */
export const MetadataVersion = { v4: 3, v5: 4 } as const;
/** The ff ff ff ff that starts a message, as a signed integer. */
export const IPC_CONTINUATION = -1;
/** No writer pads to a larger multiple. */
export const IPC_ALIGNMENT = 64;
/** "ARROW1", which starts and ends the file form. */
export const ARROW_FILE_MAGIC: readonly number[] = [0x41, 0x52, 0x52, 0x4f, 0x57, 0x31];

export interface IpcHeader {
  /** The MetadataVersion enum: 3 is V4 and 4 is V5. */
  readonly version: number;
  readonly kind: number;
  /** The Schema, RecordBatch or Tensor table that `kind` names. */
  readonly table: FlatTable;
  readonly bodyLength: number;
  /** The Message table around it all. */
  readonly message?: FlatTable;
}

export interface IpcMessage extends IpcHeader {
  readonly body: Uint8Array;
}

/** A message's header, and where its body lies in the file. */
export interface PlacedMessage {
  header: IpcHeader;
  headerBytes: number;
  bodyAt: number;
}

/**
 * A walk does no I/O of its own, so that bytes in memory and a remote file are judged alike. It yields the messages
 * that it finds, and the ranges that it needs, which are answered with their bytes: fewer only where the file ends.
 */
export type Walk<Result = void> = Generator<{ offset: number; length: number } | PlacedMessage, Result, Uint8Array>;

/** Reads the FlatBuffer of a message. */
export function parseIpcHeader(flatbuffer: Uint8Array): IpcHeader {
  // Slots: version, header type, header, body length.
  const message = FlatTable.root(flatbuffer);
  const table = message.table(2) ?? fail('BAD_DATA', 'an Arrow message has no header');
  const bodyLength = message.i64(3);
  if (bodyLength < 0) fail('BAD_DATA', `an Arrow message has a body of ${bodyLength} bytes`);
  const kind = message.u8(1);
  if (kind === IpcKind.schema && bodyLength)
    fail('BAD_DATA', `a schema has no body, but this states ${bodyLength} bytes`);
  return { version: message.i16(0), kind, table, bodyLength, message };
}

/** The length of a message's header, or 0 for an end marker. Before Arrow 0.15 no ff ff ff ff came first. */
function readHeaderLength(reader: ByteReader): number {
  const first = reader.i32();
  return (first === IPC_CONTINUATION ? reader.i32() : first) >>> 0;
}

/** The next message with its body, or undefined at the end marker. It is for Arrow within another format. */
export function readIpcMessage(reader: ByteReader): IpcMessage | undefined {
  const headerLength = readHeaderLength(reader);
  if (headerLength === 0) return undefined;
  const flatbuffer = reader.take(headerLength);
  checkLimit('headerBytes', headerLength, 'the size of an Arrow header');
  const { version, kind, table, bodyLength, message } = parseIpcHeader(flatbuffer);
  return { version, kind, table, bodyLength, message, body: reader.take(bodyLength) };
}

/** Gives the message at `offset`, which must end within `size`; for an end marker, the offset that follows it. */
export function* messageAt(offset: number, size: number): Walk<PlacedMessage | number> {
  const subject = `the Arrow message at offset ${offset}`;
  const prefix = new ByteReader(yield { offset, length: 8 }, subject);
  if (prefix.remaining === 0) fail('TRUNCATED', `the Arrow stream stops at offset ${offset}, without its end marker`);
  const headerBytes = readHeaderLength(prefix);
  const headerAt = offset + prefix.position;
  if (headerBytes === 0) return headerAt;
  const bodyAt = headerAt + headerBytes;
  if (prefix.position === 4 && (bodyAt > size || headerBytes > LIMITS.headerBytes)) {
    fail('BAD_DATA', `expected an Arrow message, ff ff ff ff, at offset ${offset}; found ${hexStart(prefix.bytes, 4)}`);
  }
  const checkEnd = (end: number): void => {
    if (end > size) fail('TRUNCATED', `${subject} ends early: it runs to ${end}, past the file's ${size} bytes`);
  };
  checkEnd(bodyAt);
  checkLimit('headerBytes', headerBytes, `the header length of ${subject}`);
  const flatbuffer = new ByteReader(yield { offset: headerAt, length: headerBytes }, subject);
  const header = parseIpcHeader(flatbuffer.take(headerBytes));
  checkEnd(bodyAt + header.bodyLength);
  return { header, headerBytes, bodyAt };
}

/** Walks streams laid end to end, each a schema, dictionaries and record batches, then an end marker. */
export function* streamMessages(size: number): Walk {
  let expectsSchema = true;
  for (let offset = 0; ; ) {
    const message = yield* messageAt(offset, size);
    const isEnd = typeof message === 'number';
    if (expectsSchema !== (!isEnd && message.header.kind === IpcKind.schema)) {
      fail('BAD_DATA', `expected an Arrow ${expectsSchema ? 'schema' : 'record batch'} at offset ${offset}`);
    }
    expectsSchema = isEnd;
    offset = isEnd ? message : message.bodyAt + message.header.bodyLength;
    if (isEnd && (yield { offset, length: 1 }).length === 0) return;
    if (!isEnd) yield message;
  }
}

/** Runs a walk over what can be read without waiting, shows each message to `visit`, and gives the walk's result. */
export function walkSync<T>(walk: Walk<T>, file: SyncSource, visit?: (message: PlacedMessage) => void): T {
  let step = walk.next();
  while (!step.done) {
    const { value } = step;
    if ('header' in value) visit?.(value);
    const length = 'header' in value ? 0 : Math.max(0, Math.min(value.length, file.size - value.offset));
    step = 'header' in value ? walk.next() : walk.next(file.read(value.offset, length));
  }
  return step.value;
}

/** Checks a record batch's buffers, each an offset and a length. They lie in the body and fill it, but for padding. */
export function checkSpans(spans: readonly number[], bodyLength: number): void {
  let total = 0;
  let padded = 0;
  let end = 0;
  for (let i = 0; i < spans.length; i += 2) {
    const offset = spans[i];
    const length = spans[i + 1];
    if (offset < 0 || length < 0 || offset + length > bodyLength) {
      fail('BAD_DATA', `Arrow buffer ${i / 2} has ${length} bytes at offset ${offset} of a body of ${bodyLength}`);
    }
    total += length;
    padded += alignUp(length, IPC_ALIGNMENT);
    end = Math.max(end, offset + length);
  }
  // Buffers that overlapped could make a small body yield any amount of data.
  if (total > bodyLength) fail('BAD_DATA', `Arrow buffers of ${total} bytes overlap in a body of ${bodyLength}`);
  if (bodyLength - end >= IPC_ALIGNMENT) fail('BAD_DATA', `${bodyLength - end} bytes come after the last Arrow buffer`);
  if (end - padded >= IPC_ALIGNMENT) fail('BAD_DATA', `${end - total} bytes lie between the Arrow buffers`);
}
