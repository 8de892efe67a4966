import type { Readable, Writable } from 'node:stream';

export type Output = Writable & { isTTY?: boolean; columns?: number };

/** All that a command takes from its process, so that it can also run inside another. */
export interface Io {
  readonly stdin: Readable & { isTTY?: boolean };
  readonly stdout: Output;
  readonly stderr: Output;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Aborted, with the signal's name as its reason, when the user interrupts. */
  readonly signal: AbortSignal;
}

/** The command line is wrong, as opposed to the data. */
export class UsageError extends Error {}

/** Ends a comparison that has printed the differences it found. */
export class FilesDiffer extends Error {}

/** Resolves once the stream has taken the chunk, which paces a command to its reader. Rejects on a closed pipe. */
export function write(stream: Output, chunk: string | Uint8Array): Promise<void> {
  return new Promise((resolve, reject) => stream.write(chunk, (error) => (error ? reject(error) : resolve())));
}

const STYLES = { bold: 1, dim: 2, red: 31, green: 32 };

/** Styles text where the stream is a terminal that wants it. */
export function styled(io: Io, stream: Output, style: keyof typeof STYLES, text: string): string {
  const plain = !stream.isTTY || io.env.NO_COLOR || io.env.TERM === 'dumb';
  return plain ? text : `\x1b[${STYLES[style]}m${text}\x1b[0m`;
}
