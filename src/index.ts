export type { Bytes } from './bytes.js';
export type { Batch } from './codec/batch.js';
export { allocate, type Codec, type CodecOptions, createCodec, decode, encode, encodeBytes } from './codec/codec.js';
export type { DecodeOptions } from './codec/decode-options.js';
export type { AllocateOptions, BatchSpec, EncodeOptions, TensorSpec } from './codec/encode.js';
export {
  type Batches,
  type DecodeStreamOptions,
  decodeStream,
  type EncodeStreamOptions,
  encodeStream,
} from './codec/stream.js';
export { type ErrorCode, TensorwireError } from './errors.js';
export type { ContiguousOptions } from './kernel/contiguous.js';
export { contiguous } from './kernel/contiguous.js';
export { fromArray, type NestedInput } from './kernel/from-array.js';
export { useModule } from './kernel/module.js';
export type { PoolStats } from './kernel/pool.js';
export { type Indices, take } from './kernel/take.js';
export { type NestedArray, toArray } from './kernel/to-array.js';
export { type CastOptions, cast } from './tensor/cast.js';
export { concat } from './tensor/concat.js';
export type { DType } from './tensor/dtype.js';
export { tensor } from './tensor/input.js';
export { type PadOptions, type PadWidth, pad } from './tensor/pad.js';
export { fromBytes } from './tensor/raw.js';
export { reshape } from './tensor/reshape.js';
export { type Schema, type SchemaOptions, schema, type TensorRule, type TensorsByRules } from './tensor/schema.js';
export { type PadMaskOptions, padMask, type StackOptions, stack } from './tensor/stack.js';
export type { TensorMap } from './tensor/tensor-map.js';
export type { BatchInput, Json, Recipe, Tensor, TensorInput, TensorView } from './tensor/types.js';
export { unstack } from './tensor/unstack.js';
export type { AxisOptions } from './tensor/views.js';
export { permute, type Slice, slice } from './tensor/views.js';
