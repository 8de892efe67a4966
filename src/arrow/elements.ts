// Reads the numbers at the bottom of an Arrow array, through any lists around them.
import { copyOf, newBytes } from '../bytes.js';
import { type CopyMode, mustCopy, viewOrCopy } from '../codec/copy-mode.js';
import { fail } from '../errors.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { swapBytes } from '../tensor/from-bytes.js';
import { type ArrowArray, bitsBetween, bytesBetween, checkValues, eachExtent, nullsBetween, Slot } from './array.js';

export interface ElementOptions {
  copy: CopyMode;
  /** Whether a null among floats is read as NaN. Any other null is refused. */
  nullIsNaN?: boolean;
}

/** The positive quiet NaN, by the size of the float. */
const NAN_BYTES: Record<number, number[]> = { 2: [0, 0x7e], 4: [0, 0, 0xc0, 0x7f], 8: [0, 0, 0, 0, 0, 0, 0xf8, 0x7f] };

/** Where the items of the lists from `start` up to `end` lie, and the lengths of the shortest and longest list. */
export function listSpan(lists: ArrowArray, start: number, end: number) {
  checkValues(lists, start, end);
  let span: { from: number; to: number; least: number; most: number } | undefined;
  eachExtent(lists, start, end, (from, to) => {
    span ??= { from, to, least: to - from, most: to - from };
    span.to = to;
    span.least = Math.min(span.least, to - from);
    span.most = Math.max(span.most, to - from);
  });
  return span ?? { from: 0, to: 0, least: 0, most: 0 };
}

function unpackBits(array: ArrowArray, start: number, end: number): Uint8Array {
  const bitAt = bitsBetween(array, Slot.values, start, end);
  const bytes = newBytes(end - start);
  for (let i = 0; i < bytes.length; i++) bytes[i] = bitAt(start + i);
  return bytes;
}

function readNumbers(array: ArrowArray, start: number, end: number, copy: CopyMode): Uint8Array {
  const { name, size } = dtypeInfo(array.field.dtype);
  if (name === 'bool' && mustCopy(copy, 'it', 'is packed as bits')) return unpackBits(array, start, end);
  if (array.compressed) mustCopy(copy, 'it', 'is compressed');
  const bytes = bytesBetween(array, Slot.values, start * size, end * size);
  if (array.bigEndian && mustCopy(copy, 'it', 'is big-endian')) return swapBytes(bytes, name);
  return viewOrCopy(bytes, size, copy, 'it');
}

function readFloats(array: ArrowArray, start: number, end: number, copy: CopyMode): Uint8Array {
  const isNull = nullsBetween(array, start, end);
  let bytes = readNumbers(array, start, end, copy);
  const nan = NAN_BYTES[dtypeInfo(array.field.dtype).size];
  for (let i = start, isCopy = false; isNull && i < end; i++) {
    if (!isNull(i)) continue;
    if (!isCopy && mustCopy(copy, 'it', 'has nulls in place of NaN')) bytes = copyOf(bytes);
    isCopy = true;
    bytes.set(nan, (i - start) * nan.length);
  }
  return bytes;
}

/**
 * The elements of the values from `start` up to `end`, as aligned little-endian bytes. `listLengths` has the length
 * that each level of lists without a fixed size must have.
 */
export function readElements(
  array: ArrowArray,
  start: number,
  end: number,
  listLengths: readonly number[],
  options: ElementOptions,
): Uint8Array {
  const { type, listSize, dtype } = array.field;
  if (type === 'float' && options.nullIsNaN && start < end) return readFloats(array, start, end, options.copy);
  checkValues(array, start, end);
  if (start === end) return new Uint8Array(0);
  if (dtype) return readNumbers(array, start, end, options.copy);
  const [child] = array.children;
  if (listSize !== undefined) return readElements(child, start * listSize, end * listSize, listLengths, options);
  const [length, ...inner] = listLengths;
  const { from, to, least, most } = listSpan(array, start, end);
  if (least !== length || most !== length) {
    fail('BAD_DATA', `its shape calls for lists of ${length} values, but one has ${least === length ? most : least}`);
  }
  return readElements(child, from, to, inner, options);
}
