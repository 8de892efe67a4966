// Copies the scattered elements of a `take` from a view. It is JavaScript, since staging them for WASM would itself
// be this gather.
import { dtypeInfo, type TypedArray } from '../tensor/dtype.js';
import { writeRegion } from '../tensor/recipe.js';
import { distanceAt, narrowed, type Region, redirected, restated, type Walk } from '../tensor/region.js';
import { cStrides, elementCount } from '../tensor/shape.js';
import type { TensorView } from '../tensor/types.js';

/** Elements are moved as integers, which keeps the bits of a NaN. */
type Words = Uint8Array | Uint16Array | Int32Array;

/** Elements that need a cast, or a place with gaps, pass through a buffer of at most this many. */
const BUFFERED_ELEMENTS = 16384;
/** Up to here a loop beats the view and the call that `set` needs. */
const LONGEST_LOOPED_WORDS = 24;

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
  if (run === 1 && picks) {
    // A take of single elements spends all its time here.
    const { indices, least } = picks;
    const first = fromAt - least * step;
    for (let i = 0; i < count; i++) to[toAt + i] = from[first + indices[i] * step];
  } else {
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

/** Writes a region with picks: straight into the target if it is one run there, and otherwise through a buffer. */
export function gather(view: TensorView, region: Region, offset: number, direct: TypedArray | undefined): void {
  const { dtype, data, strides } = view;
  const { array, size, lanes } = dtypeInfo(dtype);
  const counts = region.walks.map(({ count }) => count);
  const packed = cStrides(counts);
  const total = elementCount(counts);
  if (!direct && total > BUFFERED_ELEMENTS) {
    const k = counts.findIndex((count) => count > 1);
    const turns = Math.max(1, Math.floor(BUFFERED_ELEMENTS / packed[k]));
    for (let i = 0; i < counts[k]; i += turns)
      writeRegion(view, narrowed(region, k, i, Math.min(turns, counts[k] - i)));
    return;
  }

  const words = Math.ceil(size / 4);
  const walks = region.walks
    .filter(({ count }) => count > 1)
    .map((walk) => redirected(walk, 0, walk.step * strides[walk.axis] * words));
  let run = words;
  while (!walks[walks.length - 1].picks && walks[walks.length - 1].step === run) run *= (walks.pop() as Walk).count;

  const to = direct ?? new array(total * lanes);
  gatherRuns(walks, 0, run, wordsOf(data, size), offset * words, wordsOf(to, size), direct ? region.at * words : 0);
  if (direct) return;
  const inOrder = region.walks.map(({ count, stride }, axis) => ({ count, axis, step: 1, stride, picks: undefined }));
  const origin = counts.map(() => 0);
  writeRegion({ dtype, shape: counts, data: to, strides: packed, offset: 0 }, restated(region, origin, inOrder));
}
