export { castDense } from './cast';
export { hashBlocks, hashFinish, hashStart } from './checksum';
export { copyStrided } from './copy';
export { isOwnFrame, layMessage, sameBytes, writeFrame } from './frame';
export { checkTable } from './table';
export { addRows, joinBytes, splitBytes, subtractRows } from './planes';
export { expandFrame } from './zstd/read-frame';
export { compressFrame, isNoise, skewOf } from './zstd/write-frame';
