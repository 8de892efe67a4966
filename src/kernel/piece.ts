// Writes one view to its place. Most fill a single run of the target, and those need no plan.
import { fail } from '../errors.js';
import type { TensorView } from '../tensor/types.js';
import { castOutputPtr, failCast, runCast } from './convert.js';
import type { KernelInstance } from './instance.js';
import { CAST_TILE_BYTES, TILE_PTR } from './memory-map.js';
import { copyInside, copyIntoInstance, needsRealigning, stageRun } from './move.js';
import type { Place, Target } from './target.js';
import { TiledCopy } from './tiles.js';

/** Enough for elements of any dtype to fit a tile. */
const CAST_CHUNK_ELEMENTS = CAST_TILE_BYTES / 8;

function copyRun({ data, offset }: TensorView, target: Target, to: number, count: number): void {
  const { home, items, size } = target;
  const isWhole = data.length * data.BYTES_PER_ELEMENT === count * size;
  const source = isWhole ? data : new Uint8Array(data.buffer, data.byteOffset + offset * size, count * size);
  if (home && needsRealigning(home, source, target.byteOffset + to))
    copyIntoInstance(home, source, target.byteOffset + to);
  else if (isWhole && items) (items as Uint8Array).set(data as Uint8Array, to / data.BYTES_PER_ELEMENT);
  else
    target.bytes.set(isWhole ? new Uint8Array(data.buffer, data.byteOffset, count * size) : (source as Uint8Array), to);
}

/** Takes `count` elements at `ptr` through every cast, and gives their address. That is `lastPtr`, unless it is 0. */
function castChain(
  instance: KernelInstance,
  place: Place,
  ptr: number,
  count: number,
  to: number,
  lastPtr: number,
): number {
  const { steps, target } = place;
  for (let i = 0; i < steps.length; i++) {
    const step = steps[i];
    const toPtr = (i === steps.length - 1 && lastPtr) || castOutputPtr(i);
    const misfit = runCast(instance, step, step.first, ptr, toPtr, count);
    if (misfit >= 0) failCast(instance, step, ptr + misfit * step.from.size, target, to + misfit * target.size);
    ptr = toPtr;
  }
  return ptr;
}

function castRun({ data, offset }: TensorView, size: number, place: Place, to: number, count: number): void {
  const { target } = place;
  const { buffer, byteOffset } = data;
  const instance = target.machineFor(buffer);
  for (let done = 0; done < count; done += CAST_CHUNK_ELEMENTS) {
    const length = Math.min(CAST_CHUNK_ELEMENTS, count - done);
    const from = byteOffset + (offset + done) * size;
    const at = to + done * target.size;
    const fromPtr = buffer === instance.buffer ? from : stageRun(instance, buffer, from, length * size);
    const ptr = castChain(instance, place, fromPtr, length, at, target.home ? target.byteOffset + at : 0);
    if (!target.home) target.bytes.set(new Uint8Array(instance.buffer, ptr, length * target.size), at);
  }
}

/** One value is cast once, and then repeated. */
function fillRun({ data, offset }: TensorView, size: number, place: Place, to: number, count: number): void {
  const { home, bytes, byteOffset, size: targetSize } = place.target;
  const instance = place.target.machineFor(data.buffer);
  const ptr = castChain(
    instance,
    place,
    stageRun(instance, data.buffer, data.byteOffset + offset * size, size),
    1,
    to,
    0,
  );
  const most = home ? count : Math.min(count, CAST_TILE_BYTES / targetSize);
  copyInside(instance, targetSize, [most], ptr, [0], home ? byteOffset + to : TILE_PTR, [targetSize]);
  for (let done = 0; !home && done < count; done += most) {
    const length = Math.min(most, count - done) * targetSize;
    bytes.set(new Uint8Array(instance.buffer, TILE_PTR, length), to + done * targetSize);
  }
}

/** `at` counts elements from the start of the target. */
export function writePiece(view: TensorView, place: Place, at: number): void {
  const { shape, strides, data } = view;
  const { target, steps } = place;
  let count = 1;
  let last = view.offset;
  let isRun = true;
  let isDense = true;
  let isConstant = true;
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    if (shape[axis] === 1) continue;
    isRun &&= place.strides[axis] === count;
    isDense &&= strides[axis] === count;
    isConstant &&= strides[axis] === 0;
    last += Math.max(0, (shape[axis] - 1) * strides[axis]);
    count *= shape[axis];
  }
  if (count === 0) return;
  for (let i = 0; i < steps.length; i++) isRun &&= steps[i].axis < 0 || shape[steps[i].axis] === 1;

  const size = steps.length > 0 ? steps[0].from.size : target.size;
  // A recipe reads its sources late, and by then a buffer may be gone.
  if ((last + 1) * size > data.length * data.BYTES_PER_ELEMENT) {
    fail(
      'INVALID_ARGUMENT',
      `a source was transferred or has shrunk: it has ${data.byteLength} of ${(last + 1) * size} bytes`,
    );
  }
  const to = at * target.size;
  if (isRun && isDense && steps.length === 0) copyRun(view, target, to, count);
  else if (isRun && isDense) castRun(view, size, place, to, count);
  else if (isRun && isConstant) fillRun(view, size, place, to, count);
  else new TiledCopy(view, size, place).run(data.byteOffset + view.offset * size, to);
}
