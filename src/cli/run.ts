// This file and what it imports are all that `--help` loads. They share no code with the commands, so that they
// become one file: each further one costs a twentieth of the time that Node takes to start.
import { createRequire } from 'node:module';
import { addCommands } from './commands.js';
import type { Io } from './io.js';

const require = createRequire(import.meta.url);

/** A failed write reaches its caller through the callback. Without a listener it would also end the process. */
const ignore = (): void => {};

/** Runs one command line, and gives its exit status. */
export async function run(args: readonly string[], io: Io): Promise<number> {
  io.stdout.on('error', ignore);
  const { Command, CommanderError } = require('commander') as typeof import('commander');
  const program = new Command('tensorwire')
    .description('See, check, compare and convert tensor files. Formats are recognised by their content.')
    .option('-V, --version', 'print the version')
    .on('option:version', () => {
      io.stdout.write(`${require('tensorwire/package.json').version}\n`);
      throw new CommanderError(0, 'commander.version', '');
    })
    .hook('preAction', () => void io.stderr.on('error', ignore))
    .exitOverride()
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      writeErr: (text) => io.stderr.write(text),
      outputError: ignore,
      getOutHelpWidth: () => io.stdout.columns || 80,
    });
  addCommands(program, io, args.includes('convert') ? (await import('../files/registry.js')).FORMATS : []);
  try {
    await program.parseAsync(args, { from: 'user' });
    return 0;
  } catch (error) {
    // This is how commander ends once it has shown the help or the version.
    if (Object(error).exitCode === 0) return 0;
    return (await import('./report.js')).report(error, io);
  }
}
