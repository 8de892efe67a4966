// Copies the views at the leaves of a recipe. Most fill a single run of the target or are small, and need no plan.
import { isShared } from '../bytes.js';
import type { DTypeInfo, TypedArray } from '../tensor/dtype.js';
import { bytesOf, checkHeld, lengthOf } from '../tensor/raw.js';
import type { CastStep, FillValue, Picks, Region } from '../tensor/region.js';
import { offsetAt } from '../tensor/shape.js';
import type { TensorView } from '../tensor/types.js';
import { instanceOf, type KernelInstance, scratchInstance } from './instance.js';
import { CAST_TILE_BYTES, TILE_PTR } from './memory-map.js';
import { copyInside, copyIntoShared, copyWalks, LEAST_FILLED_BYTES, setArray, setRun, stageRun } from './move.js';
import { mergeWalks } from './plan.js';
import { type FactorTable, runCasts, type WriteTarget } from './run-casts.js';
import { copyTiles } from './tiles.js';

/** Enough for elements of any dtype to fit a tile. */
const CAST_CHUNK_ELEMENTS = /* @__PURE__ */ (() => CAST_TILE_BYTES / 8)();
/** A strided source that spans no more than this is staged whole, which is quicker than planning its tiles. */
const SMALL_SPAN_BYTES = 8192;

/** Writes regions of views into one C-order tensor, the target, which lies in `bytes` from element `first` on. */
export class TensorWriter implements WriteTarget {
  readonly bytes: Uint8Array;
  readonly byteOffset: number;
  readonly size: number;
  /** Array items in one element. */
  readonly lanes: number;
  readonly shape: readonly number[];
  readonly first: number;
  /** The instance that the bytes lie in, if any. */
  readonly home: KernelInstance | undefined;
  /** The same bytes as the dtype's own array, where they are aligned. A whole source then needs no view of its own. */
  readonly items: TypedArray | undefined;
  factors: FactorTable | undefined = undefined;

  constructor(
    bytes: Uint8Array,
    items: TypedArray | undefined,
    home: KernelInstance | undefined,
    info: DTypeInfo,
    shape: readonly number[],
    first = 0,
  ) {
    this.bytes = bytes;
    this.byteOffset = bytes.byteOffset;
    this.size = info.size;
    this.lanes = info.lanes;
    this.shape = shape;
    this.first = first;
    this.home = home;
    this.items = items;
  }

  /** The instance that does the work for a source in `buffer`. Copying out of shared memory is slow, so that is left. */
  instanceFor(buffer: ArrayBufferLike): KernelInstance {
    const own = this.home ?? instanceOf(buffer);
    return own && (this.home || !own.shared) ? own : scratchInstance();
  }

  copy(view: TensorView, region: Region): void {
    const { origin, walks, steps, at } = region;
    const { strides, data } = view;
    const offset = offsetAt(origin, strides, view.offset);
    let count = 1;
    let low = offset;
    let high = offset;
    let isRun = true;
    let isDense = true;
    let scattered: Picks | undefined;
    for (let k = walks.length - 1; k >= 0; k--) {
      const walk = walks[k];
      if (walk.count === 1) continue;
      const { picks } = walk;
      const stride = walk.step * strides[walk.axis];
      const reach = stride * (picks ? picks.most - picks.least : walk.count - 1);
      if (reach < 0) low += reach;
      else high += reach;
      scattered ??= picks;
      isRun &&= walk.stride === count;
      isDense &&= stride === count;
      count *= walk.count;
    }
    for (const step of steps) isRun &&= step.axis < 0 || walks[step.axis].count === 1;

    const isCast = steps.length > 0;
    const size = isCast ? steps[0].from.size : this.size;
    checkHeld(data, (high + 1) * this.lanes);
    if (scattered) scattered.gather(view, region, offset, isRun && !isCast ? this.items : undefined);
    else if (isRun && isDense && !isCast) this.copyRun(data, offset, at, count);
    else if (isRun && (isDense || low === high)) this.#writeRun(data, offset, steps, at, count, !isDense);
    else {
      const { home } = this;
      const { buffer, byteOffset } = data;
      const span = (high - low + 1) * size;
      if (home && !isCast && span <= SMALL_SPAN_BYTES) {
        const ptr = stageRun(home, buffer, byteOffset + low * size, span) + (offset - low) * size;
        copyWalks(home, size, walks, ptr, strides, this.byteOffset + at * size);
      } else copyTiles(this, mergeWalks(region, strides, size), buffer, byteOffset + offset * size, at * this.size);
    }
  }

  copyRun(data: TypedArray, offset: number, at: number, count: number): void {
    const { home, items, size, lanes } = this;
    if (offset > 0 || lengthOf(data) !== count * lanes) {
      checkHeld(data, (offset + count) * lanes);
      data = data.subarray(offset * lanes, (offset + count) * lanes);
    }
    const isLong = count * size >= LEAST_FILLED_BYTES;
    if (isLong && home?.shared) copyIntoShared(home, bytesOf({ data }), this.byteOffset + at * size);
    else if (items && !(isLong && isShared(data.buffer))) setArray.call(items, data, at * lanes);
    else setRun(this.bytes, bytesOf({ data }), at * size);
  }

  fill({ view, step }: FillValue, at: number, count: number): void {
    // On shared memory an engine's `fill` stores one element at a time.
    if (step || !this.items || this.lanes > 1 || this.home?.shared) {
      this.#writeRun(view.data, 0, step ? [step] : [], at, count, true);
    } else (this.items as Uint8Array).fill(view.data[0] as number, at, at + count);
  }

  /** Fills one run of the target, a chunk at a time: with dense elements that it casts, or with one that `repeats`. */
  #writeRun(
    { buffer, byteOffset }: TypedArray,
    offset: number,
    steps: readonly CastStep[],
    at: number,
    count: number,
    repeats: boolean,
  ): void {
    const { home, size } = this;
    const fromSize = steps.length > 0 ? steps[0].from.size : size;
    const instance = this.instanceFor(buffer);
    for (let done = 0; done < count; done += CAST_CHUNK_ELEMENTS) {
      const length = Math.min(CAST_CHUNK_ELEMENTS, count - done);
      const read = repeats ? 1 : length;
      const from = byteOffset + (repeats ? offset : offset + done) * fromSize;
      const to = (at + done) * size;
      const toPtr = home ? this.byteOffset + to : TILE_PTR;
      const fromPtr = stageRun(instance, buffer, from, read * fromSize);
      const ptr = runCasts(this, instance, steps, fromPtr, read, repeats ? 0 : toPtr, (nth) => to + nth * size);
      if (repeats) copyInside(instance, size, [length], ptr, [0], toPtr, [size]);
      if (!home) this.bytes.set(new Uint8Array(instance.buffer, toPtr, length * size), to);
    }
  }
}
