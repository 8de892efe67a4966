import { newBytes } from '../bytes.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { denseData, resolveInput, type Source } from '../tensor/input.js';
import { byteLengthOf } from '../tensor/raw.js';
import type { Tensor, TensorInput } from '../tensor/types.js';
import type { DTypeOf } from '../tensor/views.js';
import { writeSource } from './write.js';

function copyToTensor(source: Source): Tensor {
  const bytes = newBytes(byteLengthOf(source));
  writeSource(source, bytes);
  const { dtype, shape } = source;
  return { dtype, shape: shape.slice(), data: new (dtypeInfo(dtype).array)(bytes.buffer) } as Tensor;
}

/** Runs a view or a recipe. The result is always a new copy in ordinary memory. */
export function contiguous<T extends TensorInput>(input: T): Tensor<DTypeOf<T>> {
  return copyToTensor(resolveInput(input)) as Tensor<DTypeOf<T>>;
}

/** A view where the input already lies in C order, and otherwise a copy. */
export function asTensor(input: TensorInput | Source): Tensor {
  const source = resolveInput(input);
  const data = denseData(source);
  return data ? ({ dtype: source.dtype, shape: source.shape.slice(), data } as Tensor) : copyToTensor(source);
}
