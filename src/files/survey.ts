// Reads the tensors of one name through, for their statistics and their histogram.
import { dtypeInfo } from '../tensor/dtype.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { byteLengthOf, bytesOf } from '../tensor/raw.js';
import { elementCount } from '../tensor/shape.js';
import { held, type LazyTensor } from './lazy-tensor.js';
import { numbersOf, type OnRun, RUN_ELEMENTS, runsOf, type Stats, statsOf } from './stats.js';

/** Counts of the finite values, in bins of one width that start at `low`. */
export interface Histogram {
  low: number;
  width: number;
  counts: number[];
}

/** What a survey notes the places of. The minimum and the maximum are the finite ones. */
export type Target = 'minimum' | 'maximum' | 'NaN' | 'infinity';

export interface Survey {
  /** The same tensors, now in memory unless they are too large. */
  tensors: readonly LazyTensor[];
  stats: Stats;
  histogram: Histogram;
  /** Whether the run of a member that starts at that element can have the target, so that a search reads few runs. */
  mayHold(target: Target, member: number, start: number): boolean;
}

const BINS = 48;
const MOST_HELD_BYTES = 2 ** 29;

/** How many elements the tensors have together. */
export const elementsIn = (tensors: readonly LazyTensor[]): number =>
  tensors.reduce((sum, { shape }) => sum + elementCount(shape), 0);

/** How many bytes they have. */
export const bytesIn = (tensors: readonly LazyTensor[]): number =>
  tensors.reduce((sum, tensor) => sum + byteLengthOf(tensor), 0);

async function hold(tensor: LazyTensor, onRun: OnRun): Promise<LazyTensor> {
  const bytes = new Uint8Array(byteLengthOf(tensor));
  const { size } = dtypeInfo(tensor.dtype);
  for await (const [run, start] of runsOf(tensor, onRun)) bytes.set(bytesOf(run), start * size);
  return held(tensorFromBytes(bytes, tensor.dtype, [...tensor.shape]));
}

/** Counts the values into their bins, and says which targets are among them. */
function countInto(
  counts: Float64Array,
  values: Float64Array,
  low: number,
  high: number,
  width: number,
): Record<Target, boolean> {
  const found = { minimum: false, maximum: false, NaN: false, infinity: false };
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (value === low) found.minimum = true;
    if (value === high) found.maximum = true;
    // Halving first keeps the widest ranges finite.
    const bin = Math.floor((value / 2 - low / 2) / (width / 2)) || 0;
    if (Number.isFinite(value)) counts[Math.min(bin, counts.length - 1)]++;
    else if (Number.isNaN(value)) found.NaN = true;
    else found.infinity = true;
  }
  return found;
}

async function secondPass(
  tensors: readonly LazyTensor[],
  stats: Stats,
  onRun: OnRun,
): Promise<Pick<Survey, 'histogram' | 'mayHold'>> {
  const [low, high] = [Number(stats.finiteMin ?? 0), Number(stats.finiteMax ?? 0)];
  // Bins of a whole width, since whole numbers would fall unevenly into any others.
  const areWhole = high - low < 2 ** 32 && tensors.every(({ dtype }) => /int|bool/.test(dtypeInfo(dtype).kind));
  const width = areWhole ? Math.ceil((high - low + 1) / BINS) : high / BINS - low / BINS;
  const counts = new Float64Array(areWhole ? Math.ceil((high - low + 1) / width) : BINS);
  const found = tensors.map((): Record<Target, boolean>[] => []);
  for (const [member, tensor] of tensors.entries()) {
    for await (const [run] of runsOf(tensor, onRun))
      found[member].push(countInto(counts, numbersOf(run), low, high, width));
  }
  return {
    histogram: { low, width, counts: Array.from(counts) },
    mayHold: (target, member, start) => found[member][start / RUN_ELEMENTS][target],
  };
}

/** `onProgress` is awaited now and then with the share that is done. It may throw to stop the work. */
export async function surveyOf(given: readonly LazyTensor[], onProgress: (share: number) => unknown): Promise<Survey> {
  const fits = bytesIn(given) <= MOST_HELD_BYTES;
  const total = elementsIn(given) * (fits ? 3 : 2);
  let done = 0;
  const onRun: OnRun = (count) => {
    done += count;
    return onProgress(done / total);
  };
  const tensors: LazyTensor[] = [];
  for (const tensor of given) tensors.push(fits ? await hold(tensor, onRun) : tensor);
  const stats = await statsOf(tensors, onRun);
  return { tensors, stats, ...(await secondPass(tensors, stats, onRun)) };
}
