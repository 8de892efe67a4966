// A region is the request that a recipe gets when it runs: these elements of yours belong at those places of the
// target. Each recipe restates it for its sources, until it reaches a view, which the kernels copy.
import type { DTypeInfo, TypedArray } from './dtype.js';
import { cStrides } from './shape.js';
import type { TensorView } from './types.js';

/** The factors of a cast: one each, or one each per index of its axis. */
export interface Affine {
  readonly scale: readonly number[];
  readonly bias: readonly number[];
  /** The precision of the arithmetic, to which the kernels round the factors. */
  readonly array: Float32ArrayConstructor | Float64ArrayConstructor;
}

/** One cast that elements pass through. */
export interface CastStep {
  readonly from: DTypeInfo;
  readonly to: DTypeInfo;
  /** The rules for overflow and rounding, as `castDense` takes them. */
  readonly rules: number;
  readonly affine: Affine | undefined;
  /** Along which axis the factors vary, or -1. In a region it is the number of a walk. */
  readonly axis: number;
  /** Which of the factors belongs to index 0 there; with no axis, the one to use. */
  readonly first: number;
}

/** One element, as a view with no axes. A small float is held as a float64, with the step that rounds it. */
export interface FillValue {
  readonly view: TensorView;
  readonly step?: CastStep;
}

/** The scattered indices of a `take`. */
export interface Picks {
  readonly indices: Int32Array | Float64Array;
  /** No index lies outside these two. */
  readonly least: number;
  readonly most: number;
  /**
   * Copies a region with picks from a view, in which it starts at element `offset`. `direct` is the target, if the region
   * is one run there and needs no cast. The function comes with the picks, so that a bundle without `take` leaves it out.
   */
  gather(view: TensorView, region: Region, offset: number, direct: TypedArray | undefined): void;
}

/** One loop of a region. A walk with a count of 1 moves nowhere, and its other fields mean nothing. */
export interface Walk {
  readonly count: number;
  /** Each turn moves `step` along this axis of the source… */
  readonly axis: number;
  readonly step: number;
  /** …and this many elements in the target. */
  readonly stride: number;
  /** With picks, turn i lies `indices[i] - least` steps from the origin. */
  readonly picks: Picks | undefined;
}

/** Some elements of a source, never none, and where they belong in the target. */
export interface Region {
  readonly writer: RegionWriter;
  /** The index in the source at which the walks start. */
  readonly origin: readonly number[];
  /** From the target's outermost to its innermost. Several may move along one axis. */
  readonly walks: readonly Walk[];
  /** Where the first element belongs, in elements from the start of the target. */
  readonly at: number;
  /** The casts on the way to the target, first to last. */
  readonly steps: readonly CastStep[];
}

/** The target, as recipes see it. `at` and `count` are in elements. */
export interface RegionWriter {
  /** Bytes in one element. */
  readonly size: number;
  /** What a cast left in the kernels' scratch space. Other work that uses this space must clear it. */
  factors: unknown;
  copy(view: TensorView, region: Region): void;
  /** Copies elements that follow each other from element `offset` on, and have the target's dtype. */
  copyRun(data: TypedArray, offset: number, at: number, count: number): void;
  fill(value: FillValue, at: number, count: number): void;
}

/** A walk of the same length and place in the target that moves otherwise in the source. */
export function redirected({ count, stride, picks }: Walk, axis: number, step: number): Walk {
  return { count, axis, step, stride, picks };
}

/** The same request, in the indices of another source. */
export function restated(region: Region, origin: readonly number[], walks = region.walks, at = region.at): Region {
  return { writer: region.writer, origin, walks, at, steps: region.steps };
}

/** The same request, with a cast before all the others. */
export function withStep({ writer, origin, walks, at, steps }: Region, step: CastStep): Region {
  return { writer, origin, walks, at, steps: [step, ...steps] };
}

/** All of a source, bound for the box of the target that starts at `at` and has these strides. */
export function wholeRegion(
  writer: RegionWriter,
  shape: readonly number[],
  at: number,
  strides: readonly number[] = cStrides(shape),
): Region {
  const walks = new Array<Walk>(shape.length);
  const origin = new Array<number>(shape.length);
  for (let axis = 0; axis < shape.length; axis++) {
    walks[axis] = { count: shape[axis], axis, step: 1, stride: strides[axis], picks: undefined };
    origin[axis] = 0;
  }
  return { writer, origin, walks, at, steps: [] };
}

/** How far along its axis turn `i` of a walk lies from the origin. */
export function distanceAt({ step, picks }: Walk, i: number): number {
  return step * (picks ? picks.indices[i] - picks.least : i);
}

/** The part of a region in which walk `k` takes only `count` turns, from turn `start` on. */
export function narrowed(region: Region, k: number, start: number, count: number): Region {
  const walk = region.walks[k];
  const { axis, step, stride } = walk;
  const indices = count > 1 ? walk.picks?.indices.slice(start, start + count) : undefined;
  const origin = region.origin.slice();
  const walks = region.walks.slice();
  if (!indices) origin[axis] += distanceAt(walk, start);
  walks[k] = { count, axis, step, stride, picks: indices && { ...(walk.picks as Picks), indices } };
  const steps = region.steps.map((cast) => (cast.axis === k ? { ...cast, first: cast.first + start } : cast));
  return { writer: region.writer, origin, walks, at: region.at + start * stride, steps };
}

/** The lowest and the highest index of an axis that a region may reach. */
export function reachOf({ origin, walks }: Region, axis: number): [low: number, high: number] {
  let low = origin[axis];
  let high = low;
  for (const { count, axis: own, step, picks } of walks) {
    if (own !== axis || count === 1) continue;
    const distance = step * (picks ? picks.most - picks.least : count - 1);
    if (distance < 0) low += distance;
    else high += distance;
  }
  return [low, high];
}

/** Cuts a region into parts in which one walk at most moves along `axis`, and visits each with that walk, or -1. */
export function alongAxis(region: Region, axis: number, visit: (part: Region, k: number) => void): void {
  const { walks } = region;
  let found = -1;
  for (let k = 0; k < walks.length; k++) {
    if (walks[k].axis !== axis || walks[k].count === 1) continue;
    if (found >= 0) {
      const coarser = Math.abs(walks[k].step) > Math.abs(walks[found].step) ? k : found;
      for (let i = 0; i < walks[coarser].count; i++) alongAxis(narrowed(region, coarser, i, 1), axis, visit);
      return;
    }
    found = k;
  }
  visit(region, found);
}
