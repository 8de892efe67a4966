export {
  type CallOptions,
  type InferenceClient,
  type InferenceClientOptions,
  type InferOptions,
  inferenceClient,
} from './client.js';
export { type DecodeInferOptions, decodeInferRequest, decodeInferResponse } from './decode.js';
export {
  type EncodeInferRequestOptions,
  type EncodeInferResponseOptions,
  encodeInferRequest,
  encodeInferResponse,
  type InferBody,
} from './encode.js';
export type { InferInput } from './entries.js';
export { type InferenceHandlerOptions, inferenceHandler } from './handler.js';
export type { InferRequest, InferResponse, StringTensor } from './message.js';
export type { ModelMetadata } from './metadata.js';
export type { InferContext, InferenceModel } from './model.js';
