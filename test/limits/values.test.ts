// The caps on how much a few bytes may turn into, made small. The heavy suite meets them at their real size.
import { join } from 'node:path';
import * as index from 'tensorwire';
import * as arrow from 'tensorwire/arrow';
import { createDataset } from 'tensorwire/dataset';
import * as formats from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { decodePickle, encodePickle } from '../../src/pickle/index.js';
import { opened } from '../dataset/support.js';
import { COSTLY_INPUTS } from '../support/costly-inputs.js';
import { pastLimit } from '../support/errors.js';
import { lowerLimit } from '../support/limits.js';
import { tempFolder } from '../support/temp.js';

const one = Uint8Array.of(1);

test.each(COSTLY_INPUTS)('$name', ({ limit, entry, reader, most, make }) => {
  lowerLimit(limit, 5000);
  const read = { index, arrow, formats }[entry][reader];
  const [within, beyond] = [make(most()), make(most() + 1)];
  expect(() => read(within)).not.toThrow();
  expect(() => read(beyond)).toThrow(pastLimit(limit));
});

describe.each([
  ['pickle', encodePickle, decodePickle],
  ['pyarrow', formats.encodePyarrow, formats.decodePyarrow],
])('the %s writer stops where its reader would', (_, write, read) => {
  test.each([
    ['numbers', 1.5],
    ['bytes', one],
    ['tuples', formats.pyTuple([1])],
    ['sets', new Set([formats.pyTuple([])])],
    ['dicts', new Map([['a', []]])],
    ['long ints', 2n ** 80n],
    ['tensors', index.tensor(one, [1, 1])],
    ['bool tensors', { dtype: 'bool', shape: [1], data: one }],
  ])('%s', (_, item) => {
    const files = Array.from({ length: 200 }, (_, count) => write(Array(count).fill(item)));
    lowerLimit('decodedValues', 150);
    const firstRefused = (attempt) =>
      files.findIndex((file, count) => {
        try {
          return !attempt(file, count);
        } catch (error) {
          expect(error).toEqual(pastLimit('decodedValues'));
          return true;
        }
      });
    const unread = firstRefused((file) => read(file));
    expect(unread).toBeGreaterThan(1);
    expect(firstRefused((_, count) => write(Array(count).fill(item)))).toBe(unread);
  });
});

test.each(['pickle', 'pyarrow'])("a dataset's keys weigh as text, in %s", async (values) => {
  lowerLimit('decodedValues', 104);
  const path = join(tempFolder(), 'data.lmdb');
  const writer = await createDataset(path, { values });
  for (let i = 0; i < 100; i++) await writer.add(i, `é${i}`);
  await writer.finish();
  expect(opened(path).keyOf(99)).toBe('é99');
});

test('jsonValues holds for the writer, and leaves strings out', () => {
  lowerLimit('jsonValues', 100);
  const meta = Array(100).fill('\\",[{\\');
  expect(index.decode(index.encode({}, { meta }).bytes).meta).toEqual(meta);
  expect(() => index.encode({}, { meta: [...meta, 0] })).toThrow(pastLimit('jsonValues'));
});

test.each([
  ['tensors', { x: Array(20).fill(one) }, undefined],
  ['names', { ['x'.repeat(3200)]: [] }, undefined],
  ['meta', {}, { a: Array(100).fill(0) }],
  ['text in meta', {}, ['x'.repeat(3200)]],
])('readArrow adds up the %s of all its rows', (_, input, meta) => {
  const rows = (count) => arrow.writeArrow(Array(count).fill(index.encode(input, { meta })));
  lowerLimit('decodedValues', 1000);
  expect(arrow.readArrow(rows(8))).toHaveLength(8);
  expect(() => arrow.readArrow(rows(9))).toThrow(pastLimit('decodedValues'));
});
