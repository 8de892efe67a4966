// Casts between float32 and the types that it holds exactly. Counts are multiples of 8, and at least 8.
import { bytesOf, leastOf, mostOf, Type } from './cast-types';

/** The float32 values of four sign-extended float16 patterns. */
@inline function fromHalves(halves: v128): v128 {
  const magnitude = v128.and(halves, i32x4.splat(0x7fff));
  const rebias = i32x4.splat(112 << 23);
  const isSpecial = i32x4.gt_s(magnitude, i32x4.splat(0x7bff));
  const normal = i32x4.add(i32x4.add(i32x4.shl(magnitude, 13), rebias), v128.and(isSpecial, rebias));
  // A subnormal counts steps of 2^-24.
  const subnormal = f32x4.mul(f32x4.convert_i32x4_s(magnitude), f32x4.splat(1.0 / 16777216));
  const value = v128.bitselect(normal, subnormal, i32x4.gt_s(magnitude, i32x4.splat(0x3ff)));
  return v128.or(value, v128.and(halves, i32x4.splat(1 << 31)));
}

/** Eight elements as 16-bit lanes. A float8 becomes a float16 pattern; that of e4m3 is 256 times too small. */
@inline function loadEight(type: Type, ptr: usize): v128 {
  if (type == Type.Uint8) return v128.load8x8_u(ptr);
  if (type == Type.Int8) return v128.load8x8_s(ptr);
  if (type == Type.Bool) return i16x8.min_u(v128.load8x8_u(ptr), i16x8.splat(1));
  if (type == Type.E5M2) return i16x8.shl(v128.load8x8_u(ptr), 8);
  if (type != Type.E4M3) return v128.load(ptr);
  const lanes = i16x8.shl(v128.load8x8_s(ptr), 7);
  const isNan = i16x8.eq(v128.and(lanes, i16x8.splat(0x3f80)), i16x8.splat(0x3f80));
  return v128.or(v128.andnot(lanes, i16x8.splat(0x4000)), isNan);
}

@inline function widenFour(type: Type, lanes: v128, isHigh: bool): v128 {
  const words = type == Type.Uint16
    ? isHigh ? i32x4.extend_high_i16x8_u(lanes) : i32x4.extend_low_i16x8_u(lanes)
    : isHigh ? i32x4.extend_high_i16x8_s(lanes) : i32x4.extend_low_i16x8_s(lanes);
  if (type == Type.BFloat16) return i32x4.shl(words, 16);
  if (type == Type.E4M3) return f32x4.mul(fromHalves(words), f32x4.splat(256));
  return type > Type.E4M3 ? fromHalves(words) : f32x4.convert_i32x4_s(words);
}

@inline function widenAs(type: Type, size: usize, srcPtr: usize, dstPtr: usize, count: usize, scale: v128, bias: v128): void {
  const end = dstPtr + 4 * count;
  do {
    const lanes = loadEight(type, srcPtr);
    const low = type == Type.Float32 ? lanes : widenFour(type, lanes, false);
    const high = type == Type.Float32 ? v128.load(srcPtr, 16) : widenFour(type, lanes, true);
    v128.store(dstPtr, f32x4.add(f32x4.mul(low, scale), bias));
    v128.store(dstPtr, f32x4.add(f32x4.mul(high, scale), bias), 16);
    srcPtr += 8 * size;
  } while ((dstPtr += 32) != end);
}

/** Gives `x * scale + bias`, which for 1 and -0 is x itself. */
export function toFloat32(type: Type, srcPtr: usize, dstPtr: usize, count: usize, scale: f32, bias: f32): void {
  const scales = f32x4.splat(scale);
  const biases = f32x4.splat(bias);
  switch (type) {
    case Type.Bool: widenAs(Type.Bool, 1, srcPtr, dstPtr, count, scales, biases); break;
    case Type.Uint8: widenAs(Type.Uint8, 1, srcPtr, dstPtr, count, scales, biases); break;
    case Type.Int8: widenAs(Type.Int8, 1, srcPtr, dstPtr, count, scales, biases); break;
    case Type.Uint16: widenAs(Type.Uint16, 2, srcPtr, dstPtr, count, scales, biases); break;
    case Type.Int16: widenAs(Type.Int16, 2, srcPtr, dstPtr, count, scales, biases); break;
    case Type.E4M3: widenAs(Type.E4M3, 1, srcPtr, dstPtr, count, scales, biases); break;
    case Type.E5M2: widenAs(Type.E5M2, 1, srcPtr, dstPtr, count, scales, biases); break;
    case Type.Float16: widenAs(Type.Float16, 2, srcPtr, dstPtr, count, scales, biases); break;
    case Type.BFloat16: widenAs(Type.BFloat16, 2, srcPtr, dstPtr, count, scales, biases); break;
    default: widenAs(Type.Float32, 4, srcPtr, dstPtr, count, scales, biases);
  }
}

export function scaleFloat32(srcPtr: usize, dstPtr: usize, count: usize, scalesPtr: usize, biasesPtr: usize): void {
  for (let at: usize = 0; at < 4 * count; at += 16) {
    const scaled = f32x4.mul(v128.load(srcPtr + at), v128.load(scalesPtr + at));
    v128.store(dstPtr + at, f32x4.add(scaled, v128.load(biasesPtr + at)));
  }
}

