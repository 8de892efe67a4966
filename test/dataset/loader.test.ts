import { setTimeout as sleep } from 'node:timers/promises';
import { cast, createCodec, encode, permute, tensor } from 'tensorwire';
import { loadBatches } from 'tensorwire/dataset';
import { pyTuple } from 'tensorwire/formats';
import { describe, expect, test, vi } from 'vitest';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { datasetFile, opened } from './support.js';

const numbers = (length) => ({ length, get: vi.fn((id) => ({ id })) });
const listed = (records) => ({ length: records.length, get: (index) => records[index] });
const range = (length) => Array.from({ length }, (_, i) => i);

async function all(loader) {
  const batches = [];
  for await (const batch of loader) batches.push(batch);
  return batches;
}

const ids = async (length, options) => (await all(loadBatches(numbers(length), options))).map(({ meta }) => meta.id);
const one = async (records, options) => (await all(loadBatches(listed(records), { batchSize: 99, ...options })))[0];

describe('order', () => {
  test('ranks share no record and together have all; with dropLast, equal counts of full batches', async () => {
    const random = seeded(3);
    for (let round = 0; round < 60; round++) {
      const [length, worldSize, batchSize] = [random.int(0, 40), random.int(1, 5), random.int(1, 6)];
      const options = { worldSize, batchSize, shuffle: round % 2 === 0, seed: round, prefetch: random.int(0, 3) };
      const ofRanks = (more) => Promise.all(range(worldSize).map((rank) => ids(length, { ...options, rank, ...more })));
      const whole = await ofRanks({});
      expect(whole.flat(2).sort((a, b) => a - b)).toEqual(range(length));
      whole.forEach((steps, rank) => {
        expect(loadBatches(numbers(length), { ...options, rank }).length).toBe(steps.length);
      });
      const steps = Math.floor(length / (worldSize * batchSize));
      const dropped = await ofRanks({ dropLast: true });
      expect(dropped).toEqual(whole.map((batches) => batches.slice(0, steps)));
      expect(dropped.flat(2)).toHaveLength(steps * worldSize * batchSize);
      expect(await ofRanks({ startStep: 2 })).toEqual(whole.map((batches) => batches.slice(2)));
    }
  });

  test('is frozen, and differs by seed and epoch', async () => {
    const order = async (options) => (await ids(10, { batchSize: 10, shuffle: true, ...options }))[0];
    expect(await order({ shuffle: false })).toEqual(range(10));
    expect(await order({ seed: 1, epoch: 2 })).toEqual([7, 3, 2, 6, 5, 8, 4, 9, 0, 1]);
    const others = [{}, { seed: 1 }, { epoch: 1 }, { seed: 2 ** 32 }, { epoch: 2 ** 32 }, { seed: 2, epoch: 1 }];
    expect(new Set((await Promise.all(others.map(order))).map(String)).size).toBe(others.length);
  });

  test('makes every permutation about equally often', async () => {
    const counts = new Map();
    for (let epoch = 0; epoch < 1200; epoch++) {
      const order = String(await ids(3, { batchSize: 3, shuffle: true, epoch }));
      counts.set(order, (counts.get(order) ?? 0) + 1);
    }
    expect([...counts.values()].filter((count) => count > 160 && count < 240)).toHaveLength(6);
  });

  test('startStep reads nothing of the steps before it, and a loader can run again', async () => {
    const dataset = numbers(6);
    const loader = loadBatches(dataset, { batchSize: 2, startStep: 2 });
    expect([loader.length, (await all(loader)).length, (await all(loader)).length]).toEqual([1, 1, 1]);
    expect(dataset.get.mock.calls.flat()).toEqual([4, 5, 4, 5]);
  });
});

