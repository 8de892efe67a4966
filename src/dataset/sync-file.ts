import { closeSync, constants, fstatSync, openSync, readSync, writeSync } from 'node:fs';
import { fail, quote } from '../errors.js';
import { versionOf } from '../node/file-source.js';
import { ioError } from '../node/io-error.js';
import type { SyncSource } from '../sync-source.js';

/** One read must stay under 2 GiB. */
const MAX_READ_BYTES = 2 ** 30;

/** Not zeroed, since a read is about to fill it. */
function bytesToFill(length: number): Uint8Array {
  try {
    return new Uint8Array(Buffer.allocUnsafeSlow(length).buffer);
  } catch (cause) {
    return fail('LIMIT_EXCEEDED', `this runtime cannot allocate ${length} bytes in one buffer`, cause);
  }
}

/** Fills all of `target`, or fails. */
export function readExactly(fd: number, target: Uint8Array, offset: number, path: string): Uint8Array {
  for (let done = 0; done < target.length; ) {
    let count: number;
    try {
      count = readSync(fd, target, done, Math.min(target.length - done, MAX_READ_BYTES), offset + done);
    } catch (error) {
      throw ioError(error, path);
    }
    if (count === 0) fail('CHANGED', `${quote(path)} was cut to ${offset + done} bytes or fewer while it was open`);
    done += count;
  }
  return target;
}

/** A regular file, open for reading. */
export class SyncFile implements SyncSource {
  readonly size: number;
  /** It differs between two openings if the file was changed or replaced. */
  readonly version: string;
  readonly #path: string;
  #fd: number | undefined;

  constructor(path: string, moreFlags = 0) {
    this.#path = path;
    try {
      // Without O_NONBLOCK, opening a named pipe would wait for a writer.
      this.#fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK | moreFlags);
      const stats = fstatSync(this.#fd, { bigint: true });
      const kind = stats.isDirectory() ? 'a folder' : 'a pipe or device';
      if (!stats.isFile()) fail('INVALID_ARGUMENT', `${quote(path)} is ${kind}; expected a file`);
      this.size = Number(stats.size);
      this.version = versionOf(stats);
    } catch (error) {
      this.close();
      throw ioError(error, path);
    }
  }

  read(offset: number, length: number, into?: Uint8Array): Uint8Array {
    // The number of a closed descriptor may already belong to another file.
    const fd = this.#fd ?? fail('CLOSED', `${quote(this.#path)} is closed`);
    if (!into || into.length < length) return readExactly(fd, bytesToFill(length), offset, this.#path);
    return readExactly(fd, into.length === length ? into : into.subarray(0, length), offset, this.#path);
  }

  close(): void {
    if (this.#fd !== undefined) closeSync(this.#fd);
    this.#fd = undefined;
  }
}

/** Writes all of `bytes` at `offset`. */
export function writeExactly(fd: number, bytes: Uint8Array, offset: number): void {
  for (let done = 0; done < bytes.length; ) done += writeSync(fd, bytes, done, bytes.length - done, offset + done);
}
