import { castDense } from '../cast';
import { Overflow, Type } from '../cast-types';
import { filledBytes } from './memory';

const workPtr = filledBytes(13 * 1024);

/** Casts, expects every value to fit, and expects nothing to be written past the result. */
function casts<From, To>(
  from: Type,
  to: Type,
  values: From[],
  overflow: Overflow = Overflow.Error,
  scale: f64 = NaN,
  bias: f64 = 0,
): To[] {
  const results = new Array<To>(values.length + 1).fill(<To>77);
  expect(
    castDense(workPtr, from, to, overflow, values.dataStart, results.dataStart, values.length, scale, bias, 0, 0),
  ).toBe(-1);
  expect(results.pop()).toBe(<To>77);
  return results;
}

function firstMisfit<From>(from: Type, to: Type, values: From[]): isize {
  return castDense(
    workPtr,
    from,
    to,
    Overflow.Error,
    values.dataStart,
    filledBytes(8 * values.length),
    values.length,
    NaN,
    0,
    0,
    0,
  );
}

describe('small floats', () => {
  it('round to nearest even', () => {
    expect(casts<f32, u16>(Type.Float32, Type.Float16, [1, -2, 2049, 2051, 65519, 65520, 6e-8, -0.0])).toStrictEqual([
      0x3c00, 0xc000, 0x6800, 0x6802, 0x7bff, 0x7c00, 1, 0x8000,
    ]);
    expect(casts<u32, u16>(Type.Float32, Type.BFloat16, [0x3f808000, 0x3f818000, 0x3f808001])).toStrictEqual([
      0x3f80, 0x3f82, 0x3f81,
    ]);
    expect(casts<f32, u8>(Type.Float32, Type.E4M3, [1, 17, 464, 465, -0.001953125])).toStrictEqual([
      0x38, 0x58, 0x7e, 0x7f, 0x81,
    ]);
    expect(casts<f32, u8>(Type.Float32, Type.E5M2, [1, 9, 61439, 61440])).toStrictEqual([0x3c, 0x48, 0x7b, 0x7c]);
  });

  it('round a double once', () => {
    expect(casts<f64, u16>(Type.Float64, Type.Float16, [2049.0000000001, 2049])).toStrictEqual([0x6801, 0x6800]);
  });

  it('widen exactly', () => {
    expect(casts<u16, f32>(Type.Float16, Type.Float32, [0x3c00, 0x8001, 0x7bff, 0xfc00])).toStrictEqual([
      1,
      -1.0 / 16777216,
      65504,
      -Infinity,
    ]);
    expect(casts<u8, f32>(Type.E4M3, Type.Float32, [0x7e, 0x81])).toStrictEqual([448, -0.001953125]);
    expect(casts<u8, f32>(Type.E4M3, Type.Float32, [0x7f])[0]).toBeNaN();
  });
});

describe('integers', () => {
  it('truncate, clamp and wrap floats', () => {
    const values: f32[] = [-0.9, 255.9, 256, -1, NaN];
    expect(firstMisfit<f32>(Type.Float32, Type.Uint8, values)).toBe(2);
    expect(casts<f32, u8>(Type.Float32, Type.Uint8, values, Overflow.Clamp)).toStrictEqual([0, 255, 255, 0, 0]);
    expect(casts<f32, u8>(Type.Float32, Type.Uint8, values, Overflow.Wrap)).toStrictEqual([0, 255, 0, 255, 0]);
  });

  it('go between 32 and 64 bits', () => {
    expect(casts<i32, i64>(Type.Int32, Type.Int64, [-1, i32.MAX_VALUE])).toStrictEqual([-1, 0x7fffffff]);
    expect(casts<i64, i32>(Type.Int64, Type.Int32, [-1, 1 << 40], Overflow.Clamp)).toStrictEqual([-1, i32.MAX_VALUE]);
    expect(firstMisfit<u64>(Type.Uint64, Type.Int64, [1, u64.MAX_VALUE])).toBe(1);
  });

  it('report a misfit in a later block by its index in the whole', () => {
    const values = new Array<i64>(3000);
    values[2500] = 1 << 31;
    expect(firstMisfit<i64>(Type.Int64, Type.Int32, values)).toBe(2500);
  });
});

describe('scale and bias', () => {
  it('are applied in float32, or in float64 for a wide type', () => {
    expect(casts<u8, f32>(Type.Uint8, Type.Float32, [0, 3], Overflow.Error, 0.5, 16777216)).toStrictEqual([
      16777216, 16777218,
    ]);
    expect(casts<u8, i32>(Type.Uint8, Type.Int32, [0, 3], Overflow.Error, 0.5, 16777216)).toStrictEqual([
      16777216, 16777217,
    ]);
  });

  it('may come from a table', () => {
    const values: u8[] = [1, 1, 1, 1, 1, 1, 1, 1, 2];
    const factors: f32[] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 0, 0, 0, 0, 0, 0];
    const results = new Array<f32>(9);
    castDense(
      workPtr,
      Type.Uint8,
      Type.Float32,
      Overflow.Error,
      values.dataStart,
      results.dataStart,
      9,
      1,
      0,
      factors.dataStart,
      factors.dataStart,
    );
    expect(results).toStrictEqual([2, 4, 6, 8, 10, 12, 14, 16, 27]);
  });
});
