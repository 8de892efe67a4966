// Copies the views at the leaves of a recipe. Most fill a single run of the target or are small, and need no plan.
import { isShared } from '../bytes.js';
import { bytesOf, checkHeld, lengthOf } from '../tensor/raw.js';
import type { CastStep, FillValue, Region, RegionWriter } from '../tensor/region.js';
import type { TensorView } from '../tensor/types.js';
import { setArray } from './array-writer.js';
import { castOutputPtr, failCast, runCast } from './convert.js';
import type { KernelInstance } from './instance.js';
import { CAST_TILE_BYTES, TILE_PTR } from './memory-map.js';
import { copyInside, copyIntoInstance, LEAST_FILLED_BYTES, setRun, stageRun } from './move.js';
import { Target } from './target.js';
import { TiledCopy } from './tiles.js';

/** Enough for elements of any dtype to fit a tile. */
const CAST_CHUNK_ELEMENTS = /* @__PURE__ */ (() => CAST_TILE_BYTES / 8)();
/** A strided source that spans no more than this is staged whole, which is quicker than planning its tiles. */
const SMALL_SPAN_BYTES = 8192;
/** From here on a copy into shared memory repays the check of its alignment. */
const LONG_SHARED_BYTES = 256;

/** Writes regions of views into one target. */
export class TensorWriter extends Target implements RegionWriter {
  copy(view: TensorView, region: Region): void {
    const { origin, walks, steps, at } = region;
    const { strides, data } = view;
    let offset = view.offset;
    for (let axis = 0; axis < origin.length; axis++) offset += origin[axis] * strides[axis];
    let count = 1;
    let low = offset;
    let high = offset;
    let isRun = true;
    let isDense = true;
    for (let k = walks.length - 1; k >= 0; k--) {
      const walk = walks[k];
      if (walk.count === 1) continue;
      if (walk.picks) {
        walk.picks.gather(view, region);
        return;
      }
      const stride = walk.step * strides[walk.axis];
      isRun &&= walk.stride === count;
      isDense &&= stride === count;
      if (stride < 0) low += (walk.count - 1) * stride;
      else high += (walk.count - 1) * stride;
      count *= walk.count;
    }
    for (const step of steps) isRun &&= step.axis < 0 || walks[step.axis].count === 1;

    const size = steps.length > 0 ? steps[0].from.size : this.size;
    checkHeld(data, (high + 1) * this.lanes);
    if (isRun && isDense && steps.length === 0) this.#copyRun(view, offset, at, count);
    else if (isRun && isDense) this.#castRun(view, offset, steps, at, count);
    else if (isRun && low === high) this.#repeat(view, offset, steps, at, count);
    else if (this.home && steps.length === 0 && (high - low + 1) * size <= SMALL_SPAN_BYTES) {
      const ptr = stageRun(this.home, data.buffer, data.byteOffset + low * size, (high - low + 1) * size);
      this.#copyStaged(this.home, ptr + (offset - low) * size, strides, region);
    } else {
      const shape = walks.map((walk) => walk.count);
      const moves = walks.map((walk) => (walk.count === 1 ? 0 : walk.step * strides[walk.axis]));
      const place = { target: this, strides: walks.map((walk) => walk.stride), steps };
      const walked = { dtype: view.dtype, shape, data, strides: moves, offset };
      new TiledCopy(walked, size, place).run(data.byteOffset + offset * size, at * this.size);
    }
  }

  copyRun(view: TensorView, at: number, count: number): void {
    const { items, lanes } = this;
    if (items && !this.home?.shared && lengthOf(view.data) === count * lanes && view.offset === 0) {
      setArray.call(items, view.data, at * lanes);
      return;
    }
    checkHeld(view.data, (view.offset + count) * lanes);
    this.#copyRun(view, view.offset, at, count);
  }

  fill({ view, step }: FillValue, at: number, count: number): void {
    // On shared memory an engine's `fill` stores one element at a time.
    if (step || !this.items || this.lanes > 1 || this.home?.shared)
      this.#repeat(view, 0, step ? [step] : [], at, count);
    else (this.items as Uint8Array).fill(view.data[0] as number, at, at + count);
  }

