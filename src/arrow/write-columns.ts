import { Bool, type Data, Field, FixedSizeList, Float, Int, List, makeData, Struct, type Table } from 'apache-arrow';
import { EXTENSION_DETAILS, EXTENSION_NAME, FLOATS, scalarType } from '../arrow-ipc/schema.js';
import { encodeUtf8, newBytes } from '../bytes.js';
import { isBatch } from '../codec/batch.js';
import { fail, quote, within } from '../errors.js';
import { checkNoMeta } from '../io/stored-tensor.js';
import { asTensor } from '../kernel/as-tensor.js';
import { contiguous } from '../kernel/contiguous.js';
import { writeSource } from '../kernel/write.js';
import { checkLimit } from '../limits.js';
import { type DType, dtypeInfo, type TypedArray } from '../tensor/dtype.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import type { Source } from '../tensor/input.js';
import { resolveBatch } from '../tensor/resolve-batch.js';
import { elementCount, formatShape } from '../tensor/shape.js';
import type { BatchInput, TensorInput } from '../tensor/types.js';
import { FIXED_SHAPE_TENSOR, VARIABLE_SHAPE_TENSOR } from './column-type.js';
import { type Column, tableOf } from './to-table.js';

type Storage = Omit<Column, 'name'>;

function packBits(values: Uint8Array): Uint8Array {
  const bits = newBytes(Math.ceil(values.length / 8));
  for (let i = 0; i < values.length; i++) if (values[i]) bits[i >>> 3] |= 1 << (i & 7);
  return bits;
}

function elementsOf(dtype: DType, data: TypedArray): Data {
  const common = { length: data.length, nullCount: 0 };
  if (dtype === 'bool') return makeData({ ...common, type: new Bool(), data: packBits(data as Uint8Array) });
  if (FLOATS.includes(dtype))
    return makeData({ ...common, type: new Float(FLOATS.indexOf(dtype)), data: data as Float32Array });
  const bitWidth = (dtypeInfo(dtype).size * 8) as Int['bitWidth'];
  return makeData({ ...common, type: new Int(!dtype.startsWith('u'), bitWidth), data });
}

function fixedSizeLists(child: Data, length: number, listSize: number): Data {
  const type = new FixedSizeList(listSize, new Field('item', child.type, true));
  return makeData({ type, length, nullCount: 0, child });
}

const extension = (name: string, details: object): Map<string, string> =>
  new Map([
    [EXTENSION_NAME, name],
    [EXTENSION_DETAILS, JSON.stringify(details)],
  ]);

function checkSource({ dtype, shape }: Source): void {
  if (!scalarType(dtype)) fail('UNSUPPORTED', `Arrow has no ${dtype} type; cast it, or pack the batch with toTable()`);
  if (shape.length === 0) fail('UNSUPPORTED', 'a 0-d tensor has no axis to be a column or a row');
  checkLimit('arrowValues', Math.max(...shape, elementCount(shape.slice(1))), 'the length of an axis or a row');
}

function denseColumn(source: Source, mayAlias: boolean): Storage {
  checkSource(source);
  checkLimit('arrowValues', elementCount(source.shape), 'the number of values');
  const [rowCount, ...shape] = source.shape;
  const elements = elementsOf(source.dtype, (mayAlias ? asTensor(source) : contiguous(source as TensorInput)).data);
  if (shape.length === 0) return { data: elements };
  const data = fixedSizeLists(elements, rowCount, elementCount(shape));
  return { data, metadata: extension(FIXED_SHAPE_TENSOR, { shape }) };
}

function listColumn(sources: readonly Source[]): Storage {
  const { dtype, shape } = sources[0] ?? fail('UNSUPPORTED', 'an empty list has no dtype, which a column needs');
  const { length } = sources;
  const valueOffsets = new Int32Array(length + 1);
  for (const [row, source] of sources.entries()) {
    checkSource(source);
    if (source.dtype !== dtype || source.shape.length !== shape.length) {
      const [first, other] = [sources[0], source].map((each) => each.dtype + formatShape(each.shape));
      fail('UNSUPPORTED', `its rows must agree in dtype and rank, but row 0 is ${first} and row ${row} is ${other}`);
    }
    const end = valueOffsets[row] + elementCount(source.shape);
    checkLimit('arrowValues', end, 'the number of values');
    valueOffsets[row + 1] = end;
  }
  const { size } = dtypeInfo(dtype);
  const bytes = newBytes(valueOffsets[length] * size);
  for (const [row, source] of sources.entries()) {
    writeSource(source, bytes.subarray(valueOffsets[row] * size, valueOffsets[row + 1] * size));
  }
  const child = elementsOf(dtype, tensorFromBytes(bytes, dtype, [valueOffsets[length]]).data);
  const type = new List(new Field('item', child.type, true));
  const lists = makeData({ type, length, nullCount: 0, valueOffsets, child });
  if (shape.length === 1) return { data: lists };

  const lengths = Int32Array.from(sources.flatMap((source) => source.shape));
  const shapes = fixedSizeLists(elementsOf('int32', lengths), length, shape.length);
  const storage = new Struct([new Field('data', lists.type, true), new Field('shape', shapes.type, true)]);
  const data = makeData({ type: storage, length, nullCount: 0, children: [lists, shapes] });
  return { data, metadata: extension(VARIABLE_SHAPE_TENSOR, {}) };
}

/**
 * A table with a column for each name, whose rows are a tensor's first axis or a list's members.
 * A contiguous tensor's column is a view on its data. Lists, bools and the tensors of a Batch are copied.
 *
 * @example
 * const bytes = tableToIPC(toColumns({ label: Int32Array.of(3, 1, 4) }));
 */
export function toColumns(input: BatchInput): Table {
  checkNoMeta(input, 'a table of columns');
  const entries = resolveBatch(input);
  const rowCounts = entries.map(([, value]) => (Array.isArray(value) ? value.length : value.shape[0]));
  const columns = entries.map(([name, value], place) =>
    within(`column ${quote(name)}`, () => {
      // Refuses a name that would change when the table is written.
      encodeUtf8(name);
      const storage = Array.isArray(value) ? listColumn(value) : denseColumn(value, !isBatch(input));
      if (rowCounts[place] === rowCounts[0]) return { name, ...storage };
      const first = `${quote(entries[0][0])} has ${rowCounts[0]}`;
      return fail('INVALID_ARGUMENT', `it has ${rowCounts[place]} rows, but ${first}`);
    }),
  );
  return tableOf(columns, rowCounts[0] ?? 0);
}
