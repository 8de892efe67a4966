import { encode, permute, tensor } from 'tensorwire';
import { describe, expect, test } from 'vitest';
import { readRayRow, writeRayRow } from '../../src/formats/ray-table.js';
import { LIMITS } from '../../src/limits.js';
import { refusal } from '../support/errors.js';
import { lowerLimit } from '../support/limits.js';
import { assemble, call, dict, int, ints, list, named, pickled, str, tuple } from '../support/pickles.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';

const feature = (dtype, shape, offset) =>
  tuple(named(`torch.${dtype}`), call('torch.Size', ints(...shape)), int(offset));
const described = (features, total, theClass = named('batches._Metadata')) =>
  pickled(theClass, ')\x81', dict(str('features'), dict(features), str('total_buffer_size'), int(total)), 'b');

const flags = tensor(Uint8Array.of(1, 0, 1), [3], 'bool');
const ids = tensor(BigInt64Array.of(2n ** 53n + 1n, -(2n ** 63n)));
const FEATURES = [str('flags'), list(feature('bool', [3], 0)), str('ids'), list(feature('int64', [2], 3))];
const BUFFER = assemble(1, 0, 1, new Uint8Array(ids.data.buffer));
const NONE = new Uint8Array(0);

describe('reading', () => {
  test('bool[3] then int64[2]: only what is not aligned is copied', () => {
    const batch = readRayRow(described(FEATURES, 19), BUFFER);
    expect(batch.toObject()).toEqual({ flags: [flags], ids: [ids] });
    expect(batch.tensor('flags').data.buffer).toBe(BUFFER.buffer);
  });

  test('the copy option', () => {
    const read = (copy, buffer = BUFFER) => readRayRow(described(FEATURES, 19), buffer, { copy });
    expect(read('always').tensor('flags').data.buffer).not.toBe(BUFFER.buffer);
    expect(() => read('never')).toThrow(refusal('COPY_REQUIRED', /"ids"\[0].*offset 3/));
    expect(read('never', assemble(new Uint8Array(5), BUFFER).subarray(5)).tensor('ids')).toEqual(ids);
  });

  test('an empty tensor needs no copy, wherever it lies', () => {
    const metadata = described([str('a'), list(feature('float64', [0, 4], 0))], 0);
    expect(readRayRow(metadata, assemble(0, 0).subarray(1), { copy: 'never' }).tensor('a').shape).toEqual([0, 4]);
  });

  test('a class that is written out in full, cycles and all, is passed over', () => {
    const skeleton = [call('cloudpickle._make_skeleton_class', named('builtins.type'), str('_Metadata')), '\x94'];
    const theClass = [skeleton, call('cloudpickle._class_setstate', 'h\x00', dict(str('self'), 'h\x00')), '0'];
    expect(readRayRow(described(FEATURES, 19, theClass), BUFFER).tensor('ids')).toEqual(ids);
  });

  const one = (entry, total = 1) => described([str('a'), list(entry)], total);
  test.each([
    ['TRUNCATED', /describes 20 bytes, but _buffer has 19/, described(FEATURES, 20)],
    ['BAD_DATA', /"ids"\[0]: int64\[2] takes 16 bytes, but has 15/, described(FEATURES, 18)],
    ['BAD_DATA', /takes 1 bytes, but has 0/, one([feature('int8', [], 0), feature('int8', [], 0)])],
    ['BAD_DATA', /batch description; got a dict/, pickled(dict())],
    ['BAD_DATA', /batch description.*fractions.Fraction/, pickled(call('fractions.Fraction'))],
    ['BAD_DATA', /features of _metadata must be a dict; got nothing/, pickled(call('a.B'), dict(), 'b')],
    ['BAD_DATA', /name in _metadata must be text; got 1/, described([int(1), list()], 0)],
    ['BAD_DATA', /"a" occurs twice/, described([...FEATURES, str('a'), list(), str('a'), list()], 19)],
    ['BAD_DATA', /"a"\[0]: a dtype must be one of torch's/, one(tuple(str('int8'), ints(), int(0)))],
    ['BAD_DATA', /"a"\[0]: its offset/, one(feature('int8', [2], -1))],
    ['UNSUPPORTED', /"a"\[0]: the dtype "torch.complex32"/, one(feature('complex32', [], 0), 4)],
  ])('%s: %s', (code, message, metadata) => {
    expect(() => readRayRow(metadata, BUFFER)).toThrow(refusal(code, message));
  });

  test('shared references count towards the limits', () => {
    lowerLimit('tensors', 1000);
    lowerLimit('pickleGrowthBytes', 10_000);
    const repeated = (count, shape) => one([feature('int8', shape, 0), '\x94', 'h\x00'.repeat(count - 1)], 0);
    expect(readRayRow(repeated(LIMITS.tensors, [0]), NONE).list('a').length).toBe(LIMITS.tensors);
    expect(() => readRayRow(repeated(LIMITS.tensors + 1, [0]), NONE)).toThrow(
      refusal('LIMIT_EXCEEDED', /tensors limit/),
    );
    const wide = repeated(1000, Array(LIMITS.rank).fill(0));
    expect(() => readRayRow(wide, NONE)).toThrow(refusal('LIMIT_EXCEEDED', /pickleGrowthBytes/));
  });
});

describe('writing', () => {
  const roundTrip = (input) => {
    const { metadata, buffer } = writeRayRow(input);
    return readRayRow(metadata, buffer);
  };

  test('there is no padding', () => {
    expect(writeRayRow({ flags, ids }).buffer).toEqual(BUFFER);
  });

  test('seeded batches keep their names, order and shapes', () => {
    const random = seeded(1);
    const tensors = () => Array.from({ length: random.int(0, 3) }, () => random.tensor());
    for (let round = 0; round < 50; round++) {
      const batch = new Map(['z', '10', '2', '__proto__', '__metadata__', ''].map((name) => [name, tensors()]));
      expect(tagged(roundTrip(batch))).toEqual(tagged(batch));
      expect(tagged(roundTrip(encode(batch)))).toEqual(tagged(batch));
    }
  });

  test('a strided tensor is flattened at an odd offset', () => {
    const turned = permute(tensor(Int32Array.of(1, 2, 3, 4), [2, 2]), [1, 0]);
    expect(roundTrip({ flags, turned }).tensor('turned').data).toEqual(Int32Array.of(1, 3, 2, 4));
  });

  test("a batch with no data has the spare byte that Python's reader needs", () => {
    expect(writeRayRow({}).buffer).toEqual(Uint8Array.of(0));
    expect(roundTrip({ a: [] }).toObject()).toEqual({ a: [] });
  });

  test('a Batch with no padding is not copied; other input is', () => {
    using batch = encode({ ids, flags });
    const { buffer } = writeRayRow(batch);
    expect(buffer.buffer === batch.bytes.buffer).toBe(true);
    expect(buffer).toEqual(assemble(BUFFER.subarray(3), 1, 0, 1));
    expect(writeRayRow({ ids }).buffer.buffer).not.toBe(ids.data.buffer);
  });

  test('meta is refused, and the advice for leaving it out works', () => {
    using batch = encode({ ids }, { meta: null });
    expect(() => writeRayRow(batch)).toThrow(refusal('UNSUPPORTED', /no place for meta/));
    expect(roundTrip(new Map(batch)).tensor('ids')).toEqual(ids);
  });

  test('2 GiB is refused before any is allocated', () => {
    const huge = { data: Uint8Array.of(1), shape: [2 ** 31], strides: [0] };
    expect(() => writeRayRow({ huge })).toThrow(refusal('LIMIT_EXCEEDED', /messageBytes/));
  });
});
