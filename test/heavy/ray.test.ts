import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { readArrow } from 'tensorwire/arrow';
import { expect, test } from 'vitest';
import { runIsolated } from '../support/isolated';
import { tempFolder } from '../support/temp';
import { ROOT, tool } from '../support/tools';

const batchesIn = (folder) =>
  readdirSync(folder)
    .flatMap((name) => readArrow(readFileSync(join(folder, name)), { checksum: 'require' }))
    .sort((a, b) => a.meta.batch - b.meta.batch);

test('Node writes shards, Ray Data transforms them, and Node reads the results', () => {
  const folder = tempFolder();
  const example = join(ROOT, 'examples', 'ray', 'pipeline.mjs');
  // Ray's defaults reach outside the machine.
  const env = { ...process.env, PYTHON: tool('python', 'python') };
  const printed = runIsolated([process.execPath, example, folder], { env });
  expect(printed).toContain('Ray wrote 12 batches');
  expect(printed).toContain('batch 11: pixels float32[8, 3, 32, 32], 12 box areas');

  const [inputs, results] = ['shards', 'results'].map((name) => batchesIn(join(folder, name)));
  expect(results.map(({ meta }) => meta)).toEqual(Array.from({ length: 12 }, (_, batch) => ({ batch })));
  for (const [place, input] of inputs.entries()) {
    const { data, shape } = input.tensor('pixels');
    const [images, height, width, channels] = shape;
    const area = height * width;
    const planar = Float32Array.from(data, (_, i) => {
      const [image, channel] = [Math.floor(i / area / channels), Math.floor(i / area) % channels];
      return data[(image * area + (i % area)) * channels + channel] / 255;
    });
    const areas = input.list('boxes').map(({ data, shape: [count] }) => ({
      dtype: 'float32',
      shape: [count],
      data: Float32Array.from({ length: count }, (_, box) => data[box * 4 + 2] * data[box * 4 + 3]),
    }));
    const pixels = { dtype: 'float32', shape: [images, channels, height, width], data: planar };
    expect(results[place].toObject()).toEqual({ pixels, areas });
  }
});
