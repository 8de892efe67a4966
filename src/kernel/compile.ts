import { bytesOfBase64 } from './base64.js';
import { KERNELS_BASE64, SHARED_PATCH } from './binaries.js';

/**
 * Compiles the embedded binary. The one for shared memory is stored as the few bytes in which it differs.
 * workerd refuses to compile bytes, so scripts/bundle-web.mjs replaces this file.
 */
export function compileKernels(shared: boolean): WebAssembly.Module {
  const binary = bytesOfBase64(KERNELS_BASE64);
  if (shared) for (const [offset, byte] of SHARED_PATCH) binary[offset] = byte;
  return new WebAssembly.Module(binary);
}
