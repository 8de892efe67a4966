export { fileSource } from './file-source.js';
export { type FolderVolumeOptions, folderVolume } from './folder-volume.js';
export { readBatches } from './read-batches.js';
export { type WriteBatchesOptions, writeBatches } from './write-batches.js';
