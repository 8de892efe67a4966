// A folder whose files are named by an annotation file, which is not trusted to stay inside it.
import { accessSync, constants, lstatSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { fail, quote, TensorwireError } from '../errors.js';
import { checkLimit } from '../limits.js';
import { ioError } from '../node/io-error.js';
import { SyncFile } from './sync-file.js';

function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

export class InputFolder {
  readonly #given: string;
  readonly #path: string;
  readonly #followLinks: boolean;
  #realPath: string | undefined;
  /** Names in a row mostly share their folder, and resolving one costs a system call for each level. */
  #last: { folder: string; realPath: string } | undefined;
  #buffer: Uint8Array = new Uint8Array(0);

  constructor(path: string, followLinks: boolean) {
    this.#given = path;
    this.#path = resolve(path);
    this.#followLinks = followLinks;
  }

  /** Comes first. A folder that is not there would otherwise be reported once for every record. */
  checkExists(role: string): void {
    if (this.#realPath !== undefined) return;
    try {
      if (statSync(this.#path).isDirectory()) this.#realPath = realpathSync.native(this.#path);
    } catch (error) {
      if (!isMissing(error)) throw ioError(error, this.#given);
    }
    if (this.#realPath === undefined)
      fail('NOT_FOUND', `the ${role} folder ${quote(this.#given)} does not exist, or is not a folder`);
  }

  /** Refuses a name that `read` would refuse. */
  check(name: string): void {
    const path = this.#locate(name);
    try {
      accessSync(path, constants.R_OK);
    } catch (error) {
      throw ioError(error, path);
    }
  }

  /** A view that the next read overwrites. */
  read(name: string): Uint8Array {
    const file = new SyncFile(this.#locate(name));
    try {
      const bytes = file.read(0, file.size, this.#buffer);
      if (bytes.length > this.#buffer.length) this.#buffer = bytes;
      return bytes;
    } finally {
      file.close();
    }
  }

  #locate(name: string): string {
    const path = resolve(this.#path, name);
    if (name.includes('\0')) fail('BAD_DATA', `${quote(name)} is not a file name`);
    if (!isInside(this.#path, path)) fail('BAD_DATA', `${quote(name)} leads outside ${quote(this.#given)}`);
    try {
      let stats = lstatSync(path);
      const realPath = this.#resolveLinks(path, stats.isSymbolicLink());
      if (!this.#followLinks && !isInside(this.#realPath as string, realPath)) {
        const cure = 'allow that with --follow-links (followLinks)';
        fail('BAD_DATA', `${quote(name)} leads outside ${quote(this.#given)} through a symbolic link; ${cure}`);
      }
      if (stats.isSymbolicLink()) stats = statSync(realPath);
      if (!stats.isFile()) fail('BAD_DATA', `${quote(name)} in ${quote(this.#given)} is not a file`);
      checkLimit('messageBytes', stats.size, `the size of ${quote(name)}`);
      return realPath;
    } catch (error) {
      if (error instanceof TensorwireError || !isMissing(error)) throw ioError(error, path);
      const hint = sep === '/' && name.includes('\\') ? '; write "/" between folders, not a backslash' : '';
      return fail('NOT_FOUND', `there is no ${quote(name)} in ${quote(this.#given)}${hint}`);
    }
  }

  #resolveLinks(path: string, isLink: boolean): string {
    if (isLink || path === this.#path) return realpathSync.native(path);
    const folder = dirname(path);
    if (this.#last?.folder !== folder) this.#last = { folder, realPath: realpathSync.native(folder) };
    return resolve(this.#last.realPath, basename(path));
  }
}

function isMissing(error: unknown): boolean {
  const { code } = error as NodeJS.ErrnoException;
  return code === 'ENOENT' || code === 'ENOTDIR';
}
