// Bundles the fuzzer's worker with the library's source, and can plant a fault in that copy.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** Not from test/support, since Node runs this file and cannot load TypeScript. */
const ROOT = fileURLToPath(new URL('../..', import.meta.url));
/** As deep in the tree as this file, so that the bundle finds the fixtures by the same path. */
export const OUT = join(ROOT, 'build/fuzz');

/** The text of a fault's file, with the fault in it. */
export function plantedSource({ name, file, right, wrong }) {
  const pieces = readFileSync(join(ROOT, file), 'utf8').split(right);
  if (pieces.length === 2) return pieces.join(wrong);
  throw new Error(`"${name}" cannot be planted: ${file} has "${right}" ${pieces.length - 1} times; mend faults.mjs`);
}

/** The file that embeds the kernels, with those compiled from the faulty source in their place. */
async function plantedKernels(fault) {
  const { default: asc } = await import('assemblyscript/asc');
  let binary;
  const { error } = await asc.main(['assembly/index.ts', '--baseDir', ROOT, '--target', 'unshared', '-O0'], {
    readFile(name, folder) {
      const path = join(folder, name);
      if (path === join(ROOT, fault.file)) return plantedSource(fault);
      try {
        return readFileSync(path, 'utf8');
      } catch {
        return null;
      }
    },
    writeFile(_, contents) {
      binary = Buffer.from(contents);
    },
  });
  if (error) throw error;
  const right = readFileSync(join(ROOT, 'build/kernels.wasm')).toString('hex');
  return { name: fault.name, file: 'src/kernel/binaries.ts', right, wrong: binary.toString('hex') };
}

function planting(fault) {
  const contents = plantedSource(fault);
  const load = ({ path }) => (path === join(ROOT, fault.file) ? { contents, loader: 'ts' } : undefined);
  return { name: 'plant', setup: (bundler) => bundler.onLoad({ filter: /\.ts$/ }, load) };
}

/** Writes the bundle and gives its path. No source file is changed. */
export async function bundleWorker(fault = undefined) {
  const outfile = join(OUT, fault ? 'planted-worker.mjs' : 'worker.mjs');
  const change = fault?.file.startsWith('assembly/') ? await plantedKernels(fault) : fault;
  await build({
    entryPoints: [join(ROOT, 'test/fuzz/worker.mjs')],
    outfile,
    bundle: true,
    format: 'esm',
    platform: 'node',
    target: 'node20',
    packages: 'external',
    logLevel: 'error',
    plugins: change ? [planting(change)] : [],
  });
  return outfile;
}
