import type { ArrowSource } from '../../arrow/array.js';
import { Inflater } from '../../arrow/compression/inflater.js';
import { openBatch } from '../../arrow/ipc-source.js';
import { parseRecordBatch, type RecordBatch } from '../../arrow-ipc/record-batch.js';
import { type ArrowSchema, parseSchema } from '../../arrow-ipc/schema.js';
import { type PlacedMessage, walkIpc } from '../../arrow-ipc/walk.js';
import { newBytes } from '../../bytes.js';
import { IpcKind } from '../../codec/ipc.js';
import { fail } from '../../errors.js';
import { type Input, readExactly } from './input.js';

export type ArrowForm = 'stream' | 'file';

/** A record batch whose buffers stay in the file until they are fetched. */
export interface RangedBatch {
  layout: RecordBatch;
  bodyAt: number;
  /** The batch with the buffers of these columns in place. A count leaves out a column's later buffers. */
  fetch(columns: readonly { place: number; bufferCount?: number }[]): Promise<ArrowSource>;
}

function rangedBatch(input: Input, streamSchema: ArrowSchema, { header, bodyAt }: PlacedMessage): RangedBatch {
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
        if (length > 0) body.set(await readExactly(input, bodyAt + offset, length), offset);
      }
    }
    return { fields: schema.fields, batches: [openBatch(schema, { ...header, body }, new Inflater(undefined))] };
  };
  return { layout, bodyAt, fetch };
}

const schemaOf = ({ header, headerBytes }: PlacedMessage): ArrowSchema =>
  parseSchema(header.table, header.version, headerBytes);

export async function readArrowSchema(input: Input, form: ArrowForm): Promise<ArrowSchema> {
  return schemaOf((await walkIpc(input.read, input.size, form).next()).value);
}

export async function* recordBatches(input: Input, form: ArrowForm): AsyncGenerator<RangedBatch> {
  let schema: ArrowSchema | undefined;
  for await (const message of walkIpc(input.read, input.size, form)) {
    if (schema && message.header.kind !== IpcKind.schema) {
      yield rangedBatch(input, schema, message);
      continue;
    }
    const next = schemaOf(message);
    if (schema && JSON.stringify(next.fields) !== JSON.stringify(schema.fields)) {
      fail('BAD_DATA', `a stream with other columns follows, before offset ${message.bodyAt}`);
    }
    schema = next;
  }
}
