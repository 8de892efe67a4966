export type { CopyOptions } from '../io/stored-tensor.js';
export { type PyFloat, type PyInput, type PyTuple, type PyValue, pyFloat, pyTuple } from '../pickle/python-value.js';
export { decodeEnvelope, encodeEnvelope } from './envelope.js';
export { decodeFrames, encodeFrames } from './frames.js';
export { decodeNpy, encodeNpy } from './npy.js';
export { type DecodeNpzOptions, decodeNpz, type EncodeNpzOptions, encodeNpz } from './npz.js';
export { decodePyarrow, encodePyarrow } from './pyarrow/index.js';
export { decodeSafetensors, type EncodeSafetensorsOptions, encodeSafetensors } from './safetensors.js';
