// The compiled WASM modules. Each is compiled on first use, unless the caller has supplied it.
import { describeValue, fail } from '../errors.js';
import { compileKernels } from './compile.js';

/** By the name of its file: whether a module takes shared memory, and one function that it exports. */
const MODULES = {
  kernels: [false, 'checkTable'],
  'kernels-shared': [true, 'checkTable'],
  image: [false, 'resampleDown'],
} as const;
type ModuleName = keyof typeof MODULES;

const modules: { [Name in ModuleName]?: WebAssembly.Module } = {};

/** Gives the module of that name, which `compile` makes if it is not there yet. */
export function loadModule(name: ModuleName, compile: () => WebAssembly.Module): WebAssembly.Module {
  try {
    modules[name] ??= compile();
    return modules[name];
  } catch (cause) {
    const cure = `allow 'wasm-unsafe-eval', or give useModule() the precompiled tensorwire/${name}.wasm`;
    return fail('WASM_UNAVAILABLE', `this runtime has no WASM SIMD or refuses to compile; ${cure}`, cause);
  }
}

/** Gives the core's kernels for one kind of memory. */
export const kernelModule = (shared: boolean): WebAssembly.Module =>
  loadModule(shared ? 'kernels-shared' : 'kernels', () => compileKernels(shared));

function isModule(module: WebAssembly.Module, name: ModuleName): boolean {
  const [shared, exported] = MODULES[name];
  try {
    const memory = new WebAssembly.Memory({ initial: 1, maximum: 1, shared });
    return exported in new WebAssembly.Instance(module, { env: { memory } }).exports;
  } catch {
    return false;
  }
}

/**
 * Supplies one of the package's precompiled `.wasm` files, for runtimes that refuse to compile bytes.
 *
 * @example
 * import kernels from 'tensorwire/kernels.wasm';
 * useModule(kernels);
 */
export function useModule(module: WebAssembly.Module): void {
  const name = (Object.keys(MODULES) as ModuleName[]).find((each) => isModule(module, each));
  if (!name) fail('INVALID_ARGUMENT', `expected the compiled tensorwire/kernels.wasm; got ${describeValue(module)}`);
  modules[name] = module;
}
