import { type ErrorCode, quote, TensorwireError } from '../errors.js';

const KNOWN: Record<string, [ErrorCode, string] | undefined> = {
  ENOENT: ['NOT_FOUND', 'no such file or folder'],
  ENOTDIR: ['NOT_FOUND', 'a part of the path is not a folder'],
  EEXIST: ['ALREADY_EXISTS', 'it already exists'],
  EISDIR: ['IO', 'it is a folder, not a file'],
  EACCES: ['IO', 'permission denied'],
  EPERM: ['IO', 'permission denied'],
  ENOSPC: ['IO', 'the disk is full'],
  EDQUOT: ['IO', 'the disk quota is used up'],
  EFBIG: ['IO', 'the file is larger than the system allows'],
  EROFS: ['IO', 'the disk is read-only'],
  ERR_INVALID_ARG_VALUE: ['INVALID_ARGUMENT', 'it is not a valid path'],
};

/** The code of a system call's error, such as ENOENT. */
export function systemCode(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' && !(error instanceof TensorwireError) ? code : undefined;
}

/** A system call's error as a TensorwireError about `path`. Other errors pass unchanged. */
export function ioError(error: unknown, path: string): unknown {
  const code = systemCode(error);
  if (code === undefined || !(code in KNOWN || 'syscall' in (error as object))) return error;
  const [kind, reason] = KNOWN[code] ?? ['IO', `${(error as NodeJS.ErrnoException).syscall} failed`];
  return new TensorwireError(kind, `${quote(path)}: ${reason} (${code})`, { cause: error });
}

/** For `catch`: rejects with a system call's error as one about `path`. */
export const ioFailure = (path: string) => (error: unknown) => Promise.reject(ioError(error, path));
