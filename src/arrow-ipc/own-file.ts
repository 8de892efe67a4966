// Arrow's file form as we write it, with a record batch of one row for each batch.

import { concatBytes, startsWith } from '../bytes.js';
import { IpcKind } from '../codec/ipc.js';
import { BODY_AT, SCHEMA_BYTES } from '../codec/layout.js';
import { streamEnd, streamStart } from '../codec/record.js';
import { fail } from '../errors.js';
import { PartWriter } from '../io/part-writer.js';
import { totalLength } from '../io/source.js';
import { type FlatSlots, writeFlatBuffer, writeMessage } from './flat-writer.js';
import { ARROW_FILE_MAGIC, MetadataVersion } from './messages.js';
import { type ArrowField, schemaSlots } from './schema.js';
import { type ArrowForm, FILE_HEAD_BYTES } from './walk.js';

/** The payload's column, then the table's. */
export const PACKED_COLUMNS = ['_buffer', '_metadata'] as const;

const packedSchema = (): FlatSlots =>
  schemaSlots(PACKED_COLUMNS.map((name): ArrowField => ({ name, type: 'binary', children: [] })));

/** What a table of this form starts with. A file's schema is padded so that the records lie on multiples of 64, as in a stream. */
export function tableStart(form: ArrowForm): Uint8Array[] {
  if (form === 'stream') return [streamStart()];
  const out = new PartWriter();
  out.bytes(Uint8Array.from(ARROW_FILE_MAGIC));
  out.align(FILE_HEAD_BYTES);
  writeMessage(out, IpcKind.schema, packedSchema(), 0);
  return out.finish();
}

/** What follows records of these lengths: the end marker, and in a file the footer. */
export function tableEnd(form: ArrowForm, recordLengths: readonly number[]): Uint8Array[] {
  if (form === 'stream') return [streamEnd()];
  const headerBytes = BODY_AT - SCHEMA_BYTES;
  let end = totalLength(tableStart('file'));
  const blocks = recordLengths.flatMap((length) => {
    end += length;
    return [end - length, headerBytes, length - headerBytes];
  });
  const out = new PartWriter();
  out.bytes(streamEnd());
  const footerStart = out.length;
  const [dictionaries, recordBatches] = [[], blocks].map((vector) => ({ vector, perItem: 3 }));
  writeFlatBuffer(out, [MetadataVersion.v5, { table: packedSchema() }, dictionaries, recordBatches]);
  out.i32(out.length - footerStart);
  out.bytes(Uint8Array.from(ARROW_FILE_MAGIC));
  return out.finish();
}

/**
 * Whether we wrote this file, which no other library starts with the same bytes. A footer does not count rows, so only
 * then does it say how many batches there are and where each lies.
 */
export const isOwnFile = (head: Uint8Array): boolean => startsWith(head, concatBytes(tableStart('file')));

/** Holds a record batch of such a file to its one row. */
export function checkOneRow(rowCount: number): void {
  if (rowCount !== 1) fail('BAD_DATA', `expected one row in each record batch of this file; got ${rowCount}`);
}
