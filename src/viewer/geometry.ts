// Which rows and columns a zoom shows. The page and the worker both go by this.
import type { Box, Layout } from '../files/plane.js';
import type { Choice } from './protocol.js';

/** The closest zoom shows at most this many values along a side. */
const CLOSEST_SIDE = 8;

/** The whole number nearest to `index` that is an index of `length` things. */
export const within = (index: number | undefined, length: number): number =>
  Math.max(Math.min(Math.trunc(index ?? 0) || 0, length - 1), 0);

/** How many zooms there are, counting that which shows everything. */
export const zoomCount = ({ rows, columns }: Layout): number =>
  Math.max(Math.ceil(Math.log2(Math.max(rows, columns) / CLOSEST_SIDE)), 0) + 1;

/** The row and the column of an element. */
export const cellOf = ({ rowAxis, columnAxis }: Layout, at: readonly number[] = []): [number, number] => [
  at[rowAxis] ?? 0,
  at[columnAxis] ?? 0,
];

/** An image keeps its proportions. A matrix narrows its longer side first, so that both end at single values. */
export function boxOf(layout: Layout, { zoom, corner, at }: Choice): Box {
  const { rows, columns } = layout;
  const scale = 2 ** within(zoom, zoomCount(layout));
  const [height, width] = [rows, columns].map((side) =>
    Math.min(side, Math.ceil((layout.channelAxis >= 0 ? side : Math.max(rows, columns)) / scale)),
  );
  const [row, column] = cellOf(layout, at);
  const [top, left] = corner ?? [row - Math.floor(height / 2), column - Math.floor(width / 2)];
  return { top: within(top, rows - height + 1), left: within(left, columns - width + 1), width, height };
}

/** Whether a box shows that row and column. */
export const contains = ({ top, left, width, height }: Box, [row, column]: readonly number[]): boolean =>
  row >= top && row < top + height && column >= left && column < left + width;

/** Zooms by some steps. The point at these shares of the height and the width stays where it is. */
export function zoomed(layout: Layout, choice: Choice, steps: number, [y, x]: readonly number[]): Choice {
  const zoom = within((choice.zoom ?? 0) + steps, zoomCount(layout));
  const [from, to] = [boxOf(layout, choice), boxOf(layout, { zoom })];
  const corner = [from.top + y * (from.height - to.height), from.left + x * (from.width - to.width)];
  return { zoom, corner: corner.map(Math.round) };
}
