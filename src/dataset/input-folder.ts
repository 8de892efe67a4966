// A folder whose files are named by an annotation file, which is not trusted to stay inside it.
import { constants, existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, relative, resolve, sep } from 'node:path';
import { fail, quote } from '../errors.js';
import { hasCode } from '../io/range-reader.js';
import { checkLimit } from '../limits.js';
import { ioError } from '../node/io-error.js';
import { SyncFile } from './sync-file.js';

function isInside(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** Checks and reads the files of one folder by their names in the annotations. */
export class InputFolder {
  readonly #given: string;
  readonly #path: string;
  readonly #role: string;
  readonly #followLinks: boolean;
  #realPath: string | undefined;
  /** Names in a row mostly share their folder, and resolving one costs a system call for each level. */
  #last: { folder: string; realPath: string } | undefined;
  #buffer: Uint8Array = new Uint8Array(0);

  constructor(path: string, role: 'image' | 'mask', followLinks: boolean) {
    this.#given = path;
    this.#path = resolve(path);
    this.#role = role;
    this.#followLinks = followLinks;
  }

  /** Refuses a folder that is not there, which would otherwise be reported once for every record. */
  root(): string {
    try {
      if (!this.#realPath && statSync(this.#path).isDirectory()) this.#realPath = realpathSync.native(this.#path);
    } catch (error) {
      if (!hasCode(ioError(error, this.#given), 'NOT_FOUND')) throw ioError(error, this.#given);
    }
    return this.#realPath ?? fail('NOT_FOUND', `there is no ${this.#role} folder ${quote(this.#given)}`);
  }

  /** The first name that exists, or else the last. */
  choose(names: readonly string[]): string {
    return names.find((name, place) => place === names.length - 1 || existsSync(resolve(this.#path, name))) as string;
  }

  /** Refuses a name that `read` would refuse. */
  check(name: string): void {
    this.#use(name, () => {});
  }

  /** A view that the next read overwrites. */
  read(name: string): Uint8Array {
    const bytes = this.#use(name, (file) => file.read(0, file.size, this.#buffer));
    if (bytes.length > this.#buffer.length) this.#buffer = bytes;
    return bytes;
  }

  #use<T>(name: string, use: (file: SyncFile) => T): T {
    if (name.includes('\0')) fail('BAD_DATA', `${quote(name)} is not a file name`);
    let file: SyncFile;
    try {
      file = this.#open(name);
    } catch (error) {
      if (!hasCode(error, 'NOT_FOUND')) throw error;
      const hint = sep === '/' && name.includes('\\') ? '; write "/" between folders, not a backslash' : '';
      return fail('NOT_FOUND', `there is no ${quote(name)} in ${quote(this.#given)}${hint}`);
    }
    try {
      checkLimit('messageBytes', file.size, 'the size of the file');
      return use(file);
    } finally {
      file.close();
    }
  }

  #open(name: string): SyncFile {
    const [folder, base] = [dirname(name), basename(name)];
    // Windows cannot refuse a link as it opens it.
    if (constants.O_NOFOLLOW && base !== '..') {
      try {
        if (this.#last?.folder !== folder) this.#last = { folder, realPath: this.#resolve(folder) };
        return new SyncFile(this.#last.realPath + sep + base, constants.O_NOFOLLOW);
      } catch {
        // The slower way follows a link that stays inside, and words any failure for the whole name.
      }
    }
    return new SyncFile(this.#resolve(name));
  }

  #resolve(name: string): string {
    const path = resolve(this.#path, name);
    const outside = `${quote(name)} leads outside ${quote(this.#given)}`;
    if (!isInside(this.#path, path)) fail('BAD_DATA', outside);
    let realPath: string;
    try {
      realPath = realpathSync.native(path);
    } catch (error) {
      throw ioError(error, path);
    }
    if (this.#followLinks || isInside(this.root(), realPath)) return realPath;
    return fail('BAD_DATA', `${outside} through a symbolic link; allow that with --follow-links (followLinks)`);
  }
}
