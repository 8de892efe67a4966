// pyarrow refuses a vtable of odd length too, with "Invalid flatbuffers message".
import { tableFromArrays, tableToIPC } from 'apache-arrow';
import { decode, encodeBytes } from 'tensorwire';
import { fromColumns, readArrow } from 'tensorwire/arrow';
import { expect, test } from 'vitest';
import { refusal } from '../support/errors.js';

/** Adds one to the length of the first message's vtable. */
function withOddVtable(stream) {
  const bytes = Buffer.from(stream);
  const table = 8 + bytes.readUInt32LE(8);
  bytes[table - bytes.readInt32LE(table)] += 1;
  return bytes;
}

const x = Int32Array.of(1, 2, 3);

test.each([
  ['decode', decode, encodeBytes({ x })],
  ['readArrow', readArrow, encodeBytes({ x })],
  ['fromColumns', fromColumns, tableToIPC(tableFromArrays({ x }))],
])('%s refuses a vtable that ends in half an entry', (_, read, stream) => {
  expect(() => read(stream)).not.toThrow();
  expect(() => read(withOddVtable(stream))).toThrow(refusal('BAD_DATA', /vtable of \d+ bytes/));
});
