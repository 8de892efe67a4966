import { describeValue, fail } from '../errors.js';
import { compileKernels } from './compile.js';

const modules = new Map<boolean, WebAssembly.Module>();

/** The kernels for one kind of memory, compiled on first use. */
export function kernelModule(shared: boolean): WebAssembly.Module {
  let module = modules.get(shared);
  if (!module) {
    try {
      module = compileKernels(shared);
    } catch (cause) {
      const cure = "allow 'wasm-unsafe-eval', or give useModule() the precompiled tensorwire/kernels.wasm";
      fail('WASM_UNAVAILABLE', `this runtime has no WASM SIMD or refuses to compile; ${cure}`, cause);
    }
    modules.set(shared, module);
  }
  return module;
}

function linksTo(module: WebAssembly.Module, shared: boolean): boolean {
  try {
    const memory = new WebAssembly.Memory({ initial: 1, maximum: 1, shared });
    return 'checkTable' in new WebAssembly.Instance(module, { env: { memory } }).exports;
  } catch {
    return false;
  }
}

/** Supplies precompiled kernels, of either kind, for runtimes that refuse to compile bytes. */
export function useModule(module: WebAssembly.Module): void {
  const shared = [false, true].find((kind) => linksTo(module, kind));
  if (shared === undefined) {
    fail('INVALID_ARGUMENT', `expected the compiled tensorwire/kernels.wasm; got ${describeValue(module)}`);
  }
  modules.set(shared, module);
}
