// Copies any strided view a tile at a time: stage it, put it in C order, cast it, and place it in the target.
import type { Affine, CastStep } from '../tensor/region.js';
import { elementCount } from '../tensor/shape.js';
import type { TensorView } from '../tensor/types.js';
import { castOutputPtr, FROM_TABLE, failCast, loadFactors, runCast } from './convert.js';
import type { KernelInstance } from './instance.js';
import { TILE_PTR } from './memory-map.js';
import { copyAcross, copyInside, stagePtrFor } from './move.js';
import { type CopyPlan, denseRank, planCopy } from './plan.js';
import type { Place } from './target.js';

/** From here on, runs that are contiguous on both sides go straight from the source to the target. */
const LEAST_DIRECT_RUN = 1024;

function packedStrides(extents: readonly number[], size: number): number[] {
  const strides: number[] = [];
  for (let axis = 0; axis < extents.length; size *= extents[axis++]) strides.push(size);
  return strides;
}

/** The copy of one view, with elements of `size` bytes, to its place in the target. */
export class TiledCopy {
  readonly #place: Place;
  readonly #buffer: ArrayBufferLike;
  readonly #size: number;
  readonly #instance: KernelInstance;
  readonly #plan: CopyPlan;
  /** The current tile. */
  readonly #starts: number[];
  readonly #extents: number[];

  constructor(view: TensorView, size: number, place: Place) {
    this.#place = place;
    this.#buffer = view.data.buffer;
    this.#size = size;
    this.#instance = place.target.instanceFor(this.#buffer);
    this.#plan = planCopy(view, size, place, this.#buffer !== this.#instance.buffer);
    this.#starts = this.#plan.counts.map(() => 0);
    this.#extents = this.#plan.tile.slice();
  }

  /** `from` counts bytes in the source's buffer, and `to` in the target. */
  run(from: number, to: number): void {
    const { counts, sourceStrides, targetStrides } = this.#plan;
    const { target, steps } = this.#place;
    const size = this.#size;
    // Tiles that are not cast may be staged over the table of factors.
    if (steps.length === 0) target.factors = undefined;
    const hasLongRuns = sourceStrides[0] === size && targetStrides[0] === size && counts[0] * size >= LEAST_DIRECT_RUN;
    if (hasLongRuns && steps.length === 0 && !target.home?.shared) {
      copyAcross(size, counts, this.#buffer, from, sourceStrides, target.bytes, to, targetStrides);
    } else this.#walk(counts.length - 1, from, to);
  }

  #walk(axis: number, from: number, to: number): void {
    const { counts, tile, sourceStrides, targetStrides } = this.#plan;
    if (axis < 0) {
      this.#copyTile(from, to);
      return;
    }
    for (let start = 0; start < counts[axis]; start += tile[axis]) {
      this.#starts[axis] = start;
      this.#extents[axis] = Math.min(tile[axis], counts[axis] - start);
      this.#walk(axis - 1, from + start * sourceStrides[axis], to + start * targetStrides[axis]);
    }
  }

  /** Gives the address of the tile's first element, which with negative strides is not its lowest. */
  #stage(from: number): number {
    const { sourceStrides, stagedStrides, inRun } = this.#plan;
    let below = 0;
    let runBytes = this.#size;
    const runs = this.#extents.map((extent, axis) => {
      if (!inRun[axis]) return extent;
      const reach = (extent - 1) * sourceStrides[axis];
      below += Math.max(0, -reach);
      runBytes += Math.abs(reach);
      return 1;
    });
    const ptr = stagePtrFor(from - below);
    copyAcross(runBytes, runs, this.#buffer, from - below, sourceStrides, this.#instance.bytes, ptr, stagedStrides);
    return ptr + below;
  }

  #copyTile(from: number, to: number): void {
    const { stagedStrides, targetStrides } = this.#plan;
    const { target, steps } = this.#place;
    const instance = this.#instance;
    const extents = this.#extents;
    const size = this.#size;
    let ptr = this.#buffer === instance.buffer ? from : this.#stage(from);
    if (target.home && steps.length === 0) {
      copyInside(instance, size, extents, ptr, stagedStrides, target.byteOffset + to, targetStrides);
      return;
    }
    if (denseRank(extents, stagedStrides, size) < extents.length) {
      copyInside(instance, size, extents, ptr, stagedStrides, TILE_PTR, packedStrides(extents, size));
      ptr = TILE_PTR;
    }
    if (steps.length === 0) this.#deliver(ptr, extents, to);
    else this.#castTile(ptr, to);
  }

  /** Moves finished elements, which lie in C order at `ptr`, to the target. */
  #deliver(ptr: number, extents: readonly number[], to: number): void {
    const { home, size, bytes, byteOffset } = this.#place.target;
    const { targetStrides } = this.#plan;
    const strides = packedStrides(extents, size);
    if (home) copyInside(home, size, extents, ptr, strides, byteOffset + to, targetStrides);
    else copyAcross(size, extents, this.#instance.buffer, ptr, strides, bytes, to, targetStrides);
  }

  /** Bytes in the target from a tile's first element to its nth. */
  #targetOffsetOf(element: number): number {
    const extents = this.#extents;
    let offset = 0;
    for (let axis = 0; element > 0; axis++) {
      offset += (element % extents[axis]) * this.#plan.targetStrides[axis];
      element = (element / extents[axis]) | 0;
    }
    return offset;
  }

  /** Which of a step's factors the row that starts at the tile's nth element takes. */
  #factorOf(step: CastStep, stepIndex: number, element: number): number {
    if (step.axis < 0) return step.first;
    const extents = this.#extents;
    const axis = this.#plan.viewAxes.indexOf(step.axis);
    if (axis < 0) return step.first;
    const first = step.first + this.#starts[axis];
    if (axis < this.#plan.rowRank && extents[axis] > 1) {
      const table = {
        instance: this.#instance,
        affine: step.affine as Affine,
        first,
        extent: extents[axis],
        repeat: elementCount(extents.slice(0, axis)),
        cycles: elementCount(extents.slice(axis + 1)),
      };
      loadFactors(this.#place.target, table, castOutputPtr(stepIndex));
      return FROM_TABLE;
    }
    for (let inner = 0; inner < axis; inner++) element = (element / extents[inner]) | 0;
    return first + (element % extents[axis]);
  }

  #castTile(ptr: number, to: number): void {
    const { target, steps } = this.#place;
    const row = this.#extents.slice(0, this.#plan.rowRank);
    const count = elementCount(row);
    const isDirect = target.home && this.#plan.hasDenseRows;
    for (let first = 0, total = elementCount(this.#extents); first < total; first += count) {
      const rowTo = to + this.#targetOffsetOf(first);
      let fromPtr = ptr + first * this.#size;
      for (let i = 0; i < steps.length; i++) {
        const step = steps[i];
        const toPtr = isDirect && i === steps.length - 1 ? target.byteOffset + rowTo : castOutputPtr(i);
        const misfit = runCast(this.#instance, step, this.#factorOf(step, i, first), fromPtr, toPtr, count);
        if (misfit >= 0) {
          const valuePtr = fromPtr + misfit * step.from.size;
          failCast(this.#instance, step, valuePtr, target, to + this.#targetOffsetOf(first + misfit));
        }
        fromPtr = toPtr;
      }
      if (!isDirect) this.#deliver(fromPtr, row, rowTo);
    }
  }
}
