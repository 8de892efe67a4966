// The two passes of a resize. Both hold pixels as pairs of neighbours along the axis that they filter, in 16 bits each,
// so that one dot product serves two taps of four results and the inner loop has no shuffle.
import { FRACTION_BITS, LOW_BITS, TABLE_ENTRY_HEAD_BYTES, TAP_PAIR_BYTES } from '../../src/image/table-layout';

/** Half of a result's unit, and the mask of low bytes. As literals, the engine would build them anew in each turn. */
const CONSTANTS = memory.data<u32>([1 << (FRACTION_BITS - 1), 0x00ff00ff]);

/** Loads up to 16 bytes of a row, with each byte of an even pixel beside that of the next. `channels` is a constant. */
@inline
function loadPairs(channels: i32, ptr: usize): v128 {
  const row = v128.load(ptr);
  if (channels === 1) return row;
  if (channels === 2) return v128.swizzle(row, i8x16(0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15));
  if (channels === 3) return v128.swizzle(row, i8x16(0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11, 0, 0, 0, 0));
  return v128.swizzle(row, i8x16(0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15));
}

@inline
function storeWidened(dstPtr: usize, bytes: v128): void {
  v128.store(dstPtr, i16x8.extend_low_i8x16_u(bytes));
  v128.store(dstPtr, i16x8.extend_high_i8x16_u(bytes), 16);
}

/**
 * Lays out four rows so that a vector holds one channel of two neighbouring pixels, from each row. The rows are in the
 * order 0, 2, 1, 3, so that a mask and a shift can part their results into the upper two and the lower two.
 */
@inline
function pairRows(channels: i32, srcPtr: usize, rowBytes: usize, dstPtr: usize): void {
  const step: usize = channels === 3 ? 12 : 16;
  for (const endPtr = srcPtr + rowBytes; srcPtr < endPtr; srcPtr += step, dstPtr += step * 8) {
    const a = loadPairs(channels, srcPtr);
    const b = loadPairs(channels, srcPtr + rowBytes * 2);
    const c = loadPairs(channels, srcPtr + rowBytes);
    const d = loadPairs(channels, srcPtr + rowBytes * 3);
    let ab = i16x8.shuffle(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
    let cd = i16x8.shuffle(c, d, 0, 8, 1, 9, 2, 10, 3, 11);
    storeWidened(dstPtr, i32x4.shuffle(ab, cd, 0, 4, 1, 5));
    storeWidened(dstPtr + 32, i32x4.shuffle(ab, cd, 2, 6, 3, 7));
    ab = i16x8.shuffle(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
    cd = i16x8.shuffle(c, d, 4, 12, 5, 13, 6, 14, 7, 15);
    storeWidened(dstPtr + 64, i32x4.shuffle(ab, cd, 0, 4, 1, 5));
    if (channels !== 3) storeWidened(dstPtr + 96, i32x4.shuffle(ab, cd, 2, 6, 3, 7));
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
 * Filters `vectors` adjacent vectors by one table entry, where each next pair lies `pitch` further, and gives four
 * bytes for each. `vectors` is a constant.
 */
@inline
function filter(vectors: i32, entryPtr: usize, ptr: usize, pitch: usize, half: v128): v128 {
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
  return i8x16.narrow_i16x8_u(front, back);
}

/** One call's work across: the table, the room for paired pixels, and the distance between rows on either side. */
let tablePtr: usize = 0;
let entryBytes: usize = 0;
let tableEnd: usize = 0;
let pairsPtr: usize = 0;
let rowBytes: usize = 0;
let dstPitch: usize = 0;

/** Resamples four rows. `channels` is a constant. */
@inline
function resampleRows(channels: i32, srcPtr: usize, dstPtr: usize): void {
  pairRows(channels, srcPtr, rowBytes, pairsPtr);
  const pitch = <usize>channels * 16;
  const originPtr = pairsPtr - pitch * load<u32>(tablePtr);
  const half = v128.load32_splat(CONSTANTS);
  const lowBytes = v128.load32_splat(CONSTANTS, 4);
  const step = entryBytes;
  const lower = dstPitch;
  for (let entryPtr = tablePtr, endPtr = tableEnd; entryPtr !== endPtr; entryPtr += step, dstPtr += channels * 4) {
    const bytes = filter(channels, entryPtr, originPtr + pitch * load<u32>(entryPtr), pitch, half);
    v128.store(dstPtr, v128.and(bytes, lowBytes));
    v128.store(dstPtr + lower, i16x8.shr_u(bytes, 8));
  }
}

// A function for each number of channels. As branches of one, the optimiser would fold them into a general loop.
const RESAMPLE_ROWS: StaticArray<(srcPtr: usize, dstPtr: usize) => void> = [
  (srcPtr, dstPtr) => resampleRows(1, srcPtr, dstPtr),
  (srcPtr, dstPtr) => resampleRows(2, srcPtr, dstPtr),
  (srcPtr, dstPtr) => resampleRows(3, srcPtr, dstPtr),
  (srcPtr, dstPtr) => resampleRows(4, srcPtr, dstPtr),
];

/**
 * Resamples `rows` rows, rounded up to four, to `width` pixels each. They start at the first pair of the table's first
 * entry. Each `pairPitch` bytes of the result hold two rows, with 12 bytes to spare. `workPtr` has room for
 * `8 * srcRowBytes + 128`.
 */
export function resampleAcross(
  firstEntryPtr: usize,
  entryPitch: usize,
  width: usize,
  channels: i32,
  srcPtr: usize,
  srcRowBytes: usize,
  rows: i32,
  workPtr: usize,
  dstPtr: usize,
  pairPitch: usize,
): void {
  tablePtr = firstEntryPtr;
  entryBytes = entryPitch;
  tableEnd = firstEntryPtr + entryPitch * width;
  pairsPtr = workPtr;
  rowBytes = srcRowBytes;
  dstPitch = pairPitch;
  const resample = unchecked(RESAMPLE_ROWS[channels - 1]);
  for (; rows > 0; rows -= 4, srcPtr += srcRowBytes * 4, dstPtr += pairPitch * 2) resample(srcPtr, dstPtr);
}

/** Writes one row of the result, and up to 15 bytes more. `srcPtr` is the entry's first pair of rows. */
export function resampleDown(entryPtr: usize, srcPtr: usize, pitch: usize, dstPtr: usize, length: usize): void {
  const half = v128.load32_splat(CONSTANTS);
  for (const endPtr = dstPtr + length; dstPtr < endPtr; dstPtr += 16, srcPtr += 64) {
    v128.store(dstPtr, filter(4, entryPtr, srcPtr, pitch, half));
  }
}
