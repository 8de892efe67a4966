import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { ROOT } from '../support/tools.js';

test('a released program compiles, the verbs keep their dtypes, and interfaces pass as batches and as meta', () => {
  const tsc = join(ROOT, 'node_modules/typescript/bin/tsc');
  const { status, stdout } = spawnSync(process.execPath, [tsc, '-p', join(ROOT, 'test/types')], { encoding: 'utf8' });
  expect([stdout, status]).toEqual(['', 0]);
});

/** Words that only that verb's code has. */
const MARKS = {
  fromArray: 'the array is ragged',
  toArray: 'values and arrays',
  reshape: 'only one length',
  unstack: 'the length of axis',
  concat: 'may differ only along',
  take: 'which is no index',
  pad: 'widths must have',
  stack: 'which permute() can move',
  schema: 'must be a Standard Schema',
};

test.each(['encode', ...Object.keys(MARKS)])('a bundle of %s has no other verb', (name) => {
  const stdin = { contents: `export { ${name} } from './dist/index.js';`, resolveDir: ROOT };
  const [{ text }] = buildSync({ stdin, bundle: true, format: 'esm', write: false }).outputFiles;
  expect(Object.keys(MARKS).filter((verb) => text.includes(MARKS[verb]))).toEqual(name in MARKS ? [name] : []);
});
