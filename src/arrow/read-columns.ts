import { concatBytes, copyOf, newBytes } from '../bytes.js';
import type { CopyMode } from '../codec/parts.js';
import { describeValue, fail, quote, TensorwireError, withContext } from '../errors.js';
import { type CopyOptions, copyMode } from '../io/stored-tensor.js';
import { contiguous } from '../kernel/contiguous.js';
import { checkLimit } from '../limits.js';
import { type DType, dtypeInfo } from '../tensor/dtype.js';
import { tensorMap } from '../tensor/fixed-map.js';
import { swapBytes, tensorFromBytes } from '../tensor/from-bytes.js';
import { checkShape, elementCount } from '../tensor/shape.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import type { Tensor } from '../tensor/types.js';
import { permute } from '../tensor/views.js';
import {
  type ArrowArray,
  type ArrowSource,
  arraysOf,
  bitsBetween,
  bytesBetween,
  checkValues,
  findColumns,
  offsetsBetween,
  rowCountOf,
  Slot,
} from './array.js';
import { type ColumnType, columnTypeOf, type Item, stackedAxes } from './column-type.js';
import type { InflateOptions } from './ipc-source.js';

export interface FromColumnsOptions extends CopyOptions, InflateOptions {
  /** The columns to read, in this order. By default, all. */
  columns?: readonly string[];
}

function mustCopy(copy: CopyMode, reason: string): void {
  if (copy === 'never') fail('COPY_REQUIRED', `it ${reason}, so it cannot be a view`);
}

function unpackBits(array: ArrowArray, start: number, end: number): Uint8Array {
  const bitAt = bitsBetween(array, Slot.values, start, end);
  const bytes = newBytes(end - start);
  for (let i = 0; i < bytes.length; i++) bytes[i] = bitAt(start + i);
  return bytes;
}

/** The elements of the items from `start` up to `end`, as aligned little-endian bytes. */
function readElements(array: ArrowArray, start: number, end: number, copy: CopyMode): Uint8Array {
  checkValues(array, start, end);
  const { listSize, dtype } = array.field;
  if (listSize !== undefined) return readElements(array.children[0], start * listSize, end * listSize, copy);
  if (start === end) return new Uint8Array(0);
  if (dtype === 'bool') {
    mustCopy(copy, 'is packed as bits');
    return unpackBits(array, start, end);
  }
  if (array.compressed) mustCopy(copy, 'is compressed');
  const { name, size } = dtypeInfo(dtype);
  const bytes = bytesBetween(array, Slot.values, start * size, end * size);
  if (array.bigEndian) mustCopy(copy, 'is big-endian');
  if (array.bigEndian) return swapBytes(bytes, name);
  if (bytes.byteOffset % size === 0) return copy === 'always' ? copyOf(bytes) : bytes;
  mustCopy(copy, `is not aligned to ${size} bytes`);
  return copyOf(bytes);
}

function arrange(bytes: Uint8Array, { dtype, shape, axes }: Item, copy: CopyMode): Tensor {
  const stored = tensorFromBytes(bytes, dtype, shape);
  if (axes.every((axis, place) => axis === place)) return stored;
  mustCopy(copy, 'is stored with its axes permuted');
  return contiguous(permute(stored, axes));
}

function stacked({ dtype, shape, axes }: Item, count: number): Item {
  return { dtype, shape: [count, ...shape], axes: stackedAxes(axes) };
}

function readDense(arrays: ArrowArray[], item: Item, copy: CopyMode): Tensor {
  const isJoined = arrays.length > 1;
  if (isJoined) mustCopy(copy, `lies in ${arrays.length} record batches`);
  const parts = arrays.map((array) => readElements(array, 0, array.length, isJoined ? 'auto' : copy));
  const rowCount = arrays.reduce((sum, { length }) => sum + length, 0);
  return arrange(parts.length === 1 ? parts[0] : concatBytes(parts), stacked(item, rowCount), copy);
}

/** A tensor for each row of a list array. `rowItem` gives a row's form from its length and its place. */
function readRows(
  lists: ArrowArray,
  rowCount: number,
  itemBytes: number,
  rowItem: (length: number, row: number) => Item,
  copy: CopyMode,
): Tensor[] {
  const offsets = offsetsBetween(lists, 0, rowCount);
  const [first] = offsets;
  const bytes = readElements(lists.children[0], first, offsets[rowCount], copy);
  return Array.from({ length: rowCount }, (_, row) => {
    const [start, end] = [offsets[row] - first, offsets[row + 1] - first];
    return arrange(bytes.subarray(start * itemBytes, end * itemBytes), rowItem(end - start, row), copy);
  });
}

function readVariable(array: ArrowArray, dtype: DType, axes: readonly number[], copy: CopyMode): Tensor[] {
  const rank = axes.length;
  const [lists, shapes] = array.children;
  checkValues(array, 0, array.length);
  const lengths = tensorFromBytes(readElements(shapes, 0, array.length, 'auto'), 'int32', [array.length, rank]).data;
  const rowItem = (length: number, row: number): Item => {
    const shape = checkShape(lengths.subarray(row * rank, (row + 1) * rank), 'BAD_DATA');
    if (elementCount(shape) === length) return { dtype, shape, axes };
    return fail('BAD_DATA', `the shape of one row takes ${elementCount(shape)} values, but the row has ${length}`);
  };
  return readRows(lists, array.length, dtypeInfo(dtype).size, rowItem, copy);
}

function readColumn(arrays: ArrowArray[], type: ColumnType, copy: CopyMode): Tensor | Tensor[] {
  if (type.kind === 'dense') return readDense(arrays, type.item, copy);
  if (type.kind === 'variable') return arrays.flatMap((array) => readVariable(array, type.dtype, type.axes, copy));
  const { item } = type;
  const itemBytes = elementCount(checkShape(item.shape, 'BAD_DATA')) * dtypeInfo(item.dtype).size;
  return arrays.flatMap((array) => readRows(array, array.length, itemBytes, (length) => stacked(item, length), copy));
}

function refuseColumn(error: unknown, name: string): unknown {
  if (!(error instanceof TensorwireError) || error.code !== 'UNSUPPORTED')
    return withContext(error, `column ${quote(name)}`);
  const cure = name === '_buffer' ? 'readArrow and fromTable read packed batches' : '`columns` picks the others';
  return new TensorwireError(error.code, `column ${quote(name)}: ${error.message}; ${cure}`);
}

export function readColumns(source: ArrowSource, options: FromColumnsOptions): TensorMap {
  const copy = copyMode(options.copy);
  const { columns = source.fields.map(({ name }) => name) } = options;
  if (!Array.isArray(columns)) fail('INVALID_ARGUMENT', `columns must be an array; got ${describeValue(columns)}`);
  const places = findColumns(source, columns);
  if (new Set(places).size < places.length) fail('INVALID_ARGUMENT', 'columns names the same column twice');
  const rowCount = rowCountOf(source);
  let tensorCount = 0;
  return tensorMap(
    places.map((place) => {
      const field = source.fields[place];
      try {
        const type = columnTypeOf(field);
        tensorCount += type.kind === 'dense' ? 1 : rowCount;
        checkLimit('tensors', tensorCount, 'the number of tensors');
        return [field.name, readColumn(arraysOf(source, place), type, copy)];
      } catch (error) {
        throw refuseColumn(error, field.name);
      }
    }),
  );
}
