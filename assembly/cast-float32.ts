// Casts between float32 and the types that it holds exactly. Counts are multiples of 8, and at least 8.
import { bytesOf, leastOf, mostOf, Type } from './cast-types';
import { zipHigh16, zipLow16 } from './zip';

const ZERO = memory.data(4);

/** A constant that the compiler cannot see through. V8 in Node 24 would build a plain one afresh at every use. */
@inline
function held(lane: i32): v128 {
  return i32x4.splat(lane | load<i32>(ZERO));
}

/** Eight elements as 16-bit lanes. */
@inline
function loadEight(type: Type, ptr: usize): v128 {
  if (type == Type.Uint8 || type == Type.Bool) return v128.load8x8_u(ptr);
  return type == Type.Int8 || type == Type.E4M3 || type == Type.E5M2 ? v128.load8x8_s(ptr) : v128.load(ptr);
}

@inline
function storeScaled(ptr: usize, low: v128, high: v128, scale: v128, bias: v128): void {
  v128.store(ptr, f32x4.add(f32x4.mul(low, scale), bias));
  v128.store(ptr, f32x4.add(f32x4.mul(high, scale), bias), 16);
}

@inline
function widenAs(type: Type, size: usize, srcPtr: usize, dstPtr: usize, count: usize, scale: v128, bias: v128): void {
  const zeros = i16x8.splat(0);
  const ones = i16x8.splat(1);
  const end = dstPtr + 4 * count;
  do {
    const lanes = type == Type.Bool ? i16x8.min_u(loadEight(type, srcPtr), ones) : loadEight(type, srcPtr);
    if (type == Type.Float32) storeScaled(dstPtr, lanes, v128.load(srcPtr, 16), scale, bias);
    else if (type == Type.BFloat16) storeScaled(dstPtr, zipLow16(zeros, lanes), zipHigh16(zeros, lanes), scale, bias);
    else {
      const upper = type >= Type.Int8 ? i16x8.shr_s(lanes, 15) : zeros;
      const low = f32x4.convert_i32x4_s(zipLow16(lanes, upper));
      storeScaled(dstPtr, low, f32x4.convert_i32x4_s(zipHigh16(lanes, upper)), scale, bias);
    }
    srcPtr += 8 * size;
    dstPtr += 32;
  } while (dstPtr != end);
}

/**
 * Widens float16, and the float8 types by way of its layout. A subnormal is given the least normal exponent,
 * and then the leading one that this implies is subtracted again.
 */
function widenHalves(type: Type, srcPtr: usize, dstPtr: usize, count: usize, scale: v128, bias: v128): void {
  const isE4M3 = type == Type.E4M3;
  const zeros = i16x8.splat(0);
  const signBits = held(0x80008000);
  const magnitudeBits = i16x8.splat(isE4M3 ? 0x3fff : 0x7fff);
  const leastNormal = held(0x04000400);
  const mostFinite = i16x8.splat(isE4M3 ? 0x3f00 : 0x7bff);
  const rebias = i16x8.splat(isE4M3 ? 120 << 7 : 112 << 7);
  const specialBits = held(0x7f807f80);
  const size = bytesOf(type);
  const end = dstPtr + 4 * count;
  do {
    const lanes = size == 2 ? v128.load(srcPtr) : i16x8.shl(v128.load8x8_s(srcPtr), isE4M3 ? 7 : 8);
    const magnitudes = v128.and(lanes, magnitudeBits);
    const signs = v128.and(lanes, signBits);
    const isSubnormal = i16x8.gt_s(leastNormal, magnitudes);
    const exponent = i16x8.add(rebias, i16x8.shr_u(v128.and(isSubnormal, leastNormal), 3));
    const special = v128.and(i16x8.gt_s(magnitudes, mostFinite), specialBits);
    const upper = v128.or(i16x8.add(i16x8.shr_u(magnitudes, 3), exponent), special);
    const lower = i16x8.shl(lanes, 13);
    const implied = v128.and(isSubnormal, exponent);
    const low = f32x4.sub(zipLow16(lower, upper), zipLow16(zeros, implied));
    const high = f32x4.sub(zipHigh16(lower, upper), zipHigh16(zeros, implied));
    storeScaled(dstPtr, v128.or(low, zipLow16(zeros, signs)), v128.or(high, zipHigh16(zeros, signs)), scale, bias);
    srcPtr += 8 * size;
    dstPtr += 32;
  } while (dstPtr != end);
}

