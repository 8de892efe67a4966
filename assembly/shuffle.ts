// Fills a dense run of small pixels a vector at a time, from up to eight loads and as many swizzles.
// One kernel thus splits channels, joins them, drops one, mirrors a row and repeats a value.

const MOST_LOADS: isize = 8;
const MOST_BYTES: isize = 16 * MOST_LOADS;
const MASKS_AT: usize = 64;

/** A mask for each load follows these fields, at MASKS_AT. */
@unmanaged
export class Shuffle {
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
  if (size > 16 || parts > 16 || size * parts > 16 || abs(pixelStride) > MOST_BYTES) return false;
  const pixels: isize = <isize>16 / (size * parts);
  const pixelSpan = pixelStride * (pixels - 1);
  const partSpan: isize = abs(partStride) > MOST_BYTES ? MOST_BYTES : partStride * (parts - 1);
  const span = abs(pixelSpan) + abs(partSpan) + size;
  const loadPerPart = span > MOST_BYTES;
  if (pixels * parts < 2 || (loadPerPart && (parts > MOST_LOADS || abs(pixelSpan) + size > 16))) return false;
  const loads = loadPerPart ? parts : (span + 15) >> 4;
  if (loads > pixels * parts) return false;
  const firstLoad = min(pixelSpan, 0) + (loadPerPart ? 0 : min(partSpan, 0));
  const loadPitch: isize = loadPerPart ? partStride : 16;
  plan.loads = <i32>loads;
  plan.firstLoad = firstLoad;
  plan.loadPitch = loadPitch;
  plan.reach = firstLoad + max(loadPitch * (loads - 1), 0) + 16;
  plan.pixelsPerVector = pixels;
  plan.pixelBytes = size * parts;
  plan.srcStep = pixels * pixelStride;

  let maskPtr = changetype<usize>(plan) + MASKS_AT;
  for (let at: isize = 0; at < loads; at++) v128.store(maskPtr + 16 * at, i8x16.splat(-128));
  for (let pixel: isize = 0; pixel < pixels; pixel++) {
    for (let part: isize = 0; part < parts; part++) {
      const start = pixel * pixelStride - firstLoad + part * (loadPerPart ? 16 : partStride);
      for (let at = start; at < start + size; at++) store<u8>(maskPtr++ + (at & ~15), at & 15);
    }
  }
  return true;
}

/** `loads` is a constant, where 4 stands for four or more. */
@inline
function shuffleVectors(plan: Shuffle, loads: i32, srcPtr: usize, dstPtr: usize, vectors: usize): void {
  const masksPtr = changetype<usize>(plan) + MASKS_AT;
  const mask0 = v128.load(masksPtr);
  const mask1 = v128.load(masksPtr, 16);
  const mask2 = v128.load(masksPtr, 32);
  const allLoads = <isize>plan.loads;
  const pitch = plan.loadPitch;
  const srcStep = plan.srcStep;
  const dstStep = plan.pixelsPerVector * plan.pixelBytes;
  do {
    let vector = v128.swizzle(v128.load(srcPtr), mask0);
    if (loads > 1) vector = v128.or(vector, v128.swizzle(v128.load(srcPtr + pitch), mask1));
    if (loads > 2) vector = v128.or(vector, v128.swizzle(v128.load(srcPtr + 2 * pitch), mask2));
    for (let n: isize = 3; loads > 3 && n < allLoads; n++) {
      vector = v128.or(vector, v128.swizzle(v128.load(srcPtr + n * pitch), v128.load(masksPtr + 16 * n)));
    }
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
