// Walks a recipe down to its views, and tells each where in the target it belongs and which casts lie on its way.
import { fail } from '../errors.js';
import { dtypeInfo } from '../tensor/dtype.js';
import type { Source } from '../tensor/input.js';
import { byteLengthOf } from '../tensor/raw.js';
import { CastRecipe, type CastStep, PadRecipe, StackRecipe } from '../tensor/recipe.js';
import { cStrides, formatShape } from '../tensor/shape.js';
import type { TensorView } from '../tensor/types.js';
import { writePiece } from './piece.js';
import { type Place, Target } from './target.js';

/** The same place, seen from a box that starts at `origin`. */
function shifted(place: Place, origin: readonly number[]): Place {
  if (!place.steps.some((step) => step.axis >= 0)) return place;
  const steps = place.steps.map((step) => (step.axis < 0 ? step : { ...step, first: step.first + origin[step.axis] }));
  return { target: place.target, strides: place.strides, steps };
}

export function offsetOf(origin: readonly number[], strides: readonly number[]): number {
  let offset = 0;
  for (let axis = 0; axis < origin.length; axis++) offset += origin[axis] * strides[axis];
  return offset;
}

function withStep(place: Place, step: CastStep | undefined): Place {
  if (!step || (step.from === step.to && !step.affine)) return place;
  return { target: place.target, strides: place.strides, steps: [step, ...place.steps] };
}

function writeStack({ members, axis }: StackRecipe, place: Place, at: number): void {
  const { target, steps } = place;
  const strides = place.strides.toSpliced(axis, 1);
  const placeOf = (index: number): Place => ({
    target,
    strides,
    steps: steps.map((step) => {
      if (step.axis === axis) return { ...step, axis: -1, first: step.first + index };
      return step.axis > axis ? { ...step, axis: step.axis - 1 } : step;
    }),
  });
  const common = steps.some((step) => step.axis === axis) ? undefined : placeOf(0);
  for (let i = 0; i < members.length; i++) writeNode(members[i], common ?? placeOf(i), at + i * place.strides[axis]);
}

/** The padding is cut into boxes, up to two per axis, so that no element is written twice. */
function writePadded({ shape, source, origin, pad }: PadRecipe, place: Place, at: number): void {
  writeNode(source, shifted(place, origin), at + offsetOf(origin, place.strides));
  const corner = shape.map(() => 0);
  const box = shape.slice();
  const { dtype, data } = pad.view;
  const fill: TensorView = { dtype, shape: box, data, strides: corner.slice(), offset: 0 };
  const fillRange = (axis: number, start: number, stop: number): void => {
    if (start >= stop) return;
    corner[axis] = start;
    box[axis] = stop - start;
    writePiece(fill, withStep(shifted(place, corner), pad.step), at + offsetOf(corner, place.strides));
  };
  for (let axis = 0; axis < shape.length; axis++) {
    fillRange(axis, 0, origin[axis]);
    fillRange(axis, origin[axis] + source.shape[axis], shape[axis]);
    corner[axis] = origin[axis];
    box[axis] = source.shape[axis];
  }
}

/** `at` counts elements from the start of the target. */
export function writeNode(source: Source, place: Place, at: number): void {
  if (source instanceof StackRecipe) writeStack(source, place, at);
  else if (source instanceof PadRecipe) writePadded(source, place, at);
  else if (source instanceof CastRecipe) writeNode(source.source, withStep(place, source.step), at);
  else writePiece(source as TensorView, place, at);
}

/** Fills exactly `bytes`, in WASM or ordinary memory and at any alignment, with the source's elements in C order. */
export function writeSource(source: Source, bytes: Uint8Array): void {
  const { dtype, shape } = source;
  if (bytes.length !== byteLengthOf(source)) {
    fail('INVALID_ARGUMENT', `${dtype}${formatShape(shape)} does not fill ${bytes.length} bytes`);
  }
  if (bytes.length === 0) return;
  writeNode(source, { target: new Target(bytes, dtypeInfo(dtype), shape), strides: cStrides(shape), steps: [] }, 0);
}
