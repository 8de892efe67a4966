// Reads Arrow columns of text, and of lists of text.

import type { ArrowField, FieldType } from '../arrow-ipc/schema.js';
import { decodeUtf8 } from '../bytes.js';
import { fail } from '../errors.js';
import { TEXT_VALUE_BYTES } from '../pickle/value-tally.js';
import type { DType } from '../tensor/dtype.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { type ArrowArray, binaryAt, eachExtent, nullsBetween } from './array.js';
import { isList } from './column-type.js';
import { readElements } from './elements.js';

export type TextValue = string | null | TextValue[];

/** Whether a column holds strings, in any number of lists. */
export function isTextColumn(field: ArrowField): boolean {
  return isList(field) ? isTextColumn(field.children[0]) : field.type.includes('string');
}

/** The values from `start` up to `end`. `spend` is told the bytes of each before it is built, and may refuse them. */
export function readText(array: ArrowArray, start: number, end: number, spend: (bytes: number) => void): TextValue[] {
  const isNull = nullsBetween(array, start, end);
  spend((end - start) * TEXT_VALUE_BYTES);
  const values: TextValue[] = [];
  if (isList(array.field)) {
    eachExtent(array, start, end, (from, to) => {
      values.push(isNull?.(start + values.length) ? null : readText(array.children[0], from, to, spend));
    });
    return values;
  }
  for (let index = start; index < end; index++) {
    const bytes = isNull?.(index) ? undefined : binaryAt(array, index);
    spend(bytes?.length ?? 0);
    values.push(bytes ? decodeUtf8(bytes, 'a string in an Arrow column') : null);
  }
  return values;
}

/** The strings that a column's indices stand for. */
export function lookUpText(
  array: ArrowArray,
  indexType: FieldType,
  strings: readonly TextValue[],
  spend: (bytes: number) => void,
): TextValue[] {
  const { length } = array;
  const isNull = nullsBetween(array, 0, length);
  spend(length * TEXT_VALUE_BYTES);
  const numbers = { ...array, nullCount: 0, field: { ...array.field, ...indexType } };
  const { data } = tensorFromBytes(readElements(numbers, 0, length, [], { copy: 'auto' }), indexType.dtype as DType, [
    length,
  ]);
  return Array.from({ length }, (_, row) => {
    const text = isNull?.(row) ? null : strings[Number(data[row])];
    if (text === undefined) fail('BAD_DATA', `a dictionary of ${strings.length} strings has no index ${data[row]}`);
    // Whoever writes the column out meets each string as often as it occurs.
    spend(text?.length ?? 0);
    return text;
  });
}
