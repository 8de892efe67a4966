import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { folderVolume } from 'tensorwire/node';
import { writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { SAMPLES } from '../support/manual.js';
import { tempFolder } from '../support/temp.js';
import { ROOT, tool } from '../support/tools.js';

const env = { ...process.env, PYTHONPATH: join(ROOT, 'python/src') };
const python = (cwd, ...args) =>
  execFileSync(tool('python', 'python'), ['-B', '-W', 'ignore', ...args], { cwd, env, encoding: 'utf8' }).trim();

/** What a page's text says is there already, and what to print afterwards, by a name that its sample uses. */
const SETTINGS = [
  { uses: 'tensorwire.write', prints: "(2, 3) {'step': 7}\ntorch.float32\ntorch.float32" },
  {
    uses: 'def answer',
    before: 'import torch\nmodel = torch.neg',
    after: `reply = tensorwire.decode(answer(bytearray(tensorwire.encode({'pixels': torch.ones(2)}, meta=7))))
print(reply['logits'], reply.meta)`,
    prints: '[-1. -1.] 7',
  },
];

test.each(SAMPLES.filter(({ language }) => language === 'python'))('the sample $name runs', ({ code }) => {
  const { before = '', after = '', prints } = SETTINGS.find(({ uses }) => code.includes(uses));
  expect(python(tempFolder(), '-c', [before, code, after].join('\n'))).toBe(prints);
});

test('the example reads a volume in Python', async () => {
  const cwd = tempFolder();
  const x = { data: Int32Array.of(1, 2, 3, 4, 5, 6), shape: [3, 2] };
  await writeObject(folderVolume(join(cwd, 'x')), x, { chunks: [2, 1] });
  expect(python(cwd, join(ROOT, 'examples/python/read_volume.py'), 'x')).toBe('[[1 2]\n [3 4]\n [5 6]]');
});
