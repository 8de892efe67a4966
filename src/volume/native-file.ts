// Finds the batches of a native file by ranges: along the messages of a stream, or from the footer of the file form.
// https://arrow.apache.org/docs/format/Columnar.html#ipc-file-format
import { ByteReader } from '../byte-reader.js';
import { startsWith } from '../bytes.js';
import { FlatTable } from '../codec/flatbuffer.js';
import { ARROW_FILE_MAGIC, type IpcHeader, IpcKind, parseIpcHeader } from '../codec/ipc.js';
import { type ColumnBuffers, type Columns, checkMessageStart, checkSchema, locateRows } from '../codec/message.js';
import { describeTable, isOffsetTable } from '../codec/parts.js';
import { fail } from '../errors.js';
import type { StoredTensor } from '../formats/stored-tensor.js';
import { checkLimit } from '../limits.js';
import { byteLengthOf } from '../tensor/raw.js';
import { cStrides } from '../tensor/shape.js';
import type { Json } from '../tensor/types.js';
import type { RangeReader } from './range-reader.js';

/** Where the tensors of one batch lie in a file. */
export interface Catalog {
  tensors: Map<string, StoredTensor | StoredTensor[]>;
  meta: Json | undefined;
}

interface Message {
  header: IpcHeader;
  bodyAt: number;
}

type Peek = (offset: number, length: number) => Promise<Uint8Array>;

/** Enough for the headers and the offset table of most batches. */
export const HEAD_BYTES = 32 * 1024;
const PREFIX_BYTES = 8;
/** The footer's length, then the magic. */
const TRAILER_BYTES = 4 + ARROW_FILE_MAGIC.length;

/** The message at `offset`, or undefined for the end marker. */
async function messageAt(peek: Peek, offset: number, size: number): Promise<Message | undefined> {
  const prefix = await peek(offset, PREFIX_BYTES);
  checkMessageStart(prefix, offset);
  const length = new ByteReader(prefix, 'an Arrow message', 4).u32();
  if (length === 0) return undefined;
  checkLimit('headerBytes', length, 'the size of an Arrow header');
  const header = parseIpcHeader(await peek(offset + PREFIX_BYTES, length));
  const bodyAt = offset + PREFIX_BYTES + length;
  if (bodyAt + header.bodyLength > size) {
    fail(
      'TRUNCATED',
      `the message at offset ${offset} ends at ${bodyAt + header.bodyLength}, past the file's ${size} bytes`,
    );
  }
  return { header, bodyAt };
}

async function* streamMessages(peek: Peek, size: number): AsyncGenerator<[Columns, Message]> {
  let columns: Columns | undefined;
  let offset = 0;
  for (;;) {
    const message = await messageAt(peek, offset, size);
    if (columns === undefined) columns = checkSchema(message?.header);
    else if (message) yield [columns, message];
    if (!message) break;
    offset = message.bodyAt + message.header.bodyLength;
  }
  const extra = size - offset - PREFIX_BYTES;
  if (extra > 0) fail('BAD_DATA', `${extra} bytes follow the end marker at offset ${offset}`);
}

async function* footerMessages(peek: Peek, size: number): AsyncGenerator<[Columns, Message]> {
  const footerEnd = size - TRAILER_BYTES;
  const trailer = await peek(Math.max(footerEnd, 0), TRAILER_BYTES);
  if (!startsWith(trailer, ARROW_FILE_MAGIC, 4)) fail('TRUNCATED', 'the Arrow file does not end with ARROW1');
  const length = new ByteReader(trailer, 'the Arrow file').u32();
  if (length > footerEnd) fail('BAD_DATA', `an Arrow file of ${size} bytes cannot have a footer of ${length}`);
  checkLimit('headerBytes', length, 'the size of an Arrow footer');
  // Slots: version, schema, dictionaries, record batches. A block is its offset and two lengths.
  const footer = FlatTable.root(await peek(footerEnd - length, length));
  const table = footer.table(1) ?? fail('BAD_DATA', 'the Arrow footer has no schema');
  const columns = checkSchema({ version: footer.i16(0), kind: IpcKind.schema, table, bodyLength: 0 });
  const blocks = footer.i64s(3, 3);
  // Blocks that overlapped would let a small file stand for any number of large ones.
  for (let block = 0, end = PREFIX_BYTES; block < blocks.length; block += 3) {
    const offset = blocks[block];
    const message = offset >= end ? await messageAt(peek, offset, footerEnd - length) : undefined;
    if (!message) fail('BAD_DATA', `the Arrow footer points to offset ${offset}, where no further batch starts`);
    yield [columns, message];
    end = message.bodyAt + message.header.bodyLength;
  }
}

function catalogOf(table: Uint8Array, payloadAt: number, payloadLength: number): Catalog {
  if (!isOffsetTable(table)) {
    fail(
      'UNSUPPORTED',
      'this Arrow file is not in the native dialect; readArrow() of tensorwire/arrow reads Ray tables',
    );
  }
  const { entries, meta, payloadBytes } = describeTable(table);
  if (payloadBytes !== payloadLength) {
    fail('BAD_DATA', `the offset table describes ${payloadBytes} bytes, but _buffer has ${payloadLength}`);
  }
  const tensors: Catalog['tensors'] = new Map();
  for (const { name, list, tensors: members } of entries) {
    const stored = members.map((member) => ({
      ...member,
      strides: cStrides(member.shape),
      byteOffset: payloadAt + member.byteOffset,
      byteLength: byteLengthOf(member),
      bigEndian: false,
    }));
    tensors.set(name, list ? stored : stored[0]);
  }
  return { tensors, meta };
}

/** Each row's catalog, from row `skip` of the file on. A message is read only when it is reached. */
export async function* nativeCatalogs(
  reader: RangeReader,
  { size, isFileForm, skip, signal }: { size: number; isFileForm: boolean; skip: number; signal?: AbortSignal },
): AsyncGenerator<Catalog> {
  const peek: Peek = async (offset, length) => {
    signal?.throwIfAborted();
    return reader.peek(offset, length, HEAD_BYTES, signal);
  };
  let rowsToSkip = skip;
  for await (const [columns, { header, bodyAt }] of (isFileForm ? footerMessages : streamMessages)(peek, size)) {
    const rows = locateRows(columns, header);
    const extent = async (column: ColumnBuffers, row: number): Promise<[number, number]> => {
      const width = column.offsetWidth;
      const offsets = new ByteReader(await peek(bodyAt + column.offsetsAt + row * width, 2 * width), 'a record batch');
      const [start, end] = [0, 1].map(() => (width === 4 ? offsets.u32() : offsets.u64()));
      if (start <= end && end <= column.dataLength) return [bodyAt + column.dataAt + start, end - start];
      return fail('BAD_DATA', `row ${row} lies at ${start} to ${end}, outside a column of ${column.dataLength} bytes`);
    };
    for (let row = rowsToSkip; row < rows.rowCount; row++) {
      const [tableAt, tableLength] = await extent(rows.table, row);
      const [payloadAt, payloadLength] = await extent(rows.payload, row);
      checkLimit('headerBytes', tableLength, 'the size of an offset table');
      yield catalogOf(await peek(tableAt, tableLength), payloadAt, payloadLength);
    }
    rowsToSkip = Math.max(0, rowsToSkip - rows.rowCount);
  }
}
