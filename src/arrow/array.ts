// What IPC bytes and apache-arrow Tables have in common. Neither is trusted: every read here is checked.

import type { ArrowField } from '../arrow-ipc/schema.js';
import { viewOf } from '../bytes.js';
import { describeValue, fail, quote, withContext } from '../errors.js';

/** The place of each buffer among those of an array. */
export const Slot = { validity: 0, values: 1, offsets: 1, bytes: 2 } as const;

/** A value of the types binary_view and string_view: its length, then its bytes if they fit, else where they lie. */
const VIEW_BYTES = 16;
const INLINE_BYTES = 12;

/** One column of one record batch, or a child of one. */
export interface ArrowArray {
  readonly field: ArrowField;
  readonly length: number;
  readonly nullCount: number;
  readonly bufferCount: number;
  /** Where its first value lies in its bitmaps. Other buffers start at the first value. */
  readonly bitOffset: number;
  readonly bigEndian: boolean;
  /** If so, its buffers are not views on the input. */
  readonly compressed: boolean;
  readonly children: readonly ArrowArray[];
  buffer(slot: number): Uint8Array;
}

export interface ArrowBatch {
  readonly rowCount: number;
  readonly columns: readonly ArrowArray[];
}

export interface ArrowSource {
  readonly fields: readonly ArrowField[];
  readonly batches: readonly ArrowBatch[];
  /** Whether a null among floats stands for NaN. */
  readonly nullIsNaN?: boolean;
}

/** The rows of all record batches. */
export function rowCountOf({ batches }: ArrowSource): number {
  return batches.reduce((sum, { rowCount }) => sum + rowCount, 0);
}

/** The place of the one column of each name. */
export function findColumns(fields: readonly ArrowField[], names: readonly string[]): number[] {
  const places = new Map<unknown, number>();
  for (const [place, { name }] of fields.entries()) places.set(name, places.has(name) ? -1 : place);
  return names.map((name) => {
    const place = places.get(name) ?? fail('NOT_FOUND', `no column is named ${describeValue(name)}`);
    return place >= 0 ? place : fail('UNSUPPORTED', `several columns are named ${quote(name)}`);
  });
}

/** The arrays of one column, without the empty ones. */
export function arraysOf({ batches }: ArrowSource, place: number): ArrowArray[] {
  return batches.map(({ columns }) => columns[place]).filter(({ length }) => length > 0);
}

/** A view on part of one of an array's buffers. */
export function bytesBetween(array: ArrowArray, slot: number, start: number, end: number): Uint8Array {
  if (start === end) return new Uint8Array(0);
  const buffer = array.buffer(slot);
  if (end > buffer.length) fail('BAD_DATA', `expected an Arrow buffer of ${end} bytes or more; got ${buffer.length}`);
  return new Uint8Array(buffer.buffer, buffer.byteOffset + start, end - start);
}

/** Gives the bit of each value from `start` up to `end` in one of an array's bitmaps. */
export function bitsBetween(array: ArrowArray, slot: number, start: number, end: number): (index: number) => number {
  const { bitOffset } = array;
  const bitmap = bytesBetween(array, slot, 0, start === end ? 0 : Math.ceil((bitOffset + end) / 8));
  return (index) => (bitmap[Math.floor((bitOffset + index) / 8)] >> ((bitOffset + index) & 7)) & 1;
}

/** Checks that the array has values from `start` up to `end`, and says whether each of them is null. */
export function nullsBetween(array: ArrowArray, start: number, end: number): ((index: number) => boolean) | undefined {
  if (end > array.length) fail('BAD_DATA', `expected an Arrow array of ${end} values or more; got ${array.length}`);
  if (array.nullCount === 0) return undefined;
  const isValid = bitsBetween(array, Slot.validity, start, end);
  return (index) => !isValid(index);
}

/** Checks that the array has values from `start` up to `end`, and that none of them is null. */
export function checkValues(array: ArrowArray, start: number, end: number): void {
  const isNull = nullsBetween(array, start, end);
  for (let i = start; isNull && i < end; i++) if (isNull(i)) fail('UNSUPPORTED', 'it has nulls');
}

/** Calls `visit` with where each value from `start` up to `end` of a list or binary array starts and ends. */
export function eachExtent(array: ArrowArray, start: number, end: number, visit: (from: number, to: number) => void) {
  if (start === end) return;
  const width = array.field.type.startsWith('large') ? 8 : 4;
  const view = viewOf(bytesBetween(array, Slot.offsets, start * width, (end + 1) * width));
  for (let at = 0, from = 0; at < view.byteLength; at += width) {
    const to = width === 4 ? view.getInt32(at, !array.bigEndian) : Number(view.getBigInt64(at, !array.bigEndian));
    if (to < from) fail('BAD_DATA', `expected an Arrow offset of ${from} or more; got ${to}`);
    if (at > 0) visit(from, to);
    from = to;
  }
}

/** Finds the buffer that holds one value of a binary or string array, and where. It reads only offsets or views. */
export function locateValue(array: ArrowArray, index: number): { slot: number; start: number; end: number } {
  checkValues(array, index, index + 1);
  if (!array.field.type.endsWith('_view')) {
    const place = { slot: Slot.bytes, start: 0, end: 0 };
    eachExtent(array, index, index + 1, (start, end) => Object.assign(place, { start, end }));
    return place;
  }
  const at = index * VIEW_BYTES;
  const view = viewOf(bytesBetween(array, Slot.values, at, at + VIEW_BYTES));
  const [length, buffer, start] = [0, 8, 12].map((field) => view.getUint32(field, !array.bigEndian));
  if (length <= INLINE_BYTES) return { slot: Slot.values, start: at + 4, end: at + 4 + length };
  const slot = Slot.bytes + buffer;
  if (slot >= array.bufferCount) fail('BAD_DATA', `an Arrow view points to data buffer ${buffer}, which is not there`);
  return { slot, start, end: start + length };
}

/** A view on one value of a binary or string array. */
export function binaryAt(array: ArrowArray, index: number): Uint8Array {
  try {
    const { slot, start, end } = locateValue(array, index);
    return bytesBetween(array, slot, start, end);
  } catch (error) {
    throw withContext(error, `column ${quote(array.field.name)}`);
  }
}
