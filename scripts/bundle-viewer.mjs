// Bundles the page of `tensorwire view` into dist/viewer/. The worker carries its own copy of the library.
import { copyFileSync } from 'node:fs';
import { build } from 'rolldown';
import { withoutDisk } from './bundler.mjs';

for (const script of ['page', 'worker']) {
  await build({
    input: `src/viewer/${script}.ts`,
    platform: 'browser',
    transform: { target: 'es2022' },
    plugins: [withoutDisk],
    output: { file: `dist/viewer/${script}.js`, minify: true, codeSplitting: false },
  });
}
for (const file of ['index.html', 'page.css', 'tensor.css']) copyFileSync(`src/viewer/${file}`, `dist/viewer/${file}`);
