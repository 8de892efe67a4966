// Finds the shape of each row in a column whose rows differ, without reading their elements.
import { fail } from '../errors.js';
import { checkLimit } from '../limits.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { checkShape, elementCount } from '../tensor/shape.js';
import { type ArrowArray, checkValues, eachExtent } from './array.js';
import { type ColumnType, stackedAxes } from './column-type.js';
import { listSpan, readElements } from './elements.js';

/** A row's shape as stored. Axis `i` of its tensor is stored axis `axes[i]`. */
export interface RowForm {
  readonly shape: readonly number[];
  readonly axes?: readonly number[];
}

/** The form of each row, and the array whose values from `start` up to `end` are the rows' items. */
export interface RowForms {
  forms: RowForm[];
  items: ArrowArray;
  start: number;
  end: number;
}

/** The lengths of `depth` levels of lists beneath one row, which must be the same throughout each level. */
function nestedLengths(lists: ArrowArray, start: number, end: number, depth: number): number[] {
  if (depth === 0) return [];
  const { from, to, least, most } = listSpan(lists, start, end);
  if (least !== most) fail('UNSUPPORTED', `a row has lists of ${least} and of ${most} values, so it is not a tensor`);
  return [least, ...nestedLengths(lists.children[0], from, to, depth - 1)];
}

/** The shape that a column of shapes states for one row. */
function statedShape(shapes: ArrowArray, row: number): number[] {
  const { listSize } = shapes.field;
  const rank = listSize ?? listSpan(shapes, row, row + 1).least;
  checkLimit('rank', rank, 'the number of axes');
  const bytes = readElements(shapes, row, row + 1, [rank], { copy: 'auto' });
  const { data } = tensorFromBytes(bytes, listSize === undefined ? 'int64' : 'int32', [rank]);
  return checkShape(Array.from<number | bigint, number>(data, Number), 'BAD_DATA');
}

/** Reads the forms from the offsets and the stated shapes of one array. */
export function rowForms(array: ArrowArray, type: ColumnType): RowForms {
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
    if (type.kind !== 'variable') {
      forms.push({
        shape: [to - from, ...nestedLengths(lists.children[0], from, to, depth - 1), ...type.item.shape],
        axes,
      });
      return;
    }
    const shape = statedShape(array.children[1], forms.length);
    if (elementCount(shape) !== to - from) {
      fail('BAD_DATA', `the shape of one row takes ${elementCount(shape)} values, but the row has ${to - from}`);
    }
    forms.push({ shape, axes: type.axes });
  });
  return { forms, items, start, end };
}
