// The kernels by hand, as a program that calls useModule imports them.
import { encodeBytes, useModule } from 'tensorwire';
import kernels from 'tensorwire/kernels.wasm?module';

useModule(kernels);

export const runtime = 'edge';
export const GET = () => new Response(encodeBytes({ x: Int8Array.of(1, 2) }));
