// Bundles src/ into dist/. The core layers become one file, core.js, which loads fast and which every entry shares,
// so that there is one pool and one error class.
import { existsSync, readdirSync } from 'node:fs';
import { join, relative, resolve, sep } from 'node:path';
import { build } from 'esbuild';

const LAYERS = ['arrow', 'formats', 'worker', 'volume', 'node', 'dataset', 'cli'];
const CORE_FOLDERS = ['.', 'tensor', 'kernel', 'codec'];

const coreFiles = CORE_FOLDERS.flatMap((folder) =>
  readdirSync(join('src', folder))
    .filter((file) => file.endsWith('.ts') && file !== 'index.ts')
    .map((file) => resolve('src', folder, file)),
);

const shareCore = {
  name: 'share-core',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir }) =>
      coreFiles.includes(resolve(resolveDir, path).replace(/\.js$/, '.ts'))
        ? { path: './core.js', external: true, sideEffects: false }
        : undefined,
    );
  },
};

const common = { bundle: true, format: 'esm', platform: 'neutral', target: 'es2022', logLevel: 'warning' };

await build({
  ...common,
  stdin: {
    contents: coreFiles.map((file) => `export * from './${relative('.', file).replaceAll(sep, '/')}';`).join('\n'),
    resolveDir: '.',
  },
  outfile: 'dist/core.js',
  minify: true,
});

const entries = [['index', 'src/index.ts'], ...LAYERS.map((layer) => [layer, `src/${layer}/index.ts`])];
await build({
  ...common,
  entryPoints: Object.fromEntries(entries.filter(([, file]) => existsSync(file))),
  outdir: 'dist',
  splitting: true,
  packages: 'external',
  external: ['node:*'],
  plugins: [shareCore],
});
