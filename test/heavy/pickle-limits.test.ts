// The caps on pickles at their real size, filled with what takes the most memory for its bytes.
import { expect, test } from 'vitest';
import { decodeEnvelope } from '../../dist/formats.js';
import { readRayRow, writeRayRow } from '../../src/formats/ray-table.js';
import { LIMITS } from '../../src/limits.js';
import { refusal } from '../support/errors.js';
import { assemble, list, pickled, u32 } from '../support/pickles.js';

function decodeList(item, count) {
  const pickle = pickled(list(item.repeat(count)));
  return decodeEnvelope(assemble(u32(6), '\x91\xce', u32(pickle.length).reverse(), pickle));
}

test.each([
  // The list is an object and a value, and its mark is a value.
  ['pickleObjects', '}', LIMITS.pickleObjects - 1],
  ['pickleValues', 'C\x00', LIMITS.pickleValues - 2],
])('%s', (limit, item, most) => {
  expect(decodeList(item, most).length).toBe(most);
  expect(() => decodeList(item, most + 1)).toThrow(refusal('LIMIT_EXCEEDED', new RegExp(limit)));
});

test('tensors in a Ray row', () => {
  const items = Array(LIMITS.tensors).fill(Int8Array.of(1));
  const { metadata, buffer } = writeRayRow({ items });
  expect(readRayRow(metadata, buffer).list('items').length).toBe(LIMITS.tensors);
  expect(() => writeRayRow({ items, more: items[0] })).toThrow(refusal('LIMIT_EXCEEDED', /tensors limit/));
});
