import { checkSignal, describeValue, fail, wholeNumber } from '../errors.js';
import { warnUnknownOptions } from '../options.js';

export interface RangeOptions {
  /** The first byte wanted. The default is 0. */
  offset?: number;
  /** The most bytes wanted. The default is all that follow. */
  length?: number;
  signal?: AbortSignal;
}

/** What a store knows of a file as it reads it. Readers compare both between reads, to notice a change. */
export interface FileState {
  /** Of the whole file. A browser may hide it. */
  size?: number;
  /** Any text that differs when the contents do, such as an ETag. */
  version?: string;
}

export interface RangeResult extends FileState {
  /** The caller's to keep. Shorter than `length` only where the file ends first. */
  bytes: Uint8Array;
}

export interface FillResult extends FileState {
  bytesRead: number;
}

export type FillOptions = Omit<RangeOptions, 'length'>;

/** One file that can be read by ranges. */
export interface FileSource {
  read(options?: RangeOptions): Promise<RangeResult>;
  /** Optional, to save a copy: reads consecutive bytes into `targets`, in order. */
  readInto?(targets: readonly Uint8Array[], options?: FillOptions): Promise<FillResult>;
}

/** What every `onProgress` is given. */
export interface Progress<Total extends number | undefined = number> {
  done: number;
  total: Total;
}

export interface TransferOptions {
  signal?: AbortSignal;
  /** Counts bytes of the result. */
  onProgress?: (progress: Progress) => void;
}

/** Refuses a `signal` or an `onProgress` of the wrong type. */
export function checkTransfer({ signal, onProgress }: { signal?: AbortSignal; onProgress?: unknown }): void {
  checkSignal(signal);
  if (onProgress == null || typeof onProgress === 'function') return;
  fail('INVALID_ARGUMENT', `onProgress must be a function; got ${describeValue(onProgress)}`);
}

/** Checks the options that a caller gave a method of a built-in source or store, and heeds a signal that has aborted. */
export function methodOptions<T extends { signal?: AbortSignal }>(
  method: string,
  given: T | undefined,
  known: readonly (keyof T & string)[],
): Partial<T> {
  const options = warnUnknownOptions(method, given, known);
  checkSignal(options.signal)?.throwIfAborted();
  return options;
}

/** A built-in source as callers get it: with its arguments checked, and with `readInto`. */
export function checkedSource(source: FileSource): Required<FileSource> {
  return {
    read: async (given) => source.read(methodOptions('read', given, ['offset', 'length', 'signal'])),
    async readInto(targets, given) {
      const options = methodOptions('readInto', given, ['offset', 'signal']);
      if (!Array.isArray(targets) || targets.some((target) => !ArrayBuffer.isView(target))) {
        fail('INVALID_ARGUMENT', `readInto fills a list of Uint8Array; got ${describeValue(targets)}`);
      }
      if (source.readInto) return source.readInto(targets, options);
      const { bytes, ...state } = await source.read({ ...options, length: totalLength(targets) });
      scatter(bytes, targets);
      return { bytesRead: bytes.length, ...state };
    },
  };
}

/** Checks a range, and fills in its defaults. */
export function checkRange({ offset = 0, length }: RangeOptions): { offset: number; length: number } {
  return {
    offset: wholeNumber('offset', offset),
    length: length === undefined ? Number.POSITIVE_INFINITY : wholeNumber('length', length),
  };
}

/** The bytes in all the parts together. */
export const totalLength = (parts: readonly Uint8Array[]): number => parts.reduce((sum, part) => sum + part.length, 0);

/** Copies `bytes` to `position` of the run that `targets` make up. What does not fit is left out. */
export function scatter(bytes: Uint8Array, targets: readonly Uint8Array[], position = 0): void {
  let start = -position;
  for (const target of targets) {
    const end = start + target.length;
    if (end > 0 && start < bytes.length) target.set(bytes.subarray(Math.max(start, 0), end), Math.max(-start, 0));
    start = end;
  }
}
