// Casts through float64. Counts are multiples of 8.
import { Type } from './cast-types';

const EXACT: u64 = 1 << 53;

/** Rounds to odd at the bits of `dropped`. A later rounding to fewer bits then gives what one rounding would have. */
@inline
function roundToOdd(bits: u64, dropped: u64): u64 {
  return (bits | ((bits & dropped) + dropped)) & ~dropped;
}

/** With `roundsAgain`, a 64-bit integer is rounded to odd, for the sake of a narrower float. */
export function toFloat64(type: Type, srcPtr: usize, dstPtr: usize, count: usize, roundsAgain: bool): void {
  const end = dstPtr + 8 * count;
  if (type == Type.Int64 || type == Type.Uint64) {
    const dropped: u64 = roundsAgain ? 0x7ff : 0;
    for (; dstPtr != end; srcPtr += 8, dstPtr += 8) {
      const bits = load<u64>(srcPtr);
      if (type == Type.Int64)
        store<f64>(dstPtr, <f64>(<i64>(bits + EXACT < 2 * EXACT ? bits : roundToOdd(bits, dropped))));
      else store<f64>(dstPtr, <f64>(bits < EXACT ? bits : roundToOdd(bits, dropped)));
    }
    return;
  }
  for (; dstPtr != end; srcPtr += 8, dstPtr += 16) {
    const pair = v128.load64_zero(srcPtr);
    if (type == Type.Float32) v128.store(dstPtr, f64x2.promote_low_f32x4(pair));
    else if (type == Type.Int32) v128.store(dstPtr, f64x2.convert_low_i32x4_s(pair));
    else v128.store(dstPtr, f64x2.convert_low_i32x4_u(pair));
  }
}

/** With no table, every value has the same scale and bias. */
export function scaleFloat64(
  srcPtr: usize,
  dstPtr: usize,
  count: usize,
  scale: f64,
  bias: f64,
  scalesPtr: usize,
  biasesPtr: usize,
): void {
  let scales = f64x2.splat(scale);
  let biases = f64x2.splat(bias);
  for (let at: usize = 0; at < 8 * count; at += 16) {
    if (scalesPtr) {
      scales = v128.load(scalesPtr + at);
      biases = v128.load(biasesPtr + at);
    }
    v128.store(dstPtr + at, f64x2.add(f64x2.mul(v128.load(srcPtr + at), scales), biases));
  }
}

@inline
function demotePair(ptr: usize, dropped: v128, roundsAgain: bool): v128 {
  const bits = v128.load(ptr);
  if (!roundsAgain) return f32x4.demote_f64x2_zero(bits);
  return f32x4.demote_f64x2_zero(v128.andnot(v128.or(bits, i64x2.add(v128.and(bits, dropped), dropped)), dropped));
}

/**
 * To float32. With `roundsAgain` the value is rounded to odd at 13 bits of mantissa, for the sake of a small float:
 * that is enough for float16, and few enough for float32 to hold among the subnormals of bfloat16.
 */
export function demote(srcPtr: usize, dstPtr: usize, count: usize, roundsAgain: bool): void {
  const dropped = i64x2.splat((1 << 39) - 1);
  for (const end = dstPtr + 4 * count; dstPtr != end; srcPtr += 32, dstPtr += 16) {
    const low = demotePair(srcPtr, dropped, roundsAgain);
    v128.store(dstPtr, v128.shuffle<u64>(low, demotePair(srcPtr + 16, dropped, roundsAgain), 0, 2));
  }
}
