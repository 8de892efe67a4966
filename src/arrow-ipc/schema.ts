// The Schema message of Arrow IPC. https://github.com/apache/arrow/blob/main/format/Schema.fbs

import type { ByteReader } from '../byte-reader.js';
import type { FlatTable } from '../codec/flatbuffer.js';
import { IpcKind } from '../codec/ipc.js';
import { fail } from '../errors.js';
import { checkLimit } from '../limits.js';
import { type DType, dtypeInfo, isDType } from '../tensor/dtype.js';
import type { FlatSlots } from './flat-writer.js';
import { MetadataVersion, readIpcMessage } from './messages.js';

/** The members of the Type union, in order. A dictionary is no member, so it takes the place of "none". */
// biome-ignore format: a table
export const TYPE_NAMES = [
  'dictionary', 'null', 'int', 'float', 'binary', 'string', 'bool', 'decimal', 'date', 'time', 'timestamp', 'interval',
  'list', 'struct', 'dense_union', 'fixed_size_binary', 'fixed_size_list', 'map', 'duration', 'large_binary',
  'large_string', 'large_list', 'run_end_encoded', 'binary_view', 'string_view', 'list_view', 'large_list_view',
] as const;

export type TypeName = (typeof TYPE_NAMES)[number] | 'sparse_union';

export interface FieldType {
  readonly type: TypeName;
  /** For bool, int and float. */
  readonly dtype?: DType;
  /** For fixed_size_list. */
  readonly listSize?: number;
}

/** The key in a field's metadata that names its extension type. */
export const EXTENSION_NAME = 'ARROW:extension:name';
/** The key that holds that type's parameters. */
export const EXTENSION_DETAILS = 'ARROW:extension:metadata';

/** An extension type, from the two keys above in a field's metadata. `details` is read only for tensors, and is bytes in a file. */
export interface Extension {
  readonly name: string;
  readonly details: string | Uint8Array;
}

export interface ArrowField extends FieldType {
  readonly name: string;
  readonly children: readonly ArrowField[];
  readonly extension?: Extension;
  /** For a dictionary of strings: which one, the type of its indices, and that of its strings. */
  readonly dictionary?: { readonly id: number; readonly indices: FieldType; readonly values: TypeName };
  /** A union's code for each child, where they are not simply 0, 1, 2… */
  readonly typeCodes?: readonly number[];
}

export interface ArrowSchema {
  readonly fields: readonly ArrowField[];
  readonly bigEndian: boolean;
  readonly version: number;
  /** pandas stores each NaN as a null. */
  readonly isFromPandas: boolean;
}

/** By Arrow's Precision. */
export const FLOATS: readonly DType[] = ['float16', 'float32', 'float64'];
const DENSE = 1;

/** Arrow's own type for a dtype, if it has one. */
export function scalarType(dtype: DType): FieldType | undefined {
  const type = dtypeInfo(dtype).arrow;
  return type && { type, dtype };
}

function intType(table: FlatTable): FieldType {
  const dtype = `${table.u8(1) ? '' : 'u'}int${table.i32(0)}`;
  return isDType(dtype) ? { type: 'int', dtype } : fail('BAD_DATA', `Arrow has no type ${dtype}`);
}

/** Reads a field's DictionaryEncoding (slots: id, the type of the indices), if its values are strings. */
function textDictionary(field: FlatTable): ArrowField['dictionary'] {
  const values = TYPE_NAMES[field.u8(2)];
  if (!values?.includes('string')) return undefined;
  const encoding = field.table(4) as FlatTable;
  const indices = encoding.table(1);
  return { id: encoding.i64(0), indices: indices ? intType(indices) : { type: 'int', dtype: 'int32' }, values };
}

/** Reads a Type union, whose member is in `slot` and whose table is in the next. */
export function readType(owner: FlatTable, slot: number): FieldType {
  const id = owner.u8(slot);
  const type = (id && TYPE_NAMES[id]) || fail('UNSUPPORTED', `Arrow type number ${id} is unknown`);
  const table = owner.table(slot + 1) ?? fail('BAD_DATA', `an Arrow ${type} type has no description`);
  switch (type) {
    case 'bool':
      return { type, dtype: 'bool' };
    case 'int':
      // polars has integers of 128 bits, which are no tensor but must not hide the other columns.
      return table.i32(0) === 128 ? { type } : intType(table);
    case 'float':
      return { type, dtype: FLOATS[table.i16(0)] ?? fail('BAD_DATA', `Arrow has no float precision ${table.i16(0)}`) };
    case 'fixed_size_list':
      if (table.i32(0) < 0) fail('BAD_DATA', `a fixed-size list cannot have ${table.i32(0)} items`);
      return { type, listSize: table.i32(0) };
    case 'dense_union':
      return { type: table.i16(0) === DENSE ? type : 'sparse_union' };
    default:
      return { type };
  }
}

