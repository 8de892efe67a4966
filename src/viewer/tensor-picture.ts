// The picture of a part of a tensor, and the table of the values around one element.
import { type LazyTensor, runOf } from '../files/lazy-tensor.js';
import { type Box, layoutOf, stripsOf } from '../files/plane.js';
import { type Dots, shrink } from '../files/shrink.js';
import type { OnRun, Stats } from '../files/stats.js';
import { formatCount, formatNumber } from '../files/text.js';
import { elementTexts } from '../files/value-text.js';
import { finiteRange, paintBad, paintHeat, paintImage, rampFor } from './colours.js';
import { cellOf } from './geometry.js';
import { marksOf } from './marks.js';
import type { Choice, Picture, ValueTable } from './protocol.js';

/** A heat map has no more dots than a wide window has pixels for it, so that each is seen. */
const HEAT_DOTS = { width: 512, height: 320 };
const IMAGE_DOTS = { width: 768, height: 768 };
const TABLE_SIDE = 8;

type Chosen = Pick<Required<Choice>, 'at' | 'heat'>;

/** The index of the chosen element in each channel that is shown. */
function channelsOf(tensor: LazyTensor, { at, heat }: Chosen): number[][] {
  const { channelAxis } = layoutOf(tensor);
  if (heat || channelAxis < 0) return [at];
  return Array.from({ length: tensor.shape[channelAxis] }, (_, channel) => at.with(channelAxis, channel));
}

function captionOf(tensor: LazyTensor, { top, left, width, height }: Box, { rowsEach, columnsEach }: Dots): string {
  const { rows, columns } = layoutOf(tensor);
  const parts = [
    height < rows && `Rows ${top} to ${top + height - 1}.`,
    width < columns && `Columns ${left} to ${left + width - 1}.`,
    rowsEach * columnsEach > 1 &&
      `Each dot is the mean of ${formatCount(rowsEach)} × ${formatCount(columnsEach)} values, or an outlier among them.`,
  ];
  return parts.filter(Boolean).join(' ');
}

/** An image takes its range from `stats` where there are some, so that its colours hold as it is zoomed. */
export async function pictureOf(
  tensor: LazyTensor,
  chosen: Chosen,
  box: Box,
  stats: Stats | undefined,
  onRun: OnRun,
): Promise<Picture> {
  const isImage = !chosen.heat && layoutOf(tensor).channelAxis >= 0;
  const indices = channelsOf(tensor, chosen);
  const channels: Dots[] = [];
  for (const index of indices) {
    channels.push(
      await shrink(tensor, index, box, isImage ? IMAGE_DOTS : HEAT_DOTS, (count) => onRun(count / indices.length)),
    );
  }
  const values = channels.map((dots) => dots.values);
  const ramp = isImage ? undefined : rampFor(values[0]);
  const ends = stats ? [stats.finiteMin, stats.finiteMax].map(Number) : values.flatMap(finiteRange);
  const rgba = ramp
    ? paintHeat(values[0], ramp)
    : paintImage(values, [Math.min(...ends), Math.max(...ends)], tensor.dtype === 'uint8');
  paintBad(rgba, values);
  return {
    width: channels[0].width,
    height: channels[0].height,
    rgba,
    box,
    ...marksOf(channels),
    ramp: ramp && {
      low: formatNumber(ramp.low),
      high: formatNumber(ramp.high),
      colours: ramp.stops.map((colour) => `rgb(${colour})`),
    },
    caption: captionOf(tensor, box, channels[0]),
  };
}

/** The table moves a page at a time, so that a click on a cell does not shift the others. */
export async function tableOf(tensor: LazyTensor, chosen: Chosen): Promise<ValueTable> {
  const layout = layoutOf(tensor);
  const indices = channelsOf(tensor, chosen);
  const [row, column] = cellOf(layout, chosen.at);
  const mostWidth = Math.ceil(TABLE_SIDE / indices.length);
  const [top, left] = [row - (row % TABLE_SIDE), column - (column % mostWidth)];
  const box = {
    top,
    left,
    height: Math.min(TABLE_SIDE, layout.rows - top),
    width: Math.min(mostWidth, layout.columns - left),
  };
  const cells = Array.from({ length: box.height }, () => Array.from({ length: box.width }, (): string[] => []));
  for (const index of indices) {
    for await (const strip of stripsOf(tensor, index, box)) {
      for (let y = 0; y < strip.height; y++) {
        for (const [x, cell] of cells[strip.top + y].entries()) {
          cell.push(...elementTexts(runOf(strip.run, y * strip.rowStep + x * strip.columnStep, 1)));
        }
      }
    }
  }
  return {
    top,
    left,
    cells: cells.map((line) => line.map((cell) => cell.join(', '))),
    chosen: cells[row - top][column - left][indices.length > 1 ? chosen.at[layout.channelAxis] : 0],
  };
}
