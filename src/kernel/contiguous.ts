import { newBytes } from '../bytes.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { resolveInput, type Source } from '../tensor/input.js';
import { byteLengthOf } from '../tensor/raw.js';
import type { Tensor, TensorInput } from '../tensor/types.js';
import type { DTypeOf } from '../tensor/views.js';
import { writeSource } from './write.js';

export function copyToTensor(source: Source): Tensor {
  const bytes = newBytes(byteLengthOf(source));
  writeSource(source, bytes);
  const { dtype, shape } = source;
  return { dtype, shape: shape.slice(), data: new (dtypeInfo(dtype).array)(bytes.buffer) } as Tensor;
}

/** Runs a view or a recipe. The result is always a new copy in ordinary memory. */
export function contiguous<T extends TensorInput>(input: T): Tensor<DTypeOf<T>> {
  return copyToTensor(resolveInput(input)) as Tensor<DTypeOf<T>>;
}
