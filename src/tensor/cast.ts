import { describeValue, fail, oneOf } from '../errors.js';
import { warnUnknownOptions } from '../options.js';
import { type DType, type DTypeInfo, dtypeInfo } from './dtype.js';
import { resolveInput } from './input.js';
import { makeRecipe, writeRegion } from './recipe.js';
import { type Affine, alongAxis, type CastStep, distanceAt, type Region, withStep } from './region.js';
import { isList } from './shape.js';
import type { Recipe, TensorInput } from './types.js';
import { resolveAxis } from './views.js';

export interface CastOptions {
  /** A number, or one per index of `axis`. */
  scale?: number | ArrayLike<number>;
  /** Added after scaling: a number, or one per index of `axis`. */
  bias?: number | ArrayLike<number>;
  axis?: number;
  /** What becomes of NaN, and of values that an integer dtype cannot hold. The default is 'error'. */
  overflow?: 'error' | 'clamp' | 'wrap';
  /** How a fraction becomes an integer. The default is 'truncate'; with 'nearest', ties go to the even one. */
  round?: 'truncate' | 'nearest';
}

const OPTIONS = ['scale', 'bias', 'axis', 'overflow', 'round'] as const;
const NORMALIZING = 'give scale = 1 / std and bias = -mean / std, or use normalize() of tensorwire/image';
const HINTS = { mean: NORMALIZING, std: NORMALIZING };

// In the order of their numbers in assembly/cast-types.ts.
const OVERFLOW_RULES = ['error', 'clamp', 'wrap'] as const;
const ROUNDING_RULES = ['truncate', 'nearest'] as const;

/** A step whose factors follow walk `k` of a region, where before they followed an axis. */
function stepAlong(step: CastStep, { origin, walks }: Region, k: number): CastStep {
  const first = origin[step.axis];
  const walk = walks[k];
  if (k < 0 || (walk.step === 1 && !walk.picks)) return { ...step, axis: k, first };
  const { scale, bias, array } = step.affine as Affine;
  const pick = (factors: readonly number[]): number[] =>
    Array.from({ length: walk.count }, (_, i) => factors[first + distanceAt(walk, i)]);
  return { ...step, axis: k, affine: { scale: pick(scale), bias: pick(bias), array } };
}

/** Whether float32 is too narrow for arithmetic on this dtype. The kernels go by the same rule. */
const isWide = ({ name, size }: DTypeInfo): boolean => size >= 4 && name !== 'float32';

function factorsOf(option: string, given: unknown, count: number): number[] {
  const list = isList(given) ? given : undefined;
  if (list && list.length !== count) {
    fail('INVALID_ARGUMENT', `${option} must have ${count} numbers, one per index of the axis; got ${list.length}`);
  }
  const factors = new Array<number>(count);
  for (let i = 0; i < count; i++) {
    const factor = list ? list[i] : given;
    if (!Number.isFinite(factor)) fail('INVALID_ARGUMENT', `${option} must be finite; got ${describeValue(factor)}`);
    factors[i] = factor as number;
  }
  return factors;
}

/** Checks the options of a cast of a tensor of this shape, and gives the step that does it. */
export function castStep(from: DTypeInfo, to: DTypeInfo, shape: readonly number[], options: CastOptions): CastStep {
  // Adding -0 changes nothing, where 0 would drop the sign of a zero.
  const { scale = 1, bias = -0 } = options;
  const overflow = OVERFLOW_RULES.indexOf(oneOf('overflow', options.overflow, OVERFLOW_RULES));
  const rounding = ROUNDING_RULES.indexOf(oneOf('round', options.round, ROUNDING_RULES));
  const given = options.axis === undefined ? -1 : resolveAxis(options.axis, shape.length);
  const hasList = isList(scale) || isList(bias);
  if (hasList && given < 0) fail('INVALID_ARGUMENT', 'a list as scale or bias needs the axis that it runs along');
  let affine: Affine | undefined;
  if (options.scale !== undefined || options.bias !== undefined) {
    const count = hasList ? shape[given] : 1;
    // The list goes first, so that nothing is allocated for a length that it does not have.
    if (isList(bias)) factorsOf('bias', bias, count);
    const array = isWide(from) || isWide(to) ? Float64Array : Float32Array;
    affine = { scale: factorsOf('scale', scale, count), bias: factorsOf('bias', bias, count), array };
  }
  if (from.lanes + to.lanes > 2 && (from !== to || affine)) {
    fail('UNSUPPORTED', `cast takes real dtypes only; got ${from.name} to ${to.name}`);
  }
  return { from, to, rules: overflow + 4 * rounding, affine, axis: hasList ? given : -1, first: 0 };
}

/**
 * Makes a recipe for `input * scale + bias` in another dtype. Nothing is read until it is encoded or made contiguous.
 *
 * @example
 * const quantised = cast(embedding, 'int8', { scale: 127, round: 'nearest', overflow: 'clamp' });
 */
export function cast<D extends DType>(input: TensorInput, dtype: D, options?: CastOptions): Recipe<D> {
  const source = resolveInput(input);
  const checked = warnUnknownOptions('cast', options, OPTIONS, HINTS);
  const step = castStep(dtypeInfo(source.dtype), dtypeInfo(dtype), source.shape, checked);
  return makeRecipe(dtype, source.shape, [source], (region) => {
    if (step.axis < 0) writeRegion(source, step.from === step.to && !step.affine ? region : withStep(region, step));
    else alongAxis(region, step.axis, (part, k) => writeRegion(source, withStep(part, stepAlong(step, part, k))));
  });
}
