import { execFileSync, spawnSync } from 'node:child_process';
import { appendFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createDataset } from 'tensorwire/dataset';
import { expect, test } from 'vitest';
import { annotation, inputFolder, opened } from '../dataset/support.js';
import { tempFolder } from '../support/temp.js';
import { ROOT } from '../support/tools.js';

test('a dataset past 4 GiB is written in little memory, and read at both ends', async () => {
  const path = join(tempFolder(), 'large.lmdb');
  const before = process.memoryUsage.rss();
  const writer = await createDataset(path, { values: 'pickle' });
  const img = new Uint8Array(2 ** 20);
  for (let index = 0; index < 4200; index++) await writer.add({ img: img.fill(index), index });
  await writer.finish();
  expect(process.memoryUsage.rss() - before).toBeLessThan(100e6);
  expect(statSync(path).size).toBeGreaterThan(2 ** 32);
  expect(execFileSync('mdb_stat', ['-n', path], { encoding: 'utf8' })).toContain('Entries: 4202');
  const dataset = opened(path);
  expect([...dataset.keys()]).toHaveLength(4202);
  for (const index of [0, 2100, 4199]) {
    expect(dataset.get(index).get('index')).toBe(index);
    expect(Buffer.compare(dataset.get(index).get('img'), img.fill(index))).toBe(0);
  }
});

test('an annotation file longer than any string is converted with a small heap', () => {
  const { jsonDir, imgDir, maskDir, outputDir } = inputFolder('[');
  const item = JSON.stringify(annotation({ polygon: 'x'.repeat(10_000) }));
  for (let i = 0; i < 60; i++) appendFileSync(jsonDir, `${item},`.repeat(1000));
  appendFileSync(jsonDir, `${item}]`);
  expect(statSync(jsonDir).size).toBeGreaterThan(2 ** 29);
  const flags = ['-j', jsonDir, '-i', imgDir, '-m', maskDir, '-o', outputDir];
  execFileSync(process.execPath, ['--max-old-space-size=64', join(ROOT, 'dist/cli.js'), 'folder2lmdb', ...flags]);
  const dataset = opened(join(outputDir, 'train.lmdb'));
  expect([dataset.length, dataset.get(60_000).get('sents')]).toEqual([60_001, ['the left one']]);
});

test.each(['{},', '1.5,'])('an annotation of 60 MB of %s is refused in a heap of 256 MB', (item) => {
  const { jsonDir, outputDir } = inputFolder(`[{"cat": [${item.repeat(60e6 / item.length)}0]}]`);
  const command = [join(ROOT, 'dist/cli.js'), 'folder2lmdb', '-j', jsonDir, '-o', outputDir];
  const { status, stderr } = spawnSync(process.execPath, ['--max-old-space-size=256', ...command], {
    encoding: 'utf8',
  });
  expect([status, stderr]).toEqual([1, expect.stringContaining('the annotationLength limit')]);
});
