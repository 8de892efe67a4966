// Writes dist/types. Checking is the job of `npm run typecheck`.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { WEB_LAYERS } from './bundler.mjs';

const tsc = ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly', '--noCheck'];
execFileSync(process.execPath, tsc, { stdio: 'inherit' });

// A consumer's `lib` may lack what the declarations name, so each file brings it along. WebAssembly is declared only
// beside the DOM, which is too much to force on a Node project; these empty interfaces merge with the real ones.
const WEBASSEMBLY = 'dist/types/webassembly.d.ts';
for (const name of readdirSync('dist/types', { recursive: true }).filter((name) => name.endsWith('.d.ts'))) {
  const file = join('dist/types', name);
  const text = readFileSync(file, 'utf8');
  const path = relative(dirname(file), WEBASSEMBLY).replaceAll(sep, '/');
  const references = [
    /Disposable\b|Symbol\.(asyncD|d)ispose/.test(text) ? '/// <reference lib="esnext.disposable" />\n' : '',
    text.includes('WebAssembly.') ? `/// <reference path="${path}" />\n` : '',
  ].join('');
  if (references) writeFileSync(file, references + text);
}
writeFileSync(WEBASSEMBLY, 'declare namespace WebAssembly {\n  interface Memory {}\n  interface Module {}\n}\n');

const exportAll = (layer) => `export * from './${layer === 'index' ? '' : `${layer}/`}index.js';\n`;
writeFileSync('dist/types/browser.d.ts', WEB_LAYERS.map(exportAll).join(''));
