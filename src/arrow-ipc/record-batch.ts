// The RecordBatch message of Arrow IPC: a length and a null count for each field, depth first, and where each
// buffer lies in the body. https://arrow.apache.org/docs/format/Columnar.html#recordbatch-message

import { startsWith } from '../bytes.js';
import type { FlatTable } from '../codec/flatbuffer.js';
import { checkSpans, type IpcHeader, IpcKind } from '../codec/ipc.js';
import { fail, quote } from '../errors.js';
import { PartWriter } from '../io/part-writer.js';
import { writeMessage } from './flat-writer.js';
import { MetadataVersion, type PlacedMessage } from './messages.js';
import { type ArrowField, type ArrowSchema, parseSchema, type TypeName } from './schema.js';

export interface ArrayNode {
  readonly field: ArrowField;
  readonly length: number;
  readonly nullCount: number;
  /** The place of its first buffer among those of the record batch. */
  readonly firstBuffer: number;
  /** How many buffers it has, without those of its children. */
  readonly bufferCount: number;
  readonly children: readonly ArrayNode[];
}

export interface RecordBatch {
  readonly rowCount: number;
  readonly columns: readonly ArrayNode[];
  readonly schema: ArrowSchema;
  /** The number of arrays, children included. */
  readonly arrayCount: number;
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

const OLD_COMPRESSION_KEY = 'ARROW:experimental_compression';
/** By CompressionType. */
const OLD_COMPRESSION_NAMES = ['lz4', 'zstd'];

/** Arrow 0.17, whose Feather files are compressed by default, names the codec only in the message's own metadata. */
function compressionType({ version, table, message }: IpcHeader): number | undefined {
  const type = table.table(3)?.u8(0);
  if (type !== undefined || version !== MetadataVersion.v4) return type;
  // Pairs can share one long key, so a key is measured before it is read.
  const isCodec = (pair: FlatTable): boolean =>
    pair.bytes(0).length === OLD_COMPRESSION_KEY.length && pair.string(0) === OLD_COMPRESSION_KEY;
  const name = message?.tables(4).find(isCodec)?.string(1);
  if (name === undefined) return undefined;
  const place = OLD_COMPRESSION_NAMES.indexOf(name.toLowerCase());
  return place >= 0 ? place : fail('UNSUPPORTED', `expected LZ4 or Zstandard; got the compression ${quote(name)}`);
}

/** Matches a record batch to its schema. What the buffers hold is left for their reader to check. */
function parseRecordBatch(schema: ArrowSchema, message: IpcHeader): RecordBatch {
  const { kind, table, version, bodyLength } = message;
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
    else if (version === MetadataVersion.v4 && /union|run_end/.test(type)) bufferCount++;
    const own = bufferCount - firstBuffer;
    return { field, length, nullCount, firstBuffer, bufferCount: own, children: field.children.map(place) };
  };

  const columns = schema.fields.map(place);
  if (nodeAt !== nodes.length || bufferCount * 2 !== spans.length) {
    const [expected, found] = [`${nodeAt / 2} arrays in ${bufferCount}`, `${nodes.length / 2} in ${spans.length / 2}`];
    fail('BAD_DATA', `the Arrow schema calls for ${expected} buffers, but a record batch has ${found}`);
  }
  for (const { field, length } of columns) {
    if (length !== rowCount) fail('BAD_DATA', `column ${quote(field.name)} has ${length} rows of ${rowCount}`);
  }
  return { rowCount, columns, schema, arrayCount: nodeAt / 2, spans, compression: compressionType(message) };
}

/** Not by way of JSON, whose escapes could make long names into a string that is too long for the engine. */
function isSameData(a: unknown, b: unknown): boolean {
  if (a instanceof Uint8Array && b instanceof Uint8Array) return a.length === b.length && startsWith(a, b);
  if (typeof a !== 'object' || typeof b !== 'object') return a === b;
  const [left, right] = [a, b].map((parts) => Object.values(parts as object));
  return left.length === right.length && left.every((part, place) => isSameData(part, right[place]));
}

/** Fails with `problem` unless two schemas have the same columns. */
export function checkSameColumns(first: ArrowSchema, other: ArrowSchema, problem: string): void {
  if (!isSameData(first.fields, other.fields)) fail('BAD_DATA', problem);
}

const hasDictionary = ({ type, children }: ArrowField): boolean =>
  type === 'dictionary' || children.some(hasDictionary);

/** The values of a DictionaryBatch (slots: id, data, whether it adds to the last), as a record batch of one column. */
export function parseDictionary(schema: ArrowSchema, header: IpcHeader, type: TypeName): RecordBatch {
  const table = header.table.table(1) ?? fail('BAD_DATA', 'an Arrow dictionary has no values');
  const fields = [{ name: 'dictionary', type, children: [] }];
  return parseRecordBatch({ ...schema, fields }, { ...header, kind: IpcKind.recordBatch, table });
}

/** Takes the messages of a walk in turn, and matches each record batch to the schema before it. */
export class SchemaMatcher {
  schema: ArrowSchema | undefined;
  #hasDictionaries = false;

  /** Gives undefined for a schema or a dictionary. Streams that are laid end to end must have the same columns. */
  match({ header, headerBytes, bodyAt }: PlacedMessage): RecordBatch | undefined {
    if (this.#hasDictionaries && header.kind === IpcKind.dictionary) return undefined;
    if (this.schema && header.kind !== IpcKind.schema) return parseRecordBatch(this.schema, header);
    const schema = parseSchema(header.table, header.version, headerBytes);
    if (this.schema)
      checkSameColumns(this.schema, schema, `an Arrow stream with other columns follows, before offset ${bodyAt}`);
    this.schema = schema;
    this.#hasDictionaries = schema.fields.some(hasDictionary);
    return undefined;
  }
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

  /** The next buffer starts on a multiple of 8. */
  endBuffer(): void {
    this.#spans.push(this.#bufferStart, this.body.length - this.#bufferStart);
    this.body.align(8);
    this.#bufferStart = this.body.length;
  }

  writeTo(out: PartWriter, rowCount: number): void {
    const [nodes, spans] = [this.#nodes, this.#spans].map((vector) => ({ vector, perItem: 2 }));
    writeMessage(out, IpcKind.recordBatch, [{ inline: [rowCount] }, nodes, spans], this.body.length);
    for (const part of this.body.finish()) out.bytes(part);
  }
}
