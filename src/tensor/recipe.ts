import type { DType } from './dtype.js';

/** What `stack` and `cast` return. Users see only the `Recipe` interface. */
export class FusedRecipe {
  readonly dtype: DType;
  readonly shape: readonly number[];

  constructor(dtype: DType, shape: readonly number[]) {
    this.dtype = dtype;
    this.shape = shape;
  }
}
