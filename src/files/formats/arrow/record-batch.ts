// The record batches of an Arrow file, whose buffers stay in the file until they are fetched.

import { Inflater } from '../../../arrow/compression/inflater.js';
import { arrayOpener } from '../../../arrow/ipc-source.js';
import type { PlacedMessage } from '../../../arrow-ipc/messages.js';
import { type ArrayNode, type RecordBatch, SchemaMatcher } from '../../../arrow-ipc/record-batch.js';
import { type ArrowSchema, parseSchema } from '../../../arrow-ipc/schema.js';
import {
  type ArrowForm,
  ipcMessages,
  listedMessage,
  readFooter,
  resultOf,
  walkAsync,
} from '../../../arrow-ipc/walk.js';
import { IpcKind } from '../../../codec/ipc.js';
import { fail } from '../../../errors.js';
import type { ByteSource } from '../../../io/byte-source.js';
import { looksLikeArrowFile } from '../../../known-formats.js';

/** Which of Arrow's two forms a file has. */
export const formOf = ({ head }: ByteSource): ArrowForm => (looksLikeArrowFile(head) ? 'file' : 'stream');

/** How much of a file's end is fetched for its footer, which is read backwards, where reading ahead does not help. */
const TAIL_BYTES = 32 * 1024;

const fetchTail = (file: ByteSource) => file.read(Math.max(0, file.size - TAIL_BYTES), TAIL_BYTES);

async function* messagesOf(file: ByteSource): AsyncGenerator<PlacedMessage> {
  if (formOf(file) === 'file') await fetchTail(file);
  yield* walkAsync(ipcMessages(file.size, formOf(file)), file.read);
}

/** A record batch's header, and where its body lies. */
export interface RangedBatch {
  file: ByteSource;
  layout: RecordBatch;
  bodyAt: number;
  /** The dictionary messages between the record batch before and this one. */
  dictionaries: PlacedMessage[];
}

/** The places of an array's buffers and its children's. Without `values`, the numbers or bytes of its rows are left out. */
export function buffersOf({ field, firstBuffer, bufferCount, children }: ArrayNode, values = true): number[] {
  const count = values ? bufferCount : Math.min(bufferCount, field.dtype ? 1 : 2);
  // A struct's later children hold shapes, which are always needed.
  const inner = children.flatMap((child, place) => buffersOf(child, values || place > 0));
  return [...Array.from({ length: count }, (_, slot) => firstBuffer + slot), ...inner];
}

/** Fetches one column of a record batch. Without `values`, it can only say where its rows lie and what shape they have. */
export async function fetchColumn({ file, layout, bodyAt }: RangedBatch, place: number, values = true) {
  const { columns, spans } = layout;
  const fetched = new Map<number, Uint8Array>();
  for (const buffer of buffersOf(columns[place], values)) {
    const length = spans[2 * buffer + 1];
    if (length > 0) fetched.set(buffer, await file.readExactly(bodyAt + spans[2 * buffer], length));
  }
  return arrayOpener(layout, (buffer) => fetched.get(buffer) ?? new Uint8Array(0), new Inflater())(columns[place]);
}

/** Reads only the schema. */
export async function readArrowSchema(file: ByteSource): Promise<ArrowSchema> {
  const { header, headerBytes } = (await messagesOf(file).next()).value as PlacedMessage;
  return parseSchema(header.table, header.version, headerBytes);
}

/** Each record batch, whose header is read when it is reached. */
export async function* recordBatches(file: ByteSource): AsyncGenerator<RangedBatch> {
  const matcher = new SchemaMatcher();
  const dictionaries: PlacedMessage[] = [];
  for await (const message of messagesOf(file)) {
    const layout = matcher.match(message);
    if (layout) yield { file, layout, bodyAt: message.bodyAt, dictionaries: dictionaries.splice(0) };
    else if (message.header.kind === IpcKind.dictionary) dictionaries.push(message);
  }
}

/** The record batches of a file that has a footer and no dictionaries. Each is reached without those before it. */
export async function listedBatches(file: ByteSource) {
  await fetchTail(file);
  const footer = await resultOf(readFooter(file.size), file.read);
  const matcher = new SchemaMatcher();
  matcher.match(footer.schema);
  return {
    count: footer.blocks.length,
    async at(index: number): Promise<RangedBatch> {
      const message = await resultOf(listedMessage(footer, index), file.read);
      const layout = matcher.match(message) ?? fail('BAD_DATA', 'expected an Arrow record batch; got a dictionary');
      return { file, layout, bodyAt: message.bodyAt, dictionaries: [] };
    },
  };
}
