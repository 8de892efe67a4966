// All that the file layer needs from Node. Builds for the web have `no-disk.ts` in its place.

import { createReadStream, existsSync } from 'node:fs';
import { mkdtemp, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import * as zlib from 'node:zlib';
import { SyncFile } from '../dataset/sync-file.js';
import { fail, quote } from '../errors.js';
import { appendRecords } from '../node/append.js';
import { writeAtomically, writeParts } from '../node/atomic.js';
import { openPath } from '../node/file-source.js';
import { folderVolume } from '../node/folder-volume.js';
import { ioFailure } from '../node/io-error.js';
import { checkPath } from '../node/path.js';
import type { SyncSource } from '../sync-source.js';

/** What a path names. A pipe is also anything else that can be read only once. */
async function describePath(path: string) {
  const stats = await stat(path).catch(ioFailure(path));
  const kind = stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : 'pipe';
  const whole = resolve(path);
  return { kind, path: whole, name: basename(whole), parent: dirname(whole) } as const;
}

/** A file for a reader that cannot wait. It holds a descriptor only until the thread is next idle, so needs no closing. */
function syncFile(path: string): SyncSource {
  let file: SyncFile | undefined;
  let version: string | undefined;
  const opened = (): SyncFile => {
    if (!file) {
      if (version && !existsSync(path)) fail('CHANGED', `${quote(path)} was removed while it was read`);
      file = new SyncFile(path);
      setImmediate(() => {
        file?.close();
        file = undefined;
      });
    }
    version ??= file.version;
    return file.version === version ? file : fail('CHANGED', `${quote(path)} changed while it was read`);
  };
  return { size: opened().size, read: (offset, length, into) => opened().read(offset, length, into) };
}

/** A path in a new temporary folder, and the function that removes the folder. */
async function temporaryFile(): Promise<{ path: string; remove(): Promise<void> }> {
  const folder = await mkdtemp(join(tmpdir(), 'tensorwire-')).catch(ioFailure(tmpdir()));
  return { path: join(folder, 'file'), remove: () => rm(folder, { recursive: true, force: true }) };
}

const members = {
  appendRecords,
  checkPath,
  describePath,
  existsSync,
  folderVolume,
  join,
  openPath,
  syncFile,
  temporaryFile,
  writeAtomically,
  writeParts,
  crc32: (bytes: Uint8Array, before: number): number => zlib.crc32(bytes, before),
  listFolder: (path: string): Promise<string[]> => readdir(path).catch(ioFailure(path)),
  readStream: (path: string): AsyncIterable<Uint8Array> & { destroy(): void } => createReadStream(path),
  writeChunks: (path: string, chunks: AsyncIterable<Uint8Array>): Promise<void> =>
    writeFile(path, chunks).catch(ioFailure(path)),
  loadLmdbWriter: () => import('./formats/lmdb/write.js'),
};

/** The file system, where there is one. */
export const disk: typeof members | undefined = members;
