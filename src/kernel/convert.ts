// Runs one cast over dense elements in a machine, and explains a value that does not fit.
import { fail } from '../errors.js';
import { dtypeInfo } from '../tensor/dtype.js';
import type { CastStep } from '../tensor/recipe.js';
import { cStrides, formatShape } from '../tensor/shape.js';
import type { Machine } from './machine.js';
import { CAST_WORK_PTR, EVEN_CAST_PTR, FACTORS_PTR, ODD_CAST_PTR } from './scratch.js';
import type { Target } from './target.js';

/** Where the cast at this place in a chain may leave its result. */
export function castOutputPtr(stepIndex: number): number {
  return stepIndex % 2 === 0 ? EVEN_CAST_PTR : ODD_CAST_PTR;
}

/**
 * Gives -1, or the index of a value that does not fit.
 * `factor` picks the scale and bias for all elements; -1 takes one for each from the table at FACTORS_PTR.
 */
export function runCast(
  { kernels }: Machine,
  { from, to, overflow, affine }: CastStep,
  factor: number,
  fromPtr: number,
  toPtr: number,
  count: number,
): number {
  const scale = affine ? affine.scale[Math.max(factor, 0)] : Number.NaN;
  const bias = affine ? affine.bias[Math.max(factor, 0)] : 0;
  const tablePtr = factor < 0 ? FACTORS_PTR : 0;
  return kernels.castDense(CAST_WORK_PTR, from.code, to.code, overflow, fromPtr, toPtr, count, scale, bias, tablePtr);
}

function valueAt(machine: Machine, step: CastStep, ptr: number): number | bigint {
  const { from } = step;
  if (from.size >= 4) return new from.array(machine.bytes.slice(ptr, ptr + from.size).buffer)[0];
  runCast(machine, { ...step, to: dtypeInfo('float64'), affine: undefined }, 0, ptr, FACTORS_PTR, 1);
  return new Float64Array(machine.buffer, FACTORS_PTR, 1)[0];
}

/** The value at `ptr` did not fit. It was bound for `byteOffset` of the target. */
export function failCast(machine: Machine, step: CastStep, ptr: number, target: Target, byteOffset: number): never {
  const { shape, size } = target;
  const index = cStrides(shape).map((stride, axis) => Math.floor(byteOffset / size / stride) % shape[axis]);
  const value = `the ${step.from.name} ${valueAt(machine, step, ptr)} at index ${formatShape(index)}`;
  const problem = `does not fit ${step.to.name}${step.affine ? ' after scale and bias' : ''}`;
  return fail('CAST_OVERFLOW', `${value} ${problem}; give cast { overflow: 'clamp' } or 'wrap' to allow that`);
}
