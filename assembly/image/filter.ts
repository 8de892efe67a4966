// The sums of pixels times coefficients that make one result, for up to 16 bytes at once.
import { FRACTION_BITS, LOW_BITS, TABLE_ENTRY_HEAD_BYTES, TAP_PAIR_BYTES } from '../../src/image/table-layout';

@inline
function addProducts(sums: v128, pixels: v128, coefficients: v128): v128 {
  return i32x4.add(sums, i32x4.dot_i16x8_s(pixels, coefficients));
}

@inline
function joinSums(high: v128, low: v128): v128 {
  return i32x4.add(i32x4.shl(high, LOW_BITS), low);
}

/**
 * Filters `vectors` adjacent vectors by one table entry, where each next pair lies `pitch` further, and gives four
 * bytes for each. `vectors` is a constant.
 */
@inline
export function filter(vectors: i32, entryPtr: usize, ptr: usize, pitch: usize, half: v128): v128 {
  const endPtr = entryPtr + (load<u32>(entryPtr, 4) - load<u32>(entryPtr)) * TAP_PAIR_BYTES;
  let high = v128.load32_splat(entryPtr, TABLE_ENTRY_HEAD_BYTES);
  let low = v128.load32_splat(entryPtr, TABLE_ENTRY_HEAD_BYTES + 4);
  let pixels = v128.load(ptr);
  let high0 = i32x4.dot_i16x8_s(pixels, high);
  let low0 = addProducts(half, pixels, low);
  if (vectors > 1) pixels = v128.load(ptr, 16);
  let high1 = i32x4.dot_i16x8_s(pixels, high);
  let low1 = addProducts(half, pixels, low);
  if (vectors > 2) pixels = v128.load(ptr, 32);
  let high2 = i32x4.dot_i16x8_s(pixels, high);
  let low2 = addProducts(half, pixels, low);
  if (vectors > 3) pixels = v128.load(ptr, 48);
  let high3 = i32x4.dot_i16x8_s(pixels, high);
  let low3 = addProducts(half, pixels, low);
  for (entryPtr += TAP_PAIR_BYTES; entryPtr !== endPtr; entryPtr += TAP_PAIR_BYTES) {
    ptr += pitch;
    high = v128.load32_splat(entryPtr, TABLE_ENTRY_HEAD_BYTES);
    low = v128.load32_splat(entryPtr, TABLE_ENTRY_HEAD_BYTES + 4);
    pixels = v128.load(ptr);
    high0 = addProducts(high0, pixels, high);
    low0 = addProducts(low0, pixels, low);
    if (vectors > 1) {
      pixels = v128.load(ptr, 16);
      high1 = addProducts(high1, pixels, high);
      low1 = addProducts(low1, pixels, low);
    }
    if (vectors > 2) {
      pixels = v128.load(ptr, 32);
      high2 = addProducts(high2, pixels, high);
      low2 = addProducts(low2, pixels, low);
    }
    if (vectors > 3) {
      pixels = v128.load(ptr, 48);
      high3 = addProducts(high3, pixels, high);
      low3 = addProducts(low3, pixels, low);
    }
  }
  const result0 = joinSums(high0, low0);
  const result2 = vectors > 2 ? joinSums(high2, low2) : result0;
  return toBytes(
    result0,
    vectors > 1 ? joinSums(high1, low1) : result0,
    result2,
    vectors > 3 ? joinSums(high3, low3) : result2,
  );
}

@inline
function toBytes(first: v128, second: v128, third: v128, fourth: v128): v128 {
  return i8x16.narrow_i16x8_u(
    i16x8.narrow_i32x4_s(i32x4.shr_s(first, FRACTION_BITS), i32x4.shr_s(second, FRACTION_BITS)),
    i16x8.narrow_i32x4_s(i32x4.shr_s(third, FRACTION_BITS), i32x4.shr_s(fourth, FRACTION_BITS)),
  );
}

@inline
function addTwoPairs(sums: v128, first: v128, second: v128, coefficients: v128, nextCoefficients: v128): v128 {
  return addProducts(addProducts(sums, first, coefficients), second, nextCoefficients);
}

