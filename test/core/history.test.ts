// The core keeps builders, names and keys from earlier messages. None of that may show in a result.
import { allocate, createCodec, decode, encode, encodeBytes, permute, tensor } from 'tensorwire';
import { afterEach, expect, test, vi } from 'vitest';
import { partsOf } from '../../src/codec/parts.js';
import { referenceParts } from '../support/batches.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';

// Sets of these differ by one byte, or only in where the same text is cut.
const NAMES = ['', 'a', 'b', 'ab', 'ba', 'abc', 'abcd', 'abcde', 'abcdefgh', 'abcdefgi', 'a\0', 'é', '__proto__'];
const hex = (bytes) => Buffer.from(bytes).toString('hex');

function randomMessage(random, names) {
  const one = () => random.tensor(random.pick(['float32', 'int32', 'uint8', 'bool', 'complex128']));
  const value = () => (random.int(0, 4) ? one() : Array.from({ length: random.int(0, 2) }, one));
  const keys = Array.from({ length: random.int(0, 3) }, () => random.pick(NAMES));
  const record = Object.fromEntries(keys.map((key) => [key, random.pick([random.int(0, 999), random.pick(NAMES)])]));
  return { input: new Map(names.map((name) => [name, value()])), meta: random.pick([undefined, record, record]) };
}

/** Calls that fail halfway, or leave a builder in an unusual state. */
function disturb(random, { input, meta }) {
  const withLast = (value) => new Map([...input, [[...input.keys()].at(-1) ?? 'x', value]]);
  const deep = { dtype: 'uint8', shape: new Array(9).fill(1), data: Uint8Array.of(1, 2) };
  const damaged = encodeBytes(input, { meta });
  damaged[random.int(432, damaged.length - 1)] ^= 1 << random.int(0, 7);
  try {
    random.pick([
      () => encode(withLast(deep)),
      () => encode(withLast(permute(tensor(new Uint8Array(6), [2, 3]), [1, 0]))).release(),
      () => encode(input, { meta: { a: 1, b: Number.NaN } }),
      () => encode(input, { meta: 'x'.repeat(random.int(0, 9000)) }).release(),
      () => allocate(input).release(),
      () => decode(damaged),
    ])();
  } catch (error) {
    if (error.name !== 'TensorwireError') throw error;
  }
}

afterEach(() => vi.restoreAllMocks());

test.each([3, 40])('among %i kinds, a message is written and read the same whatever came before it', (kindCount) => {
  const random = seeded(kindCount);
  const nameSet = () => [...new Set(Array.from({ length: random.int(0, 3) }, () => random.pick(NAMES)))];
  const kinds = Array.from({ length: kindCount }, nameSet);
  const codec = createCodec();
  for (let round = 0; round < 1000; round++) {
    if (random.int(0, 3) === 0) disturb(random, randomMessage(random, random.pick(kinds)));
    const { input, meta } = randomMessage(random, random.pick(kinds));
    const expected = referenceParts(input, JSON.stringify(meta));
    const batch = codec.encode(input, { meta });
    const { table, payload } = partsOf(batch.bytes);
    expect([hex(table), hex(payload)]).toEqual([hex(expected.table), hex(expected.payload)]);
    expect(hex(batch.bytes)).toBe(hex(encodeBytes(input, { meta })));
    const received = decode(batch.bytes);
    expect([tagged(received), JSON.stringify(received.meta)]).toEqual([tagged(input), JSON.stringify(meta)]);
    batch.bytes.fill(0xee);
    batch.release();
  }
});

test('names that repeat are neither encoded nor decoded again, while lengths and meta change', () => {
  // Only text beyond ASCII goes to the coders, so a call of either shows a miss.
  const encodes = vi.spyOn(TextEncoder.prototype, 'encode');
  const decodes = vi.spyOn(TextDecoder.prototype, 'decode');
  const names = ['größe', 'höhe', 'länge', 'stärke'];
  const sendAll = (id) => {
    for (const name of names) {
      const received = decode(encodeBytes({ [name]: new Float32Array(id) }, { meta: { id: 10 ** id } }));
      expect([received.tensor(name).shape, received.meta]).toEqual([[id], { id: 10 ** id }]);
    }
    return [encodes.mock.calls.length, decodes.mock.calls.length];
  };
  const misses = sendAll(1);
  expect(Math.min(...misses)).toBeGreaterThanOrEqual(names.length);
  for (let id = 2; id < 10; id++) expect(sendAll(id)).toEqual(misses);
});

test('names that never repeat, or are very many, are read right', () => {
  for (const count of [1, 2, 17, 40_000, 40_000, 70_000]) {
    const names = Array.from({ length: count }, (_, i) => `layer.${i}.of.${count}`);
    expect([...decode(encodeBytes(new Map(names.map((name) => [name, []])))).keys()].join()).toBe(names.join());
  }
});

test('a list that changes its length while it is read is refused', () => {
  const list = [];
  list.push({
    shape: [1],
    get data() {
      list.length = 1;
      return Uint8Array.of(1);
    },
  });
  list.push(Uint8Array.of(2));
  expect(() => encode({ list })).toThrow(/changed its length/);
});
