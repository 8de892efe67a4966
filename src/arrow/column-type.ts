// Which Arrow types are tensors. https://arrow.apache.org/docs/format/CanonicalExtensions.html

import type { ArrowField, Extension } from '../arrow-ipc/schema.js';
import { decodeUtf8 } from '../bytes.js';
import { checkJsonSize } from '../codec/meta.js';
import { fail, quote } from '../errors.js';
import { checkLimit } from '../limits.js';
import { decodePickle } from '../pickle/decode.js';
import { Op } from '../pickle/opcodes.js';
import type { DType } from '../tensor/dtype.js';
import { checkShape, elementCount, formatShape } from '../tensor/shape.js';

/** Arrow's extension type for rows of one shape. */
export const FIXED_SHAPE_TENSOR = 'arrow.fixed_shape_tensor';
/** Arrow's extension type for rows that each have their own shape. */
export const VARIABLE_SHAPE_TENSOR = 'arrow.variable_shape_tensor';
const RAY_TENSOR = /^ray\.data\.arrow_tensor(_v2)?$/;
const RAY_VARIABLE_TENSOR = 'ray.data.arrow_variable_shaped_tensor';
const HUGGING_FACE_ARRAY = /^datasets\.features(\.features)?\.Array[2-5]DExtensionType$/;

/** Values of one shape, stored one after another. */
export interface Item {
  readonly dtype: DType;
  /** As stored. */
  readonly shape: readonly number[];
  /** Axis `i` of a value is stored axis `axes[i]`. */
  readonly axes: readonly number[];
  /** Where it is stored in lists of any length, the length that each level of them must have. */
  readonly listLengths: readonly number[];
}

export type ColumnType =
  /** An item a row, read as one tensor. */
  | { readonly kind: 'dense'; readonly item: Item }
  /** Lists of items, `depth` deep, read as a tensor a row. */
  | { readonly kind: 'list'; readonly item: Item; readonly depth: number }
  /** A tensor a row, with its shape beside it. Ray's have no order of axes. */
  | { readonly kind: 'variable'; readonly item: Item; readonly axes?: readonly number[] };

/** Whether each value is a list of any length. */
export const isList = ({ type, children }: ArrowField): boolean =>
  (type === 'list' || type === 'large_list') && children.length === 1;

/** Such as `list<float32>`, safe to print. */
export function describeType(field: ArrowField): string {
  const { type, dtype, listSize, extension, children } = field;
  if (extension) return `extension ${quote(extension.name)}`;
  if (!type.endsWith('list') || children.length !== 1) return dtype ?? type.replace('dense_', '');
  return `${type}<${describeType(children[0])}>${listSize === undefined ? '' : `[${listSize}]`}`;
}

/** An extension's metadata: JSON, or for Ray a pickle. */
function parseDetails({ name, details }: Extension): unknown {
  if (name.startsWith('ray.') && details[0] === '\ufffd') {
    fail('UNSUPPORTED', "apache-arrow has garbled its pickled shape; pass the file's bytes in place of a Table");
  }
  if (typeof details !== 'string' && details[0] === Op.PROTO) return decodePickle(details);
  const text = typeof details === 'string' ? details : decodeUtf8(details, `the metadata of ${quote(name)}`);
  checkJsonSize(text);
  try {
    return JSON.parse(text || '{}');
  } catch (cause) {
    return fail('BAD_DATA', `the metadata of ${name} is not JSON: ${quote(text)}`, cause);
  }
}

const detailsObject = (extension: Extension): Record<string | number, unknown> => Object(parseDetails(extension));

function checkAxes(permutation: unknown, rank: number): number[] {
  checkLimit('rank', rank, 'the number of axes');
  const inOrder = Array.from({ length: rank }, (_, axis) => axis);
  const axes = permutation ?? inOrder;
  if (Array.isArray(axes) && axes.length === rank && inOrder.every((axis) => axes.includes(axis))) return axes;
  return fail('BAD_DATA', `its permutation must name each of ${rank} axes once`);
}

/** The axes of several items, stacked. */
export const stackedAxes = (axes: readonly number[]): number[] => [0, ...axes.map((axis) => axis + 1)];

/** The number type of a field that is `depth` plain lists deep. */
function dtypeWithin(field: ArrowField, depth: number): DType | undefined {
  if (depth === 0) return field.dtype;
  const [child] = field.children;
  return isList(field) && !child.extension ? dtypeWithin(child, depth - 1) : undefined;
}

