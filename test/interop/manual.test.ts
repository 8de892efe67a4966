import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeArrow } from 'tensorwire/arrow';
import { folderVolume } from 'tensorwire/node';
import { writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { SAMPLES } from '../support/manual.js';
import { tempFolder } from '../support/temp.js';
import { ROOT, shared, tool } from '../support/tools.js';

const samples = SAMPLES.filter(({ language }) => language === 'python');
const startsRay = ({ code }) => code.includes('import ray');
const x = { data: Int32Array.of(1, 2, 3, 4, 5, 6), shape: [3, 2] };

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
  {
    uses: 'ShardDataset',
    before: `import numpy, tensorwire
for n in (1, 2): open(f'train-{n}.arrows', 'wb').write(tensorwire.encode({'ids': numpy.arange(n)}, meta=n))`,
    prints: '[[-1, 0], [0, 1]] [1, 2]',
  },
  { uses: 'load_tensor', after: 'print(embeddings.tolist())', prints: '[[1, 2], [3, 4], [5, 6]]' },
  {
    uses: 'deserialize_table_to_tensors',
    before: "from ray_tensor_table import deserialize_table_to_tensors\ndata = open('ray.arrows', 'rb').read()",
    after: "print([batch['x'][0].sum().item() for batch in batches])",
    prints: '[21, 21]',
  },
];

test.each(samples.filter((sample) => !startsRay(sample)))('the sample $name runs', async ({ code }) => {
  const cwd = tempFolder();
  await writeObject(folderVolume(join(cwd, 'embeddings')), x, { chunks: [2, 1] });
  writeFileSync(join(cwd, 'ray.arrows'), writeArrow([{ x }, { x }], { dialect: 'ray' }));
  const { before = '', after = '', prints } = SETTINGS.find(({ uses }) => code.includes(uses));
  const env = { ...process.env, PYTHONPATH: `${join(ROOT, 'python/src')}:${shared('reference')}` };
  const args = ['-B', '-W', 'ignore', '-c', [before, code, after].join('\n')];
  expect(execFileSync(tool('python', 'python'), args, { cwd, env, encoding: 'utf8' }).trim()).toBe(prints);
});

// The job itself runs in the heavy suite, which has a network namespace for it.
test.each(samples.filter(startsRay))('the sample $name has no syntax error or unknown name', ({ code }) => {
  const args = ['check', '--no-cache', '--select', 'F', '-'];
  expect(execFileSync(tool('python', 'ruff'), args, { input: code, encoding: 'utf8' })).toContain('All checks passed');
});
