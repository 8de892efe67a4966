import { fileURLToPath } from 'node:url';
import { fail, quote } from '../errors.js';

/** The path that a string or a `file:` URL names; undefined for any other value. */
export function pathOf(value: unknown): string | undefined {
  if (typeof value === 'string') return value;
  if (!(value instanceof URL)) return undefined;
  if (value.protocol !== 'file:') fail('INVALID_ARGUMENT', `expected a file: URL; got ${quote(value.protocol)}`);
  return fileURLToPath(value);
}
