/** New bytes that all hold `byte`. */
export function filledBytes(length: usize, byte: u8 = 0): usize {
  const ptr = heap.alloc(length);
  memory.fill(ptr, byte, length);
  return ptr;
}

/** New bytes in a pattern that takes long to repeat. */
export function patternBytes(length: usize): usize {
  const ptr = heap.alloc(length);
  for (let i: usize = 0; i < length; i++) store<u8>(ptr + i, <u8>(i * 7 + (i >> 8)));
  return ptr;
}
