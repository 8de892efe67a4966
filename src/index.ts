export { type ErrorCode, TensorwireError } from './errors.js';
export { useModule } from './kernel/module.js';
export type { DType } from './tensor/dtype.js';
export { tensor } from './tensor/input.js';
export type { TensorMap } from './tensor/tensor-map.js';
export type { BatchInput, Json, Recipe, Tensor, TensorInput, TensorView } from './tensor/types.js';
