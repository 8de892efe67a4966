// For a toolchain that knows no `workerd` condition.
import { useModule } from 'tensorwire';
import image from 'tensorwire/image.wasm';
import kernels from 'tensorwire/kernels.wasm';
import sharedKernels from 'tensorwire/kernels-shared.wasm';

useModule(kernels);
useModule(sharedKernels);
useModule(image);

export { default } from './edge.js';
