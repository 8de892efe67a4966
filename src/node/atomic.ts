// Writes files so that each appears whole or not at all, and clears up after writers that were killed.
import { createHash, randomBytes } from 'node:crypto';
import { copyFile, type FileHandle, link, lstat, open, readdir, realpath, rename, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fail, quote } from '../errors.js';
import { ioError, systemCode } from './io-error.js';
import { isRunning, refuseLocked } from './lock.js';

/** One system call writes less than 2 GiB, in at most this many parts. */
const MAX_WRITE_BYTES = 2 ** 30;
const MAX_WRITE_PARTS = 1024;
/** A long file is sent on to the disk after every so many bytes. */
const FLUSH_BYTES = 2 ** 26;
/** How Windows refuses a rename while a reader or a virus scanner has one of the files open. */
const IN_USE = ['EPERM', 'EACCES', 'EBUSY'];
/** The waits between tries of such a rename, about five seconds in all. */
const RENAME_WAITS_MS = [10, 20, 50, 100, 200, 500, 1000, 1000, 1000, 1000];
/** A folder is searched for leftovers so seldom that a write pays for listing at most this many names. */
const NAMES_PER_WRITE = 64;

/** For each large folder, the writes to come before it is searched again. */
const writesUntilSweep = new Map<string, number>();

/** Writes every part at `offset` or else at the file's position, however little each system call takes. */
export async function writeAll(handle: FileHandle, parts: readonly Uint8Array[], offset?: number): Promise<void> {
  let position = offset;
  let index = 0;
  let done = 0;
  for (;;) {
    for (; index < parts.length && done >= parts[index].length; index++) done -= parts[index].length;
    if (index === parts.length) return;
    const turn: Uint8Array[] = [];
    for (let i = index, room = MAX_WRITE_BYTES; i < parts.length && room > 0 && turn.length < MAX_WRITE_PARTS; i++) {
      const start = i === index ? done : 0;
      const piece = parts[i].subarray(start, start + room);
      turn.push(piece);
      room -= piece.length;
    }
    const { bytesWritten } = await handle.writev(turn, position);
    done += bytesWritten;
    if (position !== undefined) position += bytesWritten;
  }
}

/** Writes parts as they come. The disk works on the earlier ones meanwhile, so little is left for the closing sync. */
export async function writeParts(
  handle: FileHandle,
  parts: AsyncIterable<readonly Uint8Array[]> | Iterable<readonly Uint8Array[]>,
): Promise<void> {
  let flushing: Promise<void> | undefined;
  const failures: unknown[] = [];
  let unflushedBytes = 0;
  for await (const some of parts) {
    await writeAll(handle, some);
    for (const { length } of some) unflushedBytes += length;
    if (failures.length > 0) break;
    if (flushing || unflushedBytes < FLUSH_BYTES) continue;
    unflushedBytes = 0;
    // The system reports a lost write only once, so the closing sync would not.
    flushing = handle.datasync().then(
      () => (flushing = undefined),
      (error) => void failures.push(error),
    );
  }
  await flushing;
  if (failures.length > 0) throw failures[0];
}

/** Makes a rename in the folder last. Windows and some network disks cannot, and need not. */
export async function syncFolder(folder: string): Promise<void> {
  let handle: FileHandle | undefined;
  try {
    handle = await open(folder, 'r');
    await handle.sync();
  } catch (error) {
    if (!['EISDIR', 'EPERM', 'EACCES', 'EINVAL', 'ENOTSUP'].includes(systemCode(error) ?? '')) throw error;
  } finally {
    await handle?.close();
  }
}

/** It names the host, because a process id means nothing on another that shares the disk. */
function temporaryPrefix(): string {
  return `.tensorwire-${createHash('sha256').update(hostname()).digest('hex').slice(0, 8)}-`;
}

const temporaryIn = (folder: string): string =>
  join(folder, `${temporaryPrefix()}${process.pid}-${randomBytes(4).toString('hex')}.tmp`);

/** Removes what writers left in the folder when they were killed. */
async function removeLeftovers(folder: string): Promise<void> {
  const writesLeft = writesUntilSweep.get(folder);
  if (writesLeft) return void writesUntilSweep.set(folder, writesLeft - 1);
  // Writes that start during the search need none of their own.
  writesUntilSweep.set(folder, Number.POSITIVE_INFINITY);
  const prefix = temporaryPrefix();
  // A folder may let us write and not list, or not remove what another user left.
  const names = await readdir(folder).catch(() => []);
  if (names.length < NAMES_PER_WRITE) writesUntilSweep.delete(folder);
  else writesUntilSweep.set(folder, Math.floor(names.length / NAMES_PER_WRITE));
  for (const name of names) {
    const pid = name.startsWith(prefix) ? Number.parseInt(name.slice(prefix.length), 10) : 0;
    if (pid > 0 && !isRunning(pid)) await rm(join(folder, name)).catch(() => {});
  }
}