/** The sum over two pairs of taps, for one vector. */
@inline
function sumTwoPairs(
  ptr: usize,
  nextPtr: usize,
  high: v128,
  low: v128,
  nextHigh: v128,
  nextLow: v128,
  half: v128,
): v128 {
  const pixels = v128.load(ptr);
  const next = v128.load(nextPtr);
  const highSum = addProducts(i32x4.dot_i16x8_s(pixels, high), next, nextHigh);
  return joinSums(highSum, addTwoPairs(half, pixels, next, low, nextLow));
}

/** Gives what `filter` does for an entry of at most two pairs, with no loop. Most bilinear resizes have only those. */
@inline
export function filterTwoPairs(vectors: i32, entryPtr: usize, ptr: usize, pitch: usize, half: v128): v128 {
  const a = v128.load32_splat(entryPtr, TABLE_ENTRY_HEAD_BYTES);
  const b = v128.load32_splat(entryPtr, TABLE_ENTRY_HEAD_BYTES + 4);
  const c = v128.load32_splat(entryPtr, TABLE_ENTRY_HEAD_BYTES + TAP_PAIR_BYTES);
  const d = v128.load32_splat(entryPtr, TABLE_ENTRY_HEAD_BYTES + TAP_PAIR_BYTES + 4);
  const nextPtr = ptr + pitch;
  const first = sumTwoPairs(ptr, nextPtr, a, b, c, d, half);
  const second = vectors > 1 ? sumTwoPairs(ptr + 16, nextPtr + 16, a, b, c, d, half) : first;
  const third = vectors > 2 ? sumTwoPairs(ptr + 32, nextPtr + 32, a, b, c, d, half) : first;
  return toBytes(first, second, third, vectors > 3 ? sumTwoPairs(ptr + 48, nextPtr + 48, a, b, c, d, half) : third);
}

/**
 * Gives what `filter` does, across, in about half the products. It sums with coefficients that are rounded to 16 bits,
 * and calls `filter` only where that rounding could change a byte: in a noisy image, for one result in ten.
 */
@inline
export function filterRoughly(channels: i32, entryPtr: usize, firstPtr: usize, half: v128): v128 {
  const pitch = <usize>channels * 16;
  const endPtr = entryPtr + (load<u32>(entryPtr, 4) - load<u32>(entryPtr)) * TAP_PAIR_BYTES;
  let sum0 = i32x4.splat(0);
  let sum1 = sum0;
  let sum2 = sum0;
  let sum3 = sum0;
  let ptr = firstPtr;
  for (let tapPtr = entryPtr; tapPtr < endPtr; tapPtr += 2 * TAP_PAIR_BYTES, ptr += pitch * 2) {
    const rough = v128.load32_splat(tapPtr, TABLE_ENTRY_HEAD_BYTES + 8);
    const next = v128.load32_splat(tapPtr, TABLE_ENTRY_HEAD_BYTES + 8 + TAP_PAIR_BYTES);
    const nextPtr = ptr + pitch;
    sum0 = addTwoPairs(sum0, v128.load(ptr), v128.load(nextPtr), rough, next);
    if (channels > 1) sum1 = addTwoPairs(sum1, v128.load(ptr, 16), v128.load(nextPtr, 16), rough, next);
    if (channels > 2) sum2 = addTwoPairs(sum2, v128.load(ptr, 32), v128.load(nextPtr, 32), rough, next);
    if (channels > 3) sum3 = addTwoPairs(sum3, v128.load(ptr, 48), v128.load(nextPtr, 48), rough, next);
  }
  const dropped = load<i32>(entryPtr, 8);
  const least = v128.load32_splat(entryPtr, 12);
  const range = v128.load32_splat(entryPtr, 16);
  sum0 = i32x4.add(i32x4.shl(sum0, dropped), least);
  sum1 = channels > 1 ? i32x4.add(i32x4.shl(sum1, dropped), least) : sum0;
  sum2 = channels > 2 ? i32x4.add(i32x4.shl(sum2, dropped), least) : sum0;
  sum3 = channels > 3 ? i32x4.add(i32x4.shl(sum3, dropped), least) : sum2;
  const lowest = toBytes(sum0, sum1, sum2, sum3);
  const highest = toBytes(
    i32x4.add(sum0, range),
    i32x4.add(sum1, range),
    i32x4.add(sum2, range),
    i32x4.add(sum3, range),
  );
  return v128.any_true(v128.xor(lowest, highest)) ? filter(channels, entryPtr, firstPtr, pitch, half) : lowest;
}
