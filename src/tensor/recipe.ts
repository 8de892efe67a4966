// A recipe is a tree with views as its leaves. Each verb's file has its own kind of node; this one has what they share.
import { checkLimit } from '../limits.js';
import type { DType } from './dtype.js';
import { lengthOf } from './raw.js';
import { alongAxis, narrowed, type Region, type RegionWriter, reachOf, restated, wholeRegion } from './region.js';
import { denseCount, elementCount } from './shape.js';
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

  /** Writes all of itself, which has some elements, to one run of the target. Verbs have quicker ways than a region. */
  writeAll(writer: RegionWriter, at: number): void {
    this.write(wholeRegion(writer, this.shape, at));
  }
}

/** The node of a verb. Verbs share this class, since with one each Node 20 takes 0.5 µs longer to make a node. */
class VerbRecipe extends FusedRecipe {
  readonly write: FusedRecipe['write'];

  constructor(
    dtype: DType,
    shape: readonly number[],
    sources: readonly Source[],
    write: FusedRecipe['write'],
    writeAll = FusedRecipe.prototype.writeAll,
  ) {
    super(dtype, shape, sources);
    this.write = write;
    this.writeAll = writeAll;
  }
}

/** Makes a recipe whose `write` hands each region on to its sources. */
export function makeRecipe<D extends DType>(
  dtype: DType,
  shape: readonly number[],
  sources: readonly Source[],
  write: FusedRecipe['write'],
  writeAll?: FusedRecipe['writeAll'],
): FusedRecipe & Recipe<D> {
  return new VerbRecipe(dtype, shape, sources, write, writeAll) as FusedRecipe as FusedRecipe & Recipe<D>;
}

/** Writes a region of a view or of a recipe. */
export function writeRegion(source: Source, region: Region): void {
  if (source instanceof FusedRecipe) source.write(region);
  else region.writer.copy(source, region);
}

/** Whether a view repeats the only value of its data. A NaN does not count, since its bits would not survive a fill. */
const isFillValue = ({ data, strides, offset }: TensorView): boolean =>
  lengthOf(data) === 1 && offset === 0 && strides.every((stride) => stride === 0) && !Number.isNaN(data[0]);

/** Writes all of a source, which has some elements, to one run of the target. Most views take a single call. */
export function writeAll(source: Source, writer: RegionWriter, at: number): void {
  if (source instanceof FusedRecipe) {
    source.writeAll(writer, at);
    return;
  }
  const count = denseCount(source);
  if (count >= 0) writer.copyRun(source.data, source.offset, at, count);
  else if (isFillValue(source)) writer.fill({ view: source }, at, elementCount(source.shape));
  else writer.copy(source, wholeRegion(writer, source.shape, at));
}

/** Writes all of a source to the box of the target that starts at `at` and has these strides. */
export function writeAllStrided(source: Source, writer: RegionWriter, at: number, strides: readonly number[]): void {
  const { shape } = source;
  if (elementCount(shape) === 0) return;
  if (denseCount({ shape, strides }) >= 0) writeAll(source, writer, at);
  else writeRegion(source, wholeRegion(writer, shape, at, strides));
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
