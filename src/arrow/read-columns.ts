// Reads ordinary Arrow columns as tensors. Where rows differ in shape, their forms are found without their elements.

import { concatBytes } from '../bytes.js';
import { type CopyMode, copyMode, mustCopy } from '../codec/copy-mode.js';
import { describeValue, fail, quote, TensorwireError, withContext } from '../errors.js';
import { hasCode } from '../io/range-reader.js';
import type { CopyOptions } from '../io/stored-tensor.js';
import { contiguous } from '../kernel/contiguous.js';
import { checkLimit } from '../limits.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { tensorMap } from '../tensor/fixed-map.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { checkShape, elementCount } from '../tensor/shape.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import type { Tensor } from '../tensor/types.js';
import { permute } from '../tensor/views.js';
import {
  type ArrowArray,
  type ArrowSource,
  arraysOf,
  checkValues,
  eachExtent,
  findColumns,
  rowCountOf,
} from './array.js';
import { type ColumnType, columnTypeOf, type Item, stackedAxes } from './column-type.js';
import { type ElementOptions, listSpan, readElements } from './elements.js';
import type { InflateOptions } from './ipc-source.js';

/** A row's shape as stored. Axis `i` of its tensor is stored axis `axes[i]`. */
interface RowForm {
  readonly shape: readonly number[];
  readonly axes?: readonly number[];
}

/** The lengths of `depth` levels of lists beneath one row, which must be the same throughout each level. */
function nestedLengths(lists: ArrowArray, start: number, end: number, depth: number): number[] {
  if (depth === 0) return [];
  const { from, to, least, most } = listSpan(lists, start, end);
  if (least !== most) fail('UNSUPPORTED', `a row has lists of ${least} and of ${most} values, so it is not a tensor`);
  return [least, ...nestedLengths(lists.children[0], from, to, depth - 1)];
}

/** The shape that a column of shapes states for one row, which has `count` values. */
function statedShape(shapes: ArrowArray, row: number, count: number): number[] {
  const { listSize } = shapes.field;
  const rank = listSize ?? listSpan(shapes, row, row + 1).least;
  checkLimit('rank', rank, 'the number of axes');
  const bytes = readElements(shapes, row, row + 1, [rank], { copy: 'auto' });
  const { data } = tensorFromBytes(bytes, listSize === undefined ? 'int64' : 'int32', [rank]);
  const shape = checkShape(Array.from<number | bigint, number>(data, Number), 'BAD_DATA');
  if (elementCount(shape) === count) return shape;
  return fail('BAD_DATA', `the shape of one row takes ${elementCount(shape)} values, but the row has ${count}`);
}

/** The form of each row, read from offsets and stated shapes, and the array that has the rows' items from `start` to `end`. */
export function rowForms(array: ArrowArray, type: ColumnType) {
  const rowCount = array.length;
  checkValues(array, 0, rowCount);
  const lists = type.kind === 'variable' ? array.children[0] : array;
  const depth = type.kind === 'list' ? type.depth : 1;
  let { axes } = type.item;
  let [items, start, end] = [lists, 0, rowCount];
  for (let level = 0; level < depth; level++) {
    ({ from: start, to: end } = listSpan(items, start, end));
    [items] = items.children;
    axes = stackedAxes(axes);
  }
  if (end > items.length) fail('BAD_DATA', `expected an Arrow array of ${end} values or more; got ${items.length}`);
  const forms: RowForm[] = [];
  eachExtent(lists, 0, rowCount, (from, to) => {
    if (type.kind === 'variable') {
      forms.push({ shape: statedShape(array.children[1], forms.length, to - from), axes: type.axes });
    } else {
      const inner = nestedLengths(lists.children[0], from, to, depth - 1);
      forms.push({ shape: [to - from, ...inner, ...type.item.shape], axes });
    }
  });
  return { forms, items, start, end };
}

export interface FromColumnsOptions extends CopyOptions, InflateOptions {
  /** The columns to read, in this order. By default, all. */
  columns?: readonly string[];
}

function arrange(bytes: Uint8Array, { dtype }: Item, { shape, axes }: RowForm, copy: CopyMode): Tensor {
  const stored = tensorFromBytes(bytes, dtype, shape);
  if (!axes || axes.every((axis, place) => axis === place)) return stored;
  mustCopy(copy, 'it', 'is stored with its axes permuted');
  return contiguous(permute(stored, axes));
}

function readDense(arrays: ArrowArray[], item: Item, options: ElementOptions): Tensor {
  const isJoined = arrays.length > 1 && mustCopy(options.copy, 'it', `lies in ${arrays.length} record batches`);
  const partOptions = isJoined ? { ...options, copy: 'auto' as const } : options;
  const parts = arrays.map((array) => readElements(array, 0, array.length, item.listLengths, partOptions));
  const rowCount = arrays.reduce((sum, { length }) => sum + length, 0);
  const form = { shape: [rowCount, ...item.shape], axes: stackedAxes(item.axes) };
  return arrange(parts.length === 1 ? parts[0] : concatBytes(parts), item, form, options.copy);
}

/** A tensor for each row. The rows' items follow each other, so they are read in one go. */
function readRows(array: ArrowArray, type: ColumnType, options: ElementOptions): Tensor[] {
  const { item } = type;
  const { forms, items, start, end } = rowForms(array, type);
  const bytes = readElements(items, start, end, item.listLengths, options);
  let at = 0;
  return forms.map((form) => {
    const from = at;
    at += elementCount(checkShape(form.shape, 'BAD_DATA')) * dtypeInfo(item.dtype).size;
    return arrange(bytes.subarray(from, at), item, form, options.copy);
  });
}

/** The tensor of a dense column, or the tensors of any other, from its arrays. */
export function readColumn(arrays: ArrowArray[], type: ColumnType, options: ElementOptions): Tensor | Tensor[] {
  if (type.kind === 'dense') return readDense(arrays, type.item, options);
  return arrays.flatMap((array) => readRows(array, type, options));
}

function refuseColumn(error: unknown, name: string): unknown {
  if (!hasCode(error, 'UNSUPPORTED')) return withContext(error, `column ${quote(name)}`);
  const cure = name === '_buffer' ? 'readArrow and fromTable read packed batches' : '`columns` picks the others';
  return new TensorwireError(error.code, `column ${quote(name)}: ${error.message}; ${cure}`);
}

/** The chosen columns, with all record batches joined. */
export function readColumns(source: ArrowSource, options: FromColumnsOptions): TensorMap {
  const copy = copyMode(options.copy);
  const { columns = source.fields.map(({ name }) => name) } = options;
  if (!Array.isArray(columns)) fail('INVALID_ARGUMENT', `columns must be an array; got ${describeValue(columns)}`);
  const places = findColumns(source.fields, columns);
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
        return [field.name, readColumn(arraysOf(source, place), type, { copy, nullIsNaN: source.nullIsNaN })];
      } catch (error) {
        throw refuseColumn(error, field.name);
      }
    }),
  );
}
