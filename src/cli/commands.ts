// Every command's flags and help. The code of a command is imported only when it runs.
import type { Command } from 'commander';
import type { Format } from '../files/registry.js';
import type { Io } from './io.js';

const examples = (...lines: string[]): string =>
  `\nExamples:\n${lines.map((line) => `  tensorwire ${line}`).join('\n')}`;

const wholeNumber =
  (program: Command, flag: string, most = Number.MAX_SAFE_INTEGER) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
    const range = most === Number.MAX_SAFE_INTEGER ? 'of 0 or more' : `from 0 to ${most}`;
    return program.error(`${flag} takes a whole number ${range}; got ${JSON.stringify(text)}`);
  };

const tolerance =
  (program: Command, flag: string) =>
  (text: string): number =>
    /^(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text))
      ? Number(text)
      : program.error(`${flag} takes a number of 0 or more, such as 1e-5; got ${JSON.stringify(text)}`);

const onlyOption = (program: Command, verb: string) =>
  program
    .createOption('--only <names>', `${verb} only these names; commas separate, * matches anything, and it may repeat`)
    .argParser((names: string, earlier: string[] = []) => [...earlier, names]);

/** Takes a number of bytes, or a size such as 500MB or 2GiB. */
const byteCount =
  (program: Command, flag: string) =>
  (text: string): number => {
    const [, digits, prefix, binary] = /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i)?)?b?$/i.exec(text) ?? [];
    const power = prefix ? 'kmgt'.indexOf(prefix.toLowerCase()) + 1 : 0;
    const count = Math.round(Number(digits) * (binary ? 1024 : 1000) ** power);
    return count >= 1
      ? count
      : program.error(`${flag} takes a size such as 500MB or 2GiB; got ${JSON.stringify(text)}`);
  };

const FLOAT_DTYPES = ['float64', 'float32', 'float16', 'bfloat16', 'float8_e4m3fn', 'float8_e5m2'];

const encodingOption = (program: Command) =>
  program
    .createOption('--encoding <encoding>', "how an input dataset's records are stored (default: by their bytes)")
    .choices(['pickle', 'native', 'pyarrow', 'raw']);

const SOURCE = 'a file, a folder, a URL, or - for standard input';

function addInspect(program: Command, io: Io): void {
  program
    .command('inspect')
    .description('List the tensors in a file')
    .argument('<file>', SOURCE)
    .option('-i, --index <n>', 'the batch or record to list (default: the first)', wholeNumber(program, '--index'))
    .addOption(program.createOption('-a, --all', 'list every batch or record').conflicts('index'))
    .option('-s, --stats', 'read the values, for their minimum, maximum, mean, and first NaN or infinity')
    .option('--json', 'print JSON')
    .addOption(encodingOption(program))
    .addHelpText(
      'after',
      examples(
        'inspect model.safetensors',
        'inspect https://example.com/batches.arrows --index 3 --stats',
        'inspect train.lmdb --json',
      ),
    )
    .action(async (file, flags) => (await import('./inspect.js')).inspect(file, flags, io));
}

