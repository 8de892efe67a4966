import { fail, oneOf, wholeNumber } from '../errors.js';
import { refuseBareNumber, refuseUnknownOptions, warnOnce, warnUnknownOptions } from '../options.js';
import { cast } from './cast.js';
import { type DType, dtypeInfo, isSmallFloat } from './dtype.js';
import { resolveMembers } from './input.js';
import { fillValue, PREFILLED_ELEMENTS, writePadding } from './pad.js';
import { makeRecipe, type Source, writeAll, writeAllStrided, writePart, writeRegion } from './recipe.js';
import {
  alongAxis,
  distanceAt,
  type FillValue,
  narrowed,
  type Region,
  type RegionWriter,
  redirected,
  restated,
  wholeRegion,
} from './region.js';
import { checkShape, cStrides, elementCount, formatShape, offsetAt, sameShape } from './shape.js';
import type { Recipe, TensorInput } from './types.js';
import type { DTypeOf } from './views.js';

export interface StackOptions {
  /** Fills each axis of a shorter member up to the longest. An integer dtype must hold it exactly. */
  pad?: number | bigint | boolean;
  /** Where the padding goes: after a member's values, which is the default, or before them. */
  side?: 'right' | 'left';
  /** The length to which the members' first axis is padded. A longer member is an error. */
  length?: number;
}

export interface PadMaskOptions<D extends DType = DType> extends Pick<StackOptions, 'side' | 'length'> {
  /** The default is int64. */
  dtype?: D;
}

const STACK_OPTIONS = ['pad', 'side', 'length'] as const;
const STACK_HINTS = { axis: 'it adds axis 0, which permute() can move; concat() joins along an axis that exists' };
const MASK_OPTIONS = ['side', 'length', 'dtype'] as const;
const SIDES = ['right', 'left'] as const;

/** Member i is index i of axis 0. `slot` is the shape of a member with its padding. */
function stackRecipe<D extends DType>(
  members: Source[],
  slot: number[],
  value: FillValue | undefined,
  side: unknown,
): Recipe<D> {
  const shape = checkShape([members.length, ...slot]);
  const padding = value && members.some((member) => !sameShape(member.shape, slot)) ? value : undefined;
  const padsLeft = oneOf('side', side, SIDES) === 'left';

  const cornerOf = ({ shape }: Source): number[] => slot.map((length, axis) => (padsLeft ? length - shape[axis] : 0));

  const writeMember = (member: Source, region: Region): void => {
    if (!padding || sameShape(member.shape, slot)) {
      writeRegion(member, region);
      return;
    }
    const corner = cornerOf(member);
    writePadding(padding, slot, corner, member.shape, region);
    writePart(member, corner, region);
  };

  /** Writes every member in order. One that is a single run, as a row of tokens is, costs one copy. */
  const writeMembers = (writer: RegionWriter, at: number): void => {
    const size = elementCount(slot);
    const strides = cStrides(slot);
    // The padding of this many members is filled at once. With 0, each fills its own gaps.
    const block = Math.floor(PREFILLED_ELEMENTS / size);
    for (let i = 0, prefilled = 0; i < members.length; i++, at += size) {
      const member = members[i];
      if (!padding) writeAll(member, writer, at);
      else if (block === 0) writeMember(member, wholeRegion(writer, slot, at));
      else {
        if (i === prefilled) {
          prefilled = Math.min(i + block, members.length);
          writer.fill(padding, at, (prefilled - i) * size);
        }
        const length = member.shape[0];
        if (slot.length > 1) {
          writeAllStrided(member, writer, padsLeft ? offsetAt(cornerOf(member), strides, at) : at, strides);
        } else if (length > 0) writeAll(member, writer, padsLeft ? at + size - length : at);
      }
    }
  };

  /** Walk `k` alone moves from member to member, or with -1 none does. */
  const writeAlong = (region: Region, k: number): void => {
    const first = k < 0 ? region : narrowed(region, k, 0, 1);
    const origin = region.origin.slice(1);
    const walks = first.walks.map((walk) => redirected(walk, walk.axis - 1, walk.step));
    const walk = region.walks[k];
    const hasOwnFactors = k >= 0 && region.steps.some((step) => step.axis === k);
    writeMember(members[first.origin[0]], restated(first, origin, walks));
    for (let i = 1; k >= 0 && i < walk.count; i++) {
      const own = hasOwnFactors ? narrowed(region, k, i, 1) : region;
      const member = members[region.origin[0] + distanceAt(walk, i)];
      writeMember(member, restated(own, origin, walks, region.at + i * walk.stride));
    }
  };

  return makeRecipe(members[0].dtype, shape, members, (region) => alongAxis(region, 0, writeAlong), writeMembers);
}

