// Which Arrow types are tensors. https://arrow.apache.org/docs/format/CanonicalExtensions.html

import type { ArrowField, Extension } from '../arrow-ipc/schema.js';
import { checkJsonSize } from '../codec/meta.js';
import { fail, quote } from '../errors.js';
import { checkLimit } from '../limits.js';
import type { DType } from '../tensor/dtype.js';
import { checkShape, elementCount, formatShape } from '../tensor/shape.js';

export const FIXED_SHAPE_TENSOR = 'arrow.fixed_shape_tensor';
export const VARIABLE_SHAPE_TENSOR = 'arrow.variable_shape_tensor';

/** Values of one shape, stored one after another. */
export interface Item {
  readonly dtype: DType;
  /** As stored. */
  readonly shape: readonly number[];
  /** Axis `i` of a value is stored axis `axes[i]`. */
  readonly axes: readonly number[];
}

export type ColumnType =
  /** An item a row, read as one tensor. */
  | { readonly kind: 'dense'; readonly item: Item }
  /** Any number of items a row, read as a tensor a row. */
  | { readonly kind: 'list'; readonly item: Item }
  /** A tensor a row, with its shape beside it. */
  | { readonly kind: 'variable'; readonly dtype: DType; readonly axes: readonly number[] };

const isList = ({ type, children }: ArrowField): boolean =>
  (type === 'list' || type === 'large_list') && children.length === 1;

/** Such as `list<float32>`, safe to print. */
export function describeType(field: ArrowField): string {
  const { type, dtype, listSize, extension, children } = field;
  if (extension) return `extension ${quote(extension.name)}`;
  if (!type.endsWith('list') || children.length !== 1) return dtype ?? type.replace('dense_', '');
  return `${type}<${describeType(children[0])}>${listSize === undefined ? '' : `[${listSize}]`}`;
}

function parseDetails({ name, details }: Extension): { shape?: unknown; permutation?: unknown } {
  checkJsonSize(details);
  try {
    return Object(JSON.parse(details || '{}'));
  } catch (cause) {
    return fail('BAD_DATA', `the metadata of ${name} is not JSON: ${quote(details)}`, cause);
  }
}

function checkAxes(permutation: unknown, rank: number): number[] {
  checkLimit('rank', rank, 'the number of axes');
  const inOrder = Array.from({ length: rank }, (_, axis) => axis);
  const axes = permutation ?? inOrder;
  if (Array.isArray(axes) && axes.length === rank && inOrder.every((axis) => axes.includes(axis))) return axes;
  return fail('BAD_DATA', `its permutation must name each of ${rank} axes once`);
}

/** The axes of several items, stacked. */
export const stackedAxes = (axes: readonly number[]): number[] => [0, ...axes.map((axis) => axis + 1)];

function itemOf(field: ArrowField): Item | undefined {
  const { type, dtype, listSize = 0, extension, children } = field;
  if (dtype && !extension) return { dtype, shape: [], axes: [] };
  const inner = type === 'fixed_size_list' && children.length === 1 ? itemOf(children[0]) : undefined;
  if (!inner) return undefined;
  if (!extension) return { dtype: inner.dtype, shape: [listSize, ...inner.shape], axes: stackedAxes(inner.axes) };
  if (extension.name !== FIXED_SHAPE_TENSOR || inner.shape.length > 0) return undefined;
  const details = parseDetails(extension);
  const shape = checkShape(details.shape, 'BAD_DATA');
  if (elementCount(shape) !== listSize) {
    fail('BAD_DATA', `its shape ${formatShape(shape)} takes ${elementCount(shape)} values, but a row has ${listSize}`);
  }
  return { dtype: inner.dtype, shape, axes: checkAxes(details.permutation, shape.length) };
}

function variableType({ type, children }: ArrowField, extension: Extension): ColumnType | undefined {
  if (type !== 'struct' || children.length !== 2 || !isList(children[0])) return undefined;
  const element = itemOf(children[0].children[0]);
  const lengths = itemOf(children[1]);
  if (element?.shape.length !== 0 || lengths?.dtype !== 'int32' || lengths.shape.length !== 1) return undefined;
  const axes = checkAxes(parseDetails(extension).permutation, lengths.shape[0]);
  return { kind: 'variable', dtype: element.dtype, axes };
}

function findType(field: ArrowField): ColumnType | undefined {
  if (field.extension?.name === VARIABLE_SHAPE_TENSOR) return variableType(field, field.extension);
  const kind = isList(field) && !field.extension ? 'list' : 'dense';
  const item = itemOf(kind === 'list' ? field.children[0] : field);
  return item && { kind, item };
}

export function columnTypeOf(field: ArrowField): ColumnType {
  return findType(field) ?? fail('UNSUPPORTED', `its type, ${describeType(field)}, is not a tensor`);
}