describe('collation', () => {
  test.each(['pyarrow', 'pickle', 'native'])('of %s records gives the same batch', async (values) => {
    const records = [
      { img: Uint8Array.of(1, 2), ids: Int32Array.of(7), id: 2n ** 60n, sents: ['a', 'b'], score: Number.NaN },
      { img: Uint8Array.of(3, 4), ids: Int32Array.of(8, 9), id: 5, sents: [], score: null },
    ];
    const dataset = opened(await datasetFile(records, values));
    const [batch] = await all(loadBatches(dataset, { batchSize: 2, collate: { ids: { pad: -1 } } }));
    expect(batch.toObject()).toEqual({
      img: records.map(({ img }) => ({ dtype: 'uint8', shape: [2], data: img })),
      ids: { dtype: 'int32', shape: [2, 2], data: Int32Array.of(7, -1, 8, 9) },
    });
    expect(batch.meta).toEqual({ id: ['1152921504606846976', 5], sents: [['a', 'b'], []], score: ['NaN', null] });
  });

  test('a batch of one record is still a list', async () => {
    expect((await one([{ img: Uint8Array.of(1) }])).get('img')).toHaveLength(1);
  });

  test('map may be asynchronous, and may give recipes', async () => {
    const map = async (bytes, index) => {
      await sleep(4 - 4 * index);
      return { pixels: cast(permute(tensor(bytes, [2, 2]), [1, 0]), 'float32', { scale: 0.5 }), index };
    };
    const batch = await one([Uint8Array.of(1, 2, 3, 4), Uint8Array.of(5, 6, 7, 8)], {
      map,
      collate: { pixels: 'stack' },
    });
    const data = Float32Array.of(0.5, 1.5, 1, 2, 2.5, 3.5, 3, 4);
    expect([batch.get('pixels'), batch.meta]).toEqual([
      { dtype: 'float32', shape: [2, 2, 2], data },
      { index: [0, 1] },
    ]);
  });

  test('the fields of a tuple are named by place, and a bare value is "value"', async () => {
    const batch = await one([pyTuple([Uint8Array.of(1), 5])]);
    expect([[...batch.keys()], batch.meta]).toEqual([['0'], { 1: [5] }]);
    expect((await one(['a', 'b'])).meta).toEqual({ value: ['a', 'b'] });
  });

  test('lists of tensors are joined, with their lengths in meta', async () => {
    const [a, b] = [Int8Array.of(1), Int8Array.of(2)];
    const batch = await one([{ boxes: [] }, { boxes: [a, b] }, { boxes: [a] }]);
    expect([batch.list('boxes').map(({ data }) => data), batch.meta]).toEqual([[a, b, a], { boxes: [0, 2, 1] }]);
    const none = await one([{ boxes: [] }], { collate: { boxes: 'list' } });
    expect([none.get('boxes'), none.meta]).toEqual([[], { boxes: [0] }]);
  });

  test('a native message keeps a tensor and a member of meta that share a name', async () => {
    const batch = await one([encode({ x: Int8Array.of(1) }, { meta: { x: 'metres' } })]);
    expect([batch.list('x').length, batch.meta]).toEqual([1, { x: ['metres'] }]);
    expect((await one([encode({}, { meta: 4 })])).meta).toEqual({ meta: [4] });
  });

  const [short, long] = [Uint8Array.of(1), Uint8Array.of(1, 2)];
  test.each([
    [[{ a: short }, { a: long }], { a: 'stack' }, /^step 0: field "a": member 1 .* give \{ pad }/],
    [[{ a: short }, {}], {}, /field "a": .* record 1 lacks it/],
    [[{}, { a: 1 }], {}, /field "a": .* record 0 lacks it/],
    [[{ a: short }], { b: 'stack' }, /field "b": .* record 0 lacks it/],
    [[{ a: short }, { a: null }], {}, /record 1 has null/],
    [[{ a: 3 }], { a: 'stack' }, /record 0 has 3; make it a tensor in map/],
    [[{ a: short }, { a: [short] }], {}, /record 1 has a list/],
    [[{ a: [short] }], { a: 'stack' }, /record 0 has a list/],
    [[{ a: undefined }], {}, /^record 0: field "a"/],
  ])('refuses records that do not fit: %#', async (records, collate, message) => {
    await expect(one(records, { collate })).rejects.toThrow(refusal('INVALID_ARGUMENT', message));
  });
});

describe('prefetch', () => {
  test.each([0, 3])('reads %i batches ahead, and releases them when the loop ends early', async (prefetch) => {
    const codec = createCodec();
    const dataset = numbers(100);
    for await (const batch of loadBatches(dataset, { prefetch, codec })) {
      await vi.waitFor(() => expect(dataset.get).toHaveBeenCalledTimes(1 + prefetch));
      batch.release();
      break;
    }
    await sleep(5);
    expect(dataset.get).toHaveBeenCalledTimes(1 + prefetch);
    expect(codec.stats()).toMatchObject({ pooled: 1 + prefetch, usedBytes: 0 });
  });

  test('a failure comes at its own step', async () => {
    const seen = [];
    const map = (record, index) => (index < 2 ? record : Promise.reject(new Error(`bad ${index}`)));
    const run = async () => {
      for await (const batch of loadBatches(numbers(9), { map, prefetch: 5 })) seen.push(...batch.meta.id);
    };
    await expect(run()).rejects.toThrow('bad 2');
    expect(seen).toEqual([0, 1]);
  });

  test('an abort does not wait for a map that hangs', async () => {
    const controller = new AbortController();
    const map = () => new Promise(() => controller.abort('stop'));
    await expect(all(loadBatches(numbers(9), { map, signal: controller.signal }))).rejects.toBe('stop');
  });
});

test.each([
  { batchSize: 0 },
  { rank: 1 },
  { worldSize: 1.5 },
  { seed: -1 },
  { map: 'x' },
  { collate: 'stack' },
  { collate: { a: 'pad' } },
  { collate: { a: null } },
])('%j is refused at the call', (options) => {
  expect(() => loadBatches(numbers(1), options)).toThrow(refusal('INVALID_ARGUMENT', Object.keys(options)[0]));
});

test('a path is not a dataset', () => {
  expect(() => loadBatches(7)).toThrow(refusal('INVALID_ARGUMENT', /open dataset/));
});

test('a field may be { data, shape }, as any other input of a batch may', async () => {
  const square = { data: Int8Array.of(1, 2, 3, 4), shape: [2, 2] };
  const dataset = { length: 1, get: () => ({ one: square, many: [square, square] }) };
  const { value: batch } = await loadBatches(dataset)[Symbol.asyncIterator]().next();
  const expected = { dtype: 'int8', ...square };
  expect(batch.toObject()).toEqual({ one: [expected], many: [expected, expected] });
});
