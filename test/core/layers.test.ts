import { readdirSync, readFileSync } from 'node:fs';
import { posix, sep } from 'node:path';
import { expect, test } from 'vitest';

const SOURCE = new URL('../../src/', import.meta.url);

/** What each layer may import, and with that whatever those may. `.` is the files at the top of src/. */
const ARROWS = {
  '.': [],
  tensor: ['.'],
  kernel: ['tensor'],
  codec: ['kernel'],
  image: ['kernel'],
  worker: ['codec'],
  inference: ['codec'],
  io: ['codec'],
  'arrow-ipc': ['io'],
  pickle: ['io'],
  formats: ['arrow-ipc', 'pickle'],
  arrow: ['formats'],
  volume: ['formats'],
  node: ['volume'],
  dataset: ['node'],
  files: ['arrow', 'dataset'],
  cli: ['files', 'worker'],
};
const CORE = ['.', 'tensor', 'kernel', 'codec'];
const NODE_ONLY = ['node', 'dataset', 'cli'];
const ENTRIES_AT_TOP = ['index.ts', 'browser.ts'];

const beneath = (layer) => [layer, ...ARROWS[layer].flatMap(beneath)];
const layerOf = (file) => (file.includes('/') ? file.split('/')[0].replace('viewer', 'cli') : '.');

const imports = readdirSync(SOURCE, { recursive: true })
  .map((file) => file.replaceAll(sep, '/'))
  .filter((file) => file.endsWith('.ts') && !ENTRIES_AT_TOP.includes(file))
  .flatMap((file) =>
    Array.from(
      readFileSync(new URL(file, SOURCE), 'utf8').matchAll(/(?:\bfrom |\bimport\(?) ?'([^']+)'/g),
      ([, name]) => ({
        file,
        name,
        from: layerOf(file),
        to: name.startsWith('.') ? layerOf(posix.join(posix.dirname(file), name)) : undefined,
      }),
    ),
  );

test('imports follow the arrows', () => {
  expect(imports.length).toBeGreaterThan(500);
  expect(imports.filter(({ from, to }) => to && !beneath(from).includes(to))).toEqual([]);
});

test('the core imports no package, and only three layers import from Node', () => {
  const outside = imports.filter(({ to }) => !to);
  expect(outside.filter(({ from }) => CORE.includes(from))).toEqual([]);
  expect(outside.filter(({ from, name }) => name.startsWith('node:') && !NODE_ONLY.includes(from))).toEqual([]);
});
