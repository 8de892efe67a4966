import { fileURLToPath } from 'node:url';
import { describeValue, fail, quote } from '../errors.js';

/** Two letters or more, since one is a drive. */
const URL_START = /^\w\w+:\/\//;

/** The path that a string or a `file:` URL names; undefined for any other value. */
export function pathOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  if (!(value instanceof URL)) return undefined;
  if (value.protocol !== 'file:')
    fail('INVALID_ARGUMENT', `expected a path or a file: URL; got ${quote(value.protocol)}`);
  try {
    return fileURLToPath(value);
  } catch (cause) {
    return fail('INVALID_ARGUMENT', `the URL ${quote(value.href)} names no path on this system`, cause);
  }
}

/** The same where nothing but a path will do. */
export function checkPath(option: string, value: unknown): string {
  const path = pathOf(value);
  // It would make a local folder named "s3:". It may hold a secret, so it is not shown.
  if (URL_START.test(path ?? '')) fail('INVALID_ARGUMENT', `${option} must be a path; got the text of a URL`);
  if (path && !path.includes('\0')) return path;
  return fail('INVALID_ARGUMENT', `${option} must be a path; got ${describeValue(value)}`);
}
