// What the builds for Node, workerd and pages have in common.
import { isAbsolute, resolve } from 'node:path';
import { build } from 'rolldown';

/** The entries that need nothing from Node. */
export const WEB_LAYERS = ['index', 'arrow', 'formats', 'image', 'worker', 'inference', 'volume', 'files'];
export const LIBRARY_LAYERS = [...WEB_LAYERS, 'node', 'dataset'];

export const sourceOf = (layer) => resolve('src', layer === 'index' ? '.' : layer, 'index.ts');

/**
 * Minifies one file. `naming` says which names stay, for stack traces; those of methods always do.
 * It takes a build of its own, which keeps the marks of pure calls that let a user's bundler drop unused code.
 */
export const minifying = (fileName, naming) => ({
  name: 'minify',
  async renderChunk(source, chunk) {
    if (chunk.fileName !== fileName) return null;
    const { output } = await build({
      input: fileName,
      platform: 'neutral',
      external: (id) => id !== fileName,
      makeAbsoluteExternalsRelative: false,
      plugins: [{ name: 'chunk', resolveId: (id) => id, load: () => source }],
      write: false,
      output: {
        sourcemap: 'hidden',
        minify: { compress: { target: 'es2022' }, mangle: { toplevel: true, ...naming } },
      },
    });
    const [{ code, map }] = output;
    // Without this mark Node prints the line that threw an uncaught error, which here is the whole file.
    return { code: `${code.trimEnd()}//node-do-not-add-exception-line`, map: map.toString() };
  },
});

/** The public names, and the function that throws. The name of every function and class would cost 1.2 kB more. */
const CORE_NAMING = {
  reserved:
    `TensorwireError MessageBatch fail tensor encode encodeBytes decode allocate createCodec useModule encodeStream
    decodeStream permute slice stack cast contiguous fromArray toArray fromBytes reshape unstack concat take pad
    padMask schema`.split(/\s+/),
};

const MINIFIED = ['core.js', 'errors.js'];

/** Only a minified file needs a source map. */
const coreMapOnly = {
  name: 'core-map-only',
  generateBundle(_, files) {
    for (const file of Object.values(files)) {
      if (file.type !== 'chunk' || MINIFIED.includes(file.fileName)) continue;
      file.code = file.code.replace(/\/\/# sourceMappingURL=.*\s*$/, '');
      delete files[`${file.fileName}.map`];
    }
  },
};

const DISK_IMPORTER = resolve('src/files/load-disk.ts');
const NO_DISK = resolve('src/files/no-disk.ts');
const diskBecomes = (result) => ({
  name: 'disk',
  resolveId: (id, importer) => (importer === DISK_IMPORTER && id === './disk.js' ? result : null),
});

/** For builds that have no file system. */
export const withoutDisk = diskBecomes(NO_DISK);

/** Leaves the choice to `imports` in package.json, so that a bundler for the web never meets a `node:` import. */
export const withDiskByRuntime = {
  ...diskBecomes({ id: '#disk', external: true }),
  buildStart() {
    for (const name of ['disk', 'no-disk'])
      this.emitFile({
        type: 'chunk',
        id: resolve(`src/files/${name}.ts`),
        fileName: `${name}.js`,
        preserveSignature: 'strict',
      });
  },
};

/**
 * A file for each layer. All that the core entry imports becomes one file, core.js, which loads fast and which every
 * entry shares, so that there is one pool. The errors stand apart, so that a bundle can take their class alone. So
 * does the embedded WASM, which gzip packs 1.4 kB smaller when it is not mixed with code.
 */
export function bundleLayers(layers, dir, plugins = []) {
  const inCore = (id, graph) => (graph.getModuleInfo(id).importers.includes(sourceOf('index')) ? 'core' : null);
  return build({
    input: Object.fromEntries(layers.map((layer) => [layer, sourceOf(layer)])),
    external: (id) => !id.startsWith('.') && !isAbsolute(id),
    platform: 'neutral',
    preserveEntrySignatures: 'strict',
    // A field that is only declared costs bytes, and a store for each new object.
    transform: {
      target: 'es2022',
      assumptions: { setPublicClassFields: true },
      typescript: { removeClassFieldsWithoutInitializer: true },
    },
    plugins: [...plugins, ...MINIFIED.map((file) => minifying(file, CORE_NAMING)), coreMapOnly],
    output: {
      dir,
      minify: false,
      sourcemap: true,
      chunkFileNames: ({ name }) => (MINIFIED.includes(`${name}.js`) ? '[name].js' : 'part-[name].js'),
      codeSplitting: {
        groups: [
          { name: 'errors', test: (id) => id === resolve('src/errors.ts'), priority: 1 },
          { name: 'kernels', test: (id) => id === resolve('src/kernel/binaries.ts'), priority: 1 },
          { debugName: 'core', name: inCore },
        ],
      },
    },
  });
}
