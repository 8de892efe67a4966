import { statSync } from 'node:fs';
import { join } from 'node:path';
import { checkPath } from '../node/path.js';

/** LMDB's data file: the path itself, or `data.mdb` where the path is a folder. */
export function dataFileOf(dataset: string | URL): string {
  const path = checkPath('the dataset', dataset);
  try {
    return statSync(path).isDirectory() ? join(path, 'data.mdb') : path;
  } catch {
    // Whoever opens or creates the file reports why that fails.
    return path;
  }
}
