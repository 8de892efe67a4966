import { fail } from '../errors.js';

/** The file system, or an error that says what to pass where there is none. */
export async function loadDisk() {
  const cure = 'read from bytes, a Blob or new URL(...), and write to a WritableStream';
  return (
    (await import('./disk.js')).disk ??
    fail('UNSUPPORTED', `a path needs a file system, and this runtime has none; ${cure}`)
  );
}