function itemInLists(field: ArrowField, shape: number[], listLengths: number[]): Item | undefined {
  const dtype = dtypeWithin(field, listLengths.length);
  return dtype && { dtype, shape, axes: checkAxes(undefined, shape.length), listLengths };
}

/** The shape of a Hugging Face array, whose first length is null where it varies by row. */
function huggingFaceShape(extension: Extension): { varies: boolean; lengths: number[] } {
  const shape = detailsObject(extension)[0];
  const varies = Array.isArray(shape) && shape[0] === null;
  return { varies, lengths: checkShape(varies ? shape.slice(1) : shape, 'BAD_DATA') };
}

function extensionItem(field: ArrowField, extension: Extension): Item | undefined {
  if (RAY_TENSOR.test(extension.name)) {
    const shape = checkShape(parseDetails(extension), 'BAD_DATA');
    return itemInLists(field, shape, [elementCount(shape)]);
  }
  if (HUGGING_FACE_ARRAY.test(extension.name)) {
    const { varies, lengths } = huggingFaceShape(extension);
    return varies ? undefined : itemInLists(field, lengths, lengths);
  }
  const stored = extension.name === FIXED_SHAPE_TENSOR ? itemOf({ ...field, extension: undefined }) : undefined;
  if (stored?.shape.length !== 1) return undefined;
  const details = detailsObject(extension);
  const shape = checkShape(details.shape, 'BAD_DATA');
  if (elementCount(shape) !== stored.shape[0]) {
    const takes = `its shape ${formatShape(shape)} takes ${elementCount(shape)} values`;
    fail('BAD_DATA', `${takes}, but a row has ${stored.shape[0]}`);
  }
  return { ...stored, shape, axes: checkAxes(details.permutation, shape.length) };
}

function itemOf(field: ArrowField): Item | undefined {
  const { type, dtype, listSize = 0, extension, children } = field;
  if (extension) return extensionItem(field, extension);
  if (dtype) return { dtype, shape: [], axes: [], listLengths: [] };
  const inner = type === 'fixed_size_list' && children.length === 1 ? itemOf(children[0]) : undefined;
  return inner && { ...inner, shape: [listSize, ...inner.shape], axes: stackedAxes(inner.axes) };
}

/** A struct of each row's elements and its shape. */
function variableType({ type, children }: ArrowField, extension: Extension): ColumnType | undefined {
  if (type !== 'struct' || children.length !== 2 || !isList(children[0])) return undefined;
  const item = itemOf(children[0].children[0]);
  if (item?.shape.length !== 0) return undefined;
  if (extension.name === RAY_VARIABLE_TENSOR) {
    return dtypeWithin(children[1], 1) === 'int64' ? { kind: 'variable', item } : undefined;
  }
  const lengths = itemOf(children[1]);
  if (lengths?.dtype !== 'int32' || lengths.shape.length !== 1 || children[1].extension) return undefined;
  return { kind: 'variable', item, axes: checkAxes(detailsObject(extension).permutation, lengths.shape[0]) };
}

function findType(field: ArrowField): ColumnType | undefined {
  const { extension, children } = field;
  if (extension?.name === VARIABLE_SHAPE_TENSOR || extension?.name === RAY_VARIABLE_TENSOR) {
    return variableType(field, extension);
  }
  const whole = itemOf(field);
  if (whole) return { kind: 'dense', item: whole };
  if (!isList(field)) return undefined;
  if (extension) {
    const shape = HUGGING_FACE_ARRAY.test(extension.name) ? huggingFaceShape(extension) : undefined;
    const item = shape?.varies ? itemInLists(children[0], shape.lengths, shape.lengths) : undefined;
    return item && { kind: 'list', item, depth: 1 };
  }
  const inner = findType(children[0]);
  if (!inner || inner.kind === 'variable') return undefined;
  return { kind: 'list', item: inner.item, depth: inner.kind === 'list' ? inner.depth + 1 : 1 };
}

/** How a column is read as tensors. Any other type is refused. */
export function columnTypeOf(field: ArrowField): ColumnType {
  return findType(field) ?? fail('UNSUPPORTED', `its type, ${describeType(field)}, is not a tensor`);
}
