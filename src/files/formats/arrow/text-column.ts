// Reads Arrow columns of text, of lists of text, and of indices into a dictionary of text.

import { type ArrowArray, binaryAt, eachExtent, nullsBetween } from '../../../arrow/array.js';
import { isList } from '../../../arrow/column-type.js';
import { readElements } from '../../../arrow/elements.js';
import { parseDictionary } from '../../../arrow-ipc/record-batch.js';
import type { ArrowField, FieldType } from '../../../arrow-ipc/schema.js';
import { decodeUtf8 } from '../../../bytes.js';
import { fail } from '../../../errors.js';
import { LIMITS } from '../../../limits.js';
import { TEXT_VALUE_BYTES } from '../../../pickle/value-tally.js';
import type { DType } from '../../../tensor/dtype.js';
import { tensorFromBytes } from '../../../tensor/from-bytes.js';
import type { SpendText } from '../../text-budget.js';
import { buffersOf, fetchColumn, type RangedBatch } from './record-batch.js';

type TextValue = string | null | TextValue[];

/** Whether a column holds strings, in any number of lists. */
export function isTextColumn(field: ArrowField): boolean {
  return isList(field) ? isTextColumn(field.children[0]) : field.type.includes('string');
}

/** The values from `start` up to `end`. `spend` is told the bytes of each before it is built, and may refuse them. */
export function readText(array: ArrowArray, start: number, end: number, spend: SpendText): TextValue[] {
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
function lookUpText(array: ArrowArray, indexType: FieldType, strings: TextValue[], spend: SpendText): TextValue[] {
  const { length } = array;
  const isNull = nullsBetween(array, 0, length);
  spend(length * TEXT_VALUE_BYTES);
  const numbers = { ...array, nullCount: 0, field: { ...array.field, ...indexType } };
  const indices = readElements(numbers, 0, length, [], { copy: 'auto' });
  const { data } = tensorFromBytes(indices, indexType.dtype as DType, [length]);
  return Array.from({ length }, (_, row) => {
    const text = isNull?.(row) ? null : strings[Number(data[row])];
    if (text === undefined) fail('BAD_DATA', `a dictionary of ${strings.length} strings has no index ${data[row]}`);
    // Whoever writes the column out meets each string as often as it occurs.
    spend(text?.length ?? 0);
    return text;
  });
}

/** Reads a whole column of strings, of lists of them, or of indices into a dictionary of them. */
export async function readTextColumn(batches: RangedBatch[], place: number, spend: SpendText): Promise<TextValue[]> {
  let storedBytes = 0;
  for (const { layout } of batches) {
    for (const buffer of buffersOf(layout.columns[place])) storedBytes += layout.spans[2 * buffer + 1];
  }
  // A column that cannot fit is refused before any of it is fetched.
  if (storedBytes > LIMITS.textBytes) spend(storedBytes);
  const parts: TextValue[][] = [];
  let strings: TextValue[] = [];
  for (const batch of batches) {
    const array = await fetchColumn(batch, place);
    const { dictionary } = array.field;
    if (!dictionary) {
      parts.push(readText(array, 0, array.length, spend));
      continue;
    }
    for (const { header, bodyAt } of batch.dictionaries) {
      // Slots: id, data, whether it adds to the strings so far.
      if (header.table.i64(0) !== dictionary.id) continue;
      if (!header.table.u8(2)) strings = [];
      const values = { ...batch, bodyAt, layout: parseDictionary(batch.layout.schema, header, dictionary.values) };
      for (const text of await readTextColumn([values], 0, spend)) strings.push(text);
    }
    parts.push(lookUpText(array, dictionary.indices, strings, spend));
  }
  return parts.flat();
}
