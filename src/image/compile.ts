import { bytesOfHex } from '../kernel/hex.js';
import { IMAGE_HEX } from './binary.js';

/** Compiles the embedded binary. For edge runtimes, which refuse that, scripts/bundle-web.mjs replaces this file. */
export const compileImageKernels = (): WebAssembly.Module => new WebAssembly.Module(bytesOfHex(IMAGE_HEX));
