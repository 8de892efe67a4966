// Bundles src/ into dist/*.js: all that Node, Deno, Bun and bundlers load.
import { bundleLayers, LIBRARY_LAYERS, withDiskByRuntime } from './bundler.mjs';

await bundleLayers([...LIBRARY_LAYERS, 'cli'], 'dist', [withDiskByRuntime]);
await import('./bundle-viewer.mjs');
