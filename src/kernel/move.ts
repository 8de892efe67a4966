// The ways to move bytes: by the kernel within an instance, and by the engine across its edge.
// Lists of counts and strides run from the innermost axis outwards, and strides are in bytes.
import { isShared } from '../bytes.js';
import type { TypedArray } from '../tensor/dtype.js';
import type { Walk } from '../tensor/region.js';
import type { KernelInstance } from './instance.js';
import { COPY_AXES_PTR, COPY_WORK_PTR, STAGE_PTR } from './memory-map.js';

type Numbers = readonly number[];

/** One function for every kind of typed array, so that its call site stays monomorphic. */
export const setArray = Uint8Array.prototype.set as (this: TypedArray, source: TypedArray, offset: number) => void;

type Fill = (this: Uint8Array, pattern: Uint8Array, start: number, end: number) => void;

/**
 * Gives Node's own Buffer fill, which is a memcpy where `set` on shared memory copies word by word. It halves a round
 * trip of the tokens benchmark on shared memory. Other runtimes imitate it with a loop, so they get none.
 */
function nodeFill(): Fill | undefined {
  const host = globalThis as {
    Buffer?: { prototype: { fill: Fill } };
    process?: { versions?: Record<string, string> };
  };
  const versions = host.process?.versions;
  return versions?.v8 && !versions.deno && !versions.bun ? host.Buffer?.prototype.fill : undefined;
}

/** Node's memcpy, where there is one. */
const NODE_FILL = /* @__PURE__ */ nodeFill();

/** From here on, the quicker ways into and out of shared memory repay their calls. */
export const LEAST_FILLED_BYTES = 1024;

/** `to.set(run, at)`, but in Node as quick from shared memory, where a worker's input lies, as from any other. */
export function setRun(to: Uint8Array, run: Uint8Array, at: number): void {
  const { length } = run;
  if (NODE_FILL && length >= LEAST_FILLED_BYTES && isShared(run.buffer)) NODE_FILL.call(to, run, at, at + length);
  else to.set(run, at);
}

/** Copies a box between two layouts within one instance. */
export function copyInside(
  { kernels, words }: KernelInstance,
  size: number,
  counts: Numbers,
  fromPtr: number,
  fromStrides: Numbers,
  toPtr: number,
  toStrides: Numbers,
): void {
  for (let axis = 0, at = COPY_AXES_PTR / 4; axis < counts.length; axis++, at += 3) {
    words[at] = counts[axis];
    words[at + 1] = fromStrides[axis];
    words[at + 2] = toStrides[axis];
  }
  kernels.copyStrided(COPY_WORK_PTR, counts.length, size, fromPtr, toPtr);
}

/** The same for the walks of a region, from a view with these strides in elements. The kernel merges them itself. */
export function copyWalks(
  { kernels, words }: KernelInstance,
  size: number,
  walks: readonly Walk[],
  fromPtr: number,
  strides: Numbers,
  toPtr: number,
): void {
  let rank = 0;
  for (let k = walks.length - 1; k >= 0; k--) {
    const { count, axis, step, stride } = walks[k];
    if (count === 1) continue;
    const at = COPY_AXES_PTR / 4 + 3 * rank++;
    words[at] = count;
    words[at + 1] = step * strides[axis] * size;
    words[at + 2] = stride * size;
  }
  kernels.copyStrided(COPY_WORK_PTR, rank, size, fromPtr, toPtr);
}

/** Up to here a loop beats the view and the call that `set` needs. */
export const LONGEST_LOOPED_RUN = 48;

function loopRuns(
  from: DataView,
  fromAt: number,
  fromStride: number,
  to: DataView,
  toAt: number,
  toStride: number,
  count: number,
  size: number,
): void {
  for (; count > 0; count--, fromAt += fromStride, toAt += toStride) {
    let at = 0;
    for (; at + 4 <= size; at += 4) to.setInt32(toAt + at, from.getInt32(fromAt + at, true), true);
    for (; at < size; at++) to.setInt8(toAt + at, from.getInt8(fromAt + at));
  }
}

/** Copies between any two buffers, a contiguous run at a time. Offsets count from the start of each buffer. */
export function copyAcross(
  size: number,
  counts: Numbers,
  from: ArrayBufferLike,
  fromAt: number,
  fromStrides: Numbers,
  to: Uint8Array,
  toAt: number,
  toStrides: Numbers,
): void {
  let inner = 0;
  while (inner < counts.length && (counts[inner] === 1 || (fromStrides[inner] === size && toStrides[inner] === size))) {
    size *= counts[inner++];
  }
  const isLooped = size <= LONGEST_LOOPED_RUN && inner < counts.length;
  const views = isLooped && [new DataView(from), new DataView(to.buffer, to.byteOffset)];
  const walk = (axis: number, source: number, target: number): void => {
    if (axis < inner) setRun(to, new Uint8Array(from, source, size), target);
    else if (views && axis === inner) {
      loopRuns(views[0], source, fromStrides[axis], views[1], target, toStrides[axis], counts[axis], size);
    } else {
      for (let i = 0; i < counts[axis]; i++)
        walk(axis - 1, source + i * fromStrides[axis], target + i * toStrides[axis]);
    }
  };
  walk(counts.length - 1, fromAt, toAt);
}

/**
 * Where to stage bytes that lie at `byteOffset`. Engines copy to and from shared memory a byte at a time,
 * unless both sides are aligned alike.
 */
export function stagePtrFor(byteOffset: number): number {
  return STAGE_PTR + (byteOffset & 7);
}

/** Gives the address of a run of bytes in an instance. Bytes from outside it are first copied to scratch space. */
export function stageRun(
  instance: KernelInstance,
  buffer: ArrayBufferLike,
  byteOffset: number,
  byteLength: number,
): number {
  if (buffer === instance.buffer) return byteOffset;
  const ptr = stagePtrFor(byteOffset);
  setRun(instance.bytes, new Uint8Array(buffer, byteOffset, byteLength), ptr);
  return ptr;
}

const REALIGNED_CHUNK_BYTES = 16 * 1024;

/** `instance.bytes.set(run, ptr)`, but quick at any alignment when the memory is shared. It may use scratch space. */
export function copyIntoShared(instance: KernelInstance, run: Uint8Array, ptr: number): void {
  const { buffer, byteOffset, length } = run;
  if (NODE_FILL) NODE_FILL.call(instance.bytes, run, ptr, ptr + length);
  else if (((byteOffset - ptr) & 7) === 0) instance.bytes.set(run, ptr);
  else {
    for (let at = 0; at < length; at += REALIGNED_CHUNK_BYTES) {
      const size = Math.min(REALIGNED_CHUNK_BYTES, length - at);
      copyInside(instance, size, [], stageRun(instance, buffer, byteOffset + at, size), [], ptr + at, []);
    }
  }
}
