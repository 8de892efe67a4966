import type { ArrowSource } from '../../../arrow/array.js';
import { Inflater } from '../../../arrow/compression/inflater.js';
import { openBatch } from '../../../arrow/ipc-source.js';
import { parseRecordBatch, type RecordBatch } from '../../../arrow-ipc/record-batch.js';
import { type ArrowSchema, parseSchema } from '../../../arrow-ipc/schema.js';
import { type PlacedMessage, walkIpc } from '../../../arrow-ipc/walk.js';
import { newBytes } from '../../../bytes.js';
import { IpcKind } from '../../../codec/ipc.js';
import { fail } from '../../../errors.js';
import { looksLikeArrowFile } from '../../../formats/signatures.js';
import type { ByteSource } from '../../../io/byte-source.js';

/** Which of Arrow's two forms a file has. */
export const formOf = ({ head }: ByteSource): 'stream' | 'file' => (looksLikeArrowFile(head) ? 'file' : 'stream');

/** How much of a file's end is fetched for its footer, which is read backwards, where reading ahead does not help. */
const TAIL_BYTES = 32 * 1024;

async function* messagesOf(file: ByteSource): AsyncGenerator<PlacedMessage> {
  if (formOf(file) === 'file') await file.read(Math.max(0, file.size - TAIL_BYTES), TAIL_BYTES);
  yield* walkIpc(file.read, file.size, formOf(file));
}

/** A record batch whose buffers stay in the file until they are fetched. */
export interface RangedBatch {
  layout: RecordBatch;
  bodyAt: number;
  /** The batch with the buffers of these columns in place. A count leaves out a column's later buffers. */
  fetch(columns: readonly { place: number; bufferCount?: number }[]): Promise<ArrowSource>;
}

function rangedBatch(file: ByteSource, streamSchema: ArrowSchema, { header, bodyAt }: PlacedMessage): RangedBatch {
  const schema = { ...streamSchema, version: header.version };
  const layout = parseRecordBatch(schema, { ...header, body: new Uint8Array(0) });
  const fetch: RangedBatch['fetch'] = async (columns) => {
    const { spans } = layout;
    // Pages that are never written take no memory.
    const body = newBytes(header.bodyLength);
    for (const { place, bufferCount } of columns) {
      const first = layout.columns[place].firstBuffer;
      const end = bufferCount ? first + bufferCount : (layout.columns[place + 1]?.firstBuffer ?? spans.length / 2);
      for (let buffer = first; buffer < end; buffer++) {
        const [offset, length] = [spans[2 * buffer], spans[2 * buffer + 1]];
        if (length > 0) body.set(await file.readExactly(bodyAt + offset, length), offset);
      }
    }
    return { fields: schema.fields, batches: [openBatch(schema, { ...header, body }, new Inflater(undefined))] };
  };
  return { layout, bodyAt, fetch };
}

const schemaOf = ({ header, headerBytes }: PlacedMessage): ArrowSchema =>
  parseSchema(header.table, header.version, headerBytes);

export async function readArrowSchema(file: ByteSource): Promise<ArrowSchema> {
  return schemaOf((await messagesOf(file).next()).value);
}

export async function* recordBatches(file: ByteSource): AsyncGenerator<RangedBatch> {
  let schema: ArrowSchema | undefined;
  for await (const message of messagesOf(file)) {
    if (schema && message.header.kind !== IpcKind.schema) {
      yield rangedBatch(file, schema, message);
      continue;
    }
    const next = schemaOf(message);
    if (schema && JSON.stringify(next.fields) !== JSON.stringify(schema.fields)) {
      fail('BAD_DATA', `a stream with other columns follows, before offset ${message.bodyAt}`);
    }
    schema = next;
  }
}
