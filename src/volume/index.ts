export { type OpenFileOptions, openFile } from '../files/open-file.js';
export type { TensorFile, TensorInfo } from '../files/tensor-file.js';
export type { FileSource, Progress } from '../io/source.js';
export { type HttpVolumeOptions, httpVolume } from './http-volume.js';
export { memoryVolume } from './memory-volume.js';
export { type ObjectInfo, type ReadObjectOptions, readObject, statObject } from './read-object.js';
export { type S3VolumeOptions, s3Volume } from './s3-volume.js';
export type { Volume } from './volume.js';
export { type WriteObjectOptions, writeObject } from './write-object.js';