/** The two slots of a Type union. Of the types that have parameters, only numbers and dense unions are written. */
export function typeSlots({ type, dtype }: FieldType): FlatSlots {
  let table: FlatSlots = [];
  if (type === 'int') table = [dtypeInfo(dtype).size * 8, dtype?.startsWith('u') ? 0 : 1];
  else if (type === 'float') table = [FLOATS.indexOf(dtype as DType)];
  else if (type === 'dense_union') table = [DENSE];
  return [(TYPE_NAMES as readonly string[]).indexOf(type), { table }];
}

/** Fewer bytes than any writer spends on a field or on a key and its value. */
const LEAST_TABLE_BYTES = 8;
/** How many times its own size a schema may come to, which leaves room for writers that store equal strings once. */
const SHARING_ALLOWED = 8;

/** FlatBuffer tables can be shared, so a few bytes can describe a vast tree. Each visit is paid from a budget. */
function readFields(schema: FlatTable, headerBytes: number): ArrowField[] {
  let spent = 0;
  /** Pays `unitCost` for each item of what was read, and gives it back. */
  function paid<T extends { length: number }>(read: T, unitCost = 1): T {
    spent += read.length * unitCost;
    if (spent > headerBytes * SHARING_ALLOWED) {
      fail('BAD_DATA', `an Arrow schema of ${headerBytes} bytes describes more fields than it has room for`);
    }
    checkLimit('headerBytes', spent, 'the size of an Arrow schema with its shared parts written out');
    return read;
  }
  const tables = (owner: FlatTable, slot: number) => paid(owner.tables(slot), LEAST_TABLE_BYTES * SHARING_ALLOWED);

  /** Other values are left unread, since they need not be text. */
  function extensionOf(pairs: FlatTable[]): Extension | undefined {
    if (pairs.length === 0) return undefined;
    const keys = pairs.map((pair) => paid(pair.string(0)));
    const name = paid(pairs[keys.indexOf(EXTENSION_NAME)]?.string(1) ?? '');
    const details = (/tensor|Array\dD/.test(name) && pairs[keys.indexOf(EXTENSION_DETAILS)]?.bytes(1)) || '';
    return name ? { name, details: paid(details) } : undefined;
  }

  /** Slots: name, nullable, type (two), dictionary, children, metadata. */
  function fieldOf(field: FlatTable, depth: number): ArrowField {
    checkLimit('arrowDepth', depth, 'the depth of an Arrow schema');
    const name = paid(field.string(0));
    if (field.table(4)) return { name, type: 'dictionary', children: [], dictionary: textDictionary(field) };
    const { type, dtype, listSize } = readType(field, 2);
    const extension = extensionOf(tables(field, 6));
    const codes = type === 'dense_union' ? paid((field.table(3) as FlatTable).i32s(1)) : [];
    const typeCodes = codes.every((code, place) => code === place) ? undefined : codes;
    const children = tables(field, 5).map((child) => fieldOf(child, depth + 1));
    return { name, type, dtype, listSize, extension, typeCodes, children };
  }
  return tables(schema, 1).map((field) => fieldOf(field, 1));
}

/** Reads a Schema table (slots: endianness, fields, metadata) that lies in a FlatBuffer of `headerBytes`. */
export function parseSchema(table: FlatTable, version: number, headerBytes: number): ArrowSchema {
  if (version !== MetadataVersion.v4 && version !== MetadataVersion.v5) {
    fail('UNSUPPORTED', `expected Arrow metadata V4 or V5; got V${version + 1}`);
  }
  const fields = readFields(table, headerBytes);
  const isFromPandas = table.tables(2).some((pair) => pair.bytes(0).length === 6 && pair.string(0) === 'pandas');
  return { fields, bigEndian: table.i16(0) !== 0, version, isFromPandas };
}

/** Reads the message that starts a stream. */
export function readSchema(reader: ByteReader): ArrowSchema {
  const start = reader.position;
  const message = readIpcMessage(reader);
  if (message?.kind !== IpcKind.schema) fail('BAD_DATA', `${reader.subject} has no Arrow schema at offset ${start}`);
  return parseSchema(message.table, message.version, reader.position - start - message.bodyLength);
}

function fieldSlots(field: ArrowField): FlatSlots {
  const [id, type] = typeSlots(field);
  return [field.name, 1, id, type, undefined, { tables: field.children.map(fieldSlots) }];
}

/** A little-endian Schema table whose fields are all nullable, as pyarrow's are by default. */
export function schemaSlots(fields: readonly ArrowField[]): FlatSlots {
  return [undefined, { tables: fields.map(fieldSlots) }];
}
