import { type FileHandle, mkdir, unlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fail, quote } from '../errors.js';
import { hasCode } from '../io/range-reader.js';
import { warnUnknownOptions } from '../options.js';
import { checkPart, eachPart, type Volume, volumeOn } from '../volume/volume.js';
import { linkAtomically, writeAll, writeAtomically } from './atomic.js';
import { sourceAt } from './file-source.js';
import { ioError, systemCode } from './io-error.js';
import { checkPath } from './path.js';

async function makeFolder(folder: string): Promise<void> {
  try {
    await mkdir(folder, { recursive: true });
  } catch (error) {
    if (systemCode(error) === 'EEXIST') fail('INVALID_ARGUMENT', `${quote(folder)} is a file, not a folder`);
    throw ioError(error, folder);
  }
}

export interface FolderVolumeOptions {
  /** Whether a write waits for the disk. Without that it survives a killed process, but not a power cut. */
  sync?: boolean;
}

/**
 * A volume in a folder, which the first write creates.
 * @example
 * const rows = await readObject(folderVolume('embeddings'), { slices: [[0, 10]] });
 */
export function folderVolume(folder: string | URL, options: FolderVolumeOptions = {}): Volume {
  const { sync = true } = warnUnknownOptions('folderVolume', options, ['sync']);
  const root = resolve(checkPath('the folder', folder));
  return volumeOn({
    file: (name) => sourceAt(join(root, name)),
    async write(name, parts, { overwrite, signal }) {
      const path = join(root, name);
      // A sweep for what killed writers left lists the folder, so it is not done for every chunk.
      const options = { overwrite, sync, followLinks: false, sweep: name.startsWith('.') };
      let isOpen = false;
      const fill = async (handle: FileHandle): Promise<void> => {
        isOpen = true;
        // An array goes in one system call.
        if (Array.isArray(parts)) await writeAll(handle, parts.map(checkPart));
        else for await (const part of eachPart(parts, signal)) await writeAll(handle, [part]);
        signal?.throwIfAborted();
      };
      try {
        await writeAtomically(path, options, fill);
      } catch (error) {
        if (isOpen || !hasCode(error, 'NOT_FOUND')) throw error;
        await makeFolder(root);
        await writeAtomically(path, options, fill);
      }
    },
    async delete(name) {
      const path = join(root, name);
      await unlink(path).catch((error) => {
        if (systemCode(error) !== 'ENOENT') throw ioError(error, path);
      });
    },
    copy: (from, to) => linkAtomically(join(root, from), join(root, to), sync),
  });
}
