// Finds where the next batch of a stream belongs. All that may lie beyond is what a killed append leaves: a part of one
// record in our own framing, or of the end marker. Anything else might hold data, so it is refused.

import { messageAt, type PlacedMessage } from '../arrow-ipc/messages.js';
import { resultOf } from '../arrow-ipc/walk.js';
import { startsWith } from '../bytes.js';
import { frameFor } from '../codec/frame.js';
import {
  BODY_AT,
  BODY_BYTES_FIELD,
  END_MARKER,
  messageBytes,
  PAYLOAD_BYTES_FIELD,
  SCHEMA_BYTES,
  TABLE_AT,
  TABLE_BYTES_FIELD,
} from '../codec/layout.js';
import { type Columns, checkMessageStart, checkSchema, locateRows } from '../codec/message.js';
import { isOffsetTable } from '../codec/read-parts.js';
import { streamStart } from '../codec/record.js';
import { fail } from '../errors.js';
import type { ByteSource } from '../io/byte-source.js';
import { looksLikeArrowFile } from '../known-formats.js';
import { LIMITS } from '../limits.js';

/** The bytes of a record that come before its table. */
const RECORD_HEAD_BYTES = TABLE_AT - SCHEMA_BYTES;
const MAGIC_BYTES = 4;
const SEARCH_BYTES = 2 ** 20;
const REWRITE = 'convertFile rewrites it as one stream, under .arrows';

/** What every record of ours starts with, up to its first length. */
const recordStart = (): Uint8Array => frameFor(0, 0).slice(SCHEMA_BYTES, BODY_BYTES_FIELD);

/**
 * The length of the record that `head` starts, if that is in our own framing; infinite if the file ends before it is
 * stated. The framing repeats each length, so a damaged one cannot pass for that of an unfinished batch.
 */
function ownRecordBytes(head: Uint8Array): number | undefined {
  if (head.length < BODY_AT - SCHEMA_BYTES) {
    const start = recordStart();
    return startsWith(start, head.subarray(0, start.length)) ? Number.POSITIVE_INFINITY : undefined;
  }
  const fields = new DataView(head.buffer, head.byteOffset);
  const tableBytes = fields.getUint32(TABLE_BYTES_FIELD - SCHEMA_BYTES, true);
  const payloadBytes = fields.getUint32(PAYLOAD_BYTES_FIELD - SCHEMA_BYTES, true);
  const total = messageBytes(tableBytes, payloadBytes);
  if (total > LIMITS.messageBytes || total < tableBytes + payloadBytes) return undefined;
  const isOwn = startsWith(frameFor(tableBytes, payloadBytes), head.subarray(0, RECORD_HEAD_BYTES), SCHEMA_BYTES);
  return isOwn ? total - SCHEMA_BYTES - END_MARKER.length : undefined;
}

/** A cut file with another joined to it looks like one long unfinished batch, but it ends as a stream does. */
async function refuseHiddenBatches(file: ByteSource, offset: number): Promise<void> {
  if (!startsWith(await file.read(file.size - END_MARKER.length, END_MARKER.length), END_MARKER)) return;
  const start = recordStart();
  for (let at = offset + 1; at < file.size; at += SEARCH_BYTES) {
    const block = await file.read(at, SEARCH_BYTES + start.length);
    const found = Buffer.from(block.buffer, block.byteOffset, block.length).indexOf(start);
    if (found < 0) continue;
    fail('BAD_DATA', `the batch at offset ${offset} is cut short, and another follows it at offset ${at + found}`);
  }
}

function checkDialect(table: Uint8Array): void {
  if (!isOffsetTable(table)) fail('UNSUPPORTED', `it has rows that are not in the native dialect; ${REWRITE}`);
}

/** The message at `offset`, which is not an end marker. */
async function wholeMessage(file: ByteSource, offset: number): Promise<PlacedMessage> {
  checkMessageStart(await file.read(offset, END_MARKER.length), offset);
  const message = await resultOf(messageAt(offset, file.size), file.read);
  return typeof message === 'number' ? fail('BAD_DATA', `expected a message at offset ${offset}`) : message;
}

/** Checks a record batch that another Arrow library laid out, and gives where it ends. */
async function endOfOtherRecord(file: ByteSource, offset: number, columns: Columns): Promise<number> {
  const { header, bodyAt } = await wholeMessage(file, offset);
  const { rowCount, table } = locateRows(columns, header);
  if (rowCount > 0) checkDialect(await file.read(bodyAt + table.dataAt, MAGIC_BYTES));
  return bodyAt + header.bodyLength;
}

/** Where the last whole batch ends, or the schema if there is none. It is 0 where the file lacks even that. */
export async function endOfBatches(file: ByteSource): Promise<number> {
  if (looksLikeArrowFile(file.head))
    fail('UNSUPPORTED', `it has Arrow's file form, which ends in a footer; ${REWRITE}`);
  if (file.size < SCHEMA_BYTES && startsWith(streamStart(), file.head)) return 0;
  const schema = await wholeMessage(file, 0);
  const columns = checkSchema(schema.header);
  if (columns.payload.index !== 0 || columns.payload.offsetWidth !== 4 || columns.table.offsetWidth !== 4) {
    fail('UNSUPPORTED', `its columns are not _buffer and then _metadata, both of type binary; ${REWRITE}`);
  }
  for (let offset = schema.bodyAt; ; ) {
    const head = await file.read(offset, RECORD_HEAD_BYTES + MAGIC_BYTES);
    if (head.every((byte, at) => byte === END_MARKER[at])) return offset;
    if (startsWith(head, END_MARKER)) {
      fail('BAD_DATA', `more follows the end marker at offset ${offset}; if that is another stream, ${REWRITE}`);
    }
    const length = ownRecordBytes(head);
    if (length === undefined) offset = await endOfOtherRecord(file, offset, columns);
    else if (offset + length <= file.size) {
      checkDialect(head.subarray(RECORD_HEAD_BYTES));
      offset += length;
    } else {
      await refuseHiddenBatches(file, offset);
      return offset;
    }
  }
}
