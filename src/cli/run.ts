// This file and what it imports are all that `--help` loads, so they import nothing from the library.
import { createRequire } from 'node:module';
import type { CommanderError } from 'commander';
import { addCommands } from './commands.js';
import { type Io, styled, UsageError } from './io.js';
import { printable } from './text.js';

const EXIT = { ok: 0, badData: 1, badUsage: 2, interrupted: 130, terminated: 143 };

const require = createRequire(import.meta.url);

function isClosedPipe(error: unknown): boolean {
  const { code, cause } = Object(error);
  return code === 'EPIPE' || (cause !== undefined && isClosedPipe(cause));
}

function report(error: unknown, io: Io): number {
  const { code, exitCode, message = String(error), stack } = Object(error) as CommanderError;
  // commander has printed its own message, the help or the version.
  if (String(code).startsWith('commander.')) return exitCode === 0 ? EXIT.ok : EXIT.badUsage;
  if (io.signal.aborted) return io.signal.reason === 'SIGTERM' ? EXIT.terminated : EXIT.interrupted;
  if (isClosedPipe(error)) return EXIT.ok;
  const lines = String((io.env.TENSORWIRE_DEBUG && stack) || message).split('\n');
  io.stderr.write(`${styled(io, io.stderr, 'red', 'error:')} ${lines.map(printable).join('\n')}\n`);
  return error instanceof UsageError ? EXIT.badUsage : EXIT.badData;
}

/** Runs one command line, and gives its exit status. It never rejects. */
export async function run(args: readonly string[], io: Io): Promise<number> {
  // A failed write reaches its caller through the callback. Without a listener it would also end the process.
  for (const stream of [io.stdout, io.stderr]) stream.on('error', () => {});
  const { Command } = require('commander') as typeof import('commander');
  const program = new Command('tensorwire')
    .description('See, check and convert tensor files. Formats are recognised by their content.')
    .version(require('tensorwire/package.json').version)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      writeErr: (text) => io.stderr.write(text),
      outputError: (text, print) => print(`${printable(text.trim().replaceAll('\n', ' '))}\n`),
      getOutHelpWidth: () => io.stdout.columns || 80,
    });
  addCommands(program, io);
  try {
    await program.parseAsync(args, { from: 'user' });
    return EXIT.ok;
  } catch (error) {
    return report(error, io);
  }
}
