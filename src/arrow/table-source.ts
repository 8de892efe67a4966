// Opens an apache-arrow Table by its structure, so that one made by another copy of the library will do.

import type { Data, Field, FixedSizeList, Float, Int, RecordBatch, Table } from 'apache-arrow';
import { type ArrowField, EXTENSION_DETAILS, EXTENSION_NAME, FLOATS, TYPE_NAMES } from '../arrow-ipc/schema.js';
import { asBytes } from '../bytes.js';
import { describeValue, fail } from '../errors.js';
import type { DType } from '../tensor/dtype.js';
import { type ArrowArray, type ArrowBatch, type ArrowSource, Slot } from './array.js';

type TypeDetails = Pick<Int, 'isSigned' | 'bitWidth'> & Pick<Float, 'precision'> & Pick<FixedSizeList, 'listSize'>;

function fieldOf({ name, type: described, metadata }: Field): ArrowField {
  // The library numbers types as the format does, and gives a dictionary -1.
  const type = TYPE_NAMES[described.typeId] ?? 'dictionary';
  const { isSigned, bitWidth, precision, listSize } = described as TypeDetails;
  let dtype: DType | undefined;
  if (type === 'int') dtype = `${isSigned ? '' : 'u'}int${bitWidth}`;
  else if (type === 'float') dtype = FLOATS[precision];
  else if (type === 'bool') dtype = type;
  const extensionName = metadata.get(EXTENSION_NAME);
  const extension = extensionName ? { name: extensionName, details: metadata.get(EXTENSION_DETAILS) ?? '' } : undefined;
  const children: Field[] = type === 'dictionary' ? [] : (described.children ?? []);
  return { name, type, dtype, listSize, extension, children: children.map(fieldOf) };
}

/** In a slice, the library has moved the start of every buffer but the bitmaps. */
function arrayOf(field: ArrowField, data: Data): ArrowArray {
  return {
    field,
    length: data.length,
    get nullCount() {
      return data.nullCount;
    },
    bufferCount: Slot.bytes + (data.variadicBuffers?.length ?? 0),
    bitOffset: data.offset,
    bigEndian: false,
    compressed: false,
    children: field.children.map((child, place) => arrayOf(child, data.children[place])),
    buffer(slot) {
      if (slot === Slot.validity) return data.nullBitmap ?? new Uint8Array(0);
      if (slot >= Slot.bytes && field.type.endsWith('_view')) return data.variadicBuffers[slot - Slot.bytes];
      return asBytes((slot === Slot.offsets && data.valueOffsets) || data.values);
    },
  };
}

/** The arrays of a Table or a RecordBatch. */
export function tableSource(table: Table | RecordBatch): ArrowSource {
  if (!Array.isArray(table?.schema?.fields)) {
    fail('INVALID_ARGUMENT', `expected an apache-arrow Table or RecordBatch; got ${describeValue(table)}`);
  }
  const fields = table.schema.fields.map(fieldOf);
  // A table with no rows has a placeholder batch, whose arrays may lack their children.
  const batches = ('batches' in table ? table.batches : [table]).filter(({ numRows }) => numRows > 0);
  const batchOf = ({ numRows, data }: RecordBatch): ArrowBatch => ({
    rowCount: numRows,
    columns: fields.map((field, place) => arrayOf(field, data.children[place])),
  });
  return { fields, batches: batches.map(batchOf), nullIsNaN: table.schema.metadata?.has('pandas') };
}
