// The words in which the terminal and the page describe what a file holds.
import { formatShape } from '../tensor/shape.js';
import type { Opened, TensorField } from './model.js';
import type { Position } from './stats.js';
import { counted, formatBytes } from './text.js';

/** Such as "LMDB dataset, 1,200 records, 3.10 GB". */
export function describeFile(
  { description, unit }: Pick<Opened, 'description' | 'unit'>,
  count: number,
  byteLength: number | undefined,
): string {
  const size = Number.isFinite(byteLength) && formatBytes(byteLength as number);
  return [description, unit && counted(count, unit), size].filter(Boolean).join(', ');
}

/** A field's dtype, or "mixed" for a list whose members differ. */
export function dtypeText({ tensors }: TensorField): string {
  const dtypes = new Set(tensors.map(({ dtype }) => dtype));
  return dtypes.size > 1 ? 'mixed' : (tensors[0]?.dtype ?? 'list');
}

/** A list is its length and its members' shape, with ? where they differ: "3 × [?, 4]". */
export function shapeText({ list, tensors }: TensorField): string {
  if (tensors.length === 0) return 'empty';
  const { shape } = tensors[0];
  if (!list) return formatShape(shape);
  const sameRank = tensors.every((tensor) => tensor.shape.length === shape.length);
  const shared = shape.map((length, axis) => (tensors.every((tensor) => tensor.shape[axis] === length) ? length : '?'));
  return `${tensors.length} × ${formatShape(sameRank ? shared : ['…'])}`;
}

/** An element's index as it is reported. In a list, the member's place comes first. */
export const fullIndex = ({ member, index }: Position, isList: boolean): number[] =>
  isList ? [member, ...index] : index;
