import { rmSync } from 'node:fs';

rmSync('dist', { recursive: true, force: true });
await import('./build-wasm.mjs');
await import('./bundle.mjs');
await import('./bundle-web.mjs');
await import('./build-types.mjs');
