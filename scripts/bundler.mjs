// What the builds for Node, workerd and pages have in common.
import { isAbsolute, resolve } from 'node:path';
import { build } from 'rolldown';
import { minifySync } from 'rolldown/utils';

/** The entries that need nothing from Node. */
export const WEB_LAYERS = ['index', 'arrow', 'formats', 'worker', 'volume'];
export const LIBRARY_LAYERS = [...WEB_LAYERS, 'node', 'dataset'];

export const sourceOf = (layer) => resolve('src', layer === 'index' ? '.' : layer, 'index.ts');

/** gzip starts a new code table now and then. With the binary after all the code, each gets tables that suit it. */
function moveBinaryLast(code) {
  const [declaration = ''] = /^(const|var) KERNELS_TEXT = .*$/m.exec(code) ?? [];
  return `${code.replace(declaration, '')}\n${declaration}`;
}

/** Minifies one file. `naming` says which names stay, for stack traces; those of methods always do. */
export const minifying = (fileName, naming) => ({
  name: 'minify',
  renderChunk(source, chunk) {
    if (chunk.fileName !== fileName) return null;
    const { code, map, errors } = minifySync(fileName, moveBinaryLast(source), {
      module: true,
      sourcemap: true,
      compress: { target: 'es2022' },
      mangle: { toplevel: true, ...naming },
    });
    if (errors.length > 0) throw new Error(errors[0].message);
    // Without this mark Node prints the line that threw an uncaught error, which here is the whole file.
    return { code: `${code.trimEnd()}//node-do-not-add-exception-line`, map };
  },
});

/** The public names, and the function that throws. The name of every function and class would cost 1.2 kB more. */
const CORE_NAMING = {
  reserved: `TensorwireError MessageBatch fail tensor encode decode allocate createCodec useModule encodeStream
    decodeStream permute slice stack cast contiguous`.split(/\s+/),
};

/** The core exports each name as the minifier left it. A second short name for each would cost about 0.3 kB. */
const withoutAliases = {
  name: 'without-aliases',
  generateBundle(_, files) {
    const locals = new Map();
    const core = files['core.js'];
    core.code = core.code.replace(/export\{([\w$ ,]+)\}/, (_, list) => {
      for (const [local, alias = local] of list.split(',').map((item) => item.split(' as '))) locals.set(alias, local);
      return `export{${[...new Set(locals.values())]}}`;
    });
    const renamed = (item) => {
      const [alias, name = alias] = item.split(' as ');
      const local = locals.get(alias) ?? this.error(`core.js does not export ${alias}`);
      return local === name ? name : `${local} as ${name}`;
    };
    for (const file of Object.values(files)) {
      if (file.type !== 'chunk') continue;
      file.code = file.code.replace(/(?<=^import \{ ).*(?= \} from "\.\/core\.js")/gm, (list) =>
        list.split(', ').map(renamed).join(', '),
      );
    }
  },
};

/** Only a minified file needs a source map. */
const coreMapOnly = {
  name: 'core-map-only',
  generateBundle(_, files) {
    for (const file of Object.values(files)) {
      if (file.type !== 'chunk' || file.fileName === 'core.js') continue;
      file.code = file.code.replace(/\/\/# sourceMappingURL=.*\s*$/, '');
      delete files[`${file.fileName}.map`];
    }
  },
};

/**
 * A file for each layer. All that the core entry imports becomes one file, core.js, which loads fast and which every
 * entry shares, so that there is one pool and one error class.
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
    plugins: [...plugins, minifying('core.js', CORE_NAMING), withoutAliases, coreMapOnly],
    output: {
      dir,
      minify: false,
      sourcemap: true,
      chunkFileNames: ({ name }) => (name === 'core' ? 'core.js' : 'part-[name].js'),
      codeSplitting: { groups: [{ debugName: 'core', name: inCore }] },
    },
  });
}
