// Finds the next element of some kind, in either direction.
import { cStrides, elementCount, indexAt } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import type { LazyTensor } from './lazy-tensor.js';
import { exactValuesOf, type OnRun, type Position, RUN_ELEMENTS } from './stats.js';

/** A value to look for. NaN finds any NaN, and an infinity finds those of both signs. */
export type Sought = number | bigint;

export interface FindOptions {
  onRun?: OnRun;
  /** Whether the run of a member that starts at that element can have a match. If not, it is not read. */
  mayHold?(member: number, start: number): boolean;
}

function placeIn(run: Tensor, sought: Sought, step: 1 | -1): number {
  const values = exactValuesOf(run);
  const isAnyNaN = Number.isNaN(sought);
  const isInfinite = sought === Number.POSITIVE_INFINITY;
  for (let at = step > 0 ? 0 : values.length - 1; at >= 0 && at < values.length; at += step) {
    const value = values[at];
    // A list may mix bigints with numbers, and only <= and >= compare those by value.
    if (isAnyNaN ? Number.isNaN(value) : value <= sought && value >= sought) return at;
    if (isInfinite && value === Number.NEGATIVE_INFINITY) return at;
  }
  return -1;
}

/** The nearest match after `from`, or with a `step` of -1 before it. The search wraps round, and ends on `from` itself. */
export async function findNext(
  tensors: readonly LazyTensor[],
  sought: Sought,
  from: Position,
  step: 1 | -1,
  { onRun, mayHold }: FindOptions = {},
): Promise<Position | undefined> {
  const offset = cStrides(tensors[from.member].shape).reduce((sum, stride, axis) => sum + stride * from.index[axis], 0);
  const split = step > 0 ? offset + 1 : offset;
  for (let turn = 0; turn <= tensors.length; turn++) {
    const member = (from.member + step * turn + tensors.length) % tensors.length;
    const tensor = tensors[member];
    let [start, end] = [0, elementCount(tensor.shape)];
    // The first member is searched twice: at first on one side of `from`, and at last on the other.
    if (turn === (step > 0 ? 0 : tensors.length)) start = split;
    else if (member === from.member) end = Math.min(split, end);
    const starts: number[] = [];
    for (let at = start - (start % RUN_ELEMENTS); at < end && start < end; at += RUN_ELEMENTS) starts.push(at);
    for (const runStart of step > 0 ? starts : starts.reverse()) {
      if (mayHold?.(member, runStart) === false) continue;
      const first = Math.max(runStart, start);
      const count = Math.min(runStart + RUN_ELEMENTS, end) - first;
      const at = placeIn(await tensor.read(first, count), sought, step);
      if (at >= 0) return { member, index: indexAt(first + at, tensor.shape) };
      await onRun?.(count);
    }
  }
}
