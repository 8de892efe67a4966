// A volume on a browser's directory handle. https://fs.spec.whatwg.org/
// Writing to a file replaces it only on close, but creating one shows it at once, empty. So a new file is written
// under a temporary name and then moved. Web Locks keep two tabs from both creating it, and tell whose files are live.

import { unshared } from '../bytes.js';
import { describeValue, fail, quote } from '../errors.js';
import { blobSource } from '../io/byte-source.js';
import { unlessMissing } from '../io/range-reader.js';
import { checkRange } from '../io/source.js';
import { pause } from '../io/tasks.js';
import { type ByteParts, eachPart, type Volume, volumeOn } from './volume.js';

interface FileHandle {
  getFile(): Promise<Blob & { readonly lastModified: number }>;
  createWritable(): Promise<{
    write(bytes: Uint8Array<ArrayBuffer>): Promise<void>;
    close(): Promise<void>;
    abort(): Promise<void>;
  }>;
}

/** The part of a `FileSystemDirectoryHandle` that a volume uses. */
export interface DirectoryHandle {
  readonly name: string;
  getFileHandle(name: string, options?: { create?: boolean }): Promise<FileHandle>;
  removeEntry(name: string): Promise<void>;
}

/** Members that browsers have, and that TypeScript's default declarations lack. */
type Movable = FileHandle & { move?(folder: DirectoryHandle, name: string): Promise<void> };
type Listable = DirectoryHandle & { keys(): AsyncIterable<string> };

const TEMPORARY_NAME = /^tensorwire-[\da-f-]{36}\.tmp$/;
/** A file's version is its time, so two versions must lie further apart than a tick of the disk's clock. */
const CLOCK_TICK_MS = 20;

const REASONS: Record<string, string | undefined> = {
  QuotaExceededError: "the origin's storage is full",
  NotAllowedError: 'the page has no permission for the folder',
  NoModificationAllowedError: 'the file is locked by another writer',
  TypeMismatchError: 'it is a folder, not a file',
};

/** Waits for a call on the file system, and gives its failure as one of our errors. */
async function onDisk<T>(name: string, step: Promise<T>): Promise<T> {
  try {
    return await step;
  } catch (cause) {
    const kind = String(Object(cause).name);
    if (kind === 'NotFoundError') fail('NOT_FOUND', `${quote(name)}: no such file or folder`, cause);
    return fail('IO', `${quote(name)}: ${REASONS[kind] ?? 'the file system failed'} (${kind})`, cause);
  }
}

const existing = (folder: DirectoryHandle, name: string) => unlessMissing(onDisk(name, folder.getFileHandle(name)));
const remove = (folder: DirectoryHandle, name: string) => unlessMissing(onDisk(name, folder.removeEntry(name)));
const refuseExisting = (name: string): never => fail('ALREADY_EXISTS', `the folder already has a file ${quote(name)}`);

type Write = { folder: DirectoryHandle; name: string; parts: ByteParts; overwrite: boolean; signal?: AbortSignal };

async function fill(file: FileHandle, { name, parts, signal }: Write): Promise<void> {
  const stream = await onDisk(name, file.createWritable());
  try {
    for await (const part of eachPart(parts, signal)) await onDisk(name, stream.write(unshared(part)));
    signal?.throwIfAborted();
  } catch (error) {
    await stream.abort().catch(() => {});
    throw error;
  }
  await onDisk(name, stream.close());
}

async function replace(file: FileHandle, write: Write): Promise<void> {
  const age = Date.now() - (await onDisk(write.name, file.getFile())).lastModified;
  if (Math.abs(age) < CLOCK_TICK_MS) await pause(CLOCK_TICK_MS - age, write.signal);
  await fill(file, write);
}

async function create(write: Write, temporary: string): Promise<void> {
  const { folder, name, overwrite } = write;
  const file: Movable = await onDisk(name, folder.getFileHandle(temporary, { create: true }));
  try {
    const move = file.move?.bind(file) ?? fail('UNSUPPORTED', 'this browser cannot move a file, which a write needs');
    await fill(file, write);
    await navigator.locks.request(`tensorwire ${folder.name}/${name}`, async () => {
      if (!overwrite && (await existing(folder, name))) refuseExisting(name);
      await onDisk(name, move(folder, name));
    });
  } catch (error) {
    await remove(folder, temporary).catch(() => {});
    throw error;
  }
}

/** Removes the temporary files of pages that closed while they wrote. A live writer holds a lock of its file's name. */
async function removeLeftovers(folder: Listable): Promise<void> {
  for await (const name of folder.keys()) {
    if (!TEMPORARY_NAME.test(name)) continue;
    await navigator.locks.request(name, { ifAvailable: true }, (lock) => lock && remove(folder, name));
  }
}

/**
 * A volume in a folder of the origin private file system, or in one that the user picked.
 * @example
 * const root = await navigator.storage.getDirectory();
 * await writeObject(directoryVolume(await root.getDirectoryHandle('embeddings', { create: true })), embeddings);
 */
export function directoryVolume(folder: DirectoryHandle): Volume {
  if (typeof folder?.getFileHandle !== 'function') {
    fail('INVALID_ARGUMENT', `directoryVolume takes a FileSystemDirectoryHandle; got ${describeValue(folder)}`);
  }
  return volumeOn({
    file: (name) => ({
      async read(range = {}) {
        checkRange(range);
        const handle = await onDisk(name, folder.getFileHandle(name));
        const file = await onDisk(name, handle.getFile());
        return { ...(await blobSource(file).read(range)), version: `${file.size}-${file.lastModified}` };
      },
    }),
    async write(name, parts, options) {
      const write = { folder, name, parts, ...options };
      // The search lists the folder, so it is not done for every chunk. If it fails, the write says why.
      if (name.startsWith('.')) await removeLeftovers(folder as Listable).catch(() => {});
      const old = await existing(folder, name);
      if (old) return options.overwrite ? replace(old, write) : refuseExisting(name);
      const temporary = `tensorwire-${crypto.randomUUID()}.tmp`;
      return navigator.locks.request(temporary, () => create(write, temporary));
    },
    delete: (name) => remove(folder, name),
  });
}
