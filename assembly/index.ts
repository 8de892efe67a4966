export { castDense } from './cast';
export { hashBlocks, hashFinish, hashStart } from './checksum';
export { copyStrided } from './copy';
export { frameMessage, isOwnFrame, writeFrame } from './frame';
export { addRows, joinBytes, splitBytes, subtractRows } from './planes';
export { checkTable, layTable } from './table';
export { isNoise, skewOf } from './zstd/count-bytes';
export { expandFrame } from './zstd/read-frame';
export { compressFrame } from './zstd/write-frame';
