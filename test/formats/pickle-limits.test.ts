import { expect, test } from 'vitest';
import { LIMITS } from '../../src/limits.js';
import { decodePickle, encodePickle } from '../../src/pickle/index.js';
import { refusal } from '../support/errors.js';
import { lowerLimit } from '../support/limits.js';
import { bytes, call, ints, list, pickled, str, u32 } from '../support/pickles.js';

const past = (limit) => refusal('LIMIT_EXCEEDED', new RegExp(`the ${limit} limit`));
const nested = (depth) => (depth === 0 ? null : [nested(depth - 1)]);

test('nesting', () => {
  const tuples = (depth) => pickled('N', '\x85'.repeat(depth));
  expect(decodePickle(tuples(LIMITS.nesting))).toEqual(nested(LIMITS.nesting));
  expect(() => decodePickle(tuples(LIMITS.nesting + 1))).toThrow(past('nesting'));
  expect(() => decodePickle(tuples(100_000))).toThrow(past('nesting'));
  expect(decodePickle(encodePickle(nested(LIMITS.nesting)))).toEqual(nested(LIMITS.nesting));
  expect(() => encodePickle(nested(LIMITS.nesting + 1))).toThrow(past('nesting'));
});

test('nesting counts the depth of a shared value at each place where it occurs', () => {
  const twice = (depth) => pickled('N', '\x85'.repeat(60), '\x94h\x00', '\x85'.repeat(depth - 61), '\x86');
  expect(decodePickle(twice(LIMITS.nesting))).toEqual([nested(60), nested(LIMITS.nesting - 1)]);
  expect(() => decodePickle(twice(LIMITS.nesting + 1))).toThrow(past('nesting'));
});

test('a value that contains itself is not written', () => {
  const loop = {};
  Object.assign(loop, { left: loop, right: loop });
  expect(() => encodePickle(loop)).toThrow(refusal('LIMIT_EXCEEDED', /may contain itself/));
});

test('integerBytes', () => {
  const least = -(1n << BigInt(LIMITS.integerBytes * 8 - 1));
  expect(decodePickle(encodePickle(least)) === least).toBe(true);
  expect(() => encodePickle(least - 1n)).toThrow(past('integerBytes'));
  const longer = pickled('\x8b', u32(LIMITS.integerBytes + 1), new Uint8Array(LIMITS.integerBytes + 1));
  expect(() => decodePickle(longer)).toThrow(past('integerBytes'));
});

test('decodedValues counts what is popped, and memo entries that are out of order', () => {
  lowerLimit('decodedValues', 1000);
  const nones = (count) => pickled('N', '0N'.repeat(count - 1));
  expect(decodePickle(nones(1000))).toBe(null);
  expect(() => decodePickle(nones(1001))).toThrow(past('decodedValues'));
  const memoized = (count) =>
    pickled(
      'N',
      Array.from({ length: count }, (_, i) => ['r', u32(i + 1)]),
    );
  expect(decodePickle(memoized(999))).toBe(null);
  expect(() => decodePickle(memoized(1000))).toThrow(past('decodedValues'));
});

test('decodedValues counts a shared value at each place where it occurs, and each copy of bytes', () => {
  lowerLimit('decodedValues', 1002);
  const shared = (count) => pickled(list(list('N'.repeat(97)), '\x94', 'h\x00'.repeat(count - 1)));
  expect(decodePickle(shared(10))).toHaveLength(10);
  expect(() => decodePickle(shared(11))).toThrow(past('decodedValues'));
  const recalled = pickled(list(bytes('a'), '\x94', 'h\x00'.repeat(200)));
  expect(decodePickle(recalled)).toHaveLength(201);
  expect(() => decodePickle(recalled, { copy: 'always' })).toThrow(past('decodedValues'));
});

test('a long list that holds a set of itself is not copied at every level', () => {
  lowerLimit('decodedValues', 1500);
  const loop = pickled(']\x94(', call('builtins.set', 'h\x00'), 'N'.repeat(1000), 'e');
  expect(() => decodePickle(loop)).toThrow(past('decodedValues'));
});

test('pickleMemo', () => {
  const at = (index) => pickled('K\x07r', u32(index), '0j', u32(index));
  expect(decodePickle(at(LIMITS.pickleMemo - 1))).toBe(7);
  expect(() => decodePickle(at(LIMITS.pickleMemo))).toThrow(past('pickleMemo'));
});

test('pickleGrowthRatio and pickleGrowthBytes, to the byte', () => {
  const count = 64;
  const repeated = (length) => pickled(list(bytes(new Uint8Array(length)), '\x94', 'h\x00'.repeat(count - 1)));
  // The list and each item weigh 8, and each item its length too.
  const allowed = LIMITS.pickleGrowthBytes + LIMITS.pickleGrowthRatio * repeated(0).length - 8 * (count + 1);
  const longest = Math.floor(allowed / (count - LIMITS.pickleGrowthRatio));
  expect(decodePickle(repeated(longest))).toHaveLength(count);
  expect(() => decodePickle(repeated(longest + 1))).toThrow(past('pickleGrowthBytes'));
});

test.each([
  ['a long text', list(str('a'.repeat(10_000)), '\x94', 'h\x00'.repeat(10_000))],
  ['a long int', list('\x8b', u32(60_000), '\x01'.repeat(60_000), '\x94', 'h\x00'.repeat(2000))],
  [
    'one list made into many sets',
    [list('N'.repeat(10_000)), '\x940', list(Array(1000).fill(call('builtins.set', 'h\x00')))],
  ],
  [
    'one buffer made into many arrays',
    [
      bytes(new Uint8Array(2 ** 20)),
      '\x940',
      list(Array(200).fill(call('numpy.ndarray', ints(1), str('u1'), 'h\x00'))),
    ],
  ],
])('%s cannot blow up', (_, body) => {
  expect(() => decodePickle(pickled(body))).toThrow(past('pickleGrowthBytes'));
});

test('a tuple that doubles 60 times cannot blow up', () => {
  const doublings = Array.from({ length: 60 }, (_, level) => ['\x94h', level, '\x86']);
  expect(() => decodePickle(pickled('N', doublings))).toThrow(past('decodedValues'));
});

test('rank, and huge shapes with a zero axis', () => {
  const empty = (...shape) => pickled(call('numpy.ndarray', ints(...shape), str('u1'), bytes('')));
  expect(decodePickle(empty(...Array(LIMITS.rank).fill(0))).shape).toHaveLength(LIMITS.rank);
  expect(() => decodePickle(empty(...Array(LIMITS.rank + 1).fill(0)))).toThrow(past('rank'));
  expect(decodePickle(empty(0, 2 ** 26, 2 ** 26)).data).toHaveLength(0);
  expect(() => decodePickle(empty(0, 2 ** 26, 2 ** 27))).toThrow(past('elements'));
});
