/**
 * Writes `(byte / 255 - mean) / std` as float32 for `count` bytes that lie `channels` apart, and up to three more.
 * Each step rounds as torchvision's does, since one multiply and add would change last bits.
 */
export function normalizeChannel(srcPtr: usize, channels: i32, count: usize, mean: f32, std: f32, dstPtr: usize): void {
  const places = i32x4.add(i32x4.mul(i32x4(0, 1, 2, 3), i32x4.splat(channels)), i32x4.splat(-256));
  // For every byte, the products with these two parts of 1 / 255 add up to what a division gives, in less time.
  const high = f32x4.splat(<f32>257 / 65536);
  const low = f32x4.splat(<f32>(<f64>1 / 255 - <f64>257 / 65536));
  const means = f32x4.splat(mean);
  const stds = f32x4.splat(std);
  for (const endPtr = dstPtr + count * 4; dstPtr < endPtr; dstPtr += 16, srcPtr += channels * 4) {
    const values = f32x4.convert_i32x4_s(v128.swizzle(v128.load(srcPtr), places));
    const scaled = f32x4.add(f32x4.mul(values, high), f32x4.mul(values, low));
    v128.store(dstPtr, f32x4.div(f32x4.sub(scaled, means), stds));
  }
}
