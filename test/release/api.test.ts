// What a release exports stays for ever: a change to these snapshots may only add.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { ROOT } from '../support/tools.js';
import { declarationsOf } from './declarations.js';

const { exports, bin } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const ENTRIES = [
  '.',
  './arrow',
  './formats',
  './image',
  './worker',
  './inference',
  './volume',
  './files',
  './node',
  './dataset',
];
const core = declarationsOf(join(ROOT, exports['.'].types));

test('the entries', () => {
  const binaries = ['./kernels.wasm', './kernels-shared.wasm', './image.wasm'];
  const others = ['./browser', ...binaries.flatMap((path) => [path, `${path}?module`]), './package.json'];
  expect([Object.keys(exports), Object.keys(bin)]).toEqual([[...ENTRIES, ...others], ['tensorwire']]);
});

test.each(ENTRIES)('the exports and types of %s, with the error codes', async (entry) => {
  const values = Object.keys(await import(join(ROOT, exports[entry].default))).sort();
  const { names, declarations } = declarationsOf(join(ROOT, exports[entry].types));
  expect(names).toEqual(expect.arrayContaining(values));
  const text = [
    `values: ${values.join(', ')}`,
    `types: ${names.filter((name) => !values.includes(name)).join(', ')}`,
    ...declarations.filter((declaration) => entry === '.' || !core.declarations.includes(declaration)),
  ];
  await expect(`${text.join('\n\n')}\n`).toMatchFileSnapshot(`snapshots/${entry.slice(2) || 'core'}.txt`);
});

test('the commands and flags', async () => {
  const terms = async (...command) => {
    const { stdout } = await cli([...command, '--help']);
    const sections = stdout.split('\n\n').filter((section) => /^(Options|Commands):/.test(section));
    return [stdout.split('\n')[0], ...sections.flatMap((section) => section.match(/^ {2}\S+( \S+)*/gm))];
  };
  const top = await terms();
  const commands = top.flatMap((term) => /^ {2}(?!help)(\w+)/.exec(term)?.[1] ?? []);
  const lines = [top, ...(await Promise.all(commands.map((command) => terms(command))))].flat();
  await expect(`${lines.join('\n')}\n`).toMatchFileSnapshot('snapshots/cli.txt');
});
