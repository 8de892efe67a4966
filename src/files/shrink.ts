// Shrinks a box of a tensor to a grid of dots, so that no NaN, infinity or outlier is averaged away.
import type { LazyTensor } from './lazy-tensor.js';
import { type Box, type Strip, stripsOf } from './plane.js';
import { numbersOf, type OnRun } from './stats.js';

export interface Dots {
  width: number;
  height: number;
  /** How many rows and columns one dot stands for. */
  rowsEach: number;
  columnsEach: number;
  /** NaN where any of a dot's values is, then an infinity where any is, then an outlier, and otherwise their mean. */
  values: Float64Array;
  /** The dots that show a finite outlier. */
  outliers: number[];
}

/** How many standard deviations from the mean of the box make an outlier. */
const OUTLIER_DEVIATIONS = 6;

/** For each dot: the mean so far, the least and the greatest value. The sums are of the box's finite values. */
interface Tally extends Dots {
  lows: Float64Array;
  highs: Float64Array;
  count: number;
  sum: number;
  squares: number;
}

function addStrip(tally: Tally, box: Box, { run, top, left, width, height, rowStep, columnStep }: Strip): void {
  const numbers = numbersOf(run);
  const { values, lows, highs, rowsEach, columnsEach } = tally;
  let [count, sum, squares] = [0, 0, 0];
  for (let row = 0; row < height; row++) {
    const y = Math.floor((top + row) / rowsEach);
    const rowsInDot = Math.min(rowsEach, box.height - y * rowsEach);
    for (let x = Math.floor(left / columnsEach), column = 0; column < width; x++) {
      const dot = y * tally.width + x;
      const share = 1 / (rowsInDot * Math.min(columnsEach, box.width - x * columnsEach));
      let mean = values[dot];
      let low = lows[dot];
      let high = highs[dot];
      for (const end = Math.min((x + 1) * columnsEach - left, width); column < end; column++) {
        const value = numbers[row * rowStep + column * columnStep];
        if (value < low) low = value;
        if (value > high) high = value;
        // A NaN spoils the mean, as it should. Infinities stay out of it, since two of them could make a NaN.
        if (Number.isFinite(value)) {
          mean += value * share;
          count++;
          sum += value;
          squares += value * value;
        } else if (Number.isNaN(value)) mean = value;
      }
      values[dot] = mean;
      lows[dot] = low;
      highs[dot] = high;
    }
  }
  tally.count += count;
  tally.sum += sum;
  tally.squares += squares;
}

function keepExtremes({ values, outliers, lows, highs, count, sum, squares }: Tally): void {
  let centre = sum / count;
  let reach = OUTLIER_DEVIATIONS * Math.sqrt(Math.max(squares / count - centre ** 2, 0));
  // Where the squares overflow, the values that made them do so are the outliers.
  if (!Number.isFinite(reach)) [centre, reach] = [0, Math.sqrt(Number.MAX_VALUE / (count || 1))];
  for (let dot = 0; dot < values.length; dot++) {
    if (Number.isNaN(values[dot])) continue;
    const farthest = highs[dot] - centre >= centre - lows[dot] ? highs[dot] : lows[dot];
    const isFar = Math.abs(farthest - centre) > reach;
    if (isFar || lows[dot] === highs[dot]) values[dot] = farthest;
    if (isFar && Number.isFinite(farthest)) outliers.push(dot);
  }
}

/** One dot for each value where the box fits in `most`, and otherwise for each block of them. */
export async function shrink(
  tensor: LazyTensor,
  index: readonly number[],
  box: Box,
  most: { width: number; height: number },
  onRun?: OnRun,
): Promise<Dots> {
  const [rowsEach, columnsEach] = [Math.ceil(box.height / most.height), Math.ceil(box.width / most.width)];
  const [height, width] = [Math.ceil(box.height / rowsEach), Math.ceil(box.width / columnsEach)];
  const filled = (value: number): Float64Array => new Float64Array(width * height).fill(value);
  const dots = { width, height, rowsEach, columnsEach, values: filled(0), outliers: [] };
  const [lows, highs] = [filled(Number.POSITIVE_INFINITY), filled(Number.NEGATIVE_INFINITY)];
  const tally = { ...dots, lows, highs, count: 0, sum: 0, squares: 0 };
  for await (const strip of stripsOf(tensor, index, box)) {
    addStrip(tally, box, strip);
    await onRun?.(strip.width * strip.height);
  }
  keepExtremes(tally);
  return dots;
}