/** Gives `x * scale + bias`, which for 1 and -0 is x itself. */
export function toFloat32(type: Type, srcPtr: usize, dstPtr: usize, count: usize, scale: f32, bias: f32): void {
  const scales = f32x4.splat(scale);
  const biases = f32x4.splat(bias);
  if (type == Type.Uint8) widenAs(Type.Uint8, 1, srcPtr, dstPtr, count, scales, biases);
  else if (type == Type.Bool) widenAs(Type.Bool, 1, srcPtr, dstPtr, count, scales, biases);
  else if (type == Type.Int8) widenAs(Type.Int8, 1, srcPtr, dstPtr, count, scales, biases);
  else if (type == Type.Uint16) widenAs(Type.Uint16, 2, srcPtr, dstPtr, count, scales, biases);
  else if (type == Type.Int16) widenAs(Type.Int16, 2, srcPtr, dstPtr, count, scales, biases);
  else if (type == Type.BFloat16) widenAs(Type.BFloat16, 2, srcPtr, dstPtr, count, scales, biases);
  else if (type == Type.Float32) widenAs(Type.Float32, 4, srcPtr, dstPtr, count, scales, biases);
  else widenHalves(type, srcPtr, dstPtr, count, scales, biases);
}

export function scaleFloat32(srcPtr: usize, dstPtr: usize, count: usize, scalesPtr: usize, biasesPtr: usize): void {
  for (let at: usize = 0; at < 4 * count; at += 16) {
    const scaled = f32x4.mul(v128.load(srcPtr + at), v128.load(scalesPtr + at));
    v128.store(dstPtr + at, f32x4.add(scaled, v128.load(biasesPtr + at)));
  }
}

/**
 * Rounds to float16 or a float8. Adding a large power of two makes the processor round at the right place, subnormals
 * included, and leaves the mantissa in the low half of the sum and the exponent in the high half. One multiply-add
 * joins them as in a float16. There a NaN gives a number that no 16-bit lane holds.
 */
function narrowToHalves(type: Type, srcPtr: usize, dstPtr: usize, count: usize): void {
  const isE4M3 = type == Type.E4M3;
  const digits = isE4M3 ? 3 : type == Type.E5M2 ? 2 : 10;
  const leastExponent = isE4M3 ? 127 - 6 : 127 - 14;
  const magnitudeBits = held(0x7fffffff);
  const exponentBits = held(0x7f800000);
  const pastRange = f32x4.splat(isE4M3 ? 480 : 65536);
  const leastNormal = i32x4.splat(leastExponent << 23);
  const shift = i32x4.splat((23 - digits) << 23);
  const weights = i32x4.splat((8 << 16) | (1 << (10 - digits)));
  const rebias = i32x4.splat((leastExponent + 23 - digits) << 10);
  const signBits = held(0x80008000);
  const nan = i16x8.splat(isE4M3 ? 0x3f80 : 0x7e00);
  const end = srcPtr + 4 * count;
  do {
    const low = v128.load(srcPtr);
    const high = v128.load(srcPtr, 16);
    let a = f32x4.pmin(v128.and(low, magnitudeBits), pastRange);
    let b = f32x4.pmin(v128.and(high, magnitudeBits), pastRange);
    a = f32x4.add(a, i32x4.add(v128.and(i32x4.max_s(a, leastNormal), exponentBits), shift));
    b = f32x4.add(b, i32x4.add(v128.and(i32x4.max_s(b, leastNormal), exponentBits), shift));
    a = i32x4.sub(i32x4.dot_i16x8_s(a, weights), rebias);
    b = i32x4.sub(i32x4.dot_i16x8_s(b, weights), rebias);
    const magnitudes = i16x8.min_u(i16x8.narrow_i32x4_s(a, b), nan);
    const signs = v128.and(i16x8.narrow_i32x4_s(low, high), signBits);
    if (digits == 10) {
      v128.store(dstPtr, v128.or(magnitudes, signs));
      dstPtr += 16;
    } else {
      // With the larger weight of a float8, a NaN's payload can drag it back into range.
      const nans = i16x8.shr_u(i16x8.narrow_i32x4_s(f32x4.ne(low, low), f32x4.ne(high, high)), 9);
      const bytes = v128.or(v128.or(i16x8.shr_u(magnitudes, 10 - digits), nans), i16x8.shr_u(signs, 8));
      v128.store64_lane(dstPtr, i8x16.narrow_i16x8_u(bytes, bytes), 0);
      dstPtr += 8;
    }
    srcPtr += 32;
  } while (srcPtr != end);
}

