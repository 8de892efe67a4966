import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { writeArrow } from 'tensorwire/arrow';
import { openTensors } from 'tensorwire/files';
import { expect, test } from 'vitest';
import { BATCHES, checkBatches, checkWritten, expectedIn } from '../support/arrow-writers.js';
import { cli } from '../support/cli.js';
import { tempFolder } from '../support/temp.js';
import { HAS_SHARED, python, ROOT, shared } from '../support/tools.js';

test('columns as Ray, datasets, polars and pandas write them', async () => {
  const folder = tempFolder();
  writeFileSync(join(folder, 'batches.arrow'), writeArrow(BATCHES, { format: 'file', checksum: true }));
  python(join(ROOT, 'test/interop/python/arrow_writers.py'), [folder]);
  for (const [name, expected] of Object.entries(expectedIn(folder))) await checkWritten(join(folder, name), expected);
  for (const name of ['views.arrow', 'views-lz4.arrows']) await checkBatches(join(folder, name));
});

const cases = HAS_SHARED ? Object.values(expectedIn(shared('cases'))) : [];
const ofKind = (pattern) => cases.filter(({ kind }) => pattern.test(kind));

test.each(ofKind(/Arrow|one unsupported/))('$file gives its tensors', async ({ file, tensors, unread = [] }) => {
  const source = await openTensors(shared('cases', file));
  const found = [...(await source.load())].flatMap(([name, value]) =>
    [value].flat().map(({ dtype, shape, data }, row, all) => {
      const sha256 = createHash('sha256').update(data).digest('hex');
      return { name: all.length > 1 ? `${name}/${row}` : name, dtype, shape, sha256 };
    }),
  );
  expect(new Set(found)).toEqual(new Set(tensors));
  expect([...source.skipped.map(({ name }) => name), ...source.extras.keys()]).toEqual(expect.arrayContaining(unread));
  const { status, stdout } = await cli(['inspect', shared('cases', file)]);
  expect(status).toBe(0);
  for (const name of [...source.names, ...unread]) expect(stdout).toContain(name);
});

test.each(ofKind(/clear refusal|bytes after/))('$file is refused for what it is', async ({ file, refuse }) => {
  const [path, word] = [shared('cases', file), new RegExp(refuse, 'i')];
  await expect(openTensors(readFileSync(path))).rejects.toThrow(word);
  expect(await cli(['verify', '-'], { stdin: readFileSync(path) })).toMatchObject({ status: 1 });
});
