export type { Progress } from '../io/source.js';
export type { Collation } from './collate.js';
export { type CreateDatasetOptions, createDataset, type DatasetWriter } from './create.js';
export { type FolderToLmdbOptions, type FolderToLmdbResult, folderToLmdb } from './folder-to-lmdb.js';
export { type BatchLoader, type LoadBatchesOptions, loadBatches } from './loader.js';
export { type OpenDatasetOptions, openDataset } from './open.js';
export type { Dataset, DatasetGetOptions, DatasetRecord } from './records.js';
export type { ValueEncoding } from './values.js';
