// Copies the scattered elements of a `take` from a view. It is JavaScript, since staging them for WASM would itself
// be this gather.
import { dtypeInfo, type TypedArray } from '../tensor/dtype.js';
import { writeRegion } from '../tensor/recipe.js';
import { distanceAt, narrowed, type Picks, type Region, redirected, restated, type Walk } from '../tensor/region.js';
import { cStrides, elementCount } from '../tensor/shape.js';
import type { TensorView } from '../tensor/types.js';

/** Elements are moved as integers, which keeps the bits of a NaN. */
type Words = Uint8Array | Uint16Array | Int32Array;

/** Elements that need a cast, or a place with gaps, pass through a buffer of at most this many. */
const BUFFERED_ELEMENTS = 16384;
/** Up to here a loop beats the view and the call that `set` needs. */
const LONGEST_LOOPED_WORDS = 24;

/** A take of single elements spends its time here. Four reads a turn wait for memory together, which halves it. */
function gatherWords(indices: Picks['indices'], from: Words, first: number, to: Words, at: number): void {
  const count = indices.length;
  let i = 0;
  for (; i + 4 <= count; i += 4, at += 4) {
    const a = from[first + indices[i]];
    const b = from[first + indices[i + 1]];
    const c = from[first + indices[i + 2]];
    const d = from[first + indices[i + 3]];
    to[at] = a;
    to[at + 1] = b;
    to[at + 2] = c;
    to[at + 3] = d;
  }
  for (; i < count; i++) to[at++] = from[first + indices[i]];
}

/** Follows the walks from number `k` on, whose steps count words, and copies a run of words at each turn. */
function gatherRuns(
  walks: readonly Walk[],
  k: number,
  run: number,
  from: Words,
  fromAt: number,
  to: Words,
  toAt: number,
): number {
  const walk = walks[k];
  const { count, step, picks } = walk;
  if (k < walks.length - 1) {
    for (let i = 0; i < count; i++) toAt = gatherRuns(walks, k + 1, run, from, fromAt + distanceAt(walk, i), to, toAt);
    return toAt;
  }
  if (run === 1 && step === 1 && picks) gatherWords(picks.indices, from, fromAt - picks.least, to, toAt);
  else {
    for (let i = 0, at = toAt; i < count; i++, at += run) {
      const start = fromAt + distanceAt(walk, i);
      if (run > LONGEST_LOOPED_WORDS) to.set(from.subarray(start, start + run), at);
      else for (let word = 0; word < run; word++) to[at + word] = from[start + word];
    }
  }
  return toAt + count * run;
}

function wordsOf({ buffer, byteOffset, byteLength }: ArrayBufferView, size: number): Words {
  const array = size >= 4 ? Int32Array : size === 2 ? Uint16Array : Uint8Array;
  return new array(buffer as ArrayBuffer, byteOffset, byteLength / Math.min(size, 4));
}

/** Copies the elements of a region, in order, to `to` from element `at` on. */
function gatherInto(view: TensorView, region: Region, offset: number, to: TypedArray, at: number): void {
  const { size } = dtypeInfo(view.dtype);
  const words = Math.ceil(size / 4);
  const walks = region.walks
    .filter(({ count }) => count > 1)
    .map((walk) => redirected(walk, 0, walk.step * view.strides[walk.axis] * words));
  let run = words;
  while (!walks[walks.length - 1].picks && walks[walks.length - 1].step === run) run *= (walks.pop() as Walk).count;
  gatherRuns(walks, 0, run, wordsOf(view.data, size), offset * words, wordsOf(to, size), at * words);
}

/** Writes a region with picks: straight into the target if it is one run there, and otherwise through a buffer. */
export function gather(view: TensorView, region: Region, offset: number, direct: TypedArray | undefined): void {
  if (direct) {
    gatherInto(view, region, offset, direct, region.at);
    return;
  }
  const counts = region.walks.map(({ count }) => count);
  const packed = cStrides(counts);
  const total = elementCount(counts);
  if (total > BUFFERED_ELEMENTS) {
    const k = counts.findIndex((count) => count > 1);
    const turns = Math.max(1, Math.floor(BUFFERED_ELEMENTS / packed[k]));
    for (let i = 0; i < counts[k]; i += turns)
      writeRegion(view, narrowed(region, k, i, Math.min(turns, counts[k] - i)));
    return;
  }
  const { dtype } = view;
  const { array, lanes } = dtypeInfo(dtype);
  const data = new array(total * lanes);
  gatherInto(view, region, offset, data, 0);
  const inOrder = region.walks.map(({ count, stride }, axis) => ({ count, axis, step: 1, stride, picks: undefined }));
  const origin = counts.map(() => 0);
  writeRegion({ dtype, shape: counts, data, strides: packed, offset: 0 }, restated(region, origin, inOrder));
}
