// The outputs for runtimes that cannot use dist/*.js as they are: edge runtimes, and pages with no bundler.
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'rolldown';
import { bundleLayers, LIBRARY_LAYERS, minifying, sourceOf, WEB_LAYERS, withoutDisk } from './bundler.mjs';

const BINARIES = ['kernels', 'kernels-shared', 'image'];
for (const name of BINARIES) copyFileSync(`build/${name}.wasm`, `dist/${name}.wasm`);

/** An edge runtime compiles a .wasm import as it loads the code, and refuses bytes after that. */
function importingKernels(extension) {
  const sources = {
    [resolve('src/kernel/compile.ts')]: `
      import unshared from '../kernels${extension}';
      import shared from '../kernels-shared${extension}';
      export const compileKernels = (isShared) => (isShared ? shared : unshared);`,
    [resolve('src/image/compile.ts')]: `
      import image from '../image${extension}';
      export const compileImageKernels = () => image;`,
  };
  return {
    name: 'import-kernels',
    load: (id) => sources[id],
    resolveId: (id) => (id.endsWith(extension) ? { id, external: true } : null),
  };
}
await bundleLayers(LIBRARY_LAYERS, 'dist/workerd', [withoutDisk, importingKernels('.wasm')]);
// Next.js gives a compiled module only for an import that ends in ?module.
await bundleLayers(WEB_LAYERS, 'dist/edge-light', [withoutDisk, importingKernels('.wasm?module')]);
// The exports that end in ?module lead here, since an export must name a file that exists.
for (const name of BINARIES)
  writeFileSync(`dist/edge-light/${name}-module.js`, `export { default } from '../${name}.wasm?module';\n`);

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
