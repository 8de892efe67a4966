// Writes dist/types. Checking is the job of `npm run typecheck`.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { WEB_LAYERS } from './bundler.mjs';

const tsc = ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly', '--noCheck'];
execFileSync(process.execPath, tsc, { stdio: 'inherit' });

const entryOf = (layer) => (layer === 'index' ? 'index' : `${layer}/index`);
writeFileSync(
  'dist/types/browser.d.ts',
  WEB_LAYERS.map((layer) => `export * from './${entryOf(layer)}.js';\n`).join(''),
);
