// Fills a dense run of small pixels a vector at a time, from up to four loads and as many swizzles.
// One kernel thus splits channels, joins them, drops one, mirrors a row and repeats a value.

@unmanaged
export class Shuffle {
  mask0: v128;
  mask1: v128;
  mask2: v128;
  mask3: v128;
  loads: i32;
  /** From a vector's first pixel to its first load, and from each load to the next. */
  firstLoad: isize;
  loadPitch: isize;
  /** From a vector's first pixel to the end of its highest load. */
  reach: isize;
  pixelsPerVector: usize;
  pixelBytes: usize;
  srcStep: isize;
}

/**
 * A pixel has `parts` elements of `size` bytes, `partStride` apart in the source, and pixels are `pixelStride` apart.
 * Says whether the kernel can serve that.
 */
export function planShuffle(plan: Shuffle, size: isize, parts: isize, partStride: isize, pixelStride: isize): bool {
  if (size > 16 || parts > 16 || size * parts > 16 || abs(pixelStride) > 64) return false;
  const pixels: isize = <isize>16 / (size * parts);
  const pixelSpan = pixelStride * (pixels - 1);
  const partSpan: isize = abs(partStride) > 64 ? 65 : partStride * (parts - 1);
  const span = abs(pixelSpan) + abs(partSpan) + size;
  const loadPerPart = span > 64;
  if (pixels * parts < 2 || (loadPerPart && (parts > 4 || abs(pixelSpan) + size > 16))) return false;
  const loads = loadPerPart ? parts : (span + 15) >> 4;
  const firstLoad = min(pixelSpan, 0) + (loadPerPart ? 0 : min(partSpan, 0));
  const loadPitch: isize = loadPerPart ? partStride : 16;
  plan.loads = <i32>loads;
  plan.firstLoad = firstLoad;
  plan.loadPitch = loadPitch;
  plan.reach = firstLoad + max(loadPitch * (loads - 1), 0) + 16;
  plan.pixelsPerVector = pixels;
  plan.pixelBytes = size * parts;
  plan.srcStep = pixels * pixelStride;

  let maskPtr = changetype<usize>(plan);
  for (let at: usize = 0; at < 64; at += 16) v128.store(maskPtr + at, i8x16.splat(-128));
  for (let pixel: isize = 0; pixel < pixels; pixel++) {
    for (let part: isize = 0; part < parts; part++) {
      const start = pixel * pixelStride - firstLoad + part * (loadPerPart ? 16 : partStride);
      for (let at = start; at < start + size; at++) store<u8>(maskPtr++ + (at & ~15), at & 15);
    }
  }
  return true;
}

@inline function shuffleVectors(plan: Shuffle, loads: i32, srcPtr: usize, dstPtr: usize, vectors: usize): void {
  const mask0 = plan.mask0;
  const mask1 = plan.mask1;
  const mask2 = plan.mask2;
  const mask3 = plan.mask3;
  const pitch = plan.loadPitch;
  const srcStep = plan.srcStep;
  const dstStep = plan.pixelsPerVector * plan.pixelBytes;
  do {
    let vector = v128.swizzle(v128.load(srcPtr), mask0);
    if (loads > 1) vector = v128.or(vector, v128.swizzle(v128.load(srcPtr + pitch), mask1));
    if (loads > 2) vector = v128.or(vector, v128.swizzle(v128.load(srcPtr + 2 * pitch), mask2));
    if (loads > 3) vector = v128.or(vector, v128.swizzle(v128.load(srcPtr + 3 * pitch), mask3));
    v128.store(dstPtr, vector);
    srcPtr += srcStep;
    dstPtr += dstStep;
  } while (--vectors);
}

/** Writes the first of `pixels` pixels, nothing past the last, and says how many are done. */
export function shuffle(plan: Shuffle, srcPtr: usize, dstPtr: usize, pixels: usize): usize {
  const bytes = pixels * plan.pixelBytes;
  if (bytes < 16) return 0;
  const vectors = (bytes - 16) / (plan.pixelsPerVector * plan.pixelBytes) + 1;
  // A load may take in bytes past the source, which is harmless unless the memory ends there.
  const lastByte = srcPtr + max(plan.srcStep * <isize>(vectors - 1), 0) + plan.reach - 1;
  if (lastByte >> 16 >= <usize>memory.size()) return 0;
  srcPtr += plan.firstLoad;
  const loads = plan.loads;
  if (loads == 1) shuffleVectors(plan, 1, srcPtr, dstPtr, vectors);
  else if (loads == 2) shuffleVectors(plan, 2, srcPtr, dstPtr, vectors);
  else if (loads == 3) shuffleVectors(plan, 3, srcPtr, dstPtr, vectors);
  else shuffleVectors(plan, 4, srcPtr, dstPtr, vectors);
  return vectors * plan.pixelsPerVector;
}
