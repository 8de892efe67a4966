// Splits RGB or RGBA bytes into three planes: the commonest of all strided copies.

/** Pixels in one turn of the loop. V8 builds the mask afresh in each, so a turn takes two vectors of each plane. */
export const LEAST_SPLIT: usize = 32;

/** Four pixels, as a 32-bit lane per channel. */
@inline function loadFour(pixelBytes: usize, ptr: usize): v128 {
  return pixelBytes == 3
    ? v128.swizzle(v128.load(ptr), i8x16(0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11, 0, 0, 0, 0))
    : v128.swizzle(v128.load(ptr), i8x16(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 0, 0, 0, 0));
}

@inline function splitSixteen(pixelBytes: usize, srcPtr: usize, dstPtr: usize, dstPitch: usize): void {
  const a = loadFour(pixelBytes, srcPtr);
  const b = loadFour(pixelBytes, srcPtr + 4 * pixelBytes);
  const c = loadFour(pixelBytes, srcPtr + 8 * pixelBytes);
  const d = loadFour(pixelBytes, srcPtr + 12 * pixelBytes);
  const front = v128.shuffle<u32>(a, b, 0, 4, 1, 5);
  const back = v128.shuffle<u32>(c, d, 0, 4, 1, 5);
  const third = v128.shuffle<u64>(v128.shuffle<u32>(a, b, 2, 6, 3, 7), v128.shuffle<u32>(c, d, 2, 6, 3, 7), 0, 2);
  v128.store(dstPtr, v128.shuffle<u64>(front, back, 0, 2));
  v128.store(dstPtr + dstPitch, v128.shuffle<u64>(front, back, 1, 3));
  v128.store(dstPtr + 2 * dstPitch, third);
}

@inline function splitAs(pixelBytes: usize, srcPtr: usize, dstPtr: usize, dstPitch: usize, pixels: usize): void {
  for (let next: usize = 0; next < pixels; next += LEAST_SPLIT) {
    const pixel = min(next, pixels - LEAST_SPLIT);
    const from = srcPtr + pixel * pixelBytes;
    splitSixteen(pixelBytes, from, dstPtr + pixel, dstPitch);
    splitSixteen(pixelBytes, from + 16 * pixelBytes, dstPtr + pixel + 16, dstPitch);
  }
}

/** Takes pixels of 3 or 4 bytes. It reads up to four bytes past them, and declines where the memory ends before that. */
export function splitChannels(pixelBytes: usize, srcPtr: usize, dstPtr: usize, dstPitch: usize, pixels: usize): bool {
  if ((srcPtr + pixels * pixelBytes + 3) >> 16 >= <usize>memory.size()) return false;
  if (pixelBytes == 3) splitAs(3, srcPtr, dstPtr, dstPitch, pixels);
  else splitAs(4, srcPtr, dstPtr, dstPitch, pixels);
  return true;
}
