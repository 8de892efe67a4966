import { printable } from '../files/text.js';
import { FilesDiffer, type Io, styled, UsageError } from './io.js';

const EXIT = { ok: 0, badData: 1, badUsage: 2, different: 3, interrupted: 130, terminated: 143 };

/** The library's messages name an option in backticks. Its flag has the same words, but for these. */
const FLAGS: Record<string, string> = { format: 'to', overwrite: 'force' };

/** Puts flags in place of options. Quoted text is the user's, and is left alone. */
function withFlags(message: string): string {
  return message.replace(/"(?:\\.|[^"\\])*"|`([a-zA-Z]+)`/g, (quoted, option?: string) =>
    option ? `--${FLAGS[option] ?? option.replace(/[A-Z]/g, '-$&').toLowerCase()}` : quoted,
  );
}

/** Says what ended a command, and gives the exit status for it. */
export function report(error: unknown, io: Io): number {
  const { code, message = String(error), stack } = Object(error);
  // With no command, commander has shown the help.
  if (code === 'commander.help') return EXIT.badUsage;
  if (io.signal.aborted) return io.signal.reason === 'SIGTERM' ? EXIT.terminated : EXIT.interrupted;
  if (error instanceof FilesDiffer) return EXIT.different;
  // Only our own output fails with a bare system code: the library wraps those of files and servers.
  if (code === 'EPIPE') return EXIT.ok;
  const isParsing = String(code).startsWith('commander.');
  const text = isParsing ? message.replace(/^error: /, '').replaceAll('\n', ' ') : withFlags(message);
  const lines = String((io.env.TENSORWIRE_DEBUG && stack) || text).split('\n');
  io.stderr.write(`${styled(io, io.stderr, 'red', 'error:')} ${lines.map(printable).join('\n')}\n`);
  return isParsing || error instanceof UsageError ? EXIT.badUsage : EXIT.badData;
}
