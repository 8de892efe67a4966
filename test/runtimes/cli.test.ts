// The installed binary, a process for each command.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encode } from 'tensorwire';
import { encodeNpy } from 'tensorwire/formats';
import { describe, expect, test, vi } from 'vitest';
import { CASES, checkCase } from '../support/cases.js';
import { checkPairs, FORMATS } from '../support/conversions.js';
import { installed } from '../support/installed.js';
import { seeded } from '../support/random.js';
import { manifest } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { checkTensorFile, TENSOR_FORMATS } from '../support/tensor-files.js';
import { shared } from '../support/tools.js';

const { bin, packageRoot } = installed();

const execute = (program, args) =>
  new Promise((resolve) => {
    execFile(program, args, { maxBuffer: 2 ** 28, env: { PATH: process.env.PATH } }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });
const run = (args) => execute(bin, args);

describe.each(['golden', 'public'])('inspect and verify handle the %s files', (folder) => {
  test.each(manifest(shared(folder), ...TENSOR_FORMATS))('$path', (entry) => checkTensorFile(run, entry));
});

test.each(CASES)('the right result or a refusal for $file', (entry) => checkCase(run, entry));

test.each(FORMATS)('from %s to every format and back', (format) =>
  checkPairs(run, format, new Map([['x', seeded(1).tensor('int64', [2, 3])]])),
);

test("--version is the package's", async () => {
  const { version } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));
  expect(await run(['--version'])).toEqual({ status: 0, stdout: `${version}\n`, stderr: '' });
});

test('it works in a pipeline, and ends quietly when its reader leaves', async () => {
  const file = join(tempFolder(), 'large.npy');
  writeFileSync(file, encodeNpy(new Uint8Array(20_000_000).fill(7)));
  const shell = (line) => execute('bash', ['--norc', '-o', 'pipefail', '-c', line, bin, file]);
  const piped = await shell('"$0" convert "$1" - --to native | "$0" convert - - --to ray | "$0" inspect - --stats');
  expect(piped).toMatchObject({ status: 0, stdout: expect.stringMatching(/Ray[\s\S]*large +uint8 .* 7 +7 +7 +0/) });
  expect(await shell('"$0" verify <(cat "$1")')).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^OK: npy/),
  });
  expect(await shell('"$0" convert "$1" - --to npy | head -c 6 | tail -c 5')).toEqual({
    status: 0,
    stdout: 'NUMPY',
    stderr: '',
  });
});

test('an interrupt leaves nothing behind', async () => {
  const folder = tempFolder();
  const output = join(folder, 'out.arrows');
  const child = spawn(bin, ['convert', '-', output]);
  // A stream without its end marker, so that the command waits for more.
  child.stdin.write(encode({ x: new Uint8Array(1) }).bytes.slice(0, -8));
  await vi.waitFor(() => expect(readdirSync(folder)).toHaveLength(1), { timeout: 30_000 });
  expect(existsSync(output)).toBe(false);
  child.kill('SIGINT');
  expect(await once(child, 'close')).toEqual([130, null]);
  expect(readdirSync(folder)).toEqual([]);
});
