import { KERNELS_HEX, SHARED_PATCH } from './binaries.js';
import { bytesOfHex } from './hex.js';

/**
 * Compiles the embedded binary. The one for shared memory is stored as the few bytes in which it differs.
 * For edge runtimes, which refuse that, scripts/bundle-web.mjs replaces this file.
 */
export function compileKernels(shared: boolean): WebAssembly.Module {
  const binary = bytesOfHex(KERNELS_HEX);
  if (shared) for (const [offset, byte] of SHARED_PATCH) binary[offset] = byte;
  return new WebAssembly.Module(binary);
}
