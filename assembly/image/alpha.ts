// Pillow resizes colours that are multiplied by their alpha, so that invisible pixels do not tint their neighbours.
// Alpha is the last of 2 or 4 channels. Both functions may change up to 15 bytes past the end.

/** A vector with 255 in the place of each colour. */
@inline
function colourLanes(channels: usize): v128 {
  return i32x4.splat(channels === 4 ? 0x00ffffff : 0x00ff00ff);
}

@inline
function isOpaque(pixels: v128, colours: v128): bool {
  return !v128.any_true(v128.not(v128.or(pixels, colours)));
}

/** Each product over 255, rounded. */
@inline
function divideProducts(products: v128): v128 {
  const rounded = i16x8.add(products, i16x8.splat(128));
  return i16x8.shr_u(i16x8.add(i16x8.shr_u(rounded, 8), rounded), 8);
}

export function premultiply(ptr: usize, length: usize, channels: usize): void {
  const colours = colourLanes(channels);
  const alphaPlaces = v128.or(
    i8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
    i8x16.splat(<i8>channels - 1),
  );
  for (const endPtr = ptr + length; ptr < endPtr; ptr += 16) {
    const pixels = v128.load(ptr);
    if (isOpaque(pixels, colours)) continue;
    const factors = v128.or(v128.swizzle(pixels, alphaPlaces), v128.not(colours));
    const low = divideProducts(i16x8.extmul_low_i8x16_u(pixels, factors));
    v128.store(ptr, i8x16.narrow_i16x8_u(low, divideProducts(i16x8.extmul_high_i8x16_u(pixels, factors))));
  }
}

export function unpremultiply(ptr: usize, length: usize, channels: usize): void {
  const colours = colourLanes(channels);
  for (const endPtr = ptr + length; ptr < endPtr; ptr += 16) {
    if (isOpaque(v128.load(ptr), colours)) continue;
    for (let at = ptr; at < ptr + 16; at++) {
      const alphaPtr = ptr + ((at - ptr) | (channels - 1));
      const alpha = <u32>load<u8>(alphaPtr);
      if (at !== alphaPtr && alpha !== 0) store<u8>(at, min((<u32>load<u8>(at) * 255) / alpha, 255));
    }
  }
}
