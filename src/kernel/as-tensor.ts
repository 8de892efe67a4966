import { denseTensor, resolveInput, type Source } from '../tensor/input.js';
import type { Tensor, TensorInput } from '../tensor/types.js';
import { copyToTensor } from './contiguous.js';

/** A view where the input already lies in C order, and otherwise a copy. */
export function asTensor(input: TensorInput | Source): Tensor {
  const source = resolveInput(input);
  return denseTensor(source) ?? copyToTensor(source);
}
