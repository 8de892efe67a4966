// Copies any strided view a tile at a time: stage it, put it in C order, cast it, and place it in the target.
import type { Affine, CastStep } from '../tensor/region.js';
import { elementCount } from '../tensor/shape.js';
import { TILE_PTR } from './memory-map.js';
import { copyAcross, copyInside, stagePtrFor } from './move.js';
import { type Copy, denseRank, planTiles } from './plan.js';
import { FROM_TABLE, loadFactors, runCasts, type WriteTarget } from './run-casts.js';

/** From here on, runs that are contiguous on both sides go straight from the source to the target. */
const LEAST_DIRECT_RUN = 1024;

/** The strides of a box with no gaps, from the innermost axis outwards. */
function packedStrides(extents: readonly number[], size: number): number[] {
  const strides: number[] = [];
  for (let axis = 0; axis < extents.length; size *= extents[axis++]) strides.push(size);
  return strides;
}

/** Runs a copy whose first element lies at byte `sourceAt` of `buffer`, and belongs at byte `targetAt` of the target. */
export function copyTiles(
  writer: WriteTarget,
  copy: Copy,
  buffer: ArrayBufferLike,
  sourceAt: number,
  targetAt: number,
): void {
  const { home, bytes, byteOffset } = writer;
  const { size, steps, counts, sourceStrides, targetStrides, walkOf } = copy;
  const isCast = steps.length > 0;
  const hasRuns = sourceStrides[0] === size && targetStrides[0] === size;
  // Runs with gaps between them leave WASM one at a time anyway, so staging them would only add a copy.
  const isDirect = counts[0] * size >= LEAST_DIRECT_RUN || (!home && denseRank(counts, targetStrides, size) === 1);
  if (hasRuns && isDirect && !isCast && !home?.shared) {
    copyAcross(size, counts, buffer, sourceAt, sourceStrides, bytes, targetAt, targetStrides);
    return;
  }
  // Tiles that are not cast may be staged over the table of factors.
  if (!isCast) writer.factors = undefined;
  const instance = writer.instanceFor(buffer);
  // Staging also spaces out the lines of a transpose that would fight over a few cache sets.
  const collides = counts.length > 1 && sourceStrides[0] > 0 && sourceStrides[0] % 1024 === 0;
  const isStaged = buffer !== instance.buffer || collides;
  const { tile, stagedStrides, inRun, rowRank } = planTiles(copy, writer, isStaged);
  const castsInPlace = home && rowRank <= denseRank(tile, targetStrides, writer.size);
  // The current tile.
  const starts = tile.slice();
  const extents = tile.slice();

  /** Gives the address of the tile's first element, which with negative strides is not its lowest. */
  const stage = (from: number): number => {
    let below = 0;
    let runBytes = size;
    const runs = extents.map((extent, axis) => {
      if (!inRun[axis]) return extent;
      const reach = (extent - 1) * sourceStrides[axis];
      below += Math.max(0, -reach);
      runBytes += Math.abs(reach);
      return 1;
    });
    const ptr = stagePtrFor(from - below);
    copyAcross(runBytes, runs, buffer, from - below, sourceStrides, instance.bytes, ptr, stagedStrides);
    return ptr + below;
  };

  /** Moves a box of finished elements to the target. */
  const deliver = (ptr: number, box: number[], to: number, strides = packedStrides(box, writer.size)): void => {
    if (home) copyInside(home, writer.size, box, ptr, strides, byteOffset + to, targetStrides);
    else copyAcross(writer.size, box, instance.buffer, ptr, strides, bytes, to, targetStrides);
  };

  /** Bytes in the target from the tile's first element to its nth. */
  const targetOffsetOf = (element: number): number => {
    let offset = 0;
    for (let axis = 0; element > 0; axis++) {
      offset += (element % extents[axis]) * targetStrides[axis];
      element = (element / extents[axis]) | 0;
    }
    return offset;
  };

  /** Which of a step's factors the row that starts at the tile's nth element takes. */
  const factorAt = (step: CastStep, element: number, freePtr: number): number => {
    const axis = step.axis < 0 ? -1 : walkOf.indexOf(step.axis);
    if (axis < 0) return step.first;
    const first = step.first + starts[axis];
    const extent = extents[axis];
    let repeat = 1;
    for (let inner = 0; inner < axis; inner++) repeat *= extents[inner];
    if (axis >= rowRank || extent === 1) return first + (((element / repeat) | 0) % extent);
    const cycles = elementCount(extents) / extent / repeat;
    loadFactors(writer, { instance, affine: step.affine as Affine, first, extent, repeat, cycles }, freePtr);
    return FROM_TABLE;
  };

  const castTile = (ptr: number, to: number): void => {
    const row = extents.slice(0, rowRank);
    const count = elementCount(row);
    let first = 0;
    const offsetOf = (element: number): number => to + targetOffsetOf(first + element);
    const factorOf = (step: CastStep, freePtr: number): number => factorAt(step, first, freePtr);
    for (const total = elementCount(extents); first < total; first += count) {
      const lastPtr = castsInPlace ? byteOffset + offsetOf(0) : 0;
      const resultPtr = runCasts(writer, instance, steps, ptr + first * size, count, lastPtr, offsetOf, factorOf);
      if (!castsInPlace) deliver(resultPtr, row, offsetOf(0));
    }
  };

  const copyTile = (from: number, to: number): void => {
    let ptr = isStaged ? stage(from) : from;
    if (home && !isCast) {
      deliver(ptr, extents, to, stagedStrides);
      return;
    }
    if (denseRank(extents, stagedStrides, size) < extents.length) {
      copyInside(instance, size, extents, ptr, stagedStrides, TILE_PTR, packedStrides(extents, size));
      ptr = TILE_PTR;
    }
    if (isCast) castTile(ptr, to);
    else deliver(ptr, extents, to);
  };

  const walk = (axis: number, from: number, to: number): void => {
    if (axis < 0) copyTile(from, to);
    else {
      for (let start = 0; start < counts[axis]; start += tile[axis]) {
        starts[axis] = start;
        extents[axis] = Math.min(tile[axis], counts[axis] - start);
        walk(axis - 1, from + start * sourceStrides[axis], to + start * targetStrides[axis]);
      }
    }
  };
  walk(counts.length - 1, sourceAt, targetAt);
}
