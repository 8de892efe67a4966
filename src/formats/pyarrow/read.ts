import { BODY_ALIGNMENT } from '../../arrow-ipc/flat-writer.js';
import { readIpcMessage } from '../../arrow-ipc/messages.js';
import { ByteReader } from '../../byte-reader.js';
import { alignUp, type Bytes, copyOf } from '../../bytes.js';
import { fail } from '../../errors.js';
import { type CopyOptions, copyMode } from '../../io/stored-tensor.js';
import { warnUnknownOptions } from '../../options.js';
import type { PyValue } from '../../pickle/python-value.js';
import { decodeFile } from '../decode-file.js';
import { type AttachmentCounts, readAttachments } from './attachments.js';
import { type ReadOptions, ValueReader } from './read-values.js';
import { readBlobSchema } from './schema.js';

function attachmentCounts([tensors, sparse, ndarrays, buffers]: number[], legacy: boolean): AttachmentCounts {
  if (sparse === 0) return { tensors, ndarrays, buffers };
  // Up to 0.15 there was no count of sparse tensors. If these are sparse after all, their messages say so.
  if (legacy && buffers === 0) return { tensors, ndarrays: sparse, buffers: ndarrays };
  return fail('UNSUPPORTED', 'the pyarrow blob holds a sparse tensor');
}

function isZeroFrom(bytes: Uint8Array, start: number): boolean {
  for (let at = start; at < bytes.length; at++) if (bytes[at] !== 0) return false;
  return true;
}

/** `decodePyarrow`, with the options that the file layer and datasets need. */
export function readPyarrow(bytes: Uint8Array, options: ReadOptions = {}): PyValue {
  const reader = new ByteReader(options.copy === 'always' ? copyOf(bytes) : bytes, 'the pyarrow blob');
  const counts = [reader.u32(), reader.u32(), reader.u32(), reader.u32()];
  const schema = readBlobSchema(reader);
  const message = readIpcMessage(reader);
  if (!message || readIpcMessage(reader)) fail('BAD_DATA', 'the pyarrow blob does not have exactly one record batch');
  const attachments = readAttachments(reader, attachmentCounts(counts, schema.legacy));
  const { position, remaining } = reader;
  if (bytes.length > alignUp(position, BODY_ALIGNMENT) || !isZeroFrom(bytes, position)) {
    fail('BAD_DATA', `${remaining} bytes come after the pyarrow blob, which ends at offset ${position}`);
  }
  return new ValueReader(schema, message, attachments, options).read();
}

/**
 * Reads what `pyarrow.serialize(value).to_buffer()` wrote. No Python code runs: a pickled class is refused.
 * Bytes, and aligned arrays in C order, are views on `bytes`; other arrays are copies.
 *
 * @example
 * const record = decodePyarrow(await readFile('record.bin'));
 */
export function decodePyarrow(bytes: Bytes, options: CopyOptions = {}): PyValue {
  const copy = copyMode(warnUnknownOptions('decodePyarrow', options, ['copy']).copy);
  return decodeFile(bytes, [], (file) => readPyarrow(file, { copy }));
}
