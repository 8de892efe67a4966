// Every command's flags and help. The code of a command is imported only when it runs.
import type { Command } from 'commander';
import type { Io } from './io.js';

const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  tensorwire ${line}`).join('\n')}`;

function addFolder2lmdb(program: Command, io: Io): void {
  program
    .command('folder2lmdb')
    .description('Pack images, masks and their annotations into an LMDB dataset')
    .requiredOption('-j, --json-dir <file>', 'the annotation file: a JSON array, or JSON Lines')
    .option('-i, --img-dir <folder>', 'the folder of images', 'refcoco+')
    .option('-m, --mask-dir <folder>', 'the folder of masks, named <segment_id>.png', 'refcoco+')
    .option('-o, --output-dir <folder>', 'the folder that gets <split>.lmdb', 'refcoco+')
    .option('-s, --split <name>', "the dataset's name (default: the annotation file's, up to its first dot)")
    .addOption(
      program
        .createOption('--values <encoding>', 'how records are stored; Python reads pyarrow only up to pyarrow 11')
        .choices(['pyarrow', 'pickle', 'native'])
        .default('pyarrow'),
    )
    .option('--follow-links', 'allow symbolic links to lead out of the image and mask folders')
    .option('-f, --force', 'replace an existing dataset')
    .addHelpText(
      'after',
      examples(
        'folder2lmdb -j anns/train.json -i images -m masks -o lmdb',
        'folder2lmdb -j val.jsonl -i images -m masks -o lmdb -s val_v2 --values pickle',
      ),
    )
    .action(async (flags) => (await import('./folder2lmdb.js')).folder2lmdb(flags, io));
}

export function addCommands(program: Command, io: Io): void {
  program.addHelpText(
    'after',
    examples('inspect model.safetensors', 'convert weights.npz weights.safetensors', 'view train.lmdb'),
  );
  addFolder2lmdb(program, io);
}