/** Checks the members against each other, and gives the shape to which each is padded. */
function slotOf(members: readonly Source[], verb: string, mayPad: boolean, length: unknown): number[] {
  const { dtype, shape: firstShape } = members[0];
  const slot = firstShape.slice();
  for (let i = 1; i < members.length; i++) {
    const { dtype: own, shape } = members[i];
    const alike = own === dtype && shape.length === slot.length;
    if (!alike || !(mayPad || sameShape(shape, slot))) {
      const clash = `is ${own}${formatShape(shape)}, but member 0 is ${dtype}${formatShape(firstShape)}`;
      fail('INVALID_ARGUMENT', `member ${i} of the ${verb} ${clash}${alike ? '; give { pad } to even them out' : ''}`);
    }
    for (let axis = 0; axis < shape.length; axis++) slot[axis] = Math.max(slot[axis], shape[axis]);
  }
  if (length === undefined) return slot;
  const fixed = wholeNumber('length', length);
  if (slot.length === 0) fail('INVALID_ARGUMENT', "length fixes the members' first axis, but they have no axes");
  if (slot[0] > fixed || (slot[0] < fixed && !mayPad)) {
    const i = members.findIndex(({ shape }) => shape[0] === slot[0]);
    const advice = slot[0] > fixed ? 'cut it with slice()' : 'give { pad } to fill it up';
    fail(
      'INVALID_ARGUMENT',
      `member ${i} of the ${verb} has ${slot[0]} along axis 0, but length is ${fixed}; ${advice}`,
    );
  }
  slot[0] = fixed;
  return slot;
}

/**
 * Makes a recipe that joins tensors along a new first axis. Nothing is read until it is encoded or made contiguous.
 *
 * @example
 * const ids = stack(prompts, { pad: 0, side: 'left' });
 */
export function stack<T extends TensorInput>(list: readonly T[], options?: StackOptions): Recipe<DTypeOf<T>>;
export function stack(list: readonly TensorInput[], options?: StackOptions, mapped?: unknown): Recipe {
  // numpy takes the axis here. `lists.map(stack)` passes a number too, but with its array after it.
  if (typeof options === 'number' && options !== 0 && !mapped) {
    warnOnce('stack axis', () => `stack takes no axis; ${STACK_HINTS.axis}`);
  }
  const { pad, side, length } = warnUnknownOptions('stack', options, STACK_OPTIONS, STACK_HINTS);
  const members = resolveMembers(list, 'stack');
  const padding = pad === undefined ? undefined : fillValue('pad', pad, members[0].dtype);
  const slot = slotOf(members, 'stack', padding !== undefined, length);
  return stackRecipe(members, slot, padding, side);
}

/**
 * Makes a recipe for the mask of a padded `stack`. It has the stack's shape, with 1 where a member has a value and 0
 * in the padding. Only the members' shapes are read.
 *
 * @example
 * const mask = padMask(prompts, { side: 'left' });
 */
export function padMask<D extends DType = 'int64'>(
  list: readonly TensorInput[],
  options?: PadMaskOptions<D>,
): Recipe<NoInfer<D>> {
  refuseBareNumber('padMask', options, 'length');
  const { side, length, dtype: wanted = 'int64' } = refuseUnknownOptions('padMask', options, MASK_OPTIONS);
  const members = resolveMembers(list, 'padMask');
  const slot = slotOf(members, 'padMask', true, length);
  const dtype: DType = isSmallFloat(dtypeInfo(wanted)) ? 'bool' : wanted;
  const { data } = fillValue('mask', 1, dtype).view;
  const strides = slot.map(() => 0);
  const ones = members.map(({ shape }) => ({ dtype, shape, data, strides, offset: 0 }));
  const mask = stackRecipe<D>(ones, slot, fillValue('mask', 0, dtype), side);
  return dtype === wanted ? mask : cast(mask, wanted as D);
}
