// The outputs for runtimes that cannot use dist/*.js as they are: workerd, and pages with no bundler.
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'rolldown';
import { bundleLayers, LIBRARY_LAYERS, minifying, sourceOf, WEB_LAYERS, withoutDisk } from './bundler.mjs';

for (const file of ['kernels.wasm', 'kernels-shared.wasm', 'image.wasm'])
  copyFileSync(join('build', file), join('dist', file));

// workerd compiles a .wasm import as it loads the worker, and refuses bytes after that.
const WORKERD_COMPILE = {
  [resolve('src/kernel/compile.ts')]: `
    import unshared from '../kernels.wasm';
    import shared from '../kernels-shared.wasm';
    export const compileKernels = (isShared) => (isShared ? shared : unshared);`,
  [resolve('src/image/compile.ts')]: `
    import image from '../image.wasm';
    export const compileImageKernels = () => image;`,
};
await bundleLayers(LIBRARY_LAYERS, 'dist/workerd', [
  withoutDisk,
  {
    name: 'import-kernels',
    load: (id) => WORKERD_COMPILE[id],
    resolveId: (id) => (id.endsWith('.wasm') ? { id, external: true } : null),
  },
]);

// One file with every web entry and its dependencies, since a module worker has no import map.
const WEB_ENTRY = resolve('src/browser.js');
const exportAll = (layer) => `export * from ${JSON.stringify(sourceOf(layer))};`;
const { output } = await build({
  input: { tensorwire: WEB_ENTRY },
  platform: 'browser',
  transform: { target: 'es2022' },
  plugins: [
    withoutDisk,
    {
      name: 'web-entry',
      resolveId: (id) => (id === WEB_ENTRY ? id : null),
      load: (id) => (id === WEB_ENTRY ? WEB_LAYERS.map(exportAll).join('\n') : null),
    },
    minifying('tensorwire.js', { keepNames: true }),
  ],
  output: {
    dir: 'dist/browser',
    minify: false,
    codeSplitting: false,
    sourcemap: true,
    sourcemapExcludeSources: true,
    postBanner: '/*! tensorwire, MIT licence. LICENSES.txt has the licences of the packages within. */',
  },
});

function noticesOf(folder) {
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  if (files.length === 0) throw new Error(`${folder} is bundled, but has no licence file`);
  const { name, version } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  return [`==== ${name} ${version} ====`, ...files.map((file) => readFileSync(join(folder, file), 'utf8'))].join(
    '\n\n',
  );
}

const packageOf = (id) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(id)?.[0] ?? [];
const bundled = new Set(output[0].moduleIds.flatMap(packageOf));
writeFileSync('dist/browser/LICENSES.txt', ['.', ...bundled].map(noticesOf).join('\n\n'));
