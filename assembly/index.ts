export { checkTable } from './table';
export { hashBlocks, hashFinish, hashStart } from './checksum';
