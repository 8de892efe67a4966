import { fail } from '../errors.js';
import { bytesOf } from '../tensor/raw.js';
import type { CastStep } from '../tensor/recipe.js';
import type { TensorView } from '../tensor/types.js';
import type { Target } from './target.js';

export interface Place {
  readonly target: Target;
  readonly strides: readonly number[];
  readonly steps: readonly CastStep[];
}

export function writePiece(view: TensorView, { target, strides, steps }: Place, at: number): void {
  if (steps.length > 0) fail('UNSUPPORTED', 'there is no kernel for this cast');
  const bytes = bytesOf(view);
  const { size } = target.info;
  const copy = (axis: number, from: number, to: number): void => {
    if (axis === strides.length) for (let i = 0; i < size; i++) target.bytes[to * size + i] = bytes[from * size + i];
    else
      for (let i = 0; i < view.shape[axis]; i++) copy(axis + 1, from + i * view.strides[axis], to + i * strides[axis]);
  };
  copy(0, view.offset, at);
}
