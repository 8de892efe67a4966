import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
await import('./build-wasm.mjs');
await import('./bundle.mjs');
// Checking is the job of `npm run typecheck`.
const tsc = ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly', '--noCheck'];
execFileSync(process.execPath, tsc, { stdio: 'inherit' });