/** Renames a finished file, and waits for a file that is in use. Gives the last error if it stays so. */
async function renameWhenFree(temporary: string, path: string): Promise<unknown> {
  for (let tries = 0; ; tries++) {
    try {
      return void (await rename(temporary, path));
    } catch (error) {
      if (!IN_USE.includes(systemCode(error) ?? '')) throw error;
      if (tries === RENAME_WAITS_MS.length) return error;
      await sleep(RENAME_WAITS_MS[tries]);
    }
  }
}

/** Saves a finished file that could not take its place, under a name that `removeLeftovers` spares. */
async function keepBeside(temporary: string, path: string, cause: unknown): Promise<never> {
  const spare = `${path}.${randomBytes(4).toString('hex')}.new`;
  // A scanner may hold the new file too, and then only a link or a copy can give it another name.
  const kept = await rename(temporary, spare)
    .catch(() => link(temporary, spare))
    .catch(() => copyFile(temporary, spare))
    .then(
      () => `the new file is kept as ${JSON.stringify(spare)}`,
      () => 'the new file could not be kept',
    );
  return fail('IO', `${quote(path)} is in use or protected (${systemCode(cause)}); ${kept}`, cause);
}

async function moveIntoPlace(temporary: string, path: string): Promise<void> {
  const refusal = await renameWhenFree(temporary, path);
  if (refusal) await keepBeside(temporary, path, refusal);
}

const exists = (path: string): Promise<boolean> => lstat(path).then(Boolean, () => false);

function refuseExisting(path: string): never {
  return fail('ALREADY_EXISTS', `${quote(path)} already exists; pass overwrite to replace it`);
}

/** A link fails where a file appeared meanwhile, which a rename would silently replace. */
async function publishNew(temporary: string, path: string): Promise<void> {
  try {
    await link(temporary, path);
  } catch (error) {
    if (systemCode(error) === 'EEXIST' || (await exists(path))) refuseExisting(path);
    // FAT and some network disks have no links.
    await moveIntoPlace(temporary, path);
  }
}

export interface AtomicOptions {
  overwrite?: boolean;
  /** With `false` a link is itself replaced, so that the write stays in its folder. */
  followLinks?: boolean;
  /** With `false` the folder is not searched for leftovers, which a writer of many files does once. */
  sweep?: boolean;
  /** With `false` the file is whole after a kill, but may not outlast a power cut. */
  sync?: boolean;
}

/** Has `write` fill a temporary file, which appears as `path` only once it is whole and on the disk. */
export async function writeAtomically<T>(
  path: string,
  { overwrite = false, followLinks = true, sweep = true, sync = true }: AtomicOptions,
  write: (handle: FileHandle) => Promise<T>,
): Promise<T> {
  // As with an ordinary write, a link is followed, and a file that is replaced keeps its permissions.
  const target = followLinks ? await realpath(path).catch(() => path) : path;
  const old = await lstat(target).catch(() => undefined);
  if (old && !old.isFile() && !old.isSymbolicLink())
    fail('INVALID_ARGUMENT', `${quote(path)} is a folder or a device, not a file`);
  if (old && !overwrite) refuseExisting(path);
  if (old) await refuseLocked(target);

  const folder = dirname(target);
  const temporary = temporaryIn(folder);
  try {
    if (sweep) await removeLeftovers(folder);
    const handle = await open(temporary, 'wx+');
    let result: T;
    try {
      if (old?.isFile()) await handle.chmod(old.mode).catch(() => {});
      result = await write(handle);
      if (sync) await handle.sync();
    } finally {
      await handle.close();
    }
    // An append may have begun meanwhile.
    if (overwrite) await refuseLocked(target);
    await (overwrite ? moveIntoPlace(temporary, target) : publishNew(temporary, target));
    if (sync) await syncFolder(folder);
    return result;
  } catch (error) {
    // A system error that names another file came from `write`'s own reading.
    const other = (error as NodeJS.ErrnoException | null | undefined)?.path;
    throw ioError(error, typeof other === 'string' && other !== temporary ? other : path);
  } finally {
    await rm(temporary, { force: true }).catch(() => {});
  }
}

/** Replaces `path` with a second name of the file `existing`. False if it could not, as on a disk without links. */
export async function linkAtomically(existing: string, path: string, sync: boolean): Promise<boolean> {
  const temporary = temporaryIn(dirname(path));
  try {
    await link(existing, temporary);
    await rename(temporary, path);
    if (sync) await syncFolder(dirname(path));
    return true;
  } catch {
    await rm(temporary, { force: true }).catch(() => {});
    return false;
  }
}
