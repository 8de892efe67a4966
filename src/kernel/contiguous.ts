import { isShared } from '../bytes.js';
import { describeValue, fail, within } from '../errors.js';
import { warnUnknownOptions } from '../options.js';
import { dtypeInfo, type TypedArray } from '../tensor/dtype.js';
import { denseData, resolveInput, tensorLike } from '../tensor/input.js';
import { bytesOf, newArray } from '../tensor/raw.js';
import { FusedRecipe, type Source } from '../tensor/recipe.js';
import { elementCount, formatShape, sameShape } from '../tensor/shape.js';
import type { Tensor, TensorInput } from '../tensor/types.js';
import type { DTypeOf } from '../tensor/views.js';
import { writeSource } from './write.js';

export interface ContiguousOptions {
  /** Where to write the result: a typed array of exactly its length, or a Tensor of its dtype and shape. */
  into?: ArrayBufferView | Tensor;
}

const OPTIONS = ['into'] as const;

/** Runs a source into a new Tensor in ordinary memory. */
export function copyToTensor(source: Source): Tensor {
  const info = dtypeInfo(source.dtype);
  const data = newArray(info, elementCount(source.shape) * info.lanes);
  writeSource(source, bytesOf({ data }), data);
  return tensorLike(source, data);
}

/** The caller's array, checked against the result, as the dtype's own array type. */
function arrayFor({ dtype, shape }: Source, into: unknown): TypedArray {
  const given = resolveInput(ArrayBuffer.isView(into) ? { data: into, shape, dtype } : into);
  const data = given.dtype === dtype && sameShape(given.shape, shape) ? denseData(given) : undefined;
  const got = given instanceof FusedRecipe ? describeValue(given) : `${given.dtype}${formatShape(given.shape)}`;
  return data ?? fail('INVALID_ARGUMENT', `expected ${dtype}${formatShape(shape)} in C order with no gaps; got ${got}`);
}

/** Whether a source may read these bytes. Two shared buffers can be one memory. */
function reads(source: Source, bytes: Uint8Array): boolean {
  if (source instanceof FusedRecipe) return source.sources.some((inner) => reads(inner, bytes));
  const { data } = source;
  const { buffer } = bytes;
  if (data.buffer !== buffer && !(isShared(buffer) && isShared(data.buffer))) return false;
  return data.byteOffset < bytes.byteOffset + bytes.length && bytes.byteOffset < data.byteOffset + data.byteLength;
}

/**
 * Runs a view or a recipe, and gives a Tensor in C order. It lies in new, ordinary memory, or with `into` in the
 * caller's array, which may also be one of the sources. A number in place of the options is ignored, so that
 * `views.map(contiguous)` works and keeps its dtype, which with overloads it would not.
 *
 * @example
 * const planes = contiguous(permute(image, [2, 0, 1]), { into: reused });
 */
export function contiguous<T extends TensorInput>(input: T, options?: ContiguousOptions | number): Tensor<DTypeOf<T>>;
export function contiguous(input: TensorInput, options?: ContiguousOptions | number): Tensor {
  const source = resolveInput(input);
  const { into } = warnUnknownOptions('contiguous', options as ContiguousOptions, OPTIONS);
  if (into === undefined) return copyToTensor(source);
  const data = within('into', () => arrayFor(source, into));
  const bytes = bytesOf({ data });
  if (reads(source, bytes)) bytes.set(bytesOf(copyToTensor(source)));
  else writeSource(source, bytes, data);
  return tensorLike(source, data);
}
