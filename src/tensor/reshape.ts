import { fail } from '../errors.js';
import { denseData, resolveInput } from './input.js';
import { FusedRecipe, type Source, writeAll, writeRegion } from './recipe.js';
import { narrowed, type Region, type RegionWriter, reachOf, redirected, restated, type Walk } from './region.js';
import { checkShape, cStrides, elementCount, formatShape, indexAt, offsetAt, sameShape, withLength } from './shape.js';
import type { Recipe, Tensor, TensorInput, TensorView } from './types.js';
import type { DenseInput, DTypeOf, ViewOf } from './views.js';

/** What `reshape` gives: of a dense input a view that is also a Tensor, and of a recipe a recipe. */
export type Reshaped<T> = T extends Recipe
  ? ViewOf<T>
  : T extends DenseInput
    ? Tensor<DTypeOf<T>> & TensorView<DTypeOf<T>>
    : TensorView<DTypeOf<T>> | Recipe<DTypeOf<T>>;

const greatestDivisor = (a: number, b: number): number => (b === 0 ? a : greatestDivisor(b, a % b));

/** Whether walk `k` can be merged or split: it has no picks, and no cast's factors follow it. */
const isPlain = ({ walks, steps }: Region, k: number): boolean =>
  !walks[k].picks && !steps.some(({ axis }) => axis === k);

/** A region of a tensor of this shape, as one of the same elements in a single axis. Walks that run on are merged. */
function flattened(region: Region, shape: readonly number[]): Region {
  const strides = cStrides(shape);
  const walks = region.walks.map((walk) => redirected(walk, 0, walk.count === 1 ? 0 : walk.step * strides[walk.axis]));
  for (let k = walks.length - 1, inner = -1; k >= 0; k--) {
    const { count, step, stride } = walks[k];
    if (count === 1 || !isPlain(region, k)) continue;
    const run = walks[inner];
    if (inner >= 0 && step === run.step * run.count && stride === run.stride * run.count) {
      walks[inner] = { ...run, count: run.count * count };
      walks[k] = { ...walks[k], count: 1 };
    } else inner = k;
  }
  return restated(region, [offsetAt(region.origin, strides)], walks);
}

/** A flat region, with each walk on the outermost axis of `shape` that it moves along in whole steps. */
function unflattened(flat: Region, shape: readonly number[]): Region {
  const strides = cStrides(shape);
  const walks = flat.walks.map((walk) => {
    const axis = strides.findIndex((stride) => walk.step % stride === 0);
    return redirected(walk, axis, walk.step / strides[axis]);
  });
  return restated(flat, indexAt(flat.origin[0], shape), walks);
}

/** The same region with walk `k` as two: an inner one of `period` turns, which divides its count, and an outer one. */
function nested(region: Region, k: number, period: number): Region {
  const { count, axis, step, stride } = region.walks[k];
  const outer: Walk = { count: count / period, axis, step: step * period, stride: stride * period, picks: undefined };
  const walks = region.walks.toSpliced(k, 1, outer, { count: period, axis, step, stride, picks: undefined });
  const steps = region.steps.map((cast) => (cast.axis > k ? { ...cast, axis: cast.axis + 1 } : cast));
  return { ...region, walks, steps };
}

/** Cuts up a flat region whose walks, as `placed` has them, run off the end of an axis of this length. */
function cutAtEdge(flat: Region, placed: Region, axis: number, length: number): Region[] {
  const spans = placed.walks.map((walk) =>
    walk.axis === axis && walk.count > 1 ? Math.abs(walk.step) * walk.count : -1,
  );
  const k = spans.indexOf(Math.max(...spans));
  const { count, step } = placed.walks[k];
  // After this many turns the walk is back at the same index of the axis.
  const period = length / greatestDivisor(Math.abs(step), length);
  if (isPlain(flat, k) && period > 1 && count >= 2 * period) {
    const rest = count % period;
    const whole = nested(narrowed(flat, k, 0, count - rest), k, period);
    return rest > 0 ? [whole, narrowed(flat, k, count - rest, rest)] : [whole];
  }
  const cut = Math.floor(count / 2);
  return [narrowed(flat, k, 0, cut), narrowed(flat, k, cut, count - cut)];
}

