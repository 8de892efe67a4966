// What IPC bytes and apache-arrow Tables have in common. Neither is trusted: every read here is checked.

import type { ArrowField } from '../arrow-ipc/schema.js';
import { describeValue, fail, quote } from '../errors.js';

export const Slot = { validity: 0, values: 1, offsets: 1, bytes: 2 } as const;

/** One column of one record batch, or a child of one. */
export interface ArrowArray {
  readonly field: ArrowField;
  readonly length: number;
  readonly nullCount: number;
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
}

export function rowCountOf({ batches }: ArrowSource): number {
  return batches.reduce((sum, { rowCount }) => sum + rowCount, 0);
}

/** The place of the one column of each name. */
export function findColumns({ fields }: ArrowSource, names: readonly string[]): number[] {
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

/** Checks that the array has values from `start` up to `end`, and that none of them is null. */
export function checkValues(array: ArrowArray, start: number, end: number): void {
  if (end > array.length) fail('BAD_DATA', `expected an Arrow array of ${end} values or more; got ${array.length}`);
  if (array.nullCount === 0) return;
  const isValid = bitsBetween(array, Slot.validity, start, end);
  for (let i = start; i < end; i++) if (!isValid(i)) fail('UNSUPPORTED', 'it has nulls');
}

/** Where each value from `start` up to `end` of a list or binary array starts, and then where the last one ends. */
export function offsetsBetween(array: ArrowArray, start: number, end: number): number[] {
  checkValues(array, start, end);
  if (start === end) return [0];
  const width = array.field.type.startsWith('large') ? 8 : 4;
  const bytes = bytesBetween(array, Slot.offsets, start * width, (end + 1) * width);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const offsets: number[] = [];
  for (let at = 0, least = 0; at < bytes.length; at += width) {
    const offset = width === 4 ? view.getInt32(at, !array.bigEndian) : Number(view.getBigInt64(at, !array.bigEndian));
    if (offset < least) fail('BAD_DATA', `expected an Arrow offset of ${least} or more; got ${offset}`);
    offsets.push(offset);
    least = offset;
  }
  return offsets;
}
