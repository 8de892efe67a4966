// Finds the two columns in an Arrow stream that any writer laid out.
// Slot numbers follow https://github.com/apache/arrow/blob/main/format/Schema.fbs and Message.fbs.

import { u32At } from '../bytes.js';
import { fail, quote, TensorwireError } from '../errors.js';
import { explainFailure, hexStart, looksLikeArrowFile } from '../known-formats.js';
import { checkLimit } from '../limits.js';
import { checkSpans, IPC_ALIGNMENT, type IpcHeader, IpcKind, parseIpcHeader } from './ipc.js';

const OFFSET_WIDTH_OF_TYPE: Record<number, 4 | 8 | undefined> = { 4: 4, 19: 8 };
const USE_OPEN_TENSORS = 'openTensors() of tensorwire/files reads that';

interface Column {
  index: number;
  offsetWidth: 4 | 8;
}

export interface Columns {
  table: Column;
  payload: Column;
}

/** Positions count from the start of the record batch's body. */
export interface ColumnBuffers {
  offsetsAt: number;
  offsetWidth: 4 | 8;
  dataAt: number;
  dataLength: number;
}

export interface Rows {
  rowCount: number;
  table: ColumnBuffers;
  payload: ColumnBuffers;
}

/** The values of `_metadata` and `_buffer` in one row. */
export interface Parts {
  table: Uint8Array;
  payload: Uint8Array;
}

/** Refuses what cannot be the start of a message, so that no other kind of data has a length read from it. */
export function checkMessageStart(bytes: Uint8Array, offset: number): void {
  if (bytes.subarray(0, 4).every((byte) => byte === 0xff)) return;
  if (looksLikeArrowFile(bytes)) {
    fail('UNSUPPORTED', `this is an Arrow file, not a stream; ${USE_OPEN_TENSORS}`);
  }
  const message = `expected an Arrow message, ff ff ff ff, at offset ${offset}; found ${hexStart(bytes, 4)}`;
  const error = new TensorwireError('BAD_DATA', message);
  throw offset === 0 ? explainFailure(error, bytes) : error;
}

/** Finds the two columns in a schema, which must have no others. */
export function checkSchema(header: IpcHeader | undefined): Columns {
  if (header?.kind !== IpcKind.schema) fail('BAD_DATA', 'the Arrow stream does not start with a schema');
  if (header.table.i16(0) !== 0) fail('UNSUPPORTED', 'the Arrow stream is big-endian');
  const fields = header.table.tables(1);
  if (fields.length !== 2) {
    fail('UNSUPPORTED', `expected the 2 columns _buffer and _metadata, found ${fields.length}; ${USE_OPEN_TENSORS}`);
  }
  const names = fields.map((field) => field.string(0));
  const column = (name: string): Column => {
    const index = names.indexOf(name);
    const offsetWidth = index < 0 || fields[index].table(4) ? undefined : OFFSET_WIDTH_OF_TYPE[fields[index].u8(2)];
    if (offsetWidth) return { index, offsetWidth };
    const found = names.map(quote).join(' and ');
    return fail('UNSUPPORTED', `expected a binary column ${name} among ${found}; ${USE_OPEN_TENSORS}`);
  };
  return { table: column('_metadata'), payload: column('_buffer') };
}

/** Checks a record batch's header, and says where the buffers of the two columns lie. */
export function locateRows(columns: Columns, { kind, table: batch, bodyLength }: IpcHeader): Rows {
  if (kind !== IpcKind.recordBatch) fail('BAD_DATA', `expected an Arrow record batch, found message type ${kind}`);
  if (batch.table(3)) fail('UNSUPPORTED', `the Arrow stream is compressed; ${USE_OPEN_TENSORS}`);
  const rowCount = batch.i64(0);
  const nodes = batch.i64s(1, 2);
  const buffers = batch.i64s(2, 2);
  if (rowCount < 0 || nodes.length !== 4 || buffers.length !== 12 || nodes[0] !== rowCount || nodes[2] !== rowCount) {
    fail('BAD_DATA', `a record batch of ${rowCount} rows does not match its schema`);
  }
  if (nodes[1] !== 0 || nodes[3] !== 0) fail('BAD_DATA', '_buffer or _metadata has a null');
  checkSpans(buffers, bodyLength);
  const locate = ({ index, offsetWidth }: Column): ColumnBuffers => {
    const [offsetsAt, offsetsLength, dataAt, dataLength] = buffers.slice(index * 6 + 2, index * 6 + 6);
    if (rowCount > 0 && offsetsLength < (rowCount + 1) * offsetWidth) {
      fail('BAD_DATA', `a column of ${rowCount} rows has only ${offsetsLength} bytes of offsets`);
    }
    return { offsetsAt, offsetWidth, dataAt, dataLength };
  };
  return { rowCount, table: locate(columns.table), payload: locate(columns.payload) };
}

/** Gives views on the two values of a row. */
export function rowParts(rows: Rows, body: { subarray(start: number, end: number): Uint8Array }, row: number): Parts {
  const value = ({ offsetsAt, offsetWidth, dataAt, dataLength }: ColumnBuffers): Uint8Array => {
    const at = offsetsAt + row * offsetWidth;
    const offsets = body.subarray(at, at + 2 * offsetWidth);
    const [start, end] = [0, offsetWidth].map(
      (place) => u32At(offsets, place) + (offsetWidth === 8 ? u32At(offsets, place + 4) * 2 ** 32 : 0),
    );
    // Before the first row and after the last there may be only padding.
    const spare = Math.max(row === 0 ? start : 0, row === rows.rowCount - 1 ? dataLength - end : 0);
    if (start > end || end > dataLength || spare >= IPC_ALIGNMENT) {
      fail('BAD_DATA', `row ${row} spans ${start} to ${end} of a column with ${dataLength} bytes`);
    }
    return body.subarray(dataAt + start, dataAt + end);
  };
  return { table: value(rows.table), payload: value(rows.payload) };
}

/** The parts of the one row in a stream, or in streams laid end to end. */
export function findOnlyRow(message: Uint8Array): Parts {
  let at = 0;
  const take = (length: number): Uint8Array => {
    const part = message.subarray(at, at + length);
    if (part.length < length) {
      fail('TRUNCATED', `the message ends early: expected ${length} bytes at offset ${at}, found ${part.length}`);
    }
    at += length;
    return part;
  };
  const nextHeader = (): IpcHeader | undefined => {
    checkMessageStart(message.subarray(at), at);
    const flatbuffer = take(u32At(take(8), 4));
    checkLimit('headerBytes', flatbuffer.length, 'the size of an Arrow header');
    return flatbuffer.length === 0 ? undefined : parseIpcHeader(flatbuffer);
  };
  let parts: Parts | undefined;
  let rowCount = 0;
  do {
    const columns = checkSchema(nextHeader());
    for (let header = nextHeader(); header; header = nextHeader()) {
      const body = take(header.bodyLength);
      const rows = locateRows(columns, header);
      if (rows.rowCount === 1) parts = rowParts(rows, body, 0);
      rowCount += rows.rowCount;
    }
  } while (at < message.length);
  const cure = 'decodeStream() and readArrow() read any number of batches';
  if (!parts || rowCount !== 1) fail('BAD_DATA', `decode() takes one batch, and this has ${rowCount} rows; ${cure}`);
  return parts;
}
