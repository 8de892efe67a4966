// Looks over a block before it is coded: whether it is noise, where its long runs lie, and how often each byte occurs.
import { CODE_END } from './write-tree';

export const COUNTS_PTR: usize = CODE_END;
/** A bit for each byte that has been counted: bit `high & 7` of byte `low + (high >> 3) * 16`, by the byte's halves. */
const SEEN_PTR: usize = COUNTS_PTR + 1024;
/** The start and the end of each long run. */
export const RUNS_PTR: usize = SEEN_PTR + 32;

/** Huffman spends at least a bit on each byte, so a run this long gets a block of its own. */
const SHORTEST_RUN: usize = 32;
const MOST_SKEW_SAMPLES: usize = 2048;
/** A long stretch is counted by one vector in this many. It is odd, so that it does not fall in step with rows. */
const SAMPLING: u32 = 11;
const LEAST_SAMPLED_BYTES: usize = 16384;

/** Adds to a byte's count, and returns the count before. */
@inline
function countByte(byte: u32, weight: u32): u32 {
  const count = load<u32>(byte * 4, COUNTS_PTR);
  store<u32>(byte * 4, count + weight, COUNTS_PTR);
  return count;
}

/**
 * How often two sampled bytes are equal, as a multiple of how often two random bytes are. Huffman saves at most its
 * logarithm to base 2, in bits per byte.
 */
export function skewOf(ptr: usize, length: usize): f32 {
  const step = (length / MOST_SKEW_SAMPLES) | 1;
  let samples: u32 = 0;
  let pairs: u32 = 0;
  memory.fill(COUNTS_PTR, 0, 1024);
  for (const endPtr = ptr + length; ptr < endPtr; ptr += step, samples++) pairs += countByte(load<u8>(ptr), 1);
  return (512 * <f32>pairs) / <f32>(samples * (samples - 1));
}

/** Whether bytes of this skew are left as they are. Coding them would save under 2.5%. */
export function isNoise(skew: f32): bool {
  return skew < 1.15;
}

function countEach(ptr: usize, endPtr: usize, weight: u32): void {
  for (; ptr < endPtr; ptr++) {
    const byte = <u32>load<u8>(ptr);
    if (countByte(byte, weight) !== 0) continue;
    const place = (byte & 15) + (byte >> 7) * 16;
    store<u8>(place, <u32>load<u8>(place, SEEN_PTR) | (1 << ((byte >> 4) & 7)), SEEN_PTR);
  }
}

/** Whether every byte of a vector has been counted before. */
@inline
function isSeen(bytes: v128): bool {
  const low = v128.and(bytes, i8x16.splat(-113));
  const marks = v128.or(
    v128.swizzle(v128.load(SEEN_PTR), low),
    v128.swizzle(v128.load(SEEN_PTR, 16), v128.xor(low, i8x16.splat(-128))),
  );
  const high = v128.and(i16x8.shr_u(bytes, 4), i8x16.splat(7));
  return i8x16.all_true(
    v128.and(marks, v128.swizzle(i8x16(1, 2, 4, 8, 16, 32, 64, -128, 0, 0, 0, 0, 0, 0, 0, 0), high)),
  );
}

/** Estimates the counts of a long stretch from a sample. Every byte that occurs still gets a count, and so a code. */
function countBytes(ptr: usize, endPtr: usize): void {
  if (endPtr - ptr >= LEAST_SAMPLED_BYTES) {
    for (let at = ptr; at + 16 <= endPtr; at += SAMPLING * 16) countEach(at, at + 16, SAMPLING);
    for (; ptr + 16 <= endPtr; ptr += 16) if (!isSeen(v128.load(ptr))) countEach(ptr, ptr + 16, 1);
  }
  countEach(ptr, endPtr, 1);
}

/** Lists the long runs, and then an empty one at the end. Counts the bytes between them, and returns their number. */
export function findRuns(ptr: usize, endPtr: usize): u32 {
  let runPtr = RUNS_PTR;
  let counted = endPtr - ptr;
  memory.fill(COUNTS_PTR, 0, RUNS_PTR - COUNTS_PTR);
  // Every long run holds the 8 bytes at one of these places.
  for (let at = ptr; at + 8 <= endPtr; at += 24) {
    if (load<u64>(at) !== rotl(load<u64>(at), 8)) continue;
    let start = at;
    while (start > ptr && load<u8>(start - 1) === load<u8>(at)) start--;
    let end = at;
    for (let equal = 16; equal === 16 && end < endPtr; end += equal) {
      equal = ctz(~i8x16.bitmask(i8x16.eq(v128.load(end), v128.load8_splat(at))));
    }
    end = min(end, endPtr);
    if (end - start >= SHORTEST_RUN) {
      countBytes(ptr, start);
      store<u32>(runPtr, start);
      store<u32>(runPtr, end, 4);
      runPtr += 8;
      counted -= end - start;
      ptr = end;
    }
    // The next run starts at `end` or later.
    at = end - 1;
  }
  countBytes(ptr, endPtr);
  store<u32>(runPtr, endPtr);
  store<u32>(runPtr, endPtr, 4);
  return <u32>counted;
}
