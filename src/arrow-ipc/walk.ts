// Walks the record batches of Arrow IPC by ranges: along the messages of a stream, or from the footer of the file form.
// https://arrow.apache.org/docs/format/Columnar.html#ipc-file-format
import { ByteReader } from '../byte-reader.js';
import { startsWith } from '../bytes.js';
import { FlatTable } from '../codec/flatbuffer.js';
import { ARROW_FILE_MAGIC, IPC_CONTINUATION, type IpcHeader, IpcKind, parseIpcHeader } from '../codec/ipc.js';
import { fail } from '../errors.js';
import { checkLimit } from '../limits.js';
import { MetadataVersion } from './schema.js';

/** How a stream starts, since Arrow 0.15. */
export const ARROW_STREAM_MAGIC = [0xff, 0xff, 0xff, 0xff];

/** Up to `length` bytes at `offset`: fewer only where the file ends. */
export type ReadRange = (offset: number, length: number) => Promise<Uint8Array>;

export interface PlacedMessage {
  header: IpcHeader;
  headerBytes: number;
  bodyAt: number;
}

const PREFIX_BYTES = 8;
/** The footer's length, then the magic. */
const TRAILER_BYTES = 4 + ARROW_FILE_MAGIC.length;

/** The message at `offset`, or for an end marker the offset that follows it. */
async function messageAt(read: ReadRange, offset: number, size: number): Promise<PlacedMessage | number> {
  const subject = `the Arrow message at offset ${offset}`;
  const prefix = new ByteReader(await read(offset, PREFIX_BYTES), subject);
  if (prefix.remaining === 0) fail('TRUNCATED', `the Arrow stream stops at offset ${offset}, without its end marker`);
  const first = prefix.i32();
  // Before Arrow 0.15 a message started with its length.
  const headerBytes = (first === IPC_CONTINUATION ? prefix.i32() : first) >>> 0;
  const headerAt = offset + prefix.position;
  if (headerBytes === 0) return headerAt;
  checkLimit('headerBytes', headerBytes, `the header length of ${subject}`);
  const header = parseIpcHeader(new ByteReader(await read(headerAt, headerBytes), subject).take(headerBytes));
  const bodyAt = headerAt + headerBytes;
  const end = bodyAt + header.bodyLength;
  if (end > size) fail('TRUNCATED', `${subject} ends at ${end}, past the file's ${size} bytes`);
  return { header, headerBytes, bodyAt };
}

async function* streamMessages(read: ReadRange, size: number): AsyncGenerator<PlacedMessage> {
  let expectsSchema = true;
  for (let offset = 0; ; ) {
    const message = await messageAt(read, offset, size);
    const isEnd = typeof message === 'number';
    if (expectsSchema !== (!isEnd && message.header.kind === IpcKind.schema)) {
      fail('BAD_DATA', `expected ${expectsSchema ? 'an Arrow schema' : 'an Arrow record batch'} at offset ${offset}`);
    }
    expectsSchema = isEnd;
    offset = isEnd ? message : message.bodyAt + message.header.bodyLength;
    if (isEnd && (await read(offset, 1)).length === 0) return;
    if (!isEnd && message.header.kind !== IpcKind.dictionary) yield message;
  }
}

async function* footerMessages(read: ReadRange, size: number): AsyncGenerator<PlacedMessage> {
  const footerEnd = size - TRAILER_BYTES;
  const trailer = footerEnd > 0 ? await read(footerEnd, TRAILER_BYTES) : new Uint8Array(0);
  if (!startsWith(trailer, ARROW_FILE_MAGIC, 4)) fail('TRUNCATED', 'the Arrow file does not end with ARROW1');
  const headerBytes = new ByteReader(trailer, 'the Arrow file').u32();
  if (headerBytes > footerEnd) fail('BAD_DATA', `an Arrow file of ${size} bytes has no footer of ${headerBytes}`);
  checkLimit('headerBytes', headerBytes, 'the size of an Arrow footer');
  // Slots: version, schema, dictionaries, record batches. A block is its offset and two lengths.
  const footer = FlatTable.root(await read(footerEnd - headerBytes, headerBytes));
  const table = footer.table(1) ?? fail('BAD_DATA', 'the Arrow footer has no schema');
  // Old writers leave the footer's version out. Each record batch gives its own.
  const header = { version: MetadataVersion.v5, kind: IpcKind.schema, table, bodyLength: 0 };
  yield { header, headerBytes, bodyAt: footerEnd };
  const blocks = footer.i64s(3, 3);
  // Blocks that overlapped would let a small file stand for any number of large ones.
  for (let block = 0, end = PREFIX_BYTES; block < blocks.length; block += 3) {
    const offset = blocks[block];
    const message = offset >= end ? await messageAt(read, offset, footerEnd - headerBytes) : end;
    if (typeof message === 'number' || message.header.kind !== IpcKind.recordBatch) {
      fail('BAD_DATA', `the Arrow footer points to offset ${offset}, where no further batch starts`);
    }
    yield message;
    end = message.bodyAt + message.header.bodyLength;
  }
}

/**
 * The schema, then each record batch, read only when it is reached. Where streams are laid end to end, the schema of
 * each is among them. `size` is infinite for a pipe, which only a stream can come through.
 */
export function walkIpc(read: ReadRange, size: number, form: 'stream' | 'file'): AsyncGenerator<PlacedMessage> {
  return (form === 'file' ? footerMessages : streamMessages)(read, size);
}
