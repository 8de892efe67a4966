export { readBatches } from './read-batches.js';
export { type WriteBatchesOptions, writeBatches } from './write-batches.js';
