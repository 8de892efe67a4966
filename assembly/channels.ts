// Splits RGB or RGBA bytes into three planes: the commonest of all strided copies.

/** Pixels in one turn of the loop. */
export const LEAST_SPLIT: usize = 16;

@inline
function splitAs(pixelBytes: usize, mask: v128, srcPtr: usize, dstPtr: usize, dstPitch: usize, end: usize): void {
  for (; dstPtr != end; srcPtr += LEAST_SPLIT * pixelBytes, dstPtr += LEAST_SPLIT) {
    const a = v128.swizzle(v128.load(srcPtr), mask);
    const b = v128.swizzle(v128.load(srcPtr + 4 * pixelBytes), mask);
    const c = v128.swizzle(v128.load(srcPtr + 8 * pixelBytes), mask);
    const d = v128.swizzle(v128.load(srcPtr + 12 * pixelBytes), mask);
    const front = v128.shuffle<u32>(a, b, 0, 4, 1, 5);
    const back = v128.shuffle<u32>(c, d, 0, 4, 1, 5);
    const third = v128.shuffle<u64>(v128.shuffle<u32>(a, b, 2, 6, 3, 7), v128.shuffle<u32>(c, d, 2, 6, 3, 7), 0, 2);
    v128.store(dstPtr, v128.shuffle<u64>(front, back, 0, 2));
    v128.store(dstPtr + dstPitch, v128.shuffle<u64>(front, back, 1, 3));
    v128.store(dstPtr + 2 * dstPitch, third);
  }
}

/** Leaves out the pixels past the last whole turn. */
function splitTurns(pixelBytes: usize, srcPtr: usize, dstPtr: usize, dstPitch: usize, pixels: usize): void {
  // Four pixels become a 32-bit lane per channel. V8 would build a constant mask afresh in every turn.
  const mask = i32x4.add(i32x4.splat(0x03020100 * <i32>pixelBytes), i32x4(0, 0x01010101, 0x02020202, 0));
  const end = dstPtr + pixels - (pixels % LEAST_SPLIT);
  if (pixelBytes == 3) splitAs(3, mask, srcPtr, dstPtr, dstPitch, end);
  else splitAs(4, mask, srcPtr, dstPtr, dstPitch, end);
}

/** Takes pixels of 3 or 4 bytes. It reads up to four bytes past them, and declines where the memory ends first. */
export function splitChannels(pixelBytes: usize, srcPtr: usize, dstPtr: usize, dstPitch: usize, pixels: usize): bool {
  if ((srcPtr + pixels * pixelBytes + 3) >> 16 >= <usize>memory.size()) return false;
  splitTurns(pixelBytes, srcPtr, dstPtr, dstPitch, pixels);
  const last = pixels - LEAST_SPLIT;
  if (pixels % LEAST_SPLIT) splitTurns(pixelBytes, srcPtr + last * pixelBytes, dstPtr + last, dstPitch, LEAST_SPLIT);
  return true;
}
