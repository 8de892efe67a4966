export { decodeEnvelope, encodeEnvelope } from './envelope.js';
export { decodeFrames, encodeFrames } from './frames.js';
export { decodeNpy, encodeNpy } from './npy.js';
export { type DecodeNpzOptions, decodeNpz, type EncodeNpzOptions, encodeNpz } from './npz.js';
export { decodePyarrow, encodePyarrow } from './pyarrow/index.js';
export { type PyFloat, type PyInput, type PyTuple, type PyValue, pyFloat, pyTuple } from './python-value.js';
export { decodeSafetensors, type EncodeSafetensorsOptions, encodeSafetensors } from './safetensors.js';
export type { CopyOptions } from './stored-tensor.js';
