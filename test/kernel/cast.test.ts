import { cast, contiguous, permute, slice, stack, tensor } from 'tensorwire';
import { describe, expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { DTYPES, seeded } from '../support/random.js';
import { MEMORIES, movedTo, written } from './reference.js';
import { castValues, REAL_DTYPES, valuesOf } from './reference-cast.js';

const dataOf = (input, dtype, options) => [...contiguous(cast(input, dtype, options)).data];

/** Random bits, then values at and beside each power of two, where ranges end and ties lie. */
function samples(random, dtype) {
  const { data } = random.tensor(dtype, [dtype === 'bool' ? 21 : 701]);
  if (DTYPES[dtype][1] < 4) return data;
  for (let i = 100; i < data.length; i++) {
    const sign = random.pick([1, -1]);
    if (dtype.startsWith('float')) {
      const power = random.pick([7, 8, 15, 16, 31, 32, 63, 64, random.int(-30, 20), random.int(-140, 128)]);
      const nudge =
        random.pick([0, 2 ** -3, 2 ** -4, 2 ** -8, 2 ** -11, 2 ** -24]) +
        random.int(-1, 1) * 2 ** -random.pick([23, 50]);
      data[i] = sign * 2 ** power * (1 + nudge);
    } else {
      const power = 1n << BigInt(random.int(0, 64));
      const value =
        BigInt(sign) * (power + (power >> random.pick([99n, 8n, 11n, 24n, 53n])) + BigInt(random.int(-1, 1)));
      data[i] = dtype.endsWith('64') ? value : Number(BigInt.asIntN(32, value));
    }
  }
  if (dtype.startsWith('float')) data.set([Number.NaN, 1 / 0, -1 / 0, 0, -0, -0.9, 255.9, -128.9]);
  return data;
}

function valuesWritten(input, memory, misalignment) {
  return valuesOf({
    dtype: input.dtype,
    data: new DTYPES[input.dtype][0](written(input, memory, misalignment).buffer),
  });
}

describe.each(REAL_DTYPES)('casts from %s match exact arithmetic', (from) => {
  test.each(REAL_DTYPES)('to %s', (to) => {
    const random = seeded(REAL_DTYPES.indexOf(from) * 20 + REAL_DTYPES.indexOf(to));
    const data = samples(random, from);
    const values = valuesOf({ dtype: from, data });
    const perElement = { scale: Array.from(data, (_, i) => (i - 50) / 64), bias: 0.3, axis: 0 };
    for (const arithmetic of [{}, { scale: 1 / 3 }, { scale: -2.5, bias: 0.1 }, perElement]) {
      for (const overflow of to.includes('int') ? ['clamp', 'wrap'] : ['error']) {
        const options = { ...arithmetic, overflow };
        const source = tensor(movedTo(random.pick(MEMORIES), data), undefined, from);
        const actual = valuesWritten(cast(source, to, options), random.pick(MEMORIES), random.int(0, 3));
        const expected = castValues(from, source.shape, values, to, options);
        const wrong = expected.findIndex((value, i) => !Object.is(value, actual[i]));
        expect(wrong, `${values[wrong]} gave ${actual[wrong]}, not ${expected[wrong]}, under ${overflow}`).toBe(-1);
      }
    }
  });

  test('each value that does not fit is refused, and no other', () => {
    const random = seeded(7);
    const data = samples(random, from);
    for (const to of REAL_DTYPES.filter((dtype) => dtype.includes('int'))) {
      const expected = castValues(from, [data.length], valuesOf({ dtype: from, data }), to);
      const fitting = tensor(
        data.filter((_, i) => expected[i] !== undefined),
        undefined,
        from,
      );
      expect(valuesOf(contiguous(cast(fitting, to)))).toEqual(expected.filter((value) => value !== undefined));
      for (const misfit of data.filter((_, i) => expected[i] === undefined && (i < 8 || i % 16 === 0))) {
        const zeros = tensor(new DTYPES[from][0](11), undefined, from);
        const at = random.int(0, 10);
        zeros.data[at] = misfit;
        expect(() => contiguous(cast(zeros, to))).toThrow(refusal('CAST_OVERFLOW', new RegExp(`index \\[${at}]`)));
      }
    }
  });
});

test('doubles round to float16 once, not twice', () => {
  const doubles = Float64Array.of(0.499994, 2 ** -25, 2 ** -25 * (1 + 2 ** -52), 65519, 65520);
  expect(dataOf(doubles, 'float16')).toEqual([0x3800, 0x0000, 0x0001, 0x7bff, 0x7c00]);
});

test('bfloat16 rounds ties to even, and a NaN stays one', () => {
  const floats = new Float32Array(Uint32Array.of(0x3f808000, 0x3f818000, 0x3f808001, 0x7f800001).buffer);
  const bits = dataOf(floats, 'bfloat16');
  expect(bits.slice(0, 3)).toEqual([0x3f80, 0x3f82, 0x3f81]);
  expect(bits[3] & 0x7fff).toBeGreaterThan(0x7f80);
});

test.each(['float8_e4m3fn', 'float8_e5m2', 'float16', 'bfloat16'])(
  'a NaN stays one in %s, whatever its payload',
  (to) => {
    const patterns = Uint32Array.from({ length: 2 ** 17 }, (_, i) => (i << 31) | 0x7f800001 | ((i >> 1) * 127));
    expect(valuesOf(contiguous(cast(new Float32Array(patterns.buffer), to))).every(Number.isNaN)).toBe(true);
  },
);

test('int64 is exact, and narrows only when told how', () => {
  const big = BigInt64Array.of(2n ** 53n + 1n, -(2n ** 63n));
  expect(dataOf(big, 'uint64', { overflow: 'clamp' })).toEqual([2n ** 53n + 1n, 0n]);
  expect(() => dataOf(big, 'int32')).toThrow(refusal('CAST_OVERFLOW', /int64 9007199254740993 at index \[0] .* int32/));
  expect(dataOf(big, 'int32', { overflow: 'clamp' })).toEqual([2 ** 31 - 1, -(2 ** 31)]);
  expect(dataOf(big, 'int32', { overflow: 'wrap' })).toEqual([1, 0]);
});

test('any byte other than 0 is true', () => {
  expect(dataOf(tensor(Uint8Array.of(0, 1, 2, 255), [4], 'bool'), 'int32')).toEqual([0, 1, 1, 1]);
});

test('an overflow names the value and its index in the result, in whichever tile it lies', () => {
  const images = [0, 1].map(() => tensor(new Uint16Array(200 * 300 * 3), [200, 300, 3], 'float16'));
  images[1].data[(150 * 300 + 7) * 3 + 2] = 0x5800;
  const batch = cast(permute(stack(images), [0, 3, 1, 2]), 'uint8', { scale: [1, 1, 2], axis: 1 });
  for (const memory of MEMORIES) {
    expect(() => written(batch, memory)).toThrow(
      refusal('CAST_OVERFLOW', /float16 128 at index \[1, 2, 150, 7] does not fit uint8 after scale/),
    );
  }
  expect(contiguous(slice(batch, [null, [0, 2]])).shape).toEqual([2, 2, 200, 300]);
});

test('factors are copied when cast is called', () => {
  const scale = [2, 3];
  const recipe = cast(Uint8Array.of(1, 1), 'float32', { scale, axis: -1 });
  scale[0] = 100;
  expect([...contiguous(recipe).data]).toEqual([2, 3]);
});

test.each([
  ['int4', {}, /unknown dtype "int4"/],
  ['int8', { overflow: 'saturate' }, /overflow must be one of/],
  ['int8', { scale: [1, 2] }, /needs the axis/],
  ['int8', { bias: [1, 2, 3], axis: 0 }, /bias must have 2 numbers.*got 3/],
  ['int8', { scale: [1, 2], bias: [1], axis: 0 }, /bias must have 2 numbers/],
  ['int8', { scale: 2, axis: 1 }, /no axis 1/],
  ['int8', { scale: '2' }, /scale must be finite; got "2"/],
  ['int8', { bias: [0, Number.NaN], axis: 0 }, /bias must be finite; got NaN/],
])('a cast to %s with %j is refused', (dtype, options, message) => {
  expect(() => cast(new Float32Array(2), dtype, options)).toThrow(refusal('INVALID_ARGUMENT', message));
});

test('complex numbers pass only unchanged', () => {
  const complex = tensor(Float32Array.of(1, 2), [1], 'complex64');
  expect(contiguous(cast(complex, 'complex64'))).toEqual(complex);
  expect(() => cast(complex, 'float32')).toThrow(refusal('UNSUPPORTED', /complex64 to float32/));
  expect(() => cast(complex, 'complex64', { scale: 2 })).toThrow(refusal('UNSUPPORTED'));
});
