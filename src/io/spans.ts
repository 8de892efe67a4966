// Works out which bytes of a stored tensor a slice needs. A span is one run of bytes that holds a box of the slice.

import { dtypeInfo } from '../tensor/dtype.js';
import { elementCount } from '../tensor/shape.js';
import type { AxisRange } from '../tensor/views.js';
import { chunkCounts, gridIndices } from './grid.js';
import type { StoredTensor } from './stored-tensor.js';

export interface Span {
  byteOffset: number;
  byteLength: number;
  /** The box's place in the slice. */
  corner: number[];
  /** The box as a view on the span's elements. */
  view: { shape: number[]; strides: number[]; offset: number };
}

const KIB = 1024;
/** A gap up to this is read through, while the bytes fetched stay within twice those wanted, plus SPARE_BYTES. */
const WIDE_GAP_BYTES = 1024 * KIB;
const SPARE_BYTES = 16 * KIB;
/** Past MANY_SPANS, a gap up to this is read through whatever the total: it takes less time than a request. */
const NARROW_GAP_BYTES = 128 * KIB;
const MANY_SPANS = 16;

/** Elements from one selected item to the next, along each axis. */
export const pitchesOf = ({ strides }: StoredTensor, ranges: readonly AxisRange[]): number[] =>
  ranges.map(({ step }, axis) => step * strides[axis]);

/** How many unwanted rows are worth reading through to save a request, where `rowCount` rows are wanted in all. */
export function rowsToReadThrough({ dtype, strides }: StoredTensor, rowCount: number): number {
  const pitch = Math.abs(strides[0]) * dtypeInfo(dtype).size || 1;
  const gapBytes = rowCount > MANY_SPANS ? NARROW_GAP_BYTES : SPARE_BYTES;
  return Math.max(Math.floor(gapBytes / pitch), pitch <= WIDE_GAP_BYTES ? 1 : 0);
}

/** The largest box to fetch at once. It grows from the axis that runs fastest in the file, until a gap is too wide. */
export function spanShape(stored: StoredTensor, ranges: readonly AxisRange[], maxBytes: number): number[] {
  const { size } = dtypeInfo(stored.dtype);
  const counts = ranges.map(({ count }) => count);
  const pitches = pitchesOf(stored, ranges).map((pitch) => Math.abs(pitch) * size);
  const axes = [...counts.keys()].filter((axis) => counts[axis] > 1).sort((a, b) => pitches[a] - pitches[b]);
  const box = counts.map(() => 1);
  let spanCount = elementCount(counts);
  const allowedBytes = 2 * spanCount * size + SPARE_BYTES;
  let spanBytes = size;
  for (const axis of axes) {
    const gap = pitches[axis] - spanBytes;
    const joinedBytes = spanBytes + (counts[axis] - 1) * pitches[axis];
    const isCheap = gap <= WIDE_GAP_BYTES && (spanCount / counts[axis]) * joinedBytes <= allowedBytes;
    if (!(gap === 0 || isCheap || (gap <= NARROW_GAP_BYTES && spanCount > MANY_SPANS))) break;
    box[axis] = Math.min(counts[axis], Math.floor((maxBytes - spanBytes) / pitches[axis]) + 1);
    if (box[axis] < counts[axis]) break;
    spanBytes = joinedBytes;
    spanCount /= counts[axis];
  }
  return box;
}

/** The spans that cover a slice which is not empty, in boxes of at most `box`. */
export function* spansOf(stored: StoredTensor, ranges: readonly AxisRange[], box: readonly number[]): Generator<Span> {
  const { size } = dtypeInfo(stored.dtype);
  const counts = ranges.map(({ count }) => count);
  const strides = pitchesOf(stored, ranges);
  for (const index of gridIndices(chunkCounts(counts, box))) {
    const corner = index.map((at, axis) => at * box[axis]);
    const shape = corner.map((at, axis) => Math.min(box[axis], counts[axis] - at));
    let first = 0;
    let before = 0;
    let length = 1;
    for (const [axis, stride] of strides.entries()) {
      const reach = (shape[axis] - 1) * stride;
      first += ranges[axis].start * stored.strides[axis] + corner[axis] * stride;
      before += Math.max(0, -reach);
      length += Math.abs(reach);
    }
    const byteOffset = stored.byteOffset + (first - before) * size;
    yield { byteOffset, byteLength: length * size, corner, view: { shape, strides, offset: before } };
  }
}