function addConvert(program: Command, io: Io, formats: readonly Format[]): void {
  const choice = (flags: string, text: string, choices: readonly string[]) =>
    program.createOption(flags, text).choices(choices);
  const written = formats.flatMap(({ name, extensions }) => (extensions ? name : []));
  const extensions = formats.flatMap(({ name, extensions: list }) =>
    list?.length ? `\n  ${name.padEnd(12)} ${list.join(' ')}` : [],
  );
  program
    .command('convert')
    .description('Rewrite tensors in another format; several inputs merge into one batch')
    .usage('[options] <input...> <output>')
    .argument('<paths...>', 'inputs, then the output; - is standard input or output')
    .addOption(choice('-t, --to <format>', "the output's format (default: by its extension)", written))
    .addOption(onlyOption(program, 'keep'))
    .option('-i, --index <n>', 'take only this batch or record', wholeNumber(program, '--index'))
    .option('--stack', 'join all inputs, batches and records along a new first axis')
    .addOption(choice('--cast <dtype>', 'store every float tensor in this dtype', FLOAT_DTYPES))
    .option('--allow-overflow', 'let --cast turn values that are too large into infinities or NaNs')
    .option('--drop-meta', "leave out meta and a dataset's keys")
    .option('--drop-skipped', 'leave out the values that cannot be read')
    .addOption(encodingOption(program))
    .option('--shard-bytes <size>', 'the size of a shard (default: 5GB)', byteCount(program, '--shard-bytes'))
    .addOption(choice('--values <encoding>', 'how a dataset stores its records', ['pickle', 'native', 'pyarrow']))
    .option('--compress', 'compress native batches or records, or an npz')
    .option('-f, --force', 'replace an existing output')
    .addHelpText('after', `\nExtensions:${extensions.join('')}`)
    .addHelpText(
      'after',
      examples(
        'convert weights.npz weights.safetensors --cast float16',
        'convert model.pt model.safetensors.index.json --shard-bytes 2GB',
        'convert images.npy labels.npy batch.arrows',
        "convert model.safetensors encoder.npz --only 'encoder.*' --drop-meta",
        'convert frames/*.npy frames.npy --stack',
        'convert old.lmdb new.lmdb --values pickle',
        'convert - - --to ray < batches.arrows > ray.arrows',
      ),
    )
    .action(async (paths: string[], flags) => {
      const [inputs, output] = [paths.slice(0, -1), paths[paths.length - 1]];
      if (inputs.length === 0) program.error('convert takes one or more inputs, and then the output');
      await (await import('./convert.js')).convert(inputs, output, flags, io);
    });
}

function addVerify(program: Command, io: Io): void {
  program
    .command('verify')
    .description("Check a file's structure and checksums")
    .argument('<file>', SOURCE)
    .addOption(encodingOption(program))
    .addHelpText('after', examples('verify batches.arrows', 'verify train.lmdb'))
    .action(async (file, flags) => (await import('./verify.js')).verify(file, flags, io));
}

function addDiff(program: Command, io: Io): void {
  program
    .command('diff')
    .description('Compare two files of any formats; the exit status is 3 if they differ')
    .argument('<a>', SOURCE)
    .argument('<b>', 'the same, for the file with the expected values')
    .option('--atol <x>', 'values match if |a - b| <= atol + rtol * |b| (default: 0)', tolerance(program, '--atol'))
    .option('--rtol <x>', 'the relative part of that tolerance (default: 0)', tolerance(program, '--rtol'))
    .addOption(onlyOption(program, 'compare'))
    .option('--ignore-dtype', 'let dtypes differ where the values match')
    .option('--ignore-meta', "let meta and a dataset's keys differ")
    .option('--json', 'print JSON')
    .addOption(encodingOption(program))
    .addHelpText(
      'after',
      examples(
        'diff node.npy python.npy --atol 1e-6 --rtol 1e-4',
        'diff half.safetensors full.npz --rtol 0.004 --ignore-dtype --ignore-meta',
        'diff old.lmdb new.lmdb --json',
      ),
    )
    .action(async (a, b, flags) => (await import('./diff.js')).diff(a, b, flags, io));
}

function addView(program: Command, io: Io): void {
  program
    .command('view')
    .description('Serve a page that shows a file, to this machine only')
    .argument('<file>', SOURCE)
    .option('-p, --port <n>', 'the port (default: any that is free)', wholeNumber(program, '--port', 65535))
    .addOption(encodingOption(program))
    .addHelpText('after', examples('view batches.arrows', 'view train.lmdb --port 8080'))
    .action(async (file, flags) => (await import('./view.js')).view(file, flags, io));
}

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

/** Adds every command. Only `convert` needs `formats`. */
export function addCommands(program: Command, io: Io, formats: readonly Format[]): void {
  program.addHelpText(
    'after',
    examples('inspect model.safetensors', 'convert weights.npz weights.safetensors', 'view train.lmdb'),
  );
  for (const add of [addInspect, addConvert, addVerify, addDiff, addView, addFolder2lmdb]) add(program, io, formats);
}
