import { type Contents, placesOf, type TensorMap, TensorMapBase } from './tensor-map.js';
import type { Json, Tensor } from './types.js';

/** A TensorMap whose contents are given once and never withdrawn. */
export class FixedTensorMap extends TensorMapBase {
  readonly #contents: Contents;

  constructor(contents: Contents) {
    super();
    this.#contents = contents;
  }

  protected contents(): Contents {
    return this.#contents;
  }
}

/** A TensorMap of what a reader found. A name that occurs twice is bad data. */
export function tensorMap(entries: Iterable<readonly [string, Tensor | Tensor[]]>, meta?: Json): TensorMap {
  const pairs = [...entries];
  const places = placesOf(pairs.map(([name]) => name));
  return new FixedTensorMap({ places, values: pairs.map(([, value]) => value), meta });
}
