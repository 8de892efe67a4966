// Turns what the user typed into sources for the file layer.
import { addAbortSignal } from 'node:stream';
import type { FileInput, WorkOptions } from '../files/open.js';
import { Pipe } from '../files/place.js';
import { type Io, UsageError } from './io.js';
import { withProgress } from './progress.js';

/** The flags of every command that reads a file. */
export type ReadFlags = Pick<WorkOptions, 'encoding'>;

function sourceOf(argument: string, io: Io): FileInput | Pipe {
  if (argument === '-') {
    if (io.stdin.isTTY) throw new UsageError('standard input is a terminal; pipe a file in, or name one');
    return new Pipe(addAbortSignal(io.signal, io.stdin), 'standard input');
  }
  if (!/^[a-z][a-z\d+]+:\/\//i.test(argument)) return argument;
  if (/^https?:/i.test(argument) && URL.canParse(argument)) return new URL(argument);
  throw new UsageError('a URL must be a valid http or https URL');
}

/** Runs `work` on the sources that the arguments name, with options that show a bar as they are read. */
export async function withSources<T>(
  typed: readonly string[],
  { encoding }: ReadFlags,
  io: Io,
  work: (sources: (FileInput | Pipe)[], options: WorkOptions) => Promise<T>,
): Promise<T> {
  if (typed.indexOf('-') !== typed.lastIndexOf('-')) throw new UsageError('standard input can be read only once');
  const sources = typed.map((argument) => sourceOf(argument, io));
  try {
    return await withProgress(io, 'bytes', (onProgress) => work(sources, { encoding, onProgress, signal: io.signal }));
  } finally {
    if (typed.includes('-')) io.stdin.destroy();
  }
}
