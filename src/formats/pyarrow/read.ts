import { ByteReader } from '../../byte-reader.js';
import { asBytes, type Bytes, copyOf } from '../../bytes.js';
import { IPC_CONTINUATION, readIpcMessage } from '../../codec/ipc.js';
import { fail } from '../../errors.js';
import { LIMITS } from '../../limits.js';
import { parseRecordBatch } from '../ipc/record-batch.js';
import { type ArrowSchema, MetadataVersion, readSchema } from '../ipc/schema.js';
import type { PyValue } from '../python-value.js';
import { type AttachmentCounts, readAttachments } from './attachments.js';
import { ValueReader } from './read-values.js';

const COUNTS_BYTES = 16;
const SCHEMAS_KEPT = 16;
const LARGEST_SCHEMA_KEPT = 16_384;

/** The records of a dataset share a few schemas, and comparing one costs far less than parsing it. Newest first. */
const recentSchemas: { words: Int32Array; schema: ArrowSchema }[] = [];

function comesNext({ view, position, remaining }: ByteReader, words: Int32Array): boolean {
  if (words.length * 4 > remaining) return false;
  for (let i = 0; i < words.length; i++) if (view.getInt32(position + i * 4, true) !== words[i]) return false;
  return true;
}

function readKnownSchema(reader: ByteReader): ArrowSchema {
  for (const { words, schema } of recentSchemas) {
    if (!comesNext(reader, words)) continue;
    reader.skip(words.length * 4);
    return schema;
  }
  const start = reader.position;
  const schema = readSchema(reader);
  if (schema.bigEndian) fail('UNSUPPORTED', 'the pyarrow blob was written on a big-endian machine');
  const message = reader.bytes.subarray(start, reader.position);
  if (message.length % 4 === 0 && message.length <= LARGEST_SCHEMA_KEPT) {
    if (recentSchemas.unshift({ words: new Int32Array(copyOf(message).buffer), schema }) > SCHEMAS_KEPT)
      recentSchemas.pop();
  }
  return schema;
}

function attachmentCounts([tensors, sparse, ndarrays, buffers]: number[], legacy: boolean): AttachmentCounts {
  if (sparse === 0) return { tensors, ndarrays, buffers };
  // Up to 0.15 there was no count of sparse tensors. If these are sparse after all, their messages say so.
  if (legacy && buffers === 0) return { tensors, ndarrays: sparse, buffers: ndarrays };
  return fail('UNSUPPORTED', 'the pyarrow blob holds a sparse tensor');
}

/** Whether the bytes start as a blob does: four plausible counts, then an Arrow message. 32 are enough. */
export function looksLikePyarrow(bytes: Uint8Array): boolean {
  if (bytes.length < COUNTS_BYTES + 16) return false;
  const reader = new ByteReader(bytes, 'the pyarrow blob');
  for (let i = 0; i < 4; i++) if (reader.u32() > LIMITS.tensors) return false;
  const first = reader.i32();
  const headerLength = first === IPC_CONTINUATION ? reader.i32() : first;
  const rootOffset = reader.u32();
  return rootOffset >= 4 && rootOffset < headerLength && headerLength <= LIMITS.headerBytes;
}

/** With `exact`, floats come as PyFloat and tuples as PyTuple, so that writing the value again keeps its types. */
export function readPyarrow(bytes: Uint8Array, { exact = false }: { exact?: boolean } = {}): PyValue {
  const reader = new ByteReader(bytes, 'the pyarrow blob');
  const counts = [reader.u32(), reader.u32(), reader.u32(), reader.u32()];
  const schema = readKnownSchema(reader);
  const message = readIpcMessage(reader) ?? fail('BAD_DATA', 'the pyarrow blob has no record batch');
  const batch = parseRecordBatch(schema, message);
  if (batch.rowCount !== 1 || batch.columns.length !== 1 || batch.compression !== undefined || readIpcMessage(reader)) {
    fail('BAD_DATA', 'a pyarrow blob is one uncompressed record batch of one row and one column, but this is not');
  }
  const legacy = schema.version === MetadataVersion.v4;
  const attachments = readAttachments(reader, attachmentCounts(counts, legacy));
  return new ValueReader(batch, { legacy, exact, attachments }).union(batch.columns[0])[0];
}

/**
 * Reads what `pyarrow.serialize(value).to_buffer()` wrote. No Python code runs: a pickled class is refused.
 * Bytes, and aligned arrays in C order, are views on `bytes`; other arrays are copies.
 */
export function decodePyarrow(bytes: Bytes): PyValue {
  return readPyarrow(asBytes(bytes));
}
