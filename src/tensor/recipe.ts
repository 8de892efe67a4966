// A recipe is a tree with views as its leaves. Each verb's file has its own kind of node; this one has what they share.
import { checkLimit } from '../limits.js';
import type { DType } from './dtype.js';
import { lengthOf } from './raw.js';
import { alongAxis, narrowed, type Region, type RegionWriter, reachOf, restated } from './region.js';
import { denseCount } from './shape.js';
import type { Recipe, TensorView } from './types.js';

/** A checked input. A view's `data` has its dtype's own array type, and holds every element that it names. */
export type Source = TensorView | FusedRecipe;

/** A node of a recipe. Users see only the `Recipe` interface. */
export abstract class FusedRecipe {
  readonly dtype: DType;
  readonly shape: readonly number[];
  /** All that it reads. */
  readonly sources: readonly Source[];
  /** Nodes on the longest way down to a view. Those of `permute` and `slice` merge, so they add no `level`. */
  readonly depth: number;

  constructor(dtype: DType, shape: readonly number[], sources: readonly Source[], level = 1) {
    let deepest = 0;
    for (const source of sources) if (source instanceof FusedRecipe) deepest = Math.max(deepest, source.depth);
    if (deepest > 0) checkLimit('nesting', deepest + level, 'the depth of this recipe');
    this.dtype = dtype;
    this.shape = shape;
    this.sources = sources;
    this.depth = deepest + level;
  }

  /** Writes the elements of a region of itself, by handing regions on to its sources. */
  abstract write(region: Region): void;
}

/** The node of a verb, which needs no more than its way to write. */
class VerbRecipe extends FusedRecipe {
  readonly write: (region: Region) => void;

  constructor(dtype: DType, shape: readonly number[], sources: readonly Source[], write: (region: Region) => void) {
    super(dtype, shape, sources);
    this.write = write;
  }
}

/** Makes a recipe whose `write` hands each region on to its sources. */
export function makeRecipe<D extends DType>(
  dtype: DType,
  shape: readonly number[],
  sources: readonly Source[],
  write: (region: Region) => void,
): FusedRecipe & Recipe<D> {
  return new VerbRecipe(dtype, shape, sources, write) as FusedRecipe as FusedRecipe & Recipe<D>;
}

/** Writes a region of a view or of a recipe. */
export function writeRegion(source: Source, region: Region): void {
  if (source instanceof FusedRecipe) source.write(region);
  else region.writer.copy(source, region);
}

/** Writes all `count` elements of a source in one call, if it is a dense view or one value repeated. Says whether it was. */
export function writeAsRun(source: Source, writer: RegionWriter, at: number, count: number): boolean {
  if (count === 0) return true;
  if (source instanceof FusedRecipe) return false;
  if (denseCount(source) >= 0) writer.copyRun(source.data, source.offset, at, count);
  // The bits of a float's NaN would not survive the fill.
  else if (lengthOf(source.data) === 1 && !Number.isNaN(source.data[0])) writer.fill({ view: source }, at, count);
  else return false;
  return true;
}

/** Writes as much of a region as `part` covers, where `part` is the box of the region's source that starts at `corner`. */
export function writePart(part: Source, corner: readonly number[], region: Region): void {
  const { shape } = part;
  for (let axis = 0; axis < shape.length; axis++) {
    const [low, high] = reachOf(region, axis);
    const first = corner[axis];
    const last = first + shape[axis] - 1;
    if (last < first || high < first || low > last) return;
    if (low >= first && high <= last) continue;
    alongAxis(region, axis, (piece, k) => {
      const { count, step, picks } = piece.walks[k];
      if (picks) {
        for (let i = 0; i < count; i++) writePart(part, corner, narrowed(piece, k, i, 1));
        return;
      }
      const from = piece.origin[axis];
      const start = Math.max(0, Math.ceil(((step > 0 ? first : last) - from) / step));
      const stop = Math.min(count, Math.floor(((step > 0 ? last : first) - from) / step) + 1);
      if (start < stop) writePart(part, corner, narrowed(piece, k, start, stop - start));
    });
    return;
  }
  const origin = region.origin.map((index, axis) => index - corner[axis]);
  writeRegion(part, restated(region, origin));
}
