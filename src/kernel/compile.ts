import { KERNELS_TEXT, SHARED_PATCH } from './binaries.js';

/**
 * Compiles the embedded binary, whose spelling scripts/build-wasm.mjs explains. The one for shared memory is stored as
 * the few bytes in which it differs. workerd refuses to compile bytes, so scripts/bundle-web.mjs replaces this file.
 */
export function compileKernels(shared: boolean): WebAssembly.Module {
  const binary = new Uint8Array(KERNELS_TEXT.length);
  let length = 0;
  for (let i = 0; i < KERNELS_TEXT.length; i++) {
    const digit = KERNELS_TEXT.charCodeAt(i) - 35;
    binary[length++] = digit < 86 ? digit : (digit - 85) * 86 + KERNELS_TEXT.charCodeAt(++i) - 35;
  }
  if (shared) for (const [offset, byte] of SHARED_PATCH) binary[offset] = byte;
  return new WebAssembly.Module(binary.subarray(0, length));
}
