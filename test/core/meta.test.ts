import fc from 'fast-check';
import { decode, encode, encodeBytes } from 'tensorwire';
import { expect, test } from 'vitest';
import { parseMeta } from '../../src/codec/meta.js';
import { stringifyMeta } from '../../src/codec/meta-text.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';

test('meta is written as JSON.stringify writes it, and comes back equal', () => {
  const text = fc.oneof(fc.string({ unit: 'binary', maxLength: 80 }), fc.string({ maxLength: 80, size: 'max' }));
  const value = fc.oneof(fc.jsonValue(), fc.dictionary(text, fc.oneof(text, fc.maxSafeNat(), fc.nat())));
  const property = fc.property(value, (given) => {
    const expected = JSON.stringify(given);
    const meta = JSON.parse(expected);
    expect(stringifyMeta(meta)).toBe(expected);
    expect(JSON.stringify(decode(encodeBytes({}, { meta })).meta)).toBe(expected);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test('any text near a flat record is read as JSON.parse reads it, or refused as it refuses', () => {
  const random = seeded(1);
  const keys = ['"a"', '"id"', '""', '"__proto__"', '"toString"', '"7"', '"\\u0061"', '"é"'];
  const values = [
    '0',
    '7',
    '007',
    '-1',
    '1.5',
    '1e3',
    '999999999999999',
    '9007199254740993',
    '"x"',
    '"\\n"',
    '"é"',
    '""',
  ];
  const outcome = (read) => {
    try {
      return Object.entries(read());
    } catch {
      return 'refused';
    }
  };
  for (let round = 0; round < 5000; round++) {
    const members = Array.from({ length: random.int(0, 3) }, () => `${random.pick(keys)}:${random.pick(values)}`);
    const chars = [...`{${members}}`];
    if (round % 2) chars.splice(random.int(1, chars.length - 1), random.int(0, 1), random.pick([...'{}",:0 \n\\', '']));
    const text = chars.join('');
    // What follows the text in memory must not count.
    const bytes = Buffer.from(`${text}1"}`);
    expect([text, outcome(() => parseMeta(bytes, 0, bytes.length - 3))]).toEqual([
      text,
      outcome(() => JSON.parse(text)),
    ]);
  }
});

test('only own members are written, and only of plain objects', () => {
  const bare = Object.assign(Object.create(Object.assign(Object.create(null), { inherited: 1 })), { own: 2 });
  expect(stringifyMeta({ absent: undefined, bare })).toBe('{"bare":{"own":2}}');
  for (const item of [Object.create({ a: 1 }), new (class {})(), Symbol('s'), new Array(1)]) {
    expect(() => stringifyMeta({ deep: [{ fine: [[1]] }, item] })).toThrow(
      refusal('INVALID_ARGUMENT', /meta\["deep"\]\[1\]/),
    );
  }
});

test('meta of too many values is refused at the first one past the limit, before it fills the heap', () => {
  const meta = new Array(5e6).fill(1);
  // A writer that gets this far has not stopped at the limit.
  meta[4.5e6] = Number.NaN;
  expect(() => encode({}, { meta })).toThrow(refusal('LIMIT_EXCEEDED', /jsonValues/));
});
