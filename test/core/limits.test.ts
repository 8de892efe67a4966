import { allocate, createCodec, decode, encode, tensor } from 'tensorwire';
import { expect, test } from 'vitest';
import { arrowRows } from '../support/arrow-rows.js';
import { referenceParts } from '../support/batches.js';
import { refusal } from '../support/errors.js';

const past = (limit) => refusal('LIMIT_EXCEEDED', new RegExp(`${limit} limit`));
const one = Uint8Array.of(1);
const nested = (depth) => JSON.parse(`${'['.repeat(depth)}${']'.repeat(depth)}`);

test('rank', () => {
  const ofRank = (rank) => ({ x: { dtype: 'uint8', shape: new Array(rank).fill(1), data: one } });
  expect(decode(encode(ofRank(64)).bytes).tensor('x').shape).toHaveLength(64);
  expect(() => encode(ofRank(65))).toThrow(past('rank'));
});

test('elements, beside a zero axis', () => {
  const empty = (...shape) => ({ dtype: 'uint8', shape, data: new Uint8Array(0) });
  const widest = empty(2 ** 53 - 1, 0);
  expect(decode(encode({ widest }).bytes).tensor('widest')).toEqual(widest);
  for (const x of [empty(2 ** 27, 0, 2 ** 26), empty(2 ** 32, 2 ** 32, 0)]) {
    expect(() => encode({ x })).toThrow(past('elements'));
    expect(() => decode(arrowRows([referenceParts(new Map([['x', x]]))]))).toThrow(past('elements'));
  }
});

test('messageBytes', () => {
  // The head takes 576 bytes and the end marker 8. Memory that is not touched costs nothing.
  const codec = createCodec({ maxPoolBytes: 3 * 2 ** 30 });
  const ofBytes = (length) => codec.allocate({ x: { dtype: 'uint8', shape: [length] } }, { zero: false });
  const largest = 2 ** 31 - 640;
  const batch = ofBytes(largest);
  batch.tensor('x').data[largest - 1] = 5;
  expect(decode(batch.bytes).tensor('x').data.at(-1)).toBe(5);
  expect(codec.stats().pooled).toBe(1);
  expect(() => ofBytes(largest + 1)).toThrow(past('messageBytes'));
  const repeated = { data: Float64Array.of(1), shape: [2 ** 29], strides: [0] };
  expect(() => codec.encode({ repeated })).toThrow(past('messageBytes'));
  expect(() => allocate({ x: new Array(5).fill({ dtype: 'uint8', shape: [2 ** 30] }) })).toThrow(past('messageBytes'));
});

test('tensors', () => {
  const list = new Array(2 ** 20).fill(tensor(one));
  const { bytes } = encode({ list });
  expect(decode(bytes).list('list')).toHaveLength(2 ** 20);
  expect(() => encode({ list, one })).toThrow(past('tensors'));

  const count = 2 ** 20 + 1;
  const table = Buffer.alloc(56 + count * 8);
  table.write('TWIR\x01');
  table.writeUInt32LE(count, 32);
  expect(() => decode(arrowRows([{ table, payload: one.subarray(1) }]))).toThrow(past('tensors'));
});

test('headerBytes', () => {
  const text = 'x'.repeat(100_000_000 - 58);
  expect(decode(encode({}, { meta: text }).bytes).meta.length).toBe(text.length);
  expect(() => encode({}, { meta: `${text}x` })).toThrow(past('headerBytes'));
  expect(() => decode(arrowRows([{ table: Buffer.alloc(100_000_001), payload: one }]))).toThrow(past('headerBytes'));
});

test('nesting', () => {
  expect(decode(encode({}, { meta: nested(100) }).bytes).meta).toEqual(nested(100));
  expect(() => encode({}, { meta: nested(101) })).toThrow(past('nesting'));
  expect(() => decode(arrowRows([referenceParts(new Map(), JSON.stringify(nested(101)))]))).toThrow(past('nesting'));
  const cycle = {};
  cycle.self = cycle;
  expect(() => encode({}, { meta: cycle })).toThrow(past('nesting'));
});
