import { fail } from '../errors.js';
import { dtypeInfo } from '../tensor/dtype.js';
import type { Source } from '../tensor/input.js';
import { bytesOf } from '../tensor/raw.js';
import { writeRegion } from '../tensor/recipe.js';
import { wholeRegion } from '../tensor/region.js';
import { cStrides, formatShape } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import { TensorWriter } from './tensor-writer.js';

/** Fills the box of `tensor` that starts at `origin` and has the source's shape. */
export function writeBox(tensor: Tensor, origin: readonly number[], source: Source): void {
  const { dtype, shape } = tensor;
  const fits = shape.every((length, axis) => origin[axis] >= 0 && origin[axis] + source.shape[axis] <= length);
  if (!fits || source.dtype !== dtype || source.shape.length !== shape.length) {
    const box = `${source.dtype}${formatShape(source.shape)} at ${formatShape(origin)}`;
    fail('INVALID_ARGUMENT', `${box} does not fit in ${dtype}${formatShape(shape)}`);
  }
  if (source.shape.includes(0)) return;
  const strides = cStrides(shape);
  const at = origin.reduce((sum, index, axis) => sum + index * strides[axis], 0);
  const writer = new TensorWriter(bytesOf(tensor), dtypeInfo(dtype), shape, tensor.data);
  writeRegion(source, wholeRegion(writer, source.shape, strides, at));
}
