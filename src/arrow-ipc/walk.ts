// Finds the record batches of Arrow IPC: along the messages of a stream, or from the footer of the file form, which is
// "ARROW1", a stream, the footer, the footer's length and "ARROW1".
// https://arrow.apache.org/docs/format/Columnar.html#ipc-file-format

import { ByteReader } from '../byte-reader.js';
import { startsWith } from '../bytes.js';
import { FlatTable } from '../codec/flatbuffer.js';
import { IPC_ALIGNMENT, IpcKind } from '../codec/ipc.js';
import { fail } from '../errors.js';
import { checkLimit } from '../limits.js';
import {
  ARROW_FILE_MAGIC,
  IPC_CONTINUATION,
  MetadataVersion,
  messageAt,
  type PlacedMessage,
  streamMessages,
  type Walk,
} from './messages.js';

/** The magic with its padding. */
export const FILE_HEAD_BYTES = 8;
/** The footer's length, then the magic. */
const FILE_TAIL_BYTES = 10;
const MARKER_BYTES = 8;

export type ArrowForm = 'stream' | 'file';

/** Up to `length` bytes at `offset`: fewer only where the file ends. */
export type ReadRange = (offset: number, length: number) => Promise<Uint8Array>;

/** Where a footer says that a message lies. */
interface Block {
  kind: number;
  start: number;
  end: number;
}

/** What a footer holds, and where it starts. */
export interface Footer {
  schema: PlacedMessage;
  /** The dictionaries, then the record batches. */
  blocks: Block[];
  start: number;
}

/** A footer's list of messages. Each is stored as its offset, its header's length in 32 bits and its body's length. */
function blocksOf(footer: FlatTable, slot: number, kind: number): Block[] {
  const numbers = footer.i64s(slot, 3);
  const blocks: Block[] = [];
  for (let at = 0; at < numbers.length; at += 3) {
    blocks.push({ kind, start: numbers[at], end: numbers[at] + (numbers[at + 1] >>> 0) + numbers[at + 2] });
  }
  return blocks;
}

/** Between two parts of a file there may be only padding, so that no byte is hidden or has two meanings. */
function checkGap(end: number, next: number, spare = 0): void {
  if (next < end) fail('BAD_DATA', `the Arrow footer puts a part at offset ${next}, within one that ends at ${end}`);
  if (next - end < IPC_ALIGNMENT + spare) return;
  fail('BAD_DATA', `the Arrow footer leaves out ${next - end} bytes at offset ${end}; files cannot be laid end to end`);
}

/** Reads and checks the footer of a file of `size` bytes, and none of its batches. */
export function* readFooter(size: number): Walk<Footer> {
  const footerEnd = size - FILE_TAIL_BYTES;
  const tail = footerEnd >= FILE_HEAD_BYTES ? yield { offset: footerEnd, length: FILE_TAIL_BYTES } : new Uint8Array(0);
  if (!startsWith(tail, ARROW_FILE_MAGIC, 4)) {
    fail('TRUNCATED', `the Arrow file does not end with ARROW1: it ends early, or other bytes come after it`);
  }
  const headerBytes = new ByteReader(tail, 'the Arrow file').u32();
  const footerAt = footerEnd - headerBytes;
  if (footerAt < FILE_HEAD_BYTES) fail('BAD_DATA', `an Arrow file of ${size} bytes has no footer of ${headerBytes}`);
  checkLimit('headerBytes', headerBytes, 'the size of an Arrow footer');
  // Slots: version, schema, dictionaries, record batches.
  const footer = FlatTable.root(yield { offset: footerAt, length: headerBytes });
  const table = footer.table(1) ?? fail('BAD_DATA', 'the Arrow footer has no schema');
  const listed = [...blocksOf(footer, 2, IpcKind.dictionary), ...blocksOf(footer, 3, IpcKind.recordBatch)];
  const blocks = listed.toSorted((a, b) => a.start - b.start);

  // A schema comes first, but apache-arrow leaves it out, and polars leaves out its length.
  const lead = new ByteReader(yield { offset: FILE_HEAD_BYTES, length: MARKER_BYTES }, 'the Arrow file');
  let end = Math.max(blocks[0]?.start ?? footerAt, FILE_HEAD_BYTES);
  if (end > FILE_HEAD_BYTES && lead.i32() === IPC_CONTINUATION) end = FILE_HEAD_BYTES + MARKER_BYTES + lead.u32();
  for (const block of blocks) {
    checkGap(end, block.start);
    end = block.end;
  }
  checkGap(end, footerAt, MARKER_BYTES);

  // Old writers leave the footer's version out. Each record batch gives its own.
  const header = { version: MetadataVersion.v5, kind: IpcKind.schema, table, bodyLength: 0 };
  return { schema: { header, headerBytes, bodyAt: footerEnd }, blocks: listed, start: footerAt };
}

/** The message that a footer lists at `index`. */
export function* listedMessage(footer: Footer, index: number): Walk<PlacedMessage> {
  const block = footer.blocks[index];
  const message = yield* messageAt(block.start, footer.start);
  if (typeof message === 'number' || message.header.kind !== block.kind) {
    return fail('BAD_DATA', `the Arrow footer points to offset ${block.start}, where no such batch starts`);
  }
  checkGap(message.bodyAt + message.header.bodyLength, block.end);
  return message;
}

function* footerMessages(size: number): Walk {
  const footer = yield* readFooter(size);
  yield footer.schema;
  for (let index = 0; index < footer.blocks.length; index++) yield yield* listedMessage(footer, index);
}

/**
 * The walk over a stream or a file of `size` bytes: the schema, then each dictionary and record batch. Where streams are
 * laid end to end, the schema of each is among them. `size` is infinite for a pipe, which can carry only a stream.
 */
export const ipcMessages = (size: number, form: ArrowForm): Walk =>
  form === 'file' ? footerMessages(size) : streamMessages(size);

/** Runs a walk over a file that must be waited for. Each message is read only when it is reached. */
export async function* walkAsync<T>(walk: Walk<T>, read: ReadRange): AsyncGenerator<PlacedMessage, T> {
  let step = walk.next();
  while (!step.done) {
    const { value } = step;
    if ('header' in value) yield value;
    step = 'header' in value ? walk.next() : walk.next(await read(value.offset, value.length));
  }
  return step.value;
}

/** The result of a walk that yields no message. */
export const resultOf = async <T>(walk: Walk<T>, read: ReadRange): Promise<T> =>
  (await walkAsync(walk, read).next()).value as T;
