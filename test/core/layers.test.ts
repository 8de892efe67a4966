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
  inference: ['formats'],
  io: ['codec'],
  'arrow-ipc': ['io'],
  pickle: ['io'],
  formats: ['arrow-ipc', 'pickle'],
  arrow: ['formats'],
  volume: ['formats'],
  node: ['volume'],
  dataset: ['node'],
  files: ['arrow', 'dataset'],
  viewer: ['files'],
  cli: ['viewer'],
};
const CORE = ['.', 'tensor', 'kernel', 'codec'];
const NODE_ONLY = ['node', 'dataset', 'cli'];
/** The file layer reaches these two by a dynamic import, which builds for the web leave out. */
const NODE_FILES = ['files/disk.ts', 'files/formats/lmdb/write.ts'];
/** These entries also export from above their layer: the core's, and `openFile`. */
const WIDE_ENTRIES = ['index.ts', 'volume/index.ts'];

const beneath = (layer) => [layer, ...ARROWS[layer].flatMap(beneath)];
const layerOf = (file) => (file.includes('/') ? file.split('/')[0] : '.');

/** Their examples import the package by name. */
const DOC_COMMENTS = /^ *\/\*\*[\s\S]*?\*\//gm;

const imports = readdirSync(SOURCE, { recursive: true })
  .map((file) => file.replaceAll(sep, '/'))
  .filter((file) => file.endsWith('.ts') && !WIDE_ENTRIES.includes(file))
  .flatMap((file) =>
    Array.from(
      readFileSync(new URL(file, SOURCE), 'utf8')
        .replace(DOC_COMMENTS, '')
        .matchAll(/(?:\bfrom |\bimport\(?) ?'([^']+)'/g),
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
  const fromNode = outside.filter(({ name }) => name.startsWith('node:'));
  expect(fromNode.filter(({ from, file }) => !NODE_ONLY.includes(from) && !NODE_FILES.includes(file))).toEqual([]);
});

test('no file imports itself by way of others, even for a type', () => {
  const targets = (file) =>
    Array.from(readFileSync(new URL(file, SOURCE), 'utf8').matchAll(/ from '(\.[^']+)\.js';/g), ([, name]) =>
      posix.join(posix.dirname(file), `${name}.ts`),
    );
  const done = new Set();
  const visit = (file, above) => {
    expect(above, file).not.toContain(file);
    if (!done.has(file)) for (const target of targets(file)) visit(target, [...above, file]);
    done.add(file);
  };
  for (const { file } of imports) visit(file, []);
});
