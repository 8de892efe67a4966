// The two passes of a resize. Both hold pixels as pairs of neighbours along the axis that they filter, in 16 bits each,
// so that one dot product serves two taps of four results and the inner loop has no shuffle.
import { FRACTION_BITS, LOW_BITS, TABLE_ENTRY_HEAD_BYTES, TAP_PAIR_BYTES } from '../../src/image/table-layout';

/** For 1 to 4 channels: the order that puts each byte of an even pixel beside that of the next pixel. */
const PAIR_MASKS = memory.data<u8>([
  0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15, 0, 3, 1,
  4, 2, 5, 6, 9, 7, 10, 8, 11, 0, 0, 0, 0, 0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15,
]);

/** Stores four vectors, from the pairs of the upper two rows and those of the lower two. */
@inline
function storePairs(dstPtr: usize, upper: v128, lower: v128): void {
  const first = i32x4.shuffle(upper, lower, 0, 4, 1, 5);
  const second = i32x4.shuffle(upper, lower, 2, 6, 3, 7);
  v128.store(dstPtr, i16x8.extend_low_i8x16_u(first));
  v128.store(dstPtr, i16x8.extend_high_i8x16_u(first), 16);
  v128.store(dstPtr, i16x8.extend_low_i8x16_u(second), 32);
  v128.store(dstPtr, i16x8.extend_high_i8x16_u(second), 48);
}

/** Lays out four rows so that a vector holds one channel of two neighbouring pixels, from each row. */
function pairRows(srcPtr: usize, rowBytes: usize, channels: usize, dstPtr: usize): void {
  const mask = v128.load(PAIR_MASKS + (channels - 1) * 16);
  const step: usize = channels === 3 ? 12 : 16;
  for (const endPtr = srcPtr + rowBytes; srcPtr < endPtr; srcPtr += step, dstPtr += step * 8) {
    const a = v128.swizzle(v128.load(srcPtr), mask);
    const b = v128.swizzle(v128.load(srcPtr + rowBytes), mask);
    const c = v128.swizzle(v128.load(srcPtr + rowBytes * 2), mask);
    const d = v128.swizzle(v128.load(srcPtr + rowBytes * 3), mask);
    storePairs(dstPtr, i16x8.shuffle(a, b, 0, 8, 1, 9, 2, 10, 3, 11), i16x8.shuffle(c, d, 0, 8, 1, 9, 2, 10, 3, 11));
    storePairs(
      dstPtr + 64,
      i16x8.shuffle(a, b, 4, 12, 5, 13, 6, 14, 7, 15),
      i16x8.shuffle(c, d, 4, 12, 5, 13, 6, 14, 7, 15),
    );
  }
}

@inline
function addProducts(sums: v128, pixels: v128, coefficients: v128): v128 {
  return i32x4.add(sums, i32x4.dot_i16x8_s(pixels, coefficients));
}

@inline
function joinSums(high: v128, low: v128): v128 {
  return i32x4.shr_s(i32x4.add(i32x4.shl(high, LOW_BITS), low), FRACTION_BITS);
}

/**
 * Filters `vectors` adjacent vectors by one table entry, where each next pair lies `pitch` further. Across, it stores
 * the results for the upper and for the lower two rows, `dstPitch` apart. Down, it stores 16 bytes.
 * `vectors` and `isAcross` are constants.
 */
@inline
function filter(
  vectors: i32,
  isAcross: bool,
  entryPtr: usize,
  ptr: usize,
  pitch: usize,
  dstPtr: usize,
  dstPitch: usize,
  half: v128,
): void {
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
  const front = i16x8.narrow_i32x4_s(result0, vectors > 1 ? joinSums(high1, low1) : result0);
  const back = i16x8.narrow_i32x4_s(result2, vectors > 3 ? joinSums(high3, low3) : result2);
  const bytes = i8x16.narrow_i16x8_u(front, back);
  if (isAcross) {
    v128.store(dstPtr, v128.swizzle(bytes, i8x16(0, -1, 1, -1, 4, -1, 5, -1, 8, -1, 9, -1, 12, -1, 13, -1)));
    v128.store(
      dstPtr + dstPitch,
      v128.swizzle(bytes, i8x16(2, -1, 3, -1, 6, -1, 7, -1, 10, -1, 11, -1, 14, -1, 15, -1)),
    );
  } else v128.store(dstPtr, bytes);
}

/** `channels` is a constant. */
@inline
function filterRows(
  channels: i32,
  entryPtr: usize,
  entryBytes: usize,
  width: usize,
  pairsPtr: usize,
  dstPtr: usize,
  dstPitch: usize,
): void {
  const pitch = <usize>channels * 16;
  const originPtr = pairsPtr - pitch * load<u32>(entryPtr);
  const half = i32x4.splat(1 << (FRACTION_BITS - 1));
  for (; width > 0; width--, entryPtr += entryBytes, dstPtr += channels * 4) {
    filter(channels, true, entryPtr, originPtr + pitch * load<u32>(entryPtr), pitch, dstPtr, dstPitch, half);
  }
}

/**
 * Resamples `rows` rows, rounded up to four, to `width` pixels each. They start at the first pair of the table's first
 * entry. Each `dstPitch` bytes of the result hold two rows, with 12 bytes to spare. `pairsPtr` has room for
 * `8 * rowBytes + 128`.
 */
export function resampleAcross(
  tablePtr: usize,
  entryBytes: usize,
  width: usize,
  channels: usize,
  srcPtr: usize,
  rowBytes: usize,
  rows: i32,
  pairsPtr: usize,
  dstPtr: usize,
  dstPitch: usize,
): void {
  for (; rows > 0; rows -= 4, srcPtr += rowBytes * 4, dstPtr += dstPitch * 2) {
    pairRows(srcPtr, rowBytes, channels, pairsPtr);
    if (channels === 3) filterRows(3, tablePtr, entryBytes, width, pairsPtr, dstPtr, dstPitch);
    else if (channels === 4) filterRows(4, tablePtr, entryBytes, width, pairsPtr, dstPtr, dstPitch);
    else if (channels === 1) filterRows(1, tablePtr, entryBytes, width, pairsPtr, dstPtr, dstPitch);
    else filterRows(2, tablePtr, entryBytes, width, pairsPtr, dstPtr, dstPitch);
  }
}

/** Writes one row of the result, and up to 15 bytes more. `srcPtr` is the entry's first pair of rows. */
export function resampleDown(entryPtr: usize, srcPtr: usize, pitch: usize, dstPtr: usize, rowBytes: usize): void {
  const half = i32x4.splat(1 << (FRACTION_BITS - 1));
  for (const endPtr = dstPtr + rowBytes; dstPtr < endPtr; dstPtr += 16, srcPtr += 64) {
    filter(4, false, entryPtr, srcPtr, pitch, dstPtr, 0, half);
  }
}
