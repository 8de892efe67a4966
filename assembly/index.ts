export { isOwnFrame, layMessage, sameBytes, writeFrame } from './frame';
export { checkTable } from './table';
export { hashBlocks, hashFinish, hashStart } from './checksum';
export { castDense } from './cast';
export { copyStrided } from './copy';
