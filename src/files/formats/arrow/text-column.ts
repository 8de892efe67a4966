import { lookUpText, readText, type TextValue } from '../../../arrow/read-text.js';
import { parseDictionary } from '../../../arrow-ipc/record-batch.js';
import { LIMITS } from '../../../limits.js';
import type { SpendText } from '../../text-budget.js';
import { buffersOf, fetchColumn, type RangedBatch } from './record-batch.js';

/** Refuses a column that cannot fit before any of it is fetched. */
function checkStoredSize(batches: readonly RangedBatch[], place: number, spend: SpendText): void {
  let storedBytes = 0;
  for (const { layout } of batches) {
    for (const buffer of buffersOf(layout.columns[place])) storedBytes += layout.spans[2 * buffer + 1];
  }
  if (storedBytes > LIMITS.textBytes) spend(storedBytes);
}

/** Reads a whole column of strings, of lists of them, or of indices into a dictionary of them. */
export async function readTextColumn(
  batches: readonly RangedBatch[],
  place: number,
  spend: SpendText,
): Promise<TextValue[]> {
  checkStoredSize(batches, place, spend);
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
