// Plans the copy of one strided view: which axes are left after merging, how large a tile is, and how it is staged.
import { alignUp } from '../bytes.js';
import type { CastStep } from '../tensor/region.js';
import { sameShape } from '../tensor/shape.js';
import type { TensorView } from '../tensor/types.js';
import { CAST_TILE_BYTES, SCRATCH_END, STAGE_BYTES, STAGE_PTR } from './memory-map.js';
import { LONGEST_LOOPED_RUN } from './move.js';
import type { Place } from './target.js';

/** How one view is copied. Each list has an entry per axis, from the target's innermost outwards. Strides are in bytes. */
export interface CopyPlan {
  counts: number[];
  sourceStrides: number[];
  targetStrides: number[];
  /** The view's own number for each axis. One along which a cast's factors vary is never merged. */
  viewAxes: number[];
  tile: number[];
  /** The strides of a tile in scratch space. */
  stagedStrides: number[];
  /** Whether an axis lies within one staged run of bytes, gaps and all. */
  inRun: boolean[];
  /** A tile is cast in rows of this many axes. */
  rowRank: number;
  /** Whether each row is one run of the target. */
  hasDenseRows: boolean;
}

const COPY_TILE_BYTES = 256 * 1024;
const CACHE_LINE = 64;
/** A shorter row is not worth a cast of its own. */
const LEAST_CAST_ROW = 96;
/** Staging costs a call per run, so once a tile writes runs of this many bytes, its source runs grow first. */
const AMPLE_TARGET_RUN = 256;
const AMPLE_SOURCE_RUN = 8192;

/** How many of the innermost axes lie without gaps under these strides. */
export function denseRank(extents: readonly number[], strides: readonly number[], size: number): number {
  let rank = 0;
  while (rank < extents.length && (extents[rank] === 1 || strides[rank] === size)) size *= extents[rank++];
  return rank;
}

function mergeAxes({ shape, strides }: TensorView, size: number, place: Place): CopyPlan {
  const plan: CopyPlan = {
    counts: [],
    sourceStrides: [],
    targetStrides: [],
    viewAxes: [],
    tile: [],
    stagedStrides: [],
    inRun: [],
    rowRank: 0,
    hasDenseRows: false,
  };
  const { counts, sourceStrides, targetStrides, viewAxes } = plan;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    if (shape[axis] === 1) continue;
    const source = strides[axis] * size;
    const target = place.strides[axis] * place.target.size;
    const last = counts.length - 1;
    const runsOn =
      last >= 0 && source === sourceStrides[last] * counts[last] && target === targetStrides[last] * counts[last];
    if (runsOn && !place.steps.some((step) => step.axis === axis || step.axis === viewAxes[last])) {
      counts[last] *= shape[axis];
    } else {
      counts.push(shape[axis]);
      sourceStrides.push(source);
      targetStrides.push(target);
      viewAxes.push(axis);
    }
  }
  return plan;
}

/** Lays a tile out in scratch space, and gives the bytes that it takes there. */
function layOutStage(
  { tile, sourceStrides, stagedStrides, inRun }: CopyPlan,
  bySource: number[],
  size: number,
): number {
  let bytes = size;
  let isRun = true;
  for (const axis of bySource) {
    const stride = sourceStrides[axis];
    // Copying a gap is cheaper than starting another run, up to about this length.
    const isNear = Math.abs(stride) <= bytes + Math.min(64 + 8 * bytes, 1024);
    // A transpose reads across lines, and lines at such a stride would all fight over a few cache sets.
    const wouldCollide = axis < bySource[0] && stride !== 0 && stride % 1024 === 0;
    isRun &&= tile[axis] === 1 || (isNear && !wouldCollide);
    inRun[axis] = isRun;
    if (isRun) stagedStrides[axis] = stride;
    else if (bytes <= LONGEST_LOOPED_RUN) stagedStrides[axis] = bytes;
    // An odd number of cache lines spreads the runs over all cache sets. The rest keeps their alignment.
    else stagedStrides[axis] = (alignUp(bytes, CACHE_LINE) | CACHE_LINE) + (stride & 7);
    bytes += (tile[axis] - 1) * Math.abs(stagedStrides[axis]);
  }
  return bytes;
}

/** The first axis in `order` that the tile does not cover, and the elements that the tile holds up to there. */
function frontier({ counts, tile }: CopyPlan, order: number[]): [axis: number, elements: number] {
  let elements = 1;
  let at = 0;
  while (tile[order[at]] === counts[order[at]] && at < order.length - 1) elements *= tile[order[at++]];
  return [order[at], elements * tile[order[at]]];
}

