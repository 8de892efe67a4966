import { bytesOfBase64 } from '../kernel/base64.js';
import { IMAGE_BASE64 } from './binary.js';

/** Compiles the embedded binary. workerd refuses to compile bytes, so scripts/bundle-web.mjs replaces this file. */
export const compileImageKernels = (): WebAssembly.Module => new WebAssembly.Module(bytesOfBase64(IMAGE_BASE64));
