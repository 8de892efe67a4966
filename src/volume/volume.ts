import { Puller } from '../codec/puller.js';
import { describeValue, fail } from '../errors.js';
import {
  checkedSource,
  type FileSource,
  type FillOptions,
  type FillResult,
  methodOptions,
  type RangeOptions,
  type RangeResult,
} from '../io/source.js';

/** The bytes of a file, in pieces. */
export type ByteParts = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

/** A flat folder of files, which holds one object. */
export interface Volume {
  /** Rejects with NOT_FOUND where there is no such file. */
  read(name: string, options?: RangeOptions): Promise<RangeResult>;
  /** Optional, to save a copy: reads consecutive bytes into `targets`, in order. */
  readInto?(name: string, targets: readonly Uint8Array[], options?: FillOptions): Promise<FillResult>;
  /**
   * The file appears whole or not at all. Without `overwrite`, an existing one is ALREADY_EXISTS.
   * The caller may reuse a part's memory once the next part is asked for.
   */
  write(name: string, parts: ByteParts, options?: { overwrite?: boolean; signal?: AbortSignal }): Promise<void>;
  /** A missing file is no error. */
  delete(name: string, options?: { signal?: AbortSignal }): Promise<void>;
}

/** Separators, drive letters, control characters, and what some file system reads as `.` or `..`. */
const UNSAFE_NAME = /[/\\:\p{Cc}\p{Cs}]|^[. ]*$/u;

/** The name itself, if it can only mean one file directly inside a folder. */
export function checkName(name: unknown): string {
  if (typeof name === 'string' && !UNSAFE_NAME.test(name)) return name;
  return fail('INVALID_ARGUMENT', `a name on a volume is one plain file name; got ${describeValue(name)}`);
}

/** The folders of a path in a bucket. */
export function prefixFolders(prefix: unknown): string[] {
  if (typeof prefix === 'string' && prefix.isWellFormed()) {
    const folders = prefix.split('/').filter(Boolean);
    if (!folders.includes('.') && !folders.includes('..')) return folders;
  }
  return fail('INVALID_ARGUMENT', `prefix must be a path with no "." or ".." in it; got ${describeValue(prefix)}`);
}

/** One piece of a file, as bytes. */
export function checkPart(part: unknown): Uint8Array {
  if (ArrayBuffer.isView(part)) return new Uint8Array(part.buffer, part.byteOffset, part.byteLength);
  return fail('INVALID_ARGUMENT', `a file is written from an iterable of Uint8Array; got ${describeValue(part)} in it`);
}

/** The parts of a write, checked. A producer that is stuck does not hold up an abort. */
export async function* eachPart(parts: ByteParts, signal: AbortSignal | undefined): AsyncGenerator<Uint8Array, void> {
  const puller = new Puller(parts, signal);
  try {
    for (let next = await puller.next(); !next.done; next = await puller.next()) yield checkPart(next.value);
  } finally {
    await puller.stop();
  }
}

/** Refuses what is not a Volume, such as a path. */
export function checkVolume(volume: Volume): void {
  if (typeof volume?.read === 'function') return;
  fail('INVALID_ARGUMENT', `expected a Volume, such as folderVolume(path) gives; got ${describeValue(volume)}`);
}

/** One file of a volume as a source. */
export function fileOf(volume: Volume, name: string): FileSource {
  return { read: (options) => volume.read(name, options), readInto: volume.readInto?.bind(volume, name) };
}

/** Replaces the file `to` with a copy of `from`, without moving the bytes through here. False if it could not. */
export type QuickCopy = (from: string, to: string, signal: AbortSignal) => Promise<boolean>;

/** Keyed by `write`, so that a volume which wraps one of ours, to rename or encrypt its files, is never bypassed. */
const quickCopies = /* @__PURE__ */ new WeakMap<Volume['write'], QuickCopy>();

/** What differs between the built-in volumes. Names and options have been checked. */
export interface Store {
  file(name: string): FileSource;
  write(name: string, parts: ByteParts, options: { overwrite: boolean; signal?: AbortSignal }): Promise<unknown>;
  delete(name: string, signal: AbortSignal | undefined): Promise<unknown>;
  /** The shortcut by which an overwrite moves its chunks into place. */
  copy?: QuickCopy;
}

/** A built-in store as a Volume. */
export function volumeOn(store: Store): Volume {
  const file = (name: string) => checkedSource(store.file(checkName(name)));
  const volume: Volume = {
    read: async (name, options) => file(name).read(options),
    readInto: async (name, targets, options) => file(name).readInto(targets, options),
    async write(name, parts, options) {
      const { overwrite, signal } = methodOptions('write', options, ['overwrite', 'signal']);
      await store.write(checkName(name), parts, { overwrite: Boolean(overwrite), signal });
    },
    async delete(name, options) {
      await store.delete(checkName(name), methodOptions('delete', options, ['signal']).signal);
    },
  };
  if (store.copy) quickCopies.set(volume.write, store.copy);
  return volume;
}

/** The volume's shortcut for copying, if it has one. */
export const quickCopyOf = (volume: Volume): QuickCopy | undefined => quickCopies.get(volume.write);
