import { fail } from '../errors.js';
import { dtypeInfo } from '../tensor/dtype.js';
import type { Source } from '../tensor/input.js';
import { bytesOf } from '../tensor/raw.js';
import { writeAllStrided } from '../tensor/recipe.js';
import { cStrides, formatShape, offsetAt } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import { instanceOf } from './instance.js';
import { TensorWriter } from './tensor-writer.js';

/** Fills the box of `tensor` that starts at `origin` and has the source's shape. */
export function writeBox(tensor: Tensor, origin: readonly number[], source: Source): void {
  const { dtype, shape } = tensor;
  const fits = shape.every((length, axis) => origin[axis] >= 0 && origin[axis] + source.shape[axis] <= length);
  if (!fits || source.dtype !== dtype || source.shape.length !== shape.length) {
    const box = `${source.dtype}${formatShape(source.shape)} at ${formatShape(origin)}`;
    fail('INVALID_ARGUMENT', `${box} does not fit in ${dtype}${formatShape(shape)}`);
  }
  const strides = cStrides(shape);
  const { data } = tensor;
  const writer = new TensorWriter(bytesOf(tensor), data, instanceOf(data.buffer), dtypeInfo(dtype), shape);
  writeAllStrided(source, writer, offsetAt(origin, strides), strides);
}
