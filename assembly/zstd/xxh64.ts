// XXH64 with the seed 0, whose low half is a frame's checksum.
// https://github.com/Cyan4973/xxHash/blob/dev/doc/xxhash_spec.md

const P1: u64 = 0x9e3779b185ebca87;
const P2: u64 = 0xc2b2ae3d27d4eb4f;
const P3: u64 = 0x165667b19e3779f9;
const P4: u64 = 0x85ebca77c2b2ae63;
const P5: u64 = 0x27d4eb2f165667c5;

@inline
function round(lane: u64, input: u64): u64 {
  return rotl(lane + input * P2, 31) * P1;
}

function merge(hash: u64, lane: u64): u64 {
  return (hash ^ round(0, lane)) * P1 + P4;
}

export function xxh64(ptr: usize, length: usize): u64 {
  const endPtr = ptr + length;
  let hash = P5;
  if (length >= 32) {
    let a = P1 + P2;
    let b = P2;
    let c: u64 = 0;
    let d = 0 - P1;
    for (; endPtr - ptr >= 32; ptr += 32) {
      a = round(a, load<u64>(ptr));
      b = round(b, load<u64>(ptr, 8));
      c = round(c, load<u64>(ptr, 16));
      d = round(d, load<u64>(ptr, 24));
    }
    hash = merge(merge(merge(merge(rotl(a, 1) + rotl(b, 7) + rotl(c, 12) + rotl(d, 18), a), b), c), d);
  }
  hash += length;
  for (; endPtr - ptr >= 8; ptr += 8) hash = rotl(hash ^ round(0, load<u64>(ptr)), 27) * P1 + P4;
  for (; endPtr - ptr >= 4; ptr += 4) hash = rotl(hash ^ (<u64>load<u32>(ptr) * P1), 23) * P2 + P3;
  for (; ptr < endPtr; ptr++) hash = rotl(hash ^ (<u64>load<u8>(ptr) * P5), 11) * P1;
  hash = (hash ^ (hash >> 33)) * P2;
  hash = (hash ^ (hash >> 29)) * P3;
  return hash ^ (hash >> 32);
}
