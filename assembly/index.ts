export { castDense } from './cast';
export { hashBlocks, hashFinish, hashStart } from './checksum';
export { copyStrided } from './copy';
export { isOwnFrame, layMessage, sameBytes, writeFrame } from './frame';
export { checkTable } from './table';
