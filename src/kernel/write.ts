import { dtypeInfo, type TypedArray } from '../tensor/dtype.js';
import { type Source, writeRegion } from '../tensor/recipe.js';
import { wholeRegion } from '../tensor/region.js';
import { TensorWriter } from './tensor-writer.js';

/**
 * Fills exactly `bytes`, in WASM or ordinary memory and at any alignment, with the source's elements in C order.
 * A caller that has the same bytes as the dtype's own array passes them as `items`.
 */
export function writeSource(source: Source, bytes: Uint8Array, items?: TypedArray): void {
  const { dtype, shape } = source;
  if (bytes.length > 0)
    writeRegion(source, wholeRegion(new TensorWriter(bytes, dtypeInfo(dtype), shape, items), shape));
}
