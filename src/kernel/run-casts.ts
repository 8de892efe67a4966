// Runs casts over dense elements in an instance, and explains a value that does not fit.

import { fail } from '../errors.js';
import { dtypeInfo } from '../tensor/dtype.js';
import type { Affine, CastStep, RegionWriter } from '../tensor/region.js';
import { formatShape, indexAt } from '../tensor/shape.js';
import type { KernelInstance } from './instance.js';
import { BIASES_PTR, CAST_WORK_PTR, EVEN_CAST_PTR, ODD_CAST_PTR, SCALES_PTR } from './memory-map.js';
import { copyInside } from './move.js';

/** What a table of factors holds: `extent` factors from `first` on, each `repeat` times, over and over. */
export interface FactorTable {
  instance: KernelInstance;
  affine: Affine;
  first: number;
  extent: number;
  repeat: number;
  cycles: number;
}

/** The tensor that is being written, as casts and tiles need it. `home` is the instance that it lies in, if any. */
export interface WriteTarget extends RegionWriter {
  readonly bytes: Uint8Array;
  readonly byteOffset: number;
  readonly shape: readonly number[];
  readonly first: number;
  readonly home: KernelInstance | undefined;
  factors: FactorTable | undefined;
  instanceFor(buffer: ArrayBufferLike): KernelInstance;
}

/** Stands for the table of factors, where a cast takes the index of its scale and bias. */
export const FROM_TABLE = -1;

/** Fills the table, unless the last tile or member left one that serves. It uses the area at `freePtr`. */
export function loadFactors(writer: WriteTarget, wanted: FactorTable, freePtr: number): void {
  const { instance, affine, first, extent, repeat, cycles } = wanted;
  const held = writer.factors;
  const isAlike = held?.instance === instance && held.affine === affine && held.first === first;
  if (isAlike && held.extent === extent && held.repeat === repeat && held.cycles >= cycles) return;
  writer.factors = wanted;
  const size = affine.array.BYTES_PER_ELEMENT;
  const strides = [size, repeat * size, extent * repeat * size];
  const spread = (factors: Affine['scale'], tablePtr: number): void => {
    new affine.array(instance.buffer as ArrayBuffer, freePtr, extent).set(factors.slice(first, first + extent));
    copyInside(instance, size, [repeat, extent, cycles], freePtr, [0, size, 0], tablePtr, strides);
  };
  spread(affine.scale, SCALES_PTR);
  spread(affine.bias, BIASES_PTR);
}

/** Casts dense elements with the scale and bias of index `factor`. Gives -1, or the index of a value that does not fit. */
function runCast(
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

function valueAt(instance: KernelInstance, step: CastStep, ptr: number): number | bigint {
  const { from } = step;
  if (from.size >= 4) return new from.array(instance.bytes.slice(ptr, ptr + from.size).buffer)[0];
  runCast(instance, { ...step, to: dtypeInfo('float64'), affine: undefined }, 0, ptr, SCALES_PTR, 1);
  return new Float64Array(instance.buffer, SCALES_PTR, 1)[0];
}

/**
 * Takes `count` elements at `ptr` through every cast, and gives their address. That is `lastPtr`, unless it is 0.
 * `offsetOf` gives the byte of the target for which an element is bound, and `factorOf` the index of a step's factors.
 */
export function runCasts(
  { shape, size, first }: WriteTarget,
  instance: KernelInstance,
  steps: readonly CastStep[],
  ptr: number,
  count: number,
  lastPtr: number,
  offsetOf: (element: number) => number,
  factorOf?: (step: CastStep, freePtr: number) => number,
): number {
  for (let i = 0; i < steps.length; i++) {
    const step = steps[i];
    const freePtr = i % 2 === 0 ? EVEN_CAST_PTR : ODD_CAST_PTR;
    const toPtr = (i === steps.length - 1 && lastPtr) || freePtr;
    const misfit = runCast(instance, step, factorOf ? factorOf(step, freePtr) : step.first, ptr, toPtr, count);
    if (misfit >= 0) {
      const value = `the ${step.from.name} ${valueAt(instance, step, ptr + misfit * step.from.size)}`;
      const index = formatShape(indexAt(offsetOf(misfit) / size - first, shape));
      const problem = `does not fit ${step.to.name}${step.affine ? ' after scale and bias' : ''}`;
      const advice = "give cast { overflow: 'clamp' } or 'wrap' to allow that";
      fail('CAST_OVERFLOW', `${value} at index ${index} ${problem}; ${advice}`);
    }
    ptr = toPtr;
  }
  return ptr;
}
