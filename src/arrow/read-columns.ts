// Reads ordinary Arrow columns as tensors.
import { concatBytes } from '../bytes.js';
import { type CopyMode, copyMode, mustCopy } from '../codec/copy-mode.js';
import { describeValue, fail, quote, TensorwireError, withContext } from '../errors.js';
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
import { type ArrowArray, type ArrowSource, arraysOf, findColumns, rowCountOf } from './array.js';
import { type ColumnType, columnTypeOf, type Item, stackedAxes } from './column-type.js';
import { type ElementOptions, readElements } from './elements.js';
import type { InflateOptions } from './ipc-source.js';
import { type RowForm, rowForms } from './row-forms.js';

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
  if (!(error instanceof TensorwireError) || error.code !== 'UNSUPPORTED')
    return withContext(error, `column ${quote(name)}`);
  const cure = name === '_buffer' ? 'readArrow and fromTable read packed batches' : '`columns` picks the others';
  return new TensorwireError(error.code, `column ${quote(name)}: ${error.message}; ${cure}`);
}

/** The chosen columns, with all record batches joined. */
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
        return [field.name, readColumn(arraysOf(source, place), type, { copy, nullIsNaN: source.nullIsNaN })];
      } catch (error) {
        throw refuseColumn(error, field.name);
      }
    }),
  );
}