  forgetScratch(): void {
    this.factors = undefined;
  }

  #copyRun({ data }: TensorView, offset: number, at: number, count: number): void {
    const { home, items, size, lanes } = this;
    const isLongShared = home?.shared && count * size >= LONG_SHARED_BYTES;
    const isFromShared = count * size >= LEAST_FILLED_BYTES && isShared(data.buffer);
    const run = lengthOf(data) === count * lanes ? data : data.subarray(offset * lanes, (offset + count) * lanes);
    if (isLongShared) copyIntoInstance(home, run, this.byteOffset + at * size);
    else if (items && !isFromShared) setArray.call(items, run, at * lanes);
    else setRun(this.bytes, bytesOf({ data: run }), at * size);
  }

  #copyStaged(home: KernelInstance, ptr: number, strides: readonly number[], { walks, at }: Region): void {
    const { size } = this;
    const counts: number[] = [];
    const fromStrides: number[] = [];
    const toStrides: number[] = [];
    for (let k = walks.length - 1; k >= 0; k--) {
      const { count, axis, step, stride } = walks[k];
      if (count === 1) continue;
      counts.push(count);
      fromStrides.push(step * strides[axis] * size);
      toStrides.push(stride * size);
    }
    copyInside(home, size, counts, ptr, fromStrides, this.byteOffset + at * size, toStrides);
  }

  /** Takes `count` elements at `ptr` through every cast, and gives their address. That is `lastPtr`, unless it is 0. */
  #castChain(
    instance: KernelInstance,
    steps: readonly CastStep[],
    ptr: number,
    count: number,
    at: number,
    lastPtr: number,
  ): number {
    for (let i = 0; i < steps.length; i++) {
      const step = steps[i];
      const toPtr = (i === steps.length - 1 && lastPtr) || castOutputPtr(i);
      const misfit = runCast(instance, step, step.first, ptr, toPtr, count);
      if (misfit >= 0) failCast(instance, step, ptr + misfit * step.from.size, this, (at + misfit) * this.size);
      ptr = toPtr;
    }
    return ptr;
  }

  #castRun({ data }: TensorView, offset: number, steps: readonly CastStep[], at: number, count: number): void {
    const { buffer, byteOffset } = data;
    const { size } = steps[0].from;
    const instance = this.instanceFor(buffer);
    for (let done = 0; done < count; done += CAST_CHUNK_ELEMENTS) {
      const length = Math.min(CAST_CHUNK_ELEMENTS, count - done);
      const from = byteOffset + (offset + done) * size;
      const to = (at + done) * this.size;
      const fromPtr = buffer === instance.buffer ? from : stageRun(instance, buffer, from, length * size);
      const ptr = this.#castChain(instance, steps, fromPtr, length, at + done, this.home ? this.byteOffset + to : 0);
      if (!this.home) this.bytes.set(new Uint8Array(instance.buffer, ptr, length * this.size), to);
    }
  }

  /** One value is cast once, and then repeated. */
  #repeat({ data }: TensorView, offset: number, steps: readonly CastStep[], at: number, count: number): void {
    const { home, size } = this;
    const fromSize = steps.length > 0 ? steps[0].from.size : size;
    const instance = this.instanceFor(data.buffer);
    const staged = stageRun(instance, data.buffer, data.byteOffset + offset * fromSize, fromSize);
    const ptr = this.#castChain(instance, steps, staged, 1, at, 0);
    const most = home ? count : Math.min(count, CAST_TILE_BYTES / size);
    copyInside(instance, size, [most], ptr, [0], home ? this.byteOffset + at * size : TILE_PTR, [size]);
    for (let done = 0; !home && done < count; done += most) {
      const length = Math.min(most, count - done) * size;
      this.bytes.set(new Uint8Array(instance.buffer, TILE_PTR, length), (at + done) * size);
    }
  }
}
