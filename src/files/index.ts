export { type ConvertOptions, type ConvertResult, convertFile } from './convert.js';
export type { FileInput } from './open.js';
export { type OpenTensorsOptions, openTensors, type TensorSource } from './open-tensors.js';
export { type SaveTensorsOptions, saveTensors } from './save.js';
export { type VerifyOptions, type VerifyResult, verifyFile } from './verify.js';
export type { FileOutput } from './write.js';
