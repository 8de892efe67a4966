import { held, type LazyTensor, loadTensor } from '../files/lazy-tensor.js';
import { numbersOf, statsOf } from '../files/stats.js';
import { formatBytes, formatCount, formatNumber } from '../files/text.js';
import { byteLengthOf } from '../tensor/raw.js';
import { elementCount, formatShape } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import { finiteRange, paintHeat, paintImage, rampFor, shareOf } from './colours.js';
import type { Choice, TensorPicture } from './protocol.js';

/** A larger plane is drawn one window at a time. */
const WINDOW_SIDE = 4096;
/** The statistics of a larger tensor are those of the window, so that a click never reads gigabytes. */
const MAX_WHOLE_ELEMENTS = 2 ** 24;
const MIN_IMAGE_SIDE = 8;
const TABLE_ROWS = 8;
const TABLE_COLUMNS = 8;
const TABLE_PIXELS = 4;
const BINS = 48;

/** How the last axes make a picture. */
interface Layout {
  leading: number[];
  rows: number;
  columns: number;
  channels: number;
  /** Whether each channel is a plane of its own (CHW), or a pixel's channels lie side by side (HWC). */
  planar: boolean;
}

interface Box {
  top: number;
  left: number;
  width: number;
  height: number;
}

function imageLayout(shape: readonly number[]): Layout | undefined {
  if (shape.length < 3) return undefined;
  const [a, b, c] = shape.slice(-3);
  const leading = shape.slice(0, -3);
  if ([1, 3, 4].includes(c) && Math.min(a, b) >= MIN_IMAGE_SIDE) {
    return { leading, rows: a, columns: b, channels: c, planar: false };
  }
  const planar = a === 3 && Math.min(b, c) >= MIN_IMAGE_SIDE;
  return planar ? { leading, rows: b, columns: c, channels: a, planar } : undefined;
}

function matrixLayout(shape: readonly number[]): Layout {
  const [rows, columns] = [1, 1, ...shape].slice(-2);
  return { leading: shape.slice(0, -2), rows, columns, channels: 1, planar: false };
}

/** Reads a box of the picture that starts at element `base` into `target`, channels side by side. */
async function readBox<T>(
  tensor: LazyTensor,
  { rows, columns, channels, planar }: Layout,
  base: number,
  { top, left, width, height }: Box,
  convert: (run: Tensor) => ArrayLike<T>,
  target: { [index: number]: T },
): Promise<void> {
  const [planes, depth] = planar ? [channels, 1] : [1, channels];
  const rowsPerRun = width === columns ? height : 1;
  for (let plane = 0; plane < planes; plane++) {
    for (let row = 0; row < height; row += rowsPerRun) {
      const start = base + ((plane * rows + top + row) * columns + left) * depth;
      const values = convert(await tensor.read(start, rowsPerRun * width * depth));
      for (let i = 0; i < values.length; i++) target[row * width * channels + i * planes + plane] = values[i];
    }
  }
}

function textsOf(run: Tensor): string[] {
  if (run.dtype === 'int64' || run.dtype === 'uint64') return Array.from(run.data, String);
  if (run.dtype !== 'complex64' && run.dtype !== 'complex128') return Array.from(numbersOf(run), formatNumber);
  const parts = Array.from(run.data, formatNumber);
  return Array.from({ length: run.shape[0] }, (_, i) => `${parts[2 * i]}+${parts[2 * i + 1]}j`.replace('+-', '-'));
}

async function tableOf(
  tensor: LazyTensor,
  layout: Layout,
  base: number,
  top: number,
  left: number,
): Promise<string[][]> {
  const { rows, columns, channels } = layout;
  const [width, height] = [
    Math.min(channels > 1 ? TABLE_PIXELS : TABLE_COLUMNS, columns - left),
    Math.min(TABLE_ROWS, rows - top),
  ];
  const texts: string[] = [];
  await readBox(tensor, layout, base, { top, left, width, height }, textsOf, texts);
  const cell = (at: number): string => texts.slice(at * channels, (at + 1) * channels).join(', ');
  return Array.from({ length: height }, (_, row) => Array.from({ length: width }, (_, i) => cell(row * width + i)));
}

