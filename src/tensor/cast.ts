import { describeValue, fail, oneOf } from '../errors.js';
import { type DType, type DTypeInfo, dtypeInfo } from './dtype.js';
import { resolveInput } from './input.js';
import { type Affine, CastRecipe, type CastStep, OVERFLOW_RULES } from './recipe.js';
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
}

const isList = (value: unknown): value is ArrayLike<unknown> => Array.isArray(value) || ArrayBuffer.isView(value);

/** Whether float32 is too narrow for arithmetic on this dtype. The kernels go by the same rule. */
const isWide = ({ name, size }: DTypeInfo): boolean => size >= 4 && name !== 'float32';

function factorsOf(option: string, given: unknown, count: number, wide: boolean): Affine['scale'] {
  if (isList(given) && given.length !== count) {
    fail('INVALID_ARGUMENT', `${option} must have ${count} numbers, one per index of the axis; got ${given.length}`);
  }
  const factors = wide ? new Float64Array(count) : new Float32Array(count);
  for (let i = 0; i < count; i++) {
    const factor = isList(given) ? given[i] : given;
    if (!Number.isFinite(factor)) fail('INVALID_ARGUMENT', `${option} must be finite; got ${describeValue(factor)}`);
    factors[i] = factor as number;
  }
  return factors;
}

export function castStep(from: DType, to: DType, shape: readonly number[], options: CastOptions): CastStep {
  const { scale, bias } = options;
  const step = {
    from: dtypeInfo(from),
    to: dtypeInfo(to),
    overflow: OVERFLOW_RULES.indexOf(oneOf('overflow', options.overflow, OVERFLOW_RULES)),
    affine: undefined as Affine | undefined,
    axis: -1,
    first: 0,
  };
  const axis = options.axis === undefined ? -1 : resolveAxis(options.axis, shape.length);
  if (scale !== undefined || bias !== undefined) {
    const list = [scale, bias].find(isList) as ArrayLike<unknown> | undefined;
    if (list && axis < 0) fail('INVALID_ARGUMENT', 'a list as scale or bias needs the axis that it runs along');
    if (list) step.axis = axis;
    const count = list ? shape[axis] : 1;
    const wide = isWide(step.from) || isWide(step.to);
    // The list goes first, so that nothing is allocated for a length that it does not have.
    if (list) factorsOf(list === scale ? 'scale' : 'bias', list, count, wide);
    step.affine = {
      scale: factorsOf('scale', scale === undefined ? 1 : scale, count, wide),
      // Adding -0 changes nothing, where 0 would drop the sign of a zero.
      bias: factorsOf('bias', bias === undefined ? -0 : bias, count, wide),
    };
  }
  if (step.from.lanes + step.to.lanes > 2 && (from !== to || step.affine)) {
    fail('UNSUPPORTED', `cast takes real dtypes only; got ${from} to ${to}`);
  }
  return step;
}

/** A recipe for `input * scale + bias` in another dtype. Nothing is read until it is encoded or made contiguous. */
export function cast<D extends DType>(input: TensorInput, dtype: D, options?: CastOptions): Recipe<D> {
  const source = resolveInput(input);
  return new CastRecipe(source, castStep(source.dtype, dtype, source.shape, options ?? {})) as unknown as Recipe<D>;
}
