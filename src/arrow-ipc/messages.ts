// Reads the messages of Arrow IPC one after another, from bytes in memory or by ranges of a file.
import { ByteReader } from '../byte-reader.js';
import { type IpcHeader, IpcKind, parseIpcHeader } from '../codec/ipc.js';
import { fail } from '../errors.js';
import { hexStart } from '../known-formats.js';
import { checkLimit, LIMITS } from '../limits.js';
import type { SyncSource } from '../sync-source.js';

/** Arrow's metadata versions V4 (Arrow 0.8 to 0.17) and V5. */
export const MetadataVersion = { v4: 3, v5: 4 } as const;
/** The ff ff ff ff that starts a message, as a signed integer. */
export const IPC_CONTINUATION = -1;
/** "ARROW1", which starts and ends the file form. */
export const ARROW_FILE_MAGIC: readonly number[] = [0x41, 0x52, 0x52, 0x4f, 0x57, 0x31];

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
