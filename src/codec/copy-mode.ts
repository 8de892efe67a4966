// The one place that chooses between a view on the caller's bytes and a copy of them.
import { copyOf } from '../bytes.js';
import { fail, oneOf } from '../errors.js';

/** `auto` gives a view where the bytes allow one, `always` gives a copy, and `never` refuses to copy. */
export type CopyMode = 'auto' | 'always' | 'never';
const COPY_MODES = ['auto', 'always', 'never'] as const;

/** Checks the `copy` option. */
export const copyMode = (copy: unknown): CopyMode => oneOf('copy', copy, COPY_MODES);

/**
 * Says whether to copy, and throws where a copy is needed but forbidden. `obstacle` is what rules a view out, worded
 * to follow `subject`, such as "is big-endian"; it is undefined where a view is possible.
 */
export function mustCopy(mode: CopyMode, subject: string, obstacle: string | undefined): boolean {
  if (obstacle === undefined) return mode === 'always';
  return mode !== 'never' || fail('COPY_REQUIRED', `${subject} ${obstacle}, so it cannot be a view`);
}

/** The obstacle for `mustCopy`, if a typed array that needs `alignment` cannot start at `byteOffset`. */
export function misalignment(byteOffset: number, alignment: number): string | undefined {
  if (byteOffset % alignment === 0) return undefined;
  return `is not aligned to ${alignment} bytes: byte offset ${byteOffset} is no multiple of ${alignment}`;
}

/** Gives `bytes` where they are aligned and the mode allows a view, and otherwise a copy in ordinary memory. */
export function viewOrCopy(bytes: Uint8Array, alignment: number, mode: CopyMode, subject: string): Uint8Array {
  return mustCopy(mode, subject, misalignment(bytes.byteOffset, alignment)) ? copyOf(bytes) : bytes;
}
