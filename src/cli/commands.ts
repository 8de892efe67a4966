// Every command's flags and help. The code of a command is imported only when it runs.
import type { Command } from 'commander';
import type { Io } from './io.js';

const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  tensorwire ${line}`).join('\n')}`;

export function addCommands(program: Command, io: Io): void {
  program.addHelpText(
    'after',
    examples('inspect model.safetensors', 'convert weights.npz weights.safetensors', 'view train.lmdb'),
  );
  void io;
}
