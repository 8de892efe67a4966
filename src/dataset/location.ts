import { statSync } from 'node:fs';
import { join } from 'node:path';
import { describeValue, fail } from '../errors.js';
import { pathOf } from '../node/path.js';

export function checkPath(option: string, value: unknown): string {
  const path = pathOf(value);
  if (path && !path.includes('\0')) return path;
  return fail('INVALID_ARGUMENT', `${option} must be a path; got ${describeValue(value)}`);
}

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
