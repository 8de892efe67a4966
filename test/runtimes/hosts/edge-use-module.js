// For a toolchain that knows no `workerd` condition.
import { useModule } from 'tensorwire';
import kernels from 'tensorwire/kernels.wasm';
import sharedKernels from 'tensorwire/kernels-shared.wasm';

useModule(kernels);
useModule(sharedKernels);

export { default } from './edge.js';
