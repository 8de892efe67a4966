import { cast, decode, encode, fromArray, fromBytes, permute, tensor, toArray } from 'tensorwire';
import { describe, expect, test } from 'vitest';
import { pastLimit, refusal } from '../support/errors.js';
import { DTYPES, seeded } from '../support/random.js';
import { bytesOf } from './reference.js';
import { REAL_DTYPES, valuesOf } from './reference-cast.js';

const invalid = (message) => refusal('INVALID_ARGUMENT', message);

test.each(REAL_DTYPES)('toArray gives the values of %s, and fromArray takes them back', (dtype) => {
  for (let seed = 0; seed < 20; seed++) {
    const random = seeded(seed);
    const shape = random.shape(3, 4).map((length) => length + 1);
    const original = random.tensor(dtype, shape);
    const nested = toArray(original);
    const inJavaScript = dtype === 'bool' ? Boolean : /int64/.test(dtype) ? BigInt : Number;
    expect([nested].flat(4)).toEqual(valuesOf(original).map(inJavaScript));
    const back = fromArray(nested, dtype);
    expect([back.dtype, back.shape, valuesOf(back)]).toEqual([dtype, shape, valuesOf(original)]);
    expect(back.data).toBeInstanceOf(DTYPES[dtype][0]);
  }
});

test('toArray nests views, recipes, complex numbers and empty tensors', () => {
  const matrix = tensor(Int8Array.of(1, 2, 3, 4, 5, 6), [2, 3]);
  expect(JSON.stringify(toArray(permute(matrix, [1, 0])))).toBe('[[1,4],[2,5],[3,6]]');
  expect(JSON.stringify(toArray(cast(matrix, 'float16', { scale: 0.5 })))).toBe('[[0.5,1,1.5],[2,2.5,3]]');
  expect(JSON.stringify(toArray(tensor(Float32Array.of(1, 2, 3, 4), [2], 'complex64')))).toBe('[[1,2],[3,4]]');
  expect(toArray(tensor(new Int8Array(0), [2, 0, 3]))).toEqual([[], []]);
  expect(() => toArray(tensor(new Int8Array(0), [2 ** 40, 0]))).toThrow(pastLimit('decodedValues'));
});

describe('fromArray', () => {
  test.each([
    [[-1, 2 ** 53 - 1, -(2 ** 40), true], 'int64', [4], [-1n, 2n ** 53n - 1n, -(2n ** 40n), 1n]],
    [[Float32Array.of(1, 2), [3n, false]], 'uint8', [2, 2], [1, 2, 3, 0]],
    [[0.499994, 65519, -Infinity], 'float16', [3], [0x3800, 0x7bff, 0xfc00]],
    [[464], 'float8_e4m3fn', [1], [0x7e]],
    [[3.396177529230459e38], 'bfloat16', [1], [0x7f7f]],
    [[3.4028235677973362e38, 2n], 'float32', [2], [3.4028234663852886e38, 2]],
    [[[1, 2]], 'complex128', [1], [1, 2]],
    [[], 'complex64', [0], []],
    [[[], []], 'bool', [2, 0], []],
    [7, 'int16', [], [7]],
  ])('%s as %s', (nested, dtype, shape, items) => {
    const made = fromArray(nested, dtype);
    expect([made.shape, [...made.data]]).toEqual([shape, items]);
  });

  test.each([
    ['uint8', 256],
    ['uint32', -1],
    ['int8', 128n],
    ['int32', 0.5],
    ['int32', Number.NaN],
    ['int16', '1'],
    ['bool', 2],
    ['int64', 2n ** 63n],
    ['int64', 2 ** 53],
    ['int64', null],
    ['uint64', -1],
    ['uint64', -1n],
    ['float16', 65520],
    ['bfloat16', 2 ** 128 - 2 ** 119],
    ['float8_e5m2', -61440],
    ['float8_e4m3fn', 464.1],
    ['float8_e4m3fn', Infinity],
    ['float32', 2 ** 128 - 2 ** 103],
    ['float64', 2n ** 1024n],
    ['float64', undefined],
  ])('%s cannot hold %s', (dtype, value) => {
    const nested = [0, 1].map((row) => [0, 1, row ? value : 0]);
    expect(() => fromArray(nested, dtype)).toThrow(invalid(new RegExp(`^${dtype} cannot hold .*index \\[1, 2]`)));
  });

  test.each([
    ['[[1,2],[3]]', /index \[1] has length 1, but \[0] has length 2/],
    ['[[[1],[2]],[[3],4]]', /index \[1, 1] is 4/],
    ['[1,[2]]', /nests deeper at index \[1]/],
  ])('%s is ragged', (text, message) => expect(() => fromArray(JSON.parse(text), 'int8')).toThrow(invalid(message)));

  test('refuses a loop, a lone half of a complex number and a missing dtype', () => {
    const loop = [];
    loop.push(loop);
    expect(() => fromArray(loop, 'int8')).toThrow(pastLimit('rank'));
    expect(() => fromArray([1, 2, 3], 'complex64')).toThrow(invalid(/\[real, imaginary]/));
    expect(() => fromArray([1])).toThrow(invalid(/dtype undefined/));
  });
});

test('fromBytes is a view on aligned bytes and a copy of others', () => {
  const bytes = Uint8Array.of(0, 0x3c, 0, 0xc0, 0x3c);
  const aligned = fromBytes(bytes.subarray(0, 4), [2], 'float16');
  expect(toArray(aligned)).toEqual([1, -2]);
  expect(aligned.data.buffer).toBe(bytes.buffer);
  expect([...bytesOf(fromBytes(bytes.subarray(1), [], 'int32').data)]).toEqual([0x3c, 0, 0xc0, 0x3c]);
  expect(() => fromBytes(bytes.buffer, [2], 'float16')).toThrow(invalid(/takes 4 bytes; got 5/));
  expect(() => fromBytes([1], [1], 'uint8')).toThrow(invalid(/^bytes must be/));
});

test('errors point to the function that takes the value', () => {
  expect(() => tensor(new Uint8Array(4), [2], 'float16')).toThrow(invalid(/fromBytes\(\)/));
  expect(() => tensor(new ArrayBuffer(4))).toThrow(invalid(/fromBytes\(\)/));
  expect(() => tensor([1, 2])).toThrow(invalid(/fromArray\(\)/));
  expect(() => encode({ ids: [1, 2] })).toThrow(invalid(/fromArray\(\)/));
});

test('tensor and list check the dtype that they are given', () => {
  const batch = decode(encode({ one: Int8Array.of(1), many: [Int8Array.of(2), Uint8Array.of(3)] }).copyBytes());
  expect(batch.tensor('one', 'int8').data).toEqual(Int8Array.of(1));
  expect(batch.list('one', 'int8')).toEqual(['one'].map(batch.tensor, batch));
  expect(() => batch.tensor('one', 'int64')).toThrow(refusal('BAD_DATA', /^"one" is int8, but int64 was expected/));
  expect(() => batch.list('many', 'int8')).toThrow(refusal('BAD_DATA', /^"many"\[1] is uint8/));
  expect(() => batch.tensor('one', 'long')).toThrow(invalid(/unknown dtype "long"/));
});
