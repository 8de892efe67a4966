// Casts to bool and the integers, where a value may not fit.
import { ALL_FIT, bytesOf, leastOf, mostOf, Overflow, Type } from './cast-types';

const TWO_TO_64: f64 = 18446744073709551616.0;

@inline
function storeLow(ptr: usize, size: usize, value: i64): void {
  if (size == 8) store<i64>(ptr, value);
  else if (size == 4) store<i32>(ptr, <i32>value);
  else if (size == 1) store<i8>(ptr, <i8>value);
  else store<i16>(ptr, <i16>value);
}

/** A whole number modulo 2^64. NaN and the infinities give 0. */
function wrapped(whole: f64): i64 {
  const magnitude = <i64>(<u64>(abs(whole) - floor(abs(whole) / TWO_TO_64) * TWO_TO_64));
  return whole < 0 ? -magnitude : magnitude;
}

/** Truncates, or with `rounds` takes the nearest. Gives ALL_FIT, or the index of a value that does not fit. */
export function float64ToInteger(
  type: Type,
  overflow: Overflow,
  rounds: bool,
  srcPtr: usize,
  dstPtr: usize,
  count: usize,
): isize {
  if (type == Type.Bool) {
    for (let i: usize = 0; i < count; i++) store<bool>(dstPtr + i, load<f64>(srcPtr + 8 * i) != 0);
    return ALL_FIT;
  }
  const size = bytesOf(type);
  const least = leastOf(type);
  const most = mostOf(type);
  const lowest = <f64>least;
  const past = <f64>((most >> 1) + 1) * 2;
  for (let i: usize = 0; i < count; i++, dstPtr += size) {
    const exact = load<f64>(srcPtr + 8 * i);
    const whole = rounds ? nearest(exact) : trunc(exact);
    let value: i64;
    if (whole >= lowest && whole < past) value = type == Type.Uint64 ? <i64>(<u64>whole) : <i64>whole;
    else if (overflow == Overflow.Error) return i;
    else if (overflow == Overflow.Wrap) value = wrapped(whole);
    else value = whole > 0 ? most : whole < 0 ? least : 0;
    storeLow(dstPtr, size, value);
  }
  return ALL_FIT;
}

export function int64ToInteger(
  from: Type,
  to: Type,
  overflow: Overflow,
  srcPtr: usize,
  dstPtr: usize,
  count: usize,
): isize {
  const size = bytesOf(to);
  // Both bounds in the source's own range, so that one unsigned comparison tests a value.
  const least = from == Type.Int64 ? leastOf(to) : 0;
  const most = min(mostOf(to), mostOf(from));
  for (let i: usize = 0; i < count; i++, dstPtr += size) {
    let value = load<i64>(srcPtr + 8 * i);
    if (<u64>(value - least) > most - least) {
      if (overflow == Overflow.Error) return i;
      if (overflow == Overflow.Clamp) value = from == Type.Int64 && value < 0 ? least : most;
    }
    storeLow(dstPtr, size, value);
  }
  return ALL_FIT;
}

/** `count` is a multiple of 4. */
export function int32ToInt64(srcPtr: usize, dstPtr: usize, count: usize): void {
  for (const end = srcPtr + 4 * count; srcPtr != end; srcPtr += 16, dstPtr += 32) {
    v128.store(dstPtr, v128.load32x2_s(srcPtr));
    v128.store(dstPtr, v128.load32x2_s(srcPtr, 8), 16);
  }
}

/** Keeps the low halves, and says whether every value fitted. `count` is a multiple of 4. */
export function int64ToInt32(srcPtr: usize, dstPtr: usize, count: usize): bool {
  let misfits = i32x4.splat(0);
  for (const end = dstPtr + 4 * count; dstPtr != end; srcPtr += 32, dstPtr += 16) {
    const a = v128.load(srcPtr);
    const b = v128.load(srcPtr, 16);
    const lows = v128.shuffle<u32>(a, b, 0, 2, 4, 6);
    misfits = v128.or(misfits, v128.xor(v128.shuffle<u32>(a, b, 1, 3, 5, 7), i32x4.shr_s(lows, 31)));
    v128.store(dstPtr, lows);
  }
  return !v128.any_true(misfits);
}
