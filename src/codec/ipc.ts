// The framing of Arrow IPC: ff ff ff ff, the header's length, a FlatBuffer Message, then the body.
// https://arrow.apache.org/docs/format/Columnar.html#encapsulated-message-format
import type { ByteReader } from '../byte-reader.js';
import { fail } from '../errors.js';
import { checkLimit } from '../limits.js';
import { FlatTable } from './flatbuffer.js';

export const IpcKind = { schema: 1, dictionary: 2, recordBatch: 3, tensor: 4, sparseTensor: 5 } as const;
export const IPC_CONTINUATION = -1;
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

export function parseIpcHeader(flatbuffer: Uint8Array): IpcHeader {
  // Slots: version, header type, header, body length.
  const message = FlatTable.root(flatbuffer);
  const table = message.table(2) ?? fail('BAD_DATA', 'an Arrow message has no header');
  const bodyLength = message.i64(3);
  if (bodyLength < 0) fail('BAD_DATA', `an Arrow message has a body of ${bodyLength} bytes`);
  return { version: message.i16(0), kind: message.u8(1), table, bodyLength, message };
}

/** The next message, or undefined at the end marker. Streams from before Arrow 0.15 have no leading ff ff ff ff. */
export function readIpcMessage(reader: ByteReader): IpcMessage | undefined {
  const first = reader.i32();
  const headerLength = first === IPC_CONTINUATION ? reader.i32() : first;
  if (headerLength === 0) return undefined;
  const flatbuffer = reader.take(headerLength);
  checkLimit('headerBytes', headerLength, 'the size of an Arrow header');
  const { version, kind, table, bodyLength, message } = parseIpcHeader(flatbuffer);
  return { version, kind, table, bodyLength, message, body: reader.take(bodyLength) };
}
