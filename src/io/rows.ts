// Works out how to fetch scattered rows of a stored tensor: in the file's order, with near ones in one range.
import { describeValue, fail } from '../errors.js';
import { contiguous } from '../kernel/contiguous.js';
import { formatShape } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import { type AxisRange, resolveSlices, type Slice } from '../tensor/views.js';

/** Row numbers, as a list or as a tensor with one axis. A negative one counts from the end. */
export type Indices = ArrayLike<number> | ArrayLike<bigint> | Tensor;

/** A stored row, and the row of the result that it becomes. */
export interface RowPick {
  row: number;
  place: number;
}

function listOf(indices: Indices): ArrayLike<unknown> {
  if (Array.isArray(indices) || (ArrayBuffer.isView(indices) && 'length' in indices)) return indices;
  const { dtype, shape } = Object(indices) as Partial<Tensor>;
  if (shape?.length === 1 && /^u?int/.test(dtype ?? '')) return contiguous(indices as Tensor).data;
  const got = shape ? `${dtype}${formatShape(shape)}` : describeValue(indices);
  return fail('INVALID_ARGUMENT', `indices must be a list of integers, or an integer tensor with one axis; got ${got}`);
}

/** Checks row numbers against the number of rows, and counts the negative ones from the end. */
function resolveIndices(indices: Indices, rowCount: number): number[] {
  return Array.from(listOf(indices), (given, place) => {
    const index = typeof given === 'bigint' ? Number(given) : (given as number);
    if (Number.isInteger(index) && index >= -rowCount && index < rowCount) return index < 0 ? index + rowCount : index;
    return fail('INVALID_ARGUMENT', `indices[${place}] is ${describeValue(given)}, not one of the ${rowCount} rows`);
  });
}

/** The ranges to read along each axis. With `indices`, the first only counts rows, and `picks` has them, sorted. */
export function select(shape: readonly number[], slices: readonly Slice[] = [], indices?: Indices) {
  const ranges = resolveSlices(shape, slices);
  if (indices === undefined) return { ranges };
  if (shape.length === 0) fail('INVALID_ARGUMENT', 'indices picks rows, and a tensor with no axes has none');
  if (slices[0] != null) fail('INVALID_ARGUMENT', 'indices picks the rows, so the first of slices must be null');
  const picks = resolveIndices(indices, shape[0]).map((row, place) => ({ row, place }));
  picks.sort((a, b) => a.row - b.row);
  return { ranges: ranges.with(0, { start: 0, step: 1, count: picks.length }), picks };
}

/** Splits sorted picks wherever more than `mostSkipped` unwanted rows lie between two of them. */
export function* nearPicks(picks: readonly RowPick[], mostSkipped: number): Generator<RowPick[]> {
  for (let start = 0, end = 1; start < picks.length; end++) {
    if (end < picks.length && picks[end].row - picks[end - 1].row - 1 <= mostSkipped) continue;
    yield picks.slice(start, end);
    start = end;
  }
}

/** The index of the first of the sorted picks whose row is `row` or later. */
function firstPickFrom(picks: readonly RowPick[], row: number): number {
  let [low, high] = [0, picks.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (picks[middle].row < row) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** The picks among `count` rows from `start`, with their rows counted from there. */
export function picksWithin(picks: readonly RowPick[], start: number, count: number): RowPick[] {
  const within = picks.slice(firstPickFrom(picks, start), firstPickFrom(picks, start + count));
  return within.map(({ row, place }) => ({ row: row - start, place }));
}

/** The range from the first of the sorted picks to the last. */
export function rangeOfPicks(picks: readonly RowPick[]): AxisRange {
  return { start: picks[0].row, step: 1, count: picks[picks.length - 1].row - picks[0].row + 1 };
}
