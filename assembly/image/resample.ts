// The two passes of a resize. Both hold pixels as pairs of neighbours along the axis that they filter, in 16 bits each,
// so that one dot product serves two taps of four results and the inner loop has no shuffle.
import { FRACTION_BITS, TABLE_ENTRY_HEAD_BYTES, TAP_PAIR_BYTES } from '../../src/image/table-layout';
import { filter, filterRoughly, filterTwoPairs } from './filter';

/** Half of a result's unit, and the mask of low bytes. As literals, the engine would build them anew in each turn. */
const CONSTANTS = memory.data<u32>([1 << (FRACTION_BITS - 1), 0x00ff00ff]);

/** An entry of two pairs and its pair of zeros. */
const TWO_PAIR_BYTES: usize = TABLE_ENTRY_HEAD_BYTES + 3 * TAP_PAIR_BYTES;
/** With shorter entries, the check of a rough sum costs more than it saves. */
const LEAST_ROUGH_BYTES: usize = TABLE_ENTRY_HEAD_BYTES + 7 * TAP_PAIR_BYTES;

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

/** One call's work across: the table, the room for paired pixels, and the distance between rows on either side. */
let tablePtr: usize = 0;
let entryBytes: usize = 0;
let tableEnd: usize = 0;
let pairsPtr: usize = 0;
let rowBytes: usize = 0;
let dstPitch: usize = 0;

/** Stores the results for the upper two rows, and `lower` bytes further those for the lower two. */
@inline
function storeRows(bytes: v128, dstPtr: usize, lower: usize, lowBytes: v128): void {
  v128.store(dstPtr, v128.and(bytes, lowBytes));
  v128.store(dstPtr + lower, i16x8.shr_u(bytes, 8));
}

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
  const endPtr = tableEnd;
  let entryPtr = tablePtr;
  for (; step <= TWO_PAIR_BYTES && entryPtr !== endPtr; entryPtr += step, dstPtr += channels * 4) {
    const ptr = originPtr + pitch * load<u32>(entryPtr);
    storeRows(filterTwoPairs(channels, entryPtr, ptr, pitch, half), dstPtr, lower, lowBytes);
  }
  for (; entryPtr !== endPtr; entryPtr += step, dstPtr += channels * 4) {
    const ptr = originPtr + pitch * load<u32>(entryPtr);
    if (step < LEAST_ROUGH_BYTES) storeRows(filter(channels, entryPtr, ptr, pitch, half), dstPtr, lower, lowBytes);
    else storeRows(filterRoughly(channels, entryPtr, ptr, half), dstPtr, lower, lowBytes);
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
  const endPtr = dstPtr + length;
  if (load<u32>(entryPtr, 4) - load<u32>(entryPtr) <= 2) {
    for (; dstPtr < endPtr; dstPtr += 16, srcPtr += 64)
      v128.store(dstPtr, filterTwoPairs(4, entryPtr, srcPtr, pitch, half));
  }
  for (; dstPtr < endPtr; dstPtr += 16, srcPtr += 64) v128.store(dstPtr, filter(4, entryPtr, srcPtr, pitch, half));
}
