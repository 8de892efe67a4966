// Prepares a tensor's bytes for the entropy coder, and undoes that.

/**
 * Puts the even bytes in the first half of the target, and the odd bytes in the second. Done once for each doubling of
 * an element's size, it leaves byte k of every element in plane k.
 */
export function splitBytes(srcPtr: usize, dstPtr: usize, length: usize): void {
  const half = length >> 1;
  const lowBytes = i16x8.splat(255);
  const endPtr = dstPtr + half;
  for (; dstPtr + 16 <= endPtr; srcPtr += 32, dstPtr += 16) {
    const first = v128.load(srcPtr);
    const second = v128.load(srcPtr, 16);
    v128.store(dstPtr, i8x16.narrow_i16x8_u(v128.and(first, lowBytes), v128.and(second, lowBytes)));
    v128.store(dstPtr + half, i8x16.narrow_i16x8_u(i16x8.shr_u(first, 8), i16x8.shr_u(second, 8)));
  }
  for (; dstPtr < endPtr; srcPtr += 2, dstPtr++) {
    store<u8>(dstPtr, load<u8>(srcPtr));
    store<u8>(dstPtr + half, load<u8>(srcPtr, 1));
  }
}

/** Undoes `splitBytes`. */
export function joinBytes(srcPtr: usize, dstPtr: usize, length: usize): void {
  const half = length >> 1;
  const endPtr = srcPtr + half;
  for (; srcPtr + 16 <= endPtr; srcPtr += 16, dstPtr += 32) {
    const even = v128.load(srcPtr);
    const odd = v128.load(srcPtr + half);
    v128.store(dstPtr, i8x16.shuffle(even, odd, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
    v128.store(dstPtr, i8x16.shuffle(even, odd, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31), 16);
  }
  for (; srcPtr < endPtr; srcPtr++, dstPtr += 2) {
    store<u8>(dstPtr, load<u8>(srcPtr));
    store<u8>(dstPtr, load<u8>(srcPtr + half), 1);
  }
}

/** Writes each byte minus the one `rowBytes` before it, modulo 256. It may write 15 bytes past the target. */
export function subtractRows(srcPtr: usize, dstPtr: usize, length: usize, rowBytes: usize): void {
  for (const endPtr = srcPtr + length; srcPtr < endPtr; srcPtr += 16, dstPtr += 16) {
    v128.store(dstPtr, i8x16.sub(v128.load(srcPtr), v128.load(srcPtr - rowBytes)));
  }
}

/** Undoes `subtractRows` in place, for rows of 16 bytes or more. It may write 15 bytes past the end. */
export function addRows(ptr: usize, length: usize, rowBytes: usize): void {
  for (const endPtr = ptr + length; ptr < endPtr; ptr += 16) {
    v128.store(ptr, i8x16.add(v128.load(ptr), v128.load(ptr - rowBytes)));
  }
}
