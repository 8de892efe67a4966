// A cast goes block by block through float32 or float64, which keeps the code small: one loop per type, not per pair.
import { float32ToInteger, roundFloat32, scaleFloat32, toFloat32, toSmallFloat } from './cast-float32';
import { demote, scaleFloat64, toFloat64 } from './cast-float64';
import { float64ToInteger, int32ToInt64, int64ToInt32, int64ToInteger } from './cast-integer';
import { ALL_FIT, bytesOf, isInteger, isSmallFloat, isWide, Overflow, ROUND_NEAREST, Type } from './cast-types';

/** Elements in a block. Its two intermediate forms stay in the first-level cache. */
const BLOCK: usize = 1024;
const LANES: usize = 8;
const FLOAT32_AT: usize = 0;
const FLOAT64_AT: usize = 4 * BLOCK;
const TAIL_SOURCE_AT: usize = 12 * BLOCK;
const TAIL_TARGET_AT: usize = TAIL_SOURCE_AT + 8 * LANES;

/** Both sides have room for `count` rounded up to whole vectors. */
@inline
function castBlock(
  workPtr: usize,
  from: Type,
  to: Type,
  rules: i32,
  srcPtr: usize,
  dstPtr: usize,
  count: usize,
  scale: f64,
  bias: f64,
  scalesPtr: usize,
  biasesPtr: usize,
): isize {
  const padded = (count + LANES - 1) & ~(LANES - 1);
  const overflow = <Overflow>(rules & ~ROUND_NEAREST);
  const rounds = (rules & ROUND_NEAREST) != 0;
  const isPlain = F64.isNaN(scale);
  if (isPlain && from == Type.Int32 && to == Type.Int64) {
    int32ToInt64(srcPtr, dstPtr, padded);
    return ALL_FIT;
  }
  if (isPlain && isInteger(to) && (from == Type.Int64 || from == Type.Uint64)) {
    if (from == Type.Int64 && to == Type.Int32 && int64ToInt32(srcPtr, dstPtr, padded)) return ALL_FIT;
    return int64ToInteger(from, to, overflow, srcPtr, dstPtr, count);
  }

  const scalesWide = !isPlain && (isWide(from) || isWide(to));
  if (!isWide(from)) {
    const floatsPtr = to == Type.Float32 ? dstPtr : workPtr + FLOAT32_AT;
    const scalesHere = !isPlain && !scalesWide && !scalesPtr;
    if (scalesHere || from != Type.Float32) {
      toFloat32(from, srcPtr, floatsPtr, padded, scalesHere ? <f32>scale : 1, scalesHere ? <f32>bias : -0.0);
      srcPtr = floatsPtr;
    }
    if (scalesPtr && !scalesWide) {
      scaleFloat32(srcPtr, floatsPtr, padded, scalesPtr, biasesPtr);
      srcPtr = floatsPtr;
    }
    if (isSmallFloat(to)) toSmallFloat(to, srcPtr, dstPtr, padded);
    if (to >= Type.E4M3 && to != Type.Float64) return ALL_FIT;
    if (isInteger(to) && !scalesWide) {
      if (rounds) {
        roundFloat32(srcPtr, floatsPtr, padded);
        srcPtr = floatsPtr;
      }
      const fitted = float32ToInteger(to, srcPtr, dstPtr, padded);
      if (fitted || (overflow == Overflow.Clamp && !isWide(to))) return ALL_FIT;
    }
    from = Type.Float32;
  }

  const doublesPtr = to == Type.Float64 ? dstPtr : workPtr + FLOAT64_AT;
  if (from != Type.Float64) {
    toFloat64(from, srcPtr, doublesPtr, padded, isPlain && to != Type.Float64);
    srcPtr = doublesPtr;
  }
  if (scalesWide) {
    scaleFloat64(srcPtr, doublesPtr, padded, scale, bias, scalesPtr, biasesPtr);
    srcPtr = doublesPtr;
  }
  if (to <= Type.Int64) return float64ToInteger(to, overflow, rounds, srcPtr, dstPtr, count);
  if (to == Type.Float32) demote(srcPtr, dstPtr, padded, false);
  else if (to != Type.Float64) {
    demote(srcPtr, workPtr + FLOAT32_AT, padded, true);
    toSmallFloat(to, workPtr + FLOAT32_AT, dstPtr, padded);
  }
  return ALL_FIT;
}

/**
 * Casts `count` dense elements, using 13 KiB at `workPtr`. Gives -1, or the index of a value that does not fit.
 * A `scale` of NaN means no arithmetic, and then the types must differ. Unless `scalesPtr` is 0, it and `biasesPtr`
 * lead to a factor for each element, in the precision of the arithmetic, and these stand in for the two numbers.
 */
export function castDense(
  workPtr: usize,
  from: Type,
  to: Type,
  rules: i32,
  srcPtr: usize,
  dstPtr: usize,
  count: usize,
  scale: f64,
  bias: f64,
  scalesPtr: usize,
  biasesPtr: usize,
): isize {
  const factorBytes: usize = isWide(from) || isWide(to) ? 8 : 4;
  for (let done: usize = 0; done < count; ) {
    const left = count - done;
    // The last few elements pass through buffers of a whole vector, so nothing is touched past either end.
    const isTail = left < LANES;
    const length = isTail ? left : min(left & ~(LANES - 1), BLOCK);
    const blockSrc = srcPtr + done * bytesOf(from);
    const blockDst = dstPtr + done * bytesOf(to);
    if (isTail) memory.copy(workPtr + TAIL_SOURCE_AT, blockSrc, length * bytesOf(from));
    const misfit = castBlock(
      workPtr,
      from,
      to,
      rules,
      isTail ? workPtr + TAIL_SOURCE_AT : blockSrc,
      isTail ? workPtr + TAIL_TARGET_AT : blockDst,
      length,
      scale,
      bias,
      scalesPtr ? scalesPtr + done * factorBytes : 0,
      biasesPtr + done * factorBytes,
    );
    if (misfit != ALL_FIT) return done + misfit;
    if (isTail) memory.copy(blockDst, workPtr + TAIL_TARGET_AT, length * bytesOf(to));
    done += length;
  }
  return ALL_FIT;
}
