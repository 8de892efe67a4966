// Runs one cast over dense elements in an instance, and explains a value that does not fit.
import { fail } from '../errors.js';
import { dtypeInfo } from '../tensor/dtype.js';
import type { Affine, CastStep } from '../tensor/recipe.js';
import { cStrides, formatShape } from '../tensor/shape.js';
import type { KernelInstance } from './instance.js';
import { BIASES_PTR, CAST_WORK_PTR, EVEN_CAST_PTR, ODD_CAST_PTR, SCALES_PTR } from './memory-map.js';
import { copyInside } from './move.js';
import type { Target } from './target.js';

/** Where the cast at this place in a chain may leave its result. */
export function castOutputPtr(stepIndex: number): number {
  return stepIndex % 2 === 0 ? EVEN_CAST_PTR : ODD_CAST_PTR;
}

/** Stands for the table of factors, where a cast takes the index of its scale and bias. */
export const FROM_TABLE = -1;

/** Gives -1, or the index of a value that does not fit. */
export function runCast(
  { kernels }: KernelInstance,
  { from, to, overflow, affine }: CastStep,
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
    overflow,
    fromPtr,
    toPtr,
    count,
    scale,
    bias,
    scalesPtr,
    BIASES_PTR,
  );
}

/** What the table of factors holds: `extent` factors from `first` on, each `repeat` times, over and over. */
export interface FactorTable {
  instance: KernelInstance;
  affine: Affine;
  first: number;
  extent: number;
  repeat: number;
  cycles: number;
}

/** Fills the table, unless the last tile or member left one that serves. It uses the area at `freePtr`. */
export function loadFactors(target: Target, wanted: FactorTable, freePtr: number): void {
  const { instance, affine, first, extent, repeat, cycles } = wanted;
  const held = target.factors;
  const isAlike = held?.instance === instance && held.affine === affine && held.first === first;
  if (isAlike && held.extent === extent && held.repeat === repeat && held.cycles >= cycles) return;
  target.factors = wanted;
  const size = affine.scale.BYTES_PER_ELEMENT;
  const strides = [size, repeat * size, extent * repeat * size];
  const spread = (factors: Affine['scale'], tablePtr: number): void => {
    instance.bytes.set(new Uint8Array(factors.buffer, first * size, extent * size), freePtr);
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

/** The value at `ptr` did not fit. It was bound for `byteOffset` of the target. */
export function failCast(
  instance: KernelInstance,
  step: CastStep,
  ptr: number,
  target: Target,
  byteOffset: number,
): never {
  const { shape, size } = target;
  const index = cStrides(shape).map((stride, axis) => Math.floor(byteOffset / size / stride) % shape[axis]);
  const value = `the ${step.from.name} ${valueAt(instance, step, ptr)} at index ${formatShape(index)}`;
  const problem = `does not fit ${step.to.name}${step.affine ? ' after scale and bias' : ''}`;
  return fail('CAST_OVERFLOW', `${value} ${problem}; give cast { overflow: 'clamp' } or 'wrap' to allow that`);
}
