// Splits RGB or RGBA bytes into three planes, 16 pixels at a time: the commonest of all strided copies.

@inline function splitAs(pixelBytes: usize, srcPtr: usize, dstPtr: usize, dstPitch: usize, pixels: usize): void {
  // Four pixels become a 32-bit lane per channel. The last load of RGB starts early, so that it ends with the pixels.
  const mask = pixelBytes == 3
    ? i8x16(0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11, 0, 0, 0, 0)
    : i8x16(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 0, 0, 0, 0);
  const lastMask = pixelBytes == 3 ? i8x16(4, 7, 10, 13, 5, 8, 11, 14, 6, 9, 12, 15, 0, 0, 0, 0) : mask;
  for (let next: usize = 0; next < pixels; next += 16) {
    const pixel = min(next, pixels - 16);
    const from = srcPtr + pixel * pixelBytes;
    const a = v128.swizzle(v128.load(from), mask);
    const b = v128.swizzle(v128.load(from + 4 * pixelBytes), mask);
    const c = v128.swizzle(v128.load(from + 8 * pixelBytes), mask);
    const d = v128.swizzle(v128.load(from + 16 * pixelBytes - 16), lastMask);
    const front = v128.shuffle<u32>(a, b, 0, 4, 1, 5);
    const back = v128.shuffle<u32>(c, d, 0, 4, 1, 5);
    const third = v128.shuffle<u64>(v128.shuffle<u32>(a, b, 2, 6, 3, 7), v128.shuffle<u32>(c, d, 2, 6, 3, 7), 0, 2);
    v128.store(dstPtr + pixel, v128.shuffle<u64>(front, back, 0, 2));
    v128.store(dstPtr + pixel + dstPitch, v128.shuffle<u64>(front, back, 1, 3));
    v128.store(dstPtr + pixel + 2 * dstPitch, third);
  }
}

/** Takes 16 pixels or more, of 3 or 4 bytes. Declines where the memory ends before the last pixel's fourth byte. */
export function splitChannels(pixelBytes: usize, srcPtr: usize, dstPtr: usize, dstPitch: usize, pixels: usize): bool {
  if ((srcPtr + pixels * pixelBytes - 1) >> 16 >= <usize>memory.size()) return false;
  if (pixelBytes == 3) splitAs(3, srcPtr, dstPtr, dstPitch, pixels);
  else splitAs(4, srcPtr, dstPtr, dstPitch, pixels);
  return true;
}
