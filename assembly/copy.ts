// Copies a box between two strided layouts. Two axes form a plane, which one kernel moves; the rest are loops round it.
import { COPY_MASKS_BYTES } from '../src/kernel/memory-map';
import { LEAST_SPLIT, splitChannels } from './channels';
import { planShuffle, Shuffle, shuffle } from './shuffle';
import { canTranspose, transpose } from './transpose';

/** Strides are in bytes. The caller lists axes from the target's innermost outwards. */
@unmanaged
class Axis {
  count: usize;
  srcStride: isize;
  dstStride: isize;

  @inline
  get outer(): Axis {
    return changetype<Axis>(changetype<usize>(this) + offsetof<Axis>());
  }

  @inline
  get inner(): Axis {
    return changetype<Axis>(changetype<usize>(this) - offsetof<Axis>());
  }

  @inline
  assign(count: usize, srcStride: isize, dstStride: isize): void {
    this.count = count;
    this.srcStride = srcStride;
    this.dstStride = dstStride;
  }
}

const enum Kernel {
  Elements,
  Transpose,
  Channels,
  ShuffleRows,
  ShufflePlane,
}

/** Below this, setting up a shuffle costs more than it saves. */
const LEAST_SHUFFLED: usize = 16;

@inline
function moveEach<T>(
  srcPtr: usize,
  srcStride: isize,
  dstPtr: usize,
  dstStride: isize,
  count: usize,
  size: usize,
): void {
  // A size between two powers of two takes two moves that overlap.
  const tail = size - sizeof<T>();
  for (; count > 0; count--, srcPtr += srcStride, dstPtr += dstStride) {
    store<T>(dstPtr, load<T>(srcPtr));
    if (tail) store<T>(dstPtr + tail, load<T>(srcPtr + tail));
  }
}

function moveElements(
  srcPtr: usize,
  srcStride: isize,
  dstPtr: usize,
  dstStride: isize,
  count: usize,
  size: usize,
): void {
  if (size == 1) moveEach<u8>(srcPtr, srcStride, dstPtr, dstStride, count, 1);
  else if (size < 4) moveEach<u16>(srcPtr, srcStride, dstPtr, dstStride, count, size);
  else if (size < 8) moveEach<u32>(srcPtr, srcStride, dstPtr, dstStride, count, size);
  else if (size < 16) moveEach<u64>(srcPtr, srcStride, dstPtr, dstStride, count, size);
  else if (size <= 32) moveEach<v128>(srcPtr, srcStride, dstPtr, dstStride, count, size);
  else {
    for (const tail = size - 16; count > 0; count--, srcPtr += srcStride, dstPtr += dstStride) {
      if (size > 512) memory.copy(dstPtr, srcPtr, size);
      else {
        for (let at: usize = 0; at < tail; at += 16) v128.store(dstPtr + at, v128.load(srcPtr + at));
        v128.store(dstPtr + tail, v128.load(srcPtr + tail));
      }
    }
  }
}

function copyPlane(kernel: Kernel, plan: Shuffle, columns: Axis, size: usize, srcPtr: usize, dstPtr: usize): void {
  const rows = columns.outer;
  if (kernel == Kernel.Transpose) {
    transpose(size, srcPtr, columns.srcStride, dstPtr, rows.dstStride, rows.count, columns.count);
    return;
  }
  if (kernel == Kernel.Channels && splitChannels(columns.srcStride, srcPtr, dstPtr, rows.dstStride, columns.count))
    return;
  for (
    let row = kernel == Kernel.ShufflePlane ? shuffle(plan, srcPtr, dstPtr, rows.count) : 0;
    row < rows.count;
    row++
  ) {
    const srcRow = srcPtr + row * rows.srcStride;
    const dstRow = dstPtr + row * rows.dstStride;
    const done = kernel == Kernel.ShuffleRows ? shuffle(plan, srcRow, dstRow, columns.count) : 0;
    const srcStride = columns.srcStride;
    moveElements(
      srcRow + done * srcStride,
      srcStride,
      dstRow + done * size,
      columns.dstStride,
      columns.count - done,
      size,
    );
  }
}