/** Bytes in an element of the step's result or of its table of factors, whichever is larger. */
function widestOf({ to, affine, axis }: CastStep): number {
  return Math.max(to.size, affine && axis >= 0 ? affine.array.BYTES_PER_ELEMENT : 0);
}

/**
 * Doubles the tile on whichever side has the shorter runs, until it has `mostElements` or fills `stageBytes`,
 * which is 0 for a source that is not staged.
 */
function chooseTile(plan: CopyPlan, size: number, mostElements: number, stageBytes: number): void {
  const { counts, sourceStrides } = plan;
  const byTarget = counts.map((_, axis) => axis);
  const bySource = byTarget.toSorted((a, b) => Math.abs(sourceStrides[a]) - Math.abs(sourceStrides[b]));
  const fits = (): boolean =>
    plan.tile.reduce((elements, extent) => elements * extent, 1) <= mostElements &&
    (stageBytes === 0 || layOutStage(plan, bySource, size) <= stageBytes);
  const grow = (axis: number): boolean => {
    const extent = plan.tile[axis];
    plan.tile[axis] = Math.min(2 * extent, counts[axis]);
    if (fits()) return true;
    plan.tile[axis] = extent;
    return false;
  };

  plan.stagedStrides = sourceStrides.slice();
  plan.inRun = counts.map(() => true);
  plan.tile = counts;
  if (fits()) return;
  plan.tile = counts.map(() => 1);
  for (let grew = true; grew; ) {
    const [written, writtenElements] = frontier(plan, byTarget);
    const [read, readElements] = frontier(plan, bySource);
    const favoursSource =
      stageBytes > STAGE_BYTES && writtenElements * size >= AMPLE_TARGET_RUN && readElements * size < AMPLE_SOURCE_RUN;
    grew = favoursSource || readElements < writtenElements ? grow(read) || grow(written) : grow(written) || grow(read);
  }
  fits();
}

/**
 * Rows are long, contiguous in the target and have one scale each, where that can be had; otherwise a tile is one row.
 * Says whether it can.
 */
function chooseRows(plan: CopyPlan, { target, steps }: Place): boolean {
  const { tile, viewAxes } = plan;
  const dense = denseRank(tile, plan.targetStrides, target.size);
  const varies = (axis: number): boolean => tile[axis] > 1 && steps.some((step) => step.axis === viewAxes[axis]);
  let rank = 0;
  let length = 1;
  while (rank < dense && !varies(rank)) length *= tile[rank++];
  plan.rowRank = length < LEAST_CAST_ROW ? tile.length : rank;
  plan.hasDenseRows = plan.rowRank <= dense;
  return plan.rowRank === rank;
}

/** The fewer areas of scratch space a tile passes through, the larger it may be. */
function newPlan(view: TensorView, size: number, place: Place, isStaged: boolean): CopyPlan {
  const { target, steps } = place;
  const plan = mergeAxes(view, size, place);
  const stageBytes = isStaged ? STAGE_BYTES : 0;
  const elements = COPY_TILE_BYTES / size;
  if (steps.length === 0 && isStaged && target.home) chooseTile(plan, size, 2 * elements, SCRATCH_END - STAGE_PTR - 8);
  else chooseTile(plan, size, elements, stageBytes);
  if (steps.length > 0 && !(chooseRows(plan, place) && steps.length === 1 && target.home)) {
    chooseTile(plan, size, CAST_TILE_BYTES / Math.max(size, ...steps.map(widestOf)), stageBytes);
    chooseRows(plan, place);
  }
  return plan;
}

let lastKey: number[] = [];
let lastPlan: CopyPlan;

/** Plans the copy of a view with elements of `size` bytes. The members of a stack mostly share a plan, so the last is kept. */
export function planCopy(view: TensorView, size: number, place: Place, isStaged: boolean): CopyPlan {
  const { shape, strides } = view;
  const key = [size, place.target.size, Number(isStaged), Number(!place.target.home), shape.length];
  for (let axis = 0; axis < shape.length; axis++) key.push(shape[axis], strides[axis], place.strides[axis]);
  for (const step of place.steps) key.push(step.axis, widestOf(step));
  if (!sameShape(key, lastKey)) {
    lastPlan = newPlan(view, size, place, isStaged);
    lastKey = key;
  }
  return lastPlan;
}
