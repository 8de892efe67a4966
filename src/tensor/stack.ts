import { describeValue, fail, withContext } from '../errors.js';
import { castStep } from './cast.js';
import { type DType, dtypeInfo } from './dtype.js';
import { plainData, resolveInput, type Source } from './input.js';
import { PadRecipe, type PadValue, StackRecipe } from './recipe.js';
import { checkShape, formatShape, sameShape } from './shape.js';
import type { Recipe, Tensor, TensorInput, TensorView } from './types.js';
import type { DTypeOf } from './views.js';

export interface StackOptions {
  /** Fills each axis of a shorter member up to the longest. An integer dtype must hold it exactly. */
  pad?: number | bigint | boolean;
}

function padValue(pad: unknown, dtype: DType): PadValue {
  const { array, size, lanes } = dtypeInfo(dtype);
  const refuse = (): never => fail('INVALID_ARGUMENT', `pad must be a value of ${dtype}; got ${describeValue(pad)}`);
  if (typeof pad !== 'number' && typeof pad !== 'bigint' && typeof pad !== 'boolean') return refuse();
  const isFloat = lanes > 1 || dtype.includes('float');
  if (isFloat && size < 4) {
    return { view: padValue(pad, 'float64').view, step: castStep('float64', dtype, [], {}) };
  }
  const data = new array(new ArrayBuffer(size));
  if (isFloat) data[0] = Number(pad);
  else {
    if (typeof pad === 'number' && !Number.isInteger(pad)) refuse();
    data[0] = size === 8 ? BigInt(pad) : Number(pad);
    if (BigInt(data[0]) !== BigInt(pad) || (dtype === 'bool' && data[0] > 1)) refuse();
  }
  return { view: { dtype, shape: [], data, strides: [], offset: 0 } };
}

/** Plain tensors of one shape share its checked arrays, which spares a long stack most of its time and garbage. */
function resolveMembers(list: readonly unknown[]): Source[] {
  const members: Source[] = [];
  const byLength = new Map<number, TensorView>();
  try {
    members.push(resolveInput(list[0]));
    const info = dtypeInfo(members[0].dtype);
    for (let i = 1; i < list.length; i++) {
      const data = plainData(list[i], info.name, info.arrayName);
      const like = data && byLength.get(data.length);
      if (like && sameShape(like.shape, (list[i] as Tensor).shape)) {
        members.push({ dtype: like.dtype, shape: like.shape, data, strides: like.strides, offset: 0 });
      } else {
        members.push(resolveInput(list[i]));
        if (data) byLength.set(data.length, members[i] as TensorView);
      }
    }
  } catch (error) {
    throw withContext(error, `member ${members.length} of the stack`);
  }
  return members;
}

/** A recipe that joins tensors along a new first axis. Nothing is read until it is encoded or made contiguous. */
export function stack<T extends TensorInput>(list: readonly T[], options?: StackOptions): Recipe<DTypeOf<T>> {
  if (!Array.isArray(list) || list.length === 0) {
    const got = Array.isArray(list) ? 'an empty one' : describeValue(list);
    fail('INVALID_ARGUMENT', `stack takes an array of one tensor or more; got ${got}`);
  }
  const members = resolveMembers(list);
  const { dtype, shape: firstShape } = members[0];
  const pad = options?.pad === undefined ? undefined : padValue(options.pad, dtype);
  const longest = firstShape.slice();
  for (let i = 1; i < members.length; i++) {
    const { dtype: own, shape } = members[i];
    const alike = own === dtype && shape.length === longest.length;
    if (!alike || !(pad || sameShape(shape, longest))) {
      const clash = `is ${own}${formatShape(shape)}, but member 0 is ${dtype}${formatShape(firstShape)}`;
      fail('INVALID_ARGUMENT', `member ${i} of the stack ${clash}${alike ? '; give { pad } to even them out' : ''}`);
    }
    for (let axis = 0; axis < shape.length; axis++) longest[axis] = Math.max(longest[axis], shape[axis]);
  }
  const origin = longest.map(() => 0);
  const even = pad
    ? members.map((member) => (sameShape(member.shape, longest) ? member : new PadRecipe(longest, member, origin, pad)))
    : members;
  return new StackRecipe(dtype, checkShape([even.length, ...longest]), even, 0) as unknown as Recipe<DTypeOf<T>>;
}