function walk(
  kernel: Kernel,
  plan: Shuffle,
  columns: Axis,
  axis: Axis,
  size: usize,
  srcPtr: usize,
  dstPtr: usize,
): void {
  if (axis == columns.outer) copyPlane(kernel, plan, columns, size, srcPtr, dstPtr);
  else {
    for (let i: usize = 0; i < axis.count; i++) {
      walk(kernel, plan, columns, axis.inner, size, srcPtr + i * axis.srcStride, dstPtr + i * axis.dstStride);
    }
  }
}

/** Drops axes of one index and merges those that run on in both layouts. Gives the last that is left. */
function simplify(first: Axis, rank: i32): Axis {
  let last = first;
  for (let axis = first.outer; rank > 0; rank--, axis = axis.outer) {
    if (axis.count == 1) continue;
    if (axis.srcStride == last.srcStride * last.count && axis.dstStride == last.dstStride * last.count) {
      last.count *= axis.count;
    } else {
      last = last.outer;
      last.assign(axis.count, axis.srcStride, axis.dstStride);
    }
  }
  return last;
}

function swap(a: Axis, b: Axis): void {
  const count = a.count;
  const srcStride = a.srcStride;
  const dstStride = a.dstStride;
  a.assign(b.count, b.srcStride, b.dstStride);
  b.assign(count, srcStride, dstStride);
}

function chooseKernel(plan: Shuffle, columns: Axis, last: Axis, size: isize): Kernel {
  const rows = columns.outer;
  const isDense = columns.dstStride == size;
  const fillsPlane = isDense && rows.dstStride == columns.count * size && rows.count >= LEAST_SHUFFLED;
  const isSquare = rows.srcStride == size && canTranspose(size, rows.count, columns.count);
  if (fillsPlane && !isSquare && planShuffle(plan, size, columns.count, columns.srcStride, rows.srcStride)) {
    return Kernel.ShufflePlane;
  }
  // The plane takes the source's innermost axis, so that both sides use their cache lines whole.
  for (let axis = rows; axis != last; ) {
    axis = axis.outer;
    if (axis.srcStride != 0 && abs(axis.srcStride) < min(abs(rows.srcStride), abs(columns.srcStride))) swap(rows, axis);
  }
  if (isDense && abs(rows.srcStride) == size) {
    if (canTranspose(size, rows.count, columns.count)) return Kernel.Transpose;
    const isPixel = size == 1 && rows.count == 3 && (columns.srcStride == 3 || columns.srcStride == 4);
    if (isPixel && columns.count >= LEAST_SPLIT) return Kernel.Channels;
  }
  if (isDense && columns.count >= LEAST_SHUFFLED && planShuffle(plan, size, 1, 0, columns.srcStride)) {
    return Kernel.ShuffleRows;
  }
  if (columns.count < 8 && rows.count > columns.count) swap(columns, rows);
  return Kernel.Elements;
}

/**
 * Copies elements of `size` bytes. `workPtr` leads to 256 free bytes, one free axis, `rank` axes with counts of 1 or
 * more, and room for two more. All of these are overwritten.
 */
export function copyStrided(workPtr: usize, rank: i32, size: usize, srcPtr: usize, dstPtr: usize): void {
  const plan = changetype<Shuffle>(workPtr);
  // The bytes of an element are the innermost axis, so a run that is contiguous on both sides becomes one wide element.
  const bytes = changetype<Axis>(workPtr + COPY_MASKS_BYTES);
  bytes.assign(size, 1, 1);
  let last = simplify(bytes, rank);
  const columns = bytes.outer;
  const rows = columns.outer;
  while (changetype<usize>(last) < changetype<usize>(rows)) {
    last = last.outer;
    last.assign(1, 0, 0);
  }
  const kernel = chooseKernel(plan, columns, last, bytes.count);
  if ((kernel == Kernel.Transpose || kernel == Kernel.Channels) && rows.srcStride < 0) {
    srcPtr += (rows.count - 1) * rows.srcStride;
    dstPtr += (rows.count - 1) * rows.dstStride;
    rows.dstStride = -rows.dstStride;
  }
  walk(kernel, plan, columns, last, bytes.count, srcPtr, dstPtr);
}
