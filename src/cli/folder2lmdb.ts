import { type FolderToLmdbOptions, folderToLmdb } from '../dataset/folder-to-lmdb.js';
import { counted, printable } from '../files/text.js';
import { hasCode } from '../io/range-reader.js';
import { type Io, UsageError, write } from './io.js';
import { withProgress } from './progress.js';

export type Folder2lmdbFlags = Omit<FolderToLmdbOptions, 'overwrite' | 'signal' | 'onProgress'> & { force?: boolean };

/** Runs the command of that name, and prints what it wrote. */
export async function folder2lmdb({ force, ...flags }: Folder2lmdbFlags, io: Io): Promise<void> {
  const { path, length, warnings } = await withProgress(io, 'records', (onProgress) =>
    folderToLmdb({ ...flags, overwrite: force, signal: io.signal, onProgress }),
  ).catch((error) => {
    throw hasCode(error, 'INVALID_ARGUMENT') ? new UsageError(error.message) : error;
  });
  for (const warning of warnings) await write(io.stderr, `warning: ${warning}\n`);
  await write(io.stdout, `Wrote ${counted(length, 'record')} to ${printable(path)}\n`);
}
