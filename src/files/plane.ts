// A tensor as pictures: which of its axes are the rows, the columns and the channels, and how to read a box of them.
import { dtypeInfo } from '../tensor/dtype.js';
import { cStrides } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import type { LazyTensor } from './lazy-tensor.js';
import { RUN_ELEMENTS } from './stats.js';

/** An axis is -1 where the tensor lacks it. Only an image has a channel axis. */
export interface Layout {
  rowAxis: number;
  columnAxis: number;
  channelAxis: number;
  rows: number;
  columns: number;
}

export interface Box {
  top: number;
  left: number;
  width: number;
  height: number;
}

/** A part of a box, placed relative to it. Its element at `row` and `column` is `row * rowStep + column * columnStep`. */
export interface Strip extends Box {
  run: Tensor;
  rowStep: number;
  columnStep: number;
}

const MIN_IMAGE_SIDE = 8;
/** Rows with fewer elements between them are read together, since each read may be a request. */
const MOST_GAP = 2 ** 16;

/** The last axes are an image if they look like [H, W, C] or [3, H, W]. Otherwise the last two are a matrix. */
export function layoutOf({ dtype, shape }: Pick<LazyTensor, 'dtype' | 'shape'>): Layout {
  const last = shape.length - 1;
  const layout = (rowAxis: number, channelAxis: number): Layout => ({
    rowAxis: Math.max(rowAxis, -1),
    columnAxis: rowAxis + 1,
    channelAxis,
    rows: shape[rowAxis] ?? 1,
    columns: shape[rowAxis + 1] ?? 1,
  });
  if (shape.length >= 3 && dtypeInfo(dtype).kind !== 'complex') {
    const [a, b, c] = shape.slice(-3);
    if ([1, 3, 4].includes(c) && Math.min(a, b) >= MIN_IMAGE_SIDE) return layout(last - 2, last);
    if (a === 3 && Math.min(b, c) >= MIN_IMAGE_SIDE) return layout(last - 1, last - 2);
  }
  return layout(last - 1, -1);
}

/** Reads a box a few megabytes at a time. `index` picks the place on every axis but the rows and the columns. */
export async function* stripsOf(tensor: LazyTensor, index: readonly number[], box: Box): AsyncGenerator<Strip> {
  const { rowAxis, columnAxis, columns } = layoutOf(tensor);
  const strides = cStrides(tensor.shape);
  const [rowStep, columnStep] = [strides[rowAxis] ?? columns, strides[columnAxis] ?? 1];
  const corner = index.map((at, axis) => (axis === rowAxis ? box.top : axis === columnAxis ? box.left : at));
  const base = corner.reduce((sum, at, axis) => sum + at * strides[axis], 0);
  const mostWidth = Math.floor(RUN_ELEMENTS / columnStep);
  const mostHeight = rowStep - box.width * columnStep < MOST_GAP ? Math.max(Math.floor(RUN_ELEMENTS / rowStep), 1) : 1;
  for (let top = 0; top < box.height; top += mostHeight) {
    for (let left = 0; left < box.width; left += mostWidth) {
      const [height, width] = [Math.min(mostHeight, box.height - top), Math.min(mostWidth, box.width - left)];
      const count = (height - 1) * rowStep + (width - 1) * columnStep + 1;
      const run = await tensor.read(base + top * rowStep + left * columnStep, count);
      yield { top, left, width, height, run, rowStep, columnStep };
    }
  }
}
