// The framing of Arrow IPC: ff ff ff ff, the header's length, a FlatBuffer Message, then the body.
// https://arrow.apache.org/docs/format/Columnar.html#encapsulated-message-format

import { alignUp } from '../bytes.js';
import { fail } from '../errors.js';
import { FlatTable } from './flatbuffer.js';

/** The kinds of message, by their number in the MessageHeader union. */
export const IpcKind = { schema: 1, dictionary: 2, recordBatch: 3, tensor: 4, sparseTensor: 5 } as const;
/** No writer pads to a larger multiple. */
export const IPC_ALIGNMENT = 64;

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