/**
 * Rounds four magnitudes to a format with `digits` bits of mantissa whose least normal number is 2^`least`.
 * Adding a large power of two makes the processor round at the right place, subnormals included, and leaves the
 * mantissa in the low half of the sum and the exponent in the high half. One multiply-add joins them as in a float16.
 * `limit` is the first magnitude past the format. A NaN gives a number that no 16-bit lane holds.
 */
@inline function roundFour(values: v128, digits: i32, least: i32, limit: f32): v128 {
  const magnitude = f32x4.pmin(v128.and(values, i32x4.splat(0x7fffffff)), f32x4.splat(limit));
  const power = v128.and(i32x4.max_s(magnitude, i32x4.splat((127 + least) << 23)), i32x4.splat(0x7f800000));
  const sum = f32x4.add(magnitude, i32x4.add(power, i32x4.splat((23 - digits) << 23)));
  const joined = i32x4.dot_i16x8_s(sum, i32x4.splat((8 << 16) | (1 << (10 - digits))));
  return i32x4.sub(joined, i32x4.splat((150 + least - digits) << 10));
}

/** Eight values as patterns of the format, at the top of 16-bit lanes. */
@inline function roundEight(ptr: usize, digits: i32, least: i32, limit: f32, nan: i16): v128 {
  const low = v128.load(ptr);
  const high = v128.load(ptr, 16);
  const rounded = i16x8.narrow_i32x4_s(roundFour(low, digits, least, limit), roundFour(high, digits, least, limit));
  const magnitudes = i16x8.min_u(rounded, i16x8.splat(nan));
  const signs = v128.and(i16x8.narrow_i32x4_s(low, high), i16x8.splat(<i16>0x8000));
  // Four bits of exponent stand one place higher than five.
  return v128.or(digits == 3 ? i16x8.add(magnitudes, magnitudes) : magnitudes, signs);
}

/** The upper halves, rounded to nearest even and sign-extended. A NaN becomes all ones. */
@inline function roundToUpperHalf(values: v128): v128 {
  const isOdd = v128.and(i32x4.shr_u(values, 16), i32x4.splat(1));
  const rounded = i32x4.add(i32x4.add(values, i32x4.splat(0x7fff)), isOdd);
  return i32x4.shr_s(v128.or(rounded, f32x4.ne(values, values)), 16);
}

@inline function storeUpperBytes(ptr: usize, lanes: v128): void {
  const bytes = i16x8.shr_u(lanes, 8);
  v128.store64_lane(ptr, i8x16.narrow_i16x8_u(bytes, bytes), 0);
}

@inline function narrowAs(type: Type, srcPtr: usize, dstPtr: usize, count: usize): void {
  const end = srcPtr + 4 * count;
  do {
    if (type == Type.E4M3) storeUpperBytes(dstPtr, roundEight(srcPtr, 3, -6, 480, 0x3f80));
    else if (type == Type.E5M2) storeUpperBytes(dstPtr, roundEight(srcPtr, 2, -14, 65536, 0x7f00));
    else if (type == Type.Float16) v128.store(dstPtr, roundEight(srcPtr, 10, -14, 65536, 0x7e00));
    else v128.store(dstPtr, i16x8.narrow_i32x4_s(roundToUpperHalf(v128.load(srcPtr)), roundToUpperHalf(v128.load(srcPtr, 16))));
    dstPtr += type < Type.Float16 ? 8 : 16;
  } while ((srcPtr += 32) != end);
}

export function toSmallFloat(type: Type, srcPtr: usize, dstPtr: usize, count: usize): void {
  if (type == Type.E4M3) narrowAs(Type.E4M3, srcPtr, dstPtr, count);
  else if (type == Type.E5M2) narrowAs(Type.E5M2, srcPtr, dstPtr, count);
  else if (type == Type.Float16) narrowAs(Type.Float16, srcPtr, dstPtr, count);
  else narrowAs(Type.BFloat16, srcPtr, dstPtr, count);
}

/** Truncates and clamps to an integer of 8 or 16 bits, with 0 for NaN. Says whether every value fitted. */
export function toSmallInteger(type: Type, srcPtr: usize, dstPtr: usize, count: usize): bool {
  const least = i32x4.splat(<i32>leastOf(type));
  const most = i32x4.splat(<i32>mostOf(type));
  const size = bytesOf(type);
  const lowBits = i32x4.splat(size == 1 ? 0xff : 0xffff);
  let misfits = i32x4.splat(0);
  for (const end = srcPtr + 4 * count; srcPtr != end; srcPtr += 16, dstPtr += 4 * size) {
    const values = v128.load(srcPtr);
    const whole = i32x4.trunc_sat_f32x4_s(values);
    const clamped = i32x4.min_s(i32x4.max_s(whole, least), most);
    misfits = v128.or(misfits, v128.or(v128.xor(whole, clamped), f32x4.ne(values, values)));
    const bits = v128.and(clamped, lowBits);
    const halves = i16x8.narrow_i32x4_u(bits, bits);
    if (size == 1) v128.store32_lane(dstPtr, i8x16.narrow_i16x8_u(halves, halves), 0);
    else v128.store64_lane(dstPtr, halves, 0);
  }
  return !v128.any_true(misfits);
}
