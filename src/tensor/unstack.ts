import { checkLimit } from '../limits.js';
import { arrayOn, dtypeInfo } from './dtype.js';
import { denseData, resolveInput } from './input.js';
import { elementCount } from './shape.js';
import type { Tensor, TensorInput } from './types.js';
import { type AxisOptions, axisOption, type DenseInput, type DTypeOf, type ViewOf, viewOn } from './views.js';

/** A member of a dense tensor. Its number of axes is known if the tensor's is, as after a schema. */
type Member<T, Rest extends number[] = []> = T extends { shape: { length: infer Rank } }
  ? 0 extends Rank
    ? Tensor<DTypeOf<T>>
    : [...Rest, number]['length'] extends Rank
      ? Tensor<DTypeOf<T>> & { shape: Rest }
      : Member<T, [...Rest, number]>
  : Tensor<DTypeOf<T>>;

/**
 * Splits a tensor into a list with one axis dropped, with no copy. A dense tensor split along axis 0 gives Tensors
 * whose `data` is only their own part. Otherwise the members are views, or recipes if the input is one.
 *
 * @example
 * const replies = unstack(batch.tensor('logits')).map((logits) => toArray(logits));
 */
export function unstack<T extends DenseInput>(input: T, options?: { axis?: 0 }): Member<T>[];
export function unstack<T extends TensorInput>(input: T, options?: AxisOptions): ViewOf<T>[];
export function unstack(input: TensorInput, options?: AxisOptions): unknown[] {
  const source = resolveInput(input);
  const axis = axisOption('unstack', options, source.shape.length);
  const count = source.shape[axis];
  checkLimit('tensors', count, `the length of axis ${axis}`);
  const shape = source.shape.filter((_, each) => each !== axis);
  const members = new Array<unknown>(count);
  const dense = axis === 0 ? denseData(source) : undefined;
  if (dense) {
    const { dtype } = source;
    const { buffer, byteOffset } = dense;
    const info = dtypeInfo(dtype);
    const elements = elementCount(shape);
    for (let i = 0; i < count; i++) {
      const data = arrayOn(info, buffer, byteOffset + i * elements * info.size, elements * info.lanes);
      members[i] = { dtype, shape: shape.slice(), data };
    }
    return members;
  }
  const axes = shape.map((_, each) => (each < axis ? each : each + 1));
  const steps = shape.map(() => 1);
  for (let i = 0; i < count; i++) {
    const origin = source.shape.map((_, each) => (each === axis ? i : 0));
    members[i] = viewOn(source, shape.slice(), origin, axes, steps);
  }
  return members;
}
