// Runs one cast over dense elements in an instance, and explains a value that does not fit.
import { fail } from '../errors.js';
import { dtypeInfo } from '../tensor/dtype.js';
import type { Affine, CastStep } from '../tensor/region.js';
import { formatShape, indexAt } from '../tensor/shape.js';
import type { KernelInstance } from './instance.js';
import { BIASES_PTR, CAST_WORK_PTR, EVEN_CAST_PTR, ODD_CAST_PTR, SCALES_PTR } from './memory-map.js';
import { copyInside } from './move.js';
import type { FactorTable, Target } from './target.js';

/** Where the cast at this place in a chain may leave its result. */
export function castOutputPtr(stepIndex: number): number {
  return stepIndex % 2 === 0 ? EVEN_CAST_PTR : ODD_CAST_PTR;
}

/** Stands for the table of factors, where a cast takes the index of its scale and bias. */
export const FROM_TABLE = -1;

/** Casts dense elements with the scale and bias of index `factor`. Gives -1, or the index of a value that does not fit. */
export function runCast(
  { kernels }: KernelInstance,
  { from, to, rules, affine }: CastStep,
  factor: number,
  fromPtr: number,
  toPtr: number,
  count: number,
): number {
  const scale = affine ? affine.scale[Math.max(factor, 0)] : Number.NaN;
  const bias = affine ? affine.bias[Math.max(factor, 0)] : 0;
  const scalesPtr = factor === FROM_TABLE ? SCALES_PTR : 0;
  return kernels.castDense(
    CAST_WORK_PTR,
    from.code,
    to.code,
    rules,
    fromPtr,
    toPtr,
    count,
    scale,
    bias,
    scalesPtr,
    BIASES_PTR,
  );
}

/** Fills the table, unless the last tile or member left one that serves. It uses the area at `freePtr`. */
export function loadFactors(target: Target, wanted: FactorTable, freePtr: number): void {
  const { instance, affine, first, extent, repeat, cycles } = wanted;
  const held = target.factors;
  const isAlike = held?.instance === instance && held.affine === affine && held.first === first;
  if (isAlike && held.extent === extent && held.repeat === repeat && held.cycles >= cycles) return;
  target.factors = wanted;
  const size = affine.array.BYTES_PER_ELEMENT;
  const strides = [size, repeat * size, extent * repeat * size];
  const spread = (factors: Affine['scale'], tablePtr: number): void => {
    new affine.array(instance.buffer as ArrayBuffer, freePtr, extent).set(factors.slice(first, first + extent));
    copyInside(instance, size, [repeat, extent, cycles], freePtr, [0, size, 0], tablePtr, strides);
  };
  spread(affine.scale, SCALES_PTR);
  spread(affine.bias, BIASES_PTR);
}

function valueAt(instance: KernelInstance, step: CastStep, ptr: number): number | bigint {
  const { from } = step;
  if (from.size >= 4) return new from.array(instance.bytes.slice(ptr, ptr + from.size).buffer)[0];
  runCast(instance, { ...step, to: dtypeInfo('float64'), affine: undefined }, 0, ptr, SCALES_PTR, 1);
  return new Float64Array(instance.buffer, SCALES_PTR, 1)[0];
}

/** Throws the error for the value at `ptr`, which did not fit. It was bound for `byteOffset` of the target. */
export function failCast(
  instance: KernelInstance,
  step: CastStep,
  ptr: number,
  target: Target,
  byteOffset: number,
): never {
  const { shape, size } = target;
  const index = indexAt(byteOffset / size, shape);
  const value = `the ${step.from.name} ${valueAt(instance, step, ptr)} at index ${formatShape(index)}`;
  const problem = `does not fit ${step.to.name}${step.affine ? ' after scale and bias' : ''}`;
  return fail('CAST_OVERFLOW', `${value} ${problem}; give cast { overflow: 'clamp' } or 'wrap' to allow that`);
}
