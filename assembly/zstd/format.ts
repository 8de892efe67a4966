// What the Zstandard writer and reader share. https://www.rfc-editor.org/rfc/rfc8878#section-3.1.1

export const MAGIC: u32 = 0xfd2fb528;
export const LARGEST_BLOCK: usize = 131072;
/** The most bits in a Huffman code. */
export const LONGEST_CODE: u32 = 11;

export const enum BlockType {
  Raw,
  Repeated,
  Compressed,
}

/** A block's literals are stored, repeated, coded with a tree that follows, or coded with the frame's last tree. */
export const enum LiteralsType {
  Raw,
  Repeated,
  NewTree,
  LastTree,
}

/** The place of the highest set bit. */
@inline
export function highBit(value: u32): u32 {
  return 31 - clz(value);
}

/** The `count` bits, up to 32, from bit `position` after `ptr`. It loads 8 bytes, so may reach past its stream. */
@inline
export function bitsAt(ptr: usize, position: i32, count: u32): u32 {
  return <u32>((load<u64>(ptr + (position >> 3)) >> (position & 7)) & (((<u64>1) << count) - 1));
}

/** The number of bits before the end mark of a stream that is read backwards, or -1 if it has no mark. */
export function streamBits(ptr: usize, endPtr: usize): i32 {
  if (endPtr <= ptr) return -1;
  const last = <u32>load<u8>(endPtr - 1);
  return last === 0 ? -1 : <i32>((endPtr - ptr - 1) * 8 + highBit(last));
}