function histogramOf(values: Float64Array, title: string): TensorPicture['histogram'] {
  const [low, high] = finiteRange(values);
  // Bins of a whole width, since whole numbers would fall unevenly into any others.
  const whole = high - low < 2 ** 32 && values.every((value) => Number.isInteger(value));
  const width = whole ? Math.ceil((high - low + 1) / BINS) : high / BINS - low / BINS;
  const counts = new Float64Array(whole ? Math.ceil((high - low + 1) / width) : BINS);
  for (const value of values) {
    if (!Number.isFinite(value)) continue;
    counts[Math.min(Math.floor(whole ? (value - low) / width : shareOf(value, low, high) * BINS), BINS - 1)]++;
  }
  const bins = Array.from(counts, (count, bin) => ({
    count,
    label: `${formatCount(count)} from ${formatNumber(low + bin * width)}`,
  }));
  return { title, low: formatNumber(low), high: formatNumber(high), bins };
}

async function describeValues(tensor: Tensor, title: string): Promise<Pick<TensorPicture, 'histogram' | 'stats'>> {
  const { min, max, mean, nans } = await statsOf([held(tensor)]);
  const stats = Object.entries({ minimum: min, maximum: max, mean, NaNs: nans });
  return {
    histogram: histogramOf(numbersOf(tensor), title),
    stats: stats.map(([name, value]) => [name, formatNumber(value)]),
  };
}

const wholeSummaries = new WeakMap<LazyTensor, Awaited<ReturnType<typeof describeValues>>>();

async function summaryOf(tensor: LazyTensor, shown: Float64Array): ReturnType<typeof describeValues> {
  const noun = tensor.dtype.startsWith('complex') ? 'Magnitudes in' : 'Histogram of';
  if (elementCount(tensor.shape) > MAX_WHOLE_ELEMENTS) {
    return describeValues({ dtype: 'float64', shape: [shown.length], data: shown }, `${noun} the part shown`);
  }
  const summary =
    wholeSummaries.get(tensor) ?? (await describeValues(await loadTensor(tensor), `${noun} the whole tensor`));
  wholeSummaries.set(tensor, summary);
  return summary;
}

const within = (index: number | undefined, length: number): number =>
  Math.max(Math.min(Math.trunc(index ?? 0) || 0, length - 1), 0);

/** All that the page shows of one of `tensors`. */
export async function pictureOf(tensors: readonly LazyTensor[], wanted: Choice): Promise<TensorPicture> {
  const member = within(wanted.member, tensors.length);
  const tensor = tensors[member];
  const { dtype, shape } = tensor;
  const image = dtype.startsWith('complex') ? undefined : imageLayout(shape);
  const layout = (wanted.asImage !== false && image) || matrixLayout(shape);
  const { leading, rows, columns, channels } = layout;
  const indices = leading.map((length, axis) => within(wanted.indices?.[axis], length));
  const [row, column] = [within(wanted.row, rows), within(wanted.column, columns)];
  const base = indices.reduce((sum, index, axis) => sum * leading[axis] + index, 0) * rows * columns * channels;

  const empty = elementCount(shape) === 0;
  const [top, left] = [row - (row % WINDOW_SIDE), column - (column % WINDOW_SIDE)];
  const box = { top, left, width: Math.min(WINDOW_SIDE, columns - left), height: Math.min(WINDOW_SIDE, rows - top) };
  const shown = new Float64Array(empty ? 0 : box.width * box.height * channels);
  if (!empty) await readBox(tensor, layout, base, box, numbersOf, shown);
  const ramp = layout === image ? undefined : rampFor(shown);
  const rgba = ramp ? paintHeat(shown, ramp) : paintImage(shown, channels, dtype === 'uint8');
  const colours = ramp?.stops.map((colour) => `rgb(${colour})`) ?? [];
  return {
    choice: { member, asImage: wanted.asImage !== false, indices, row, column },
    type: `${dtype} ${formatShape(shape)} · ${formatBytes(byteLengthOf(tensor))}`,
    canBeImage: image !== undefined,
    leading,
    rowCount: rows,
    columnCount: columns,
    picture: empty ? undefined : { ...box, rgba },
    legend: ramp && {
      low: formatNumber(ramp.low),
      high: formatNumber(ramp.high),
      colours,
      hasNaN: shown.includes(Number.NaN),
    },
    ...(await summaryOf(tensor, shown)),
    values: empty ? [] : await tableOf(tensor, layout, base, row, column),
  };
}
