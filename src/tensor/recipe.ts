// A recipe is a tree whose leaves are views. `permute` and `slice` are pushed down to the leaves as they are called,
// so the tree has only the three kinds of node below.
import { checkLimit } from '../limits.js';
import type { DType, DTypeInfo } from './dtype.js';
import type { Source } from './input.js';
import type { TensorView } from './types.js';

/** What `stack` and `cast` return. Users see only the `Recipe` interface. */
export abstract class FusedRecipe {
  readonly dtype: DType;
  readonly shape: readonly number[];
  /** Calls of `stack` and `cast` on the longest way down to a view. */
  readonly depth: number;

  constructor(dtype: DType, shape: readonly number[], depth: number) {
    checkLimit('nesting', depth, 'the depth of this recipe');
    this.dtype = dtype;
    this.shape = shape;
    this.depth = depth;
  }
}

export function depthOf(source: Source): number {
  return source instanceof FusedRecipe ? source.depth : 0;
}

/** Member i is index i of `axis`, and has the other axes. */
export class StackRecipe extends FusedRecipe {
  readonly members: readonly Source[];
  readonly axis: number;

  constructor(dtype: DType, shape: readonly number[], members: readonly Source[], axis: number) {
    super(dtype, shape, members.reduce((deepest, member) => Math.max(deepest, depthOf(member)), 0) + 1);
    this.members = members;
    this.axis = axis;
  }
}

/** One element, as a view with no axes. A small float is held as a float64, with the step that rounds it. */
export interface PadValue {
  readonly view: TensorView;
  readonly step?: CastStep;
}

/** `source` lies at `origin`, and `pad` everywhere else. */
export class PadRecipe extends FusedRecipe {
  readonly source: Source;
  readonly origin: readonly number[];
  readonly pad: PadValue;

  constructor(shape: readonly number[], source: Source, origin: readonly number[], pad: PadValue) {
    super(source.dtype, shape, depthOf(source));
    this.source = source;
    this.origin = origin;
    this.pad = pad;
  }
}

/** In the order of their numbers in the kernels. */
export const OVERFLOW_RULES = ['error', 'clamp', 'wrap'] as const;

/** Factors in the precision of the arithmetic: one each, or one each per index of the step's axis. */
export interface Affine {
  readonly scale: Float32Array | Float64Array;
  readonly bias: Float32Array | Float64Array;
}

export interface CastStep {
  readonly from: DTypeInfo;
  readonly to: DTypeInfo;
  /** An index of OVERFLOW_RULES. */
  readonly overflow: number;
  readonly affine: Affine | undefined;
  /** The axis along which the factors vary, or -1. */
  readonly axis: number;
  /** Which of the factors belongs to index 0 of that axis; with no axis, the one to use. */
  readonly first: number;
}

export class CastRecipe extends FusedRecipe {
  readonly source: Source;
  readonly step: CastStep;

  constructor(source: Source, step: CastStep) {
    super(step.to.name, source.shape, depthOf(source) + 1);
    this.source = source;
    this.step = step;
  }
}
