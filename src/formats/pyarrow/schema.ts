// A blob's schema, checked once and laid out so that reading a value needs no look-up by name or type.

import { MetadataVersion } from '../../arrow-ipc/messages.js';
import { type ArrowField, readSchema } from '../../arrow-ipc/schema.js';
import type { ByteReader } from '../../byte-reader.js';
import { copyOf } from '../../bytes.js';
import { fail, quote } from '../../errors.js';
import { Weight } from '../../pickle/value-tally.js';
import { extraWeight, Tag } from './tags.js';

/** A union, or one of its children. */
export interface Column {
  readonly tag: number;
  /** Its place among the arrays of the record batch. */
  readonly node: number;
  /** The place of its values or offsets among the buffers. A union's codes come just before, and text or bytes after. */
  readonly buffer: number;
  /** Bytes in that buffer for each value. */
  readonly width: number;
  /** What each value adds to the tally. Every value is in a union, and in one of its children too. */
  readonly weight: number;
  /** A union's children, or a container's unions: its items, or its keys and its values. */
  readonly children: Column[];
  /** For dict keys, those of the last blob. */
  readonly recentKeys: string[] | undefined;
}

/** The tag of a column that is a union. */
export const UNION = -1;

/** By tag, the Arrow type (its dtype where it has one) and the width. */
// biome-ignore format: a table
const STORAGE: readonly (readonly [string, number])[] = [
  ['null', 0], ['bool', 1 / 8], ['int64', 8], ['int64', 8], ['binary', 4], ['string', 4],
  ['float16', 2], ['float32', 4], ['float64', 8], ['date', 8],
  ['list', 4], ['list', 4], ['list', 4], ['list', 4], ['int32', 4], ['int32', 4], ['int32', 4],
];
const LAST_SPARSE_TAG = 20;

/** The columns of a blob, numbered as its record batch lists them. */
export class BlobSchema {
  /** Written before pyarrow 1.0: tags are one lower, and None is a null of the union itself. */
  readonly legacy: boolean;
  /** Every column that has buffers. The first is the union that holds the whole value. */
  readonly columns: Column[] = [];
  nodeCount = 0;
  bufferCount = 0;

  constructor(reader: ByteReader) {
    const { fields, version, bigEndian } = readSchema(reader);
    if (bigEndian) fail('UNSUPPORTED', 'the pyarrow blob was written on a big-endian machine');
    this.legacy = version === MetadataVersion.v4;
    this.#unions(fields, 1);
  }

  #unions(fields: readonly ArrowField[], expected: number): Column[] {
    if (fields.length !== expected || fields.some(({ type, typeCodes }) => type !== 'dense_union' || typeCodes)) {
      fail('BAD_DATA', `expected ${expected} dense unions with codes in order among ${fields.length} pyarrow fields`);
    }
    return fields.map((field, place) => {
      if (this.legacy) this.bufferCount++;
      const union = this.#add(UNION, 4, 2, false);
      for (const child of field.children) union.children.push(this.#child(child, expected === 2 && place === 0));
      return union;
    });
  }

  #child({ name, type, dtype, children }: ArrowField, isKey: boolean): Column {
    const tag = (/^\d+$/.test(name) ? Number(name) : Number.NaN) + (this.legacy ? 1 : 0);
    if (tag > Tag.buffer && tag <= LAST_SPARSE_TAG) fail('UNSUPPORTED', 'the pyarrow blob holds a sparse tensor');
    const [storage, width] = STORAGE[tag] ?? [];
    if (storage !== (dtype ?? type) || children.length !== (type === 'list' ? 1 : 0)) {
      fail('BAD_DATA', `a pyarrow union has no child ${quote(name)} of the type ${dtype ?? type}`);
    }
    if (tag === Tag.datetime) fail('UNSUPPORTED', 'the Python type "datetime.datetime" is not plain data');
    const column = this.#add(tag, width, tag === Tag.none ? 0 : tag === Tag.bytes || tag === Tag.str ? 3 : 2, isKey);
    if (tag === Tag.dict) {
      if (children[0].type !== 'struct')
        fail('BAD_DATA', `a pyarrow dict is a list of structs; got ${children[0].type}`);
      this.nodeCount++;
      this.bufferCount++;
      column.children.push(...this.#unions(children[0].children, 2));
    } else if (type === 'list') column.children.push(...this.#unions(children, 1));
    return column;
  }

  #add(tag: number, width: number, bufferCount: number, isKey: boolean): Column {
    const recentKeys = isKey ? [] : undefined;
    const weight = tag === UNION ? Weight.scalar : extraWeight(tag);
    const buffer = this.bufferCount + 1;
    const column = { tag, node: this.nodeCount++, buffer, width, weight, children: [], recentKeys };
    this.bufferCount += bufferCount;
    if (bufferCount > 0) this.columns.push(column);
    return column;
  }
}

const SCHEMAS_KEPT = 16;
const LARGEST_SCHEMA_KEPT = 16_384;

/** The records of a dataset share a few schemas, and comparing one costs far less than parsing it. Newest first. */
const recentSchemas: { words: Int32Array; schema: BlobSchema }[] = [];

function comesNext({ view, position, remaining }: ByteReader, words: Int32Array): boolean {
  const { length } = words;
  if (length * 4 > remaining) return false;
  for (let i = 0, at = position; i < length; i += 2, at += 8) {
    if ((view.getInt32(at, true) ^ words[i]) | (view.getInt32(at + 4, true) ^ words[i + 1])) return false;
  }
  return true;
}

/** Moves past the schema message. */
export function readBlobSchema(reader: ByteReader): BlobSchema {
  for (const { words, schema } of recentSchemas) {
    if (!comesNext(reader, words)) continue;
    reader.skip(words.length * 4);
    return schema;
  }
  const start = reader.position;
  const schema = new BlobSchema(reader);
  const message = reader.bytes.subarray(start, reader.position);
  if (message.length % 8 === 0 && message.length <= LARGEST_SCHEMA_KEPT) {
    recentSchemas.unshift({ words: new Int32Array(copyOf(message).buffer), schema });
    if (recentSchemas.length > SCHEMAS_KEPT) recentSchemas.pop();
  }
  return schema;
}
