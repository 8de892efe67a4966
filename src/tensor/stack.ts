import { fail, oneOf, wholeNumber } from '../errors.js';
import { refuseUnknownOptions, warnUnknownOptions } from '../options.js';
import { cast } from './cast.js';
import { type DType, dtypeInfo, isSmallFloat } from './dtype.js';
import { resolveMembers } from './input.js';
import { fillValue, PREFILLED_ELEMENTS, writePadding } from './pad.js';
import { FusedRecipe, type Source, writeAsRun, writePart, writeRegion } from './recipe.js';
import {
  alongAxis,
  distanceAt,
  type FillValue,
  isWholeRun,
  narrowed,
  type Region,
  redirected,
  restated,
  wholeRegion,
} from './region.js';
import { checkShape, elementCount, formatShape, sameShape } from './shape.js';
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

/** Source i is index i of axis 0. */
class StackRecipe extends FusedRecipe {
  /** The shape of a member with its padding. */
  readonly slot: readonly number[];
  /** Undefined where every member fills its slot. */
  readonly padding: FillValue | undefined;
  readonly padsLeft: boolean;

  constructor(members: Source[], slot: number[], padding: FillValue | undefined, padsLeft: boolean) {
    super(members[0].dtype, checkShape([members.length, ...slot]), members);
    this.slot = slot;
    this.padding = padding && members.some(({ shape }) => !sameShape(shape, slot)) ? padding : undefined;
    this.padsLeft = padsLeft;
  }

  write(region: Region): void {
    if (isWholeRun(region, this.shape)) this.#writeAll(region);
    else alongAxis(region, 0, (part, k) => this.#writeAlong(part, k));
  }

  /** Writes every member in order. One that is a single run, as a row of tokens is, costs one call. */
  #writeAll({ writer, at: start }: Region): void {
    const { sources, slot, padding, padsLeft } = this;
    const size = elementCount(slot);
    const block = padding ? Math.floor(PREFILLED_ELEMENTS / size) : 0;
    let whole: Region | undefined;
    for (let i = 0, at = start; i < sources.length; i++, at += size) {
      const member = sources[i];
      if (padding && block > 0 && i % block === 0) writer.fill(padding, at, Math.min(block, sources.length - i) * size);
      const count = elementCount(member.shape);
      const isRun = !padding || (block > 0 && isShortOnlyInFront(member.shape, slot));
      if (isRun && writeAsRun(member, writer, padsLeft ? at + size - count : at, count)) continue;
      whole ??= wholeRegion(writer, slot);
      this.#writeMember(member, restated(whole, whole.origin, whole.walks, at), block > 0);
    }
  }

  /** Walk `k` alone moves from member to member, or with -1 none does. */
  #writeAlong(region: Region, k: number): void {
    const first = k < 0 ? region : narrowed(region, k, 0, 1);
    const origin = region.origin.slice(1);
    const walks = first.walks.map((walk) => redirected(walk, walk.axis - 1, walk.step));
    const walk = region.walks[k];
    const hasOwnFactors = k >= 0 && region.steps.some((step) => step.axis === k);
    this.#writeMember(this.sources[first.origin[0]], restated(first, origin, walks), false);
    for (let i = 1; k >= 0 && i < walk.count; i++) {
      const own = restated(
        hasOwnFactors ? narrowed(region, k, i, 1) : region,
        origin,
        walks,
        region.at + i * walk.stride,
      );
      this.#writeMember(this.sources[region.origin[0] + distanceAt(walk, i)], own, false);
    }
  }

  #writeMember(member: Source, region: Region, isPrefilled: boolean): void {
    const { slot, padding } = this;
    if (!padding || sameShape(member.shape, slot)) {
      writeRegion(member, region);
      return;
    }
    const corner = slot.map((length, axis) => (this.padsLeft ? length - member.shape[axis] : 0));
    if (!isPrefilled) writePadding(padding, slot, corner, member.shape, region);
    writePart(member, corner, region);
  }
}

function isShortOnlyInFront(shape: readonly number[], slot: readonly number[]): boolean {
  for (let axis = 1; axis < slot.length; axis++) if (shape[axis] !== slot[axis]) return false;
  return true;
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
export function stack<T extends TensorInput>(list: readonly T[], options?: StackOptions): Recipe<DTypeOf<T>> {
  const { pad, side, length } = warnUnknownOptions('stack', options, STACK_OPTIONS, STACK_HINTS);
  const members = resolveMembers(list, 'stack');
  const padding = pad === undefined ? undefined : fillValue('pad', pad, members[0].dtype);
  const slot = slotOf(members, 'stack', padding !== undefined, length);
  return new StackRecipe(members, slot, padding, oneOf('side', side, SIDES) === 'left') as unknown as Recipe<
    DTypeOf<T>
  >;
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
  const { side, length, dtype: wanted = 'int64' } = refuseUnknownOptions('padMask', options, MASK_OPTIONS);
  const members = resolveMembers(list, 'padMask');
  const slot = slotOf(members, 'padMask', true, length);
  const dtype: DType = isSmallFloat(dtypeInfo(wanted)) ? 'bool' : wanted;
  const { data } = fillValue('mask', 1, dtype).view;
  const strides = slot.map(() => 0);
  const ones = members.map(({ shape }) => ({ dtype, shape, data, strides, offset: 0 }));
  const mask = new StackRecipe(ones, slot, fillValue('mask', 0, dtype), oneOf('side', side, SIDES) === 'left');
  return (dtype === wanted ? mask : cast(mask as unknown as Recipe, wanted)) as unknown as Recipe<D>;
}
