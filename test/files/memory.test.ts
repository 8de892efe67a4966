import { execFileSync } from 'node:child_process';
import { encode } from 'tensorwire';
import { expect, test } from 'vitest';
import { workspace } from '../support/cli-files.js';
import { ROOT } from '../support/tools.js';

test('a list of a million tensors opens in a heap of 256 MB', () => {
  const path = workspace().put('a', encode({ x: Array(1e6).fill(Int32Array.of(7)) }).bytes);
  const script = `
    import { fileSource } from 'tensorwire/node';
    import { openFile } from 'tensorwire/volume';
    const file = await openFile(fileSource(process.argv[1]));
    console.log(file.listLength('x'), (await file.read('x', [], { index: 999_999 })).data[0]);`;
  const args = ['--max-old-space-size=256', '--input-type=module', '--eval', script, path];
  expect(execFileSync(process.execPath, args, { cwd: ROOT, encoding: 'utf8', env: { NO_COLOR: '1' } })).toBe(
    '1000000 7\n',
  );
});