/** The elements of a source, in C order, under another shape. A region of it is cut into boxes of the source. */
class ReshapeRecipe extends FusedRecipe {
  override writeAll(writer: RegionWriter, at: number): void {
    writeAll(this.sources[0], writer, at);
  }

  write(region: Region): void {
    const source = this.sources[0];
    const { shape } = source;
    // A take may repeat the one element of a source that has no axis to walk along.
    const k = region.walks.findIndex(({ count }) => count > 1);
    if (shape.length === 0 && k >= 0) {
      for (let i = 0; i < region.walks[k].count; i++) this.write(narrowed(region, k, i, 1));
      return;
    }
    const pending = [flattened(region, this.shape)];
    for (let flat = pending.pop(); flat; flat = pending.pop()) {
      const placed = unflattened(flat, shape);
      const axis = shape.findLastIndex((length, each) => {
        const [low, high] = reachOf(placed, each);
        return low < 0 || high >= length;
      });
      if (axis < 0) writeRegion(source, placed);
      else pending.push(...cutAtEdge(flat, placed, axis, shape[axis]).reverse());
    }
  }
}

/** The strides under which a view with some elements has a new shape, if there are any. */
function stridesFor({ shape: old, strides: oldStrides }: TensorView, shape: readonly number[]): number[] | undefined {
  const strides = shape.slice();
  // `left` elements, `stride` apart, are taken from the old axes and not yet given to a new one.
  let left = 1;
  let stride = 1;
  for (let axis = shape.length - 1, next = old.length - 1; axis >= 0; axis--) {
    for (; left % shape[axis] !== 0; next--) {
      if (left === 1) stride = oldStrides[next];
      else if (old[next] !== 1 && oldStrides[next] !== stride * left) return undefined;
      left *= old[next];
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

/** A source under a checked shape of as many elements. */
export function reshaped(source: Source, shape: number[]): Source {
  const { dtype } = source;
  if (source instanceof ReshapeRecipe) return reshaped(source.sources[0], shape);
  if (source instanceof FusedRecipe) {
    return sameShape(source.shape, shape) ? source : new ReshapeRecipe(dtype, shape, [source]);
  }
  const dense = denseData(source);
  if (dense) return { dtype, shape, data: dense, strides: cStrides(shape), offset: 0 };
  const strides = stridesFor(source, shape);
  return strides
    ? { dtype, shape, data: source.data, strides, offset: source.offset }
    : new ReshapeRecipe(dtype, shape, [source]);
}

/**
 * Gives the same elements, in C order, another shape. One length may be -1, and is then worked out. The result is a
 * view where the strides allow it, and otherwise a recipe.
 *
 * @example
 * const batchOfOne = reshape(ids, [1, -1]);
 */
export function reshape<T extends TensorInput>(input: T, shape: ArrayLike<number>): Reshaped<T> {
  const source = resolveInput(input);
  const count = elementCount(source.shape);
  const given = (ArrayBuffer.isView(shape) ? Array.from(shape, Number) : shape) as number[];
  const open = Array.isArray(given) ? given.indexOf(-1) : -1;
  if (open >= 0 && given.includes(-1, open + 1)) {
    fail('INVALID_ARGUMENT', `only one length of a shape may be -1; got ${formatShape(given)}`);
  }
  const lengths = open < 0 ? checkShape(given) : withLength(given, open, 1);
  if (open >= 0) lengths[open] = Math.floor(count / elementCount(lengths));
  if (elementCount(lengths) !== count) {
    const elements = `the ${count} elements of ${source.dtype}${formatShape(source.shape)}`;
    fail('INVALID_ARGUMENT', `${elements} do not fit the shape ${formatShape(given)}`);
  }
  return reshaped(source, lengths) as Reshaped<T>;
}
