// Files that a release wrote. Every later release must open them, so they are never written again.
import { readFileSync } from 'node:fs';
import { decode, encode } from 'tensorwire';
import { readBatches } from 'tensorwire/node';
import { expect, test } from 'vitest';
import { collect } from '../support/batches.js';
import { contentsOf, frozenEntries } from '../support/compressible.js';
import { DTYPES } from '../support/random.js';

const frozen = (name) => new URL(`../fixtures/frozen/message/${name}.arrows`, import.meta.url);

const everyDType = Object.entries(DTYPES).map(([dtype, [array]]) => {
  const data = array.from([1, 0], array.name.startsWith('Big') ? BigInt : Number);
  return [dtype, { dtype, shape: [dtype.startsWith('complex') ? 1 : 2], data }];
});
const oddShapes = [
  [
    'boxes',
    [
      { dtype: 'float32', shape: [1, 4], data: Float32Array.of(1, 2, 3, 4) },
      { dtype: 'float32', shape: [0, 4], data: Float32Array.of() },
    ],
  ],
  ['', { dtype: 'int64', shape: [], data: BigInt64Array.of(9007199254740993n) }],
  ['名前', []],
];
const meta = { step: 7, tags: ['é', null] };

test.each([
  ['v1-dtypes', everyDType, {}],
  ['v1-checksum', oddShapes, { meta, checksum: true }],
])('%s opens, and is what we write today', (name, entries, options) => {
  const bytes = readFileSync(frozen(name));
  const batch = decode(bytes);
  expect([[...batch], batch.meta]).toEqual([entries, options.meta]);
  expect(Buffer.from(encode(new Map(entries), options).bytes)).toEqual(bytes);
});

// A later coder may choose other frames, so these are only read.
test.each([
  ['v2-checksum', 'require'],
  ['v2-python', 'auto'],
])('%s opens', (name, checksum) => {
  const batch = decode(readFileSync(frozen(name)), { checksum });
  expect([contentsOf(batch), batch.meta]).toEqual([contentsOf(frozenEntries()), meta]);
});

test('v1-stream opens', async () => {
  const batches = await collect(readBatches(frozen('v1-stream'), { checksum: 'require' }));
  expect(batches.map((batch) => [[...batch], batch.meta])).toEqual([
    [everyDType, undefined],
    [oddShapes, meta],
  ]);
});
