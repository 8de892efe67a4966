import { type BigIntStats, constants } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { resolve } from 'node:path';
import { newBytes } from '../bytes.js';
import { fail, quote } from '../errors.js';
import { type ByteSource, type ByteSourceOptions, openSource } from '../io/byte-source.js';
import { checkedSource, checkRange, type FileSource, type FileState } from '../io/source.js';
import { ioError } from './io-error.js';
import { checkPath } from './path.js';

/** One system call reads less than 2 GiB. */
const MAX_READ_BYTES = 2 ** 30;

/** Text that differs once a file has been changed or replaced. */
export const versionOf = ({ ino, size, mtimeNs }: BigIntStats): string => `${ino}-${size}-${mtimeNs}`;

/** Reads from `offset` until `target` is full or the file ends, and gives the count. */
export async function fill(handle: FileHandle, target: Uint8Array, offset: number): Promise<number> {
  let done = 0;
  while (done < target.length) {
    const turn = target.subarray(done, done + MAX_READ_BYTES);
    const { bytesRead } = await handle.read(turn, 0, turn.length, offset + done);
    if (bytesRead === 0) break;
    done += bytesRead;
  }
  return done;
}

async function withFile<T>(
  path: string,
  signal: AbortSignal | undefined,
  read: (handle: FileHandle, size: number) => Promise<T>,
): Promise<T & FileState> {
  signal?.throwIfAborted();
  let handle: FileHandle | undefined;
  try {
    // Without O_NONBLOCK, opening a named pipe waits for a writer.
    handle = await open(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const stats = await handle.stat({ bigint: true });
    if (!stats.isFile()) fail('IO', `${quote(path)} is a folder, a pipe or a device, not a file`);
    const state = { size: Number(stats.size), version: versionOf(stats) };
    const result = await read(handle, state.size);
    if (versionOf(await handle.stat({ bigint: true })) !== state.version) {
      fail('CHANGED', `${quote(path)} changed while it was read`);
    }
    return { ...result, ...state };
  } catch (error) {
    throw ioError(error, path);
  } finally {
    await handle?.close();
  }
}

/**
 * A file on disk, for `openFile`. It is opened for each read, so there is nothing to close.
 * @example
 * const file = await openFile(fileSource('model.safetensors'));
 */
export function fileSource(path: string | URL): Required<FileSource> {
  // Absolute, so that a later change of the working folder does not move it.
  return checkedSource(sourceAt(resolve(checkPath('the file', path))));
}

/** The file at an absolute path. */
export function sourceAt(file: string): FileSource {
  return {
    async read(options = {}) {
      const { offset, length } = checkRange(options);
      return withFile(file, options.signal, async (handle, size) => {
        const bytes = newBytes(Math.max(0, Math.min(length, size - offset)));
        return { bytes: bytes.subarray(0, await fill(handle, bytes, offset)) };
      });
    },
    async readInto(targets, options = {}) {
      const { offset } = checkRange(options);
      return withFile(file, options.signal, async (handle) => {
        let bytesRead = 0;
        for (const target of targets) bytesRead += await fill(handle, target, offset + bytesRead);
        return { bytesRead };
      });
    },
  };
}

/** Opens a regular file as a ByteSource. */
export async function openPath(path: string | URL, options: ByteSourceOptions = {}): Promise<ByteSource> {
  const file = resolve(checkPath('the file', path));
  return openSource(sourceAt(file), options, { path: file });
}
