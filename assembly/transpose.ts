// Transposes a plane in square blocks of vectors. Each source vector runs down a column of the target.
import { zipHigh16, zipLow8, zipLow16 } from './zip';

@inline
function store2x2(a: v128, b: v128, dstPtr: usize, dstPitch: usize): void {
  v128.store(dstPtr, v128.shuffle<u64>(a, b, 0, 2));
  v128.store(dstPtr + dstPitch, v128.shuffle<u64>(a, b, 1, 3));
}

@inline
function store4x4(a: v128, b: v128, c: v128, d: v128, dstPtr: usize, dstPitch: usize): void {
  store2x2(v128.shuffle<u32>(a, b, 0, 4, 1, 5), v128.shuffle<u32>(c, d, 0, 4, 1, 5), dstPtr, dstPitch);
  store2x2(v128.shuffle<u32>(a, b, 2, 6, 3, 7), v128.shuffle<u32>(c, d, 2, 6, 3, 7), dstPtr + 2 * dstPitch, dstPitch);
}

/** The nth source vector of a block. Bytes are read as pairs of half vectors, which then move as 16-bit lanes. */
@inline
function line<T>(srcPtr: usize, srcPitch: usize, n: usize): v128 {
  if (sizeof<T>() > 1) return v128.load(srcPtr + n * srcPitch);
  const pairPtr = srcPtr + 2 * n * srcPitch;
  return zipLow8(v128.load64_zero(pairPtr), v128.load64_zero(pairPtr + srcPitch));
}

@inline
function transposeBlock<T>(srcPtr: usize, srcPitch: usize, dstPtr: usize, dstPitch: usize): void {
  const a = line<T>(srcPtr, srcPitch, 0);
  const b = line<T>(srcPtr, srcPitch, 1);
  if (sizeof<T>() == 8) {
    store2x2(a, b, dstPtr, dstPitch);
    return;
  }
  const c = line<T>(srcPtr, srcPitch, 2);
  const d = line<T>(srcPtr, srcPitch, 3);
  if (sizeof<T>() == 4) {
    store4x4(a, b, c, d, dstPtr, dstPitch);
    return;
  }
  const e = line<T>(srcPtr, srcPitch, 4);
  const f = line<T>(srcPtr, srcPitch, 5);
  const g = line<T>(srcPtr, srcPitch, 6);
  const h = line<T>(srcPtr, srcPitch, 7);
  store4x4(zipLow16(a, b), zipLow16(c, d), zipLow16(e, f), zipLow16(g, h), dstPtr, dstPitch);
  store4x4(zipHigh16(a, b), zipHigh16(c, d), zipHigh16(e, f), zipHigh16(g, h), dstPtr + 4 * dstPitch, dstPitch);
}

/** Target rows in one block. It has 16 bytes of each. */
@inline
function blockRows(size: usize): usize {
  return size == 1 ? 8 : 16 / size;
}

export function canTranspose(size: usize, rows: usize, columns: usize): bool {
  return size <= 8 && popcnt(size) == 1 && rows >= blockRows(size) && columns * size >= 16;
}

/** The last block of each direction overlaps the one before it, so no scalar edge is left. */
function transposeAs<T>(
  srcPtr: usize,
  srcPitch: usize,
  dstPtr: usize,
  dstPitch: usize,
  rows: usize,
  columns: usize,
): void {
  const height = blockRows(sizeof<T>());
  const width: usize = 16 / sizeof<T>();
  for (let next: usize = 0; next < rows; next += height) {
    const row = min(next, rows - height);
    const srcStrip = srcPtr + row * sizeof<T>();
    const dstStrip = dstPtr + row * dstPitch;
    let ahead: usize = 0;
    // Filling whole cache lines of the target in one go halves the time of a large transpose.
    for (; sizeof<T>() >= 4 && ahead + 4 * width <= columns; ahead += 4 * width) {
      const step = width * srcPitch;
      const from = srcStrip + ahead * srcPitch;
      const to = dstStrip + ahead * sizeof<T>();
      transposeBlock<T>(from, srcPitch, to, dstPitch);
      transposeBlock<T>(from + step, srcPitch, to + 16, dstPitch);
      transposeBlock<T>(from + 2 * step, srcPitch, to + 32, dstPitch);
      transposeBlock<T>(from + 3 * step, srcPitch, to + 48, dstPitch);
    }
    for (; ahead < columns; ahead += width) {
      const column = min(ahead, columns - width);
      transposeBlock<T>(srcStrip + column * srcPitch, srcPitch, dstStrip + column * sizeof<T>(), dstPitch);
    }
  }
}

/** Element `row` of source line `column` becomes element `column` of target line `row`. Pitches may be negative. */
export function transpose(
  size: usize,
  srcPtr: usize,
  srcPitch: usize,
  dstPtr: usize,
  dstPitch: usize,
  rows: usize,
  columns: usize,
): void {
  if (size == 1) transposeAs<u8>(srcPtr, srcPitch, dstPtr, dstPitch, rows, columns);
  else if (size == 2) transposeAs<u16>(srcPtr, srcPitch, dstPtr, dstPitch, rows, columns);
  else if (size == 4) transposeAs<u32>(srcPtr, srcPitch, dstPtr, dstPitch, rows, columns);
  else transposeAs<u64>(srcPtr, srcPitch, dstPtr, dstPitch, rows, columns);
}
