import { type Io, styled, UsageError } from './io.js';
import { printable } from './text.js';

const EXIT = { ok: 0, badData: 1, badUsage: 2, interrupted: 130, terminated: 143 };

/** Says what ended a command, and gives the exit status for it. */
export function report(error: unknown, io: Io): number {
  const { code, message = String(error), stack } = Object(error);
  // With no command, commander has shown the help.
  if (code === 'commander.help') return EXIT.badUsage;
  if (io.signal.aborted) return io.signal.reason === 'SIGTERM' ? EXIT.terminated : EXIT.interrupted;
  // Only our own output fails with a bare system code: the library wraps those of files and servers.
  if (code === 'EPIPE') return EXIT.ok;
  const isParsing = String(code).startsWith('commander.');
  const text = isParsing ? message.replace(/^error: /, '').replaceAll('\n', ' ') : message;
  const lines = String((io.env.TENSORWIRE_DEBUG && stack) || text).split('\n');
  io.stderr.write(`${styled(io, io.stderr, 'red', 'error:')} ${lines.map(printable).join('\n')}\n`);
  return isParsing || error instanceof UsageError ? EXIT.badUsage : EXIT.badData;
}
