// The RecordBatch message of Arrow IPC: a length and a null count for each field, depth first, and where each
// buffer lies in the body. https://arrow.apache.org/docs/format/Columnar.html#recordbatch-message
import type { FlatTable } from '../codec/flatbuffer.js';
import { type IpcHeader, IpcKind, type IpcMessage } from '../codec/ipc.js';
import { fail, quote } from '../errors.js';
import { PartWriter } from '../io/part-writer.js';
import { writeMessage } from './flat-writer.js';
import { type ArrowField, type ArrowSchema, MetadataVersion, type TypeName } from './schema.js';

export interface ArrayNode {
  readonly field: ArrowField;
  readonly length: number;
  readonly nullCount: number;
  /** The place of its first buffer among those of the record batch. */
  readonly firstBuffer: number;
  readonly children: readonly ArrayNode[];
}

export interface RecordBatch {
  readonly rowCount: number;
  readonly columns: readonly ArrayNode[];
  readonly body: Uint8Array;
  /** The offset and the length of each buffer in turn. All lie within the body. */
  readonly spans: readonly number[];
  /** The CompressionType of the buffers, if they are compressed. */
  readonly compression: number | undefined;
}

/** Where it is not two: validity, and values or offsets. */
const BUFFER_COUNTS = new Map<TypeName, number>([
  ['null', 0],
  ['run_end_encoded', 0],
  ['struct', 1],
  ['fixed_size_list', 1],
  ['sparse_union', 1],
  ['binary', 3],
  ['string', 3],
  ['large_binary', 3],
  ['large_string', 3],
  ['list_view', 3],
  ['large_list_view', 3],
]);

/** Buffers that overlapped could make a small body yield any amount of data, so their sum is checked too. */
export function checkSpans(spans: readonly number[], bodyLength: number): void {
  let total = 0;
  for (let i = 0; i < spans.length; i += 2) {
    const offset = spans[i];
    const length = spans[i + 1];
    if (offset < 0 || length < 0 || offset + length > bodyLength) {
      fail('BAD_DATA', `Arrow buffer ${i / 2} has ${length} bytes at offset ${offset} of a body of ${bodyLength}`);
    }
    total += length;
  }
  if (total > bodyLength) fail('BAD_DATA', `Arrow buffers of ${total} bytes overlap in a body of ${bodyLength}`);
}

const OLD_COMPRESSION_KEY = 'ARROW:experimental_compression';
/** By CompressionType. */
const OLD_COMPRESSION_NAMES = ['lz4', 'zstd'];

/** Arrow 0.17, whose Feather files are compressed by default, names the codec only in the message's own metadata. */
function compressionType({ version, table, message }: IpcHeader): number | undefined {
  const type = table.table(3)?.u8(0);
  if (type !== undefined || version !== MetadataVersion.v4) return type;
  // Pairs can share one long key, so a key is measured before it is read.
  const isCodec = (pair: FlatTable): boolean =>
    pair.byteLength(0) === OLD_COMPRESSION_KEY.length && pair.string(0) === OLD_COMPRESSION_KEY;
  const name = message?.tables(4).find(isCodec)?.string(1);
  if (name === undefined) return undefined;
  const place = OLD_COMPRESSION_NAMES.indexOf(name.toLowerCase());
  return place >= 0 ? place : fail('UNSUPPORTED', `expected LZ4 or Zstandard; got the compression ${quote(name)}`);
}

/** Matches a record batch to its schema. What the buffers hold is left for their reader to check. */
export function parseRecordBatch(schema: ArrowSchema, message: IpcMessage): RecordBatch {
  const { kind, table, body, bodyLength } = message;
  if (kind !== IpcKind.recordBatch) fail('BAD_DATA', `expected an Arrow record batch; got message type ${kind}`);
  // Slots: length, nodes, buffers, compression, counts of variadic buffers.
  const rowCount = table.i64(0);
  const nodes = table.i64s(1, 2);
  const spans = table.i64s(2, 2);
  const variadicCounts = table.i64s(4).reverse();
  checkSpans(spans, bodyLength);
  let nodeAt = 0;
  let bufferCount = 0;

  const place = (field: ArrowField): ArrayNode => {
    const { type } = field;
    const length = nodes[nodeAt++];
    const nullCount = nodes[nodeAt++];
    if (!(nullCount >= 0 && nullCount <= length && length <= Number.MAX_SAFE_INTEGER)) {
      const found = length === undefined ? 'no array' : `${length} values with ${nullCount} nulls`;
      fail('BAD_DATA', `an Arrow record batch has ${found} for the field ${quote(field.name)}`);
    }
    const firstBuffer = bufferCount;
    bufferCount += BUFFER_COUNTS.get(type) ?? 2;
    if (type === 'binary_view' || type === 'string_view') bufferCount += Math.max(variadicCounts.pop() ?? 0, 0);
    // Before V5, only the null type went without a validity buffer.
    else if (schema.version === MetadataVersion.v4 && /union|run_end/.test(type)) bufferCount++;
    return { field, length, nullCount, firstBuffer, children: field.children.map(place) };
  };

  const columns = schema.fields.map(place);
  if (nodeAt !== nodes.length || bufferCount * 2 !== spans.length) {
    const [expected, found] = [`${nodeAt / 2} arrays in ${bufferCount}`, `${nodes.length / 2} in ${spans.length / 2}`];
    fail('BAD_DATA', `the Arrow schema calls for ${expected} buffers, but a record batch has ${found}`);
  }
  for (const { field, length } of columns) {
    if (length !== rowCount) fail('BAD_DATA', `column ${quote(field.name)} has ${length} rows of ${rowCount}`);
  }
  return { rowCount, columns, body, spans, compression: compressionType(message) };
}

/** Collects arrays depth first: a node, then each of its buffers, written to `body` and closed with `endBuffer`. */
export class RecordBatchWriter {
  readonly body = new PartWriter();
  readonly #nodes: number[] = [];
  readonly #spans: number[] = [];
  #bufferStart = 0;

  node(length: number, nullCount = 0): void {
    this.#nodes.push(length, nullCount);
  }

  /** The next buffer starts on a multiple of `alignment`. */
  endBuffer(alignment = 8): void {
    this.#spans.push(this.#bufferStart, this.body.length - this.#bufferStart);
    this.body.align(alignment);
    this.#bufferStart = this.body.length;
  }

  writeTo(out: PartWriter, rowCount: number): void {
    const [nodes, spans] = [this.#nodes, this.#spans].map((vector) => ({ vector, perItem: 2 }));
    writeMessage(out, IpcKind.recordBatch, [{ inline: [rowCount] }, nodes, spans], this.body.length);
    for (const part of this.body.finish()) out.bytes(part);
  }
}