/** Adds what makes the upper half of each float round to nearest even. */
@inline
function roundUpperHalf(values: v128, ones: v128, underHalf: v128): v128 {
  return i32x4.add(i32x4.add(values, underHalf), v128.and(i32x4.shr_u(values, 16), ones));
}

/** Rounding can carry a NaN's payload into its sign, so each NaN is set to all ones afterwards. */
function mendNans(srcPtr: usize, dstPtr: usize, count: usize): void {
  for (const end = srcPtr + 4 * count; srcPtr != end; srcPtr += 32, dstPtr += 16) {
    const low = v128.load(srcPtr);
    const high = v128.load(srcPtr, 16);
    const nans = i16x8.narrow_i32x4_s(f32x4.ne(low, low), f32x4.ne(high, high));
    v128.store(dstPtr, v128.or(v128.load(dstPtr), nans));
  }
}

/** A running sum is NaN if any value is, so NaN is looked for once per block. */
function narrowToBFloat16(srcPtr: usize, dstPtr: usize, count: usize): void {
  const ones = held(1);
  const underHalf = held(0x7fff);
  const end = srcPtr + 4 * count;
  let sum = f32x4.splat(0);
  for (let from = srcPtr, to = dstPtr; from != end; from += 32, to += 16) {
    const low = v128.load(from);
    const high = v128.load(from, 16);
    sum = f32x4.add(sum, f32x4.add(low, high));
    const lowHalves = i32x4.shr_s(roundUpperHalf(low, ones, underHalf), 16);
    v128.store(to, i16x8.narrow_i32x4_s(lowHalves, i32x4.shr_s(roundUpperHalf(high, ones, underHalf), 16)));
  }
  if (v128.any_true(f32x4.ne(sum, sum))) mendNans(srcPtr, dstPtr, count);
}

/** Rounds float32 to bfloat16, float16 or a float8. */
export function toSmallFloat(type: Type, srcPtr: usize, dstPtr: usize, count: usize): void {
  if (type == Type.BFloat16) narrowToBFloat16(srcPtr, dstPtr, count);
  else narrowToHalves(type, srcPtr, dstPtr, count);
}

/** Rounds to whole floats, with ties to even. It is a pass of its own, so that a cast that truncates pays nothing. */
export function roundFloat32(srcPtr: usize, dstPtr: usize, count: usize): void {
  for (const end = srcPtr + 4 * count; srcPtr != end; srcPtr += 16, dstPtr += 16) {
    v128.store(dstPtr, f32x4.nearest(v128.load(srcPtr)));
  }
}

/** Truncates and clamps to an integer type, but within 31 bits, with 0 for NaN. Says whether every value fitted. */
export function float32ToInteger(type: Type, srcPtr: usize, dstPtr: usize, count: usize): bool {
  const least = i32x4.splat(<i32>max<i64>(leastOf(type), -0x7fffffff));
  const most = i32x4.splat(<i32>min<u64>(mostOf(type), 0x7ffffffe));
  const size = bytesOf(type);
  const lowBits = i32x4.splat(size == 1 ? 0xff : 0xffff);
  let misfits = i32x4.splat(0);
  for (const end = srcPtr + 4 * count; srcPtr != end; srcPtr += 16, dstPtr += 4 * size) {
    const values = v128.load(srcPtr);
    const whole = i32x4.trunc_sat_f32x4_s(values);
    const clamped = i32x4.min_s(i32x4.max_s(whole, least), most);
    misfits = v128.or(misfits, v128.or(v128.xor(whole, clamped), f32x4.ne(values, values)));
    if (size < 4) {
      const bits = v128.and(clamped, lowBits);
      const halves = i16x8.narrow_i32x4_u(bits, bits);
      if (size == 1) v128.store32_lane(dstPtr, i8x16.narrow_i16x8_u(halves, halves), 0);
      else v128.store64_lane(dstPtr, halves, 0);
    } else if (size == 4) v128.store(dstPtr, clamped);
    else {
      v128.store(dstPtr, i64x2.extend_low_i32x4_s(clamped));
      v128.store(dstPtr, i64x2.extend_high_i32x4_s(clamped), 16);
    }
  }
  return !v128.any_true(misfits);
}
