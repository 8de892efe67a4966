// Plans the copy of one strided view: which axes are left after merging, how large a tile is, and how it is staged.

import { alignUp } from '../bytes.js';
import type { CastStep, Region } from '../tensor/region.js';
import { elementCount } from '../tensor/shape.js';
import { CAST_TILE_BYTES, SCRATCH_END, STAGE_BYTES, STAGE_PTR } from './memory-map.js';
import { LONGEST_LOOPED_RUN } from './move.js';
import type { WriteTarget } from './run-casts.js';

/** The copy of one view. Each list has an entry per axis, from the target's innermost outwards. Strides are in bytes. */
export interface Copy {
  /** Bytes in an element of the view. */
  size: number;
  steps: readonly CastStep[];
  counts: number[];
  sourceStrides: number[];
  targetStrides: number[];
  /** The number of each axis's walk in the region. One along which a cast's factors vary is never merged. */
  walkOf: number[];
}

/** How a copy is cut into tiles. */
export interface Tiling {
  tile: number[];
  /** The strides of a tile in scratch space. */
  stagedStrides: number[];
  /** Whether an axis lies within one staged run of bytes, gaps and all. */
  inRun: boolean[];
  /** A tile is cast in rows of this many axes. */
  rowRank: number;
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

/** The copy of a region from a view with these strides. Walks that run on in both source and target become one axis. */
export function mergeWalks({ walks, steps, writer }: Region, strides: readonly number[], size: number): Copy {
  const counts: number[] = [];
  const sourceStrides: number[] = [];
  const targetStrides: number[] = [];
  const walkOf: number[] = [];
  for (let k = walks.length - 1; k >= 0; k--) {
    const { count, axis, step, stride } = walks[k];
    if (count === 1) continue;
    const source = step * strides[axis] * size;
    const target = stride * writer.size;
    const last = counts.length - 1;
    const runsOn =
      last >= 0 && source === sourceStrides[last] * counts[last] && target === targetStrides[last] * counts[last];
    if (runsOn && !steps.some((cast) => cast.axis === k || cast.axis === walkOf[last])) counts[last] *= count;
    else {
      counts.push(count);
      sourceStrides.push(source);
      targetStrides.push(target);
      walkOf.push(k);
    }
  }
  return { size, steps, counts, sourceStrides, targetStrides, walkOf };
}

/** Bytes in an element of the step's result or of its table of factors, whichever is larger. */
function widestOf({ to, affine, axis }: CastStep): number {
  return Math.max(to.size, affine && axis >= 0 ? affine.array.BYTES_PER_ELEMENT : 0);
}

/** Chooses the tiles of a copy. The fewer areas of scratch space a tile passes through, the larger it may be. */
export function planTiles(copy: Copy, writer: WriteTarget, isStaged: boolean): Tiling {
  const { size, steps, counts, sourceStrides, targetStrides, walkOf } = copy;
  const byTarget = counts.map((_, axis) => axis);
  const bySource = byTarget.toSorted((a, b) => Math.abs(sourceStrides[a]) - Math.abs(sourceStrides[b]));
  const stagedStrides = sourceStrides.slice();
  const inRun = counts.map(() => true);
  const hasAllScratch = isStaged && writer.home && steps.length === 0;
  let mostElements = ((hasAllScratch ? 2 : 1) * COPY_TILE_BYTES) / size;
  let tile = counts;
  let rowRank = 0;

  /** Lays the tile out in scratch space, and says whether it fits. */
  const fits = (): boolean => {
    let bytes = size;
    let isRun = true;
    for (const axis of isStaged ? bySource : []) {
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
    return elementCount(tile) <= mostElements && bytes <= (hasAllScratch ? SCRATCH_END - STAGE_PTR - 8 : STAGE_BYTES);
  };

  const grow = (axis: number): boolean => {
    const extent = tile[axis];
    tile[axis] = Math.min(2 * extent, counts[axis]);
    if (fits()) return true;
    tile[axis] = extent;
    return false;
  };

  /** The first axis in `order` that the tile does not cover, and the bytes that the tile holds up to there. */
  const frontier = (order: number[]): [axis: number, bytes: number] => {
    let bytes = size;
    let at = 0;
    while (tile[order[at]] === counts[order[at]] && at < order.length - 1) bytes *= tile[order[at++]];
    return [order[at], bytes * tile[order[at]]];
  };

  /** Doubles the tile on whichever side has the shorter runs, for as long as it fits. */
  const chooseTile = (): void => {
    if (fits()) return;
    tile = counts.map(() => 1);
    for (let grew = true; grew; ) {
      const [written, targetRun] = frontier(byTarget);
      const [read, sourceRun] = frontier(bySource);
      const favoursSource = hasAllScratch && targetRun >= AMPLE_TARGET_RUN && sourceRun < AMPLE_SOURCE_RUN;
      grew = favoursSource || sourceRun < targetRun ? grow(read) || grow(written) : grow(written) || grow(read);
    }
    fits();
  };

  /**
   * Rows are long, contiguous in the target and have one scale each, where that can be had; otherwise a tile is one row.
   * Says whether it can.
   */
  const chooseRows = (): boolean => {
    const dense = denseRank(tile, targetStrides, writer.size);
    const varies = (axis: number): boolean => tile[axis] > 1 && steps.some((step) => step.axis === walkOf[axis]);
    let rank = 0;
    let length = 1;
    while (rank < dense && !varies(rank)) length *= tile[rank++];
    rowRank = length < LEAST_CAST_ROW ? tile.length : rank;
    return rowRank === rank;
  };

  chooseTile();
  if (steps.length > 0 && !(chooseRows() && steps.length === 1 && writer.home)) {
    mostElements = CAST_TILE_BYTES / Math.max(size, ...steps.map(widestOf));
    chooseTile();
    chooseRows();
  }
  return { tile, stagedStrides, inRun, rowRank };
}
