// XXH3-64 with seed 0 and the default secret: https://github.com/Cyan4973/xxHash/blob/dev/doc/xxhash_spec.md
// Long input is read in blocks of 16 stripes of 64 bytes. The caller keeps the eight 64-bit accumulators.
import { HASH_BLOCK_BYTES, HASH_STRIPE_BYTES } from '../src/kernel/memory-map';

const SECRET = memory.data<u64>(
  [
    0xbe4ba423396cfeb8, 0x1cad21f72c81017c, 0xdb979083e96dd4de, 0x1f67b3b7a4a44072, 0x78e5c0cc4ee679cb,
    0x2172ffcc7dd05a82, 0x8e2443f7744608b8, 0x4c263a81e69035e0, 0xcb00c391bb52283c, 0xa32e531b8b65d088,
    0x4ef90da297486471, 0xd8acdea946ef1938, 0x3f349ce33f76faa8, 0x1d4f0bc7c7bbdcf9, 0x3159b4cd4be0518a,
    0x647378d9c97e9fc8, 0xc3ebd33483acc5ea, 0xeb6313faffa081c5, 0x49daf0b751dd0d17, 0x9e68d429265516d3,
    0xfca1477d58be162b, 0xce31d07ad1b8f88f, 0x280416958f3acb45, 0x7e404bbbcafbd7af,
  ],
  16,
);

const PRIME32_1: u64 = 0x9e3779b1;
const PRIME64_1: u64 = 0x9e3779b185ebca87;
const PRIME64_2: u64 = 0xc2b2ae3d27d4eb4f;
const PRIME64_3: u64 = 0x165667b19e3779f9;
const PRIME_MX1: u64 = 0x165667919e3779f9;
const PRIME_MX2: u64 = 0x9fb21c651e98df25;

const FIRST_STATE = memory.data<u64>([
  0xc2b2ae3d,
  PRIME64_1,
  PRIME64_2,
  PRIME64_3,
  0x85ebca77c2b2ae63,
  0x85ebca77,
  0x27d4eb2f165667c5,
  PRIME32_1,
]);

const STRIPE_BYTES: usize = HASH_STRIPE_BYTES;
const BLOCK_BYTES: usize = HASH_BLOCK_BYTES;
const LONGEST_SHORT: usize = 240;

/** The two halves of the 128-bit product, xored. */
function foldedProduct(a: u64, b: u64): u64 {
  const aLow = a & 0xffffffff;
  const bLow = b & 0xffffffff;
  const middle = (a >> 32) * bLow + ((aLow * bLow) >> 32);
  const carry = (aLow * (b >> 32) + (middle & 0xffffffff)) >> 32;
  return (a * b) ^ ((a >> 32) * (b >> 32) + (middle >> 32) + carry);
}

function mixPair(ptr: usize, keyOffset: usize): u64 {
  const keyPtr = SECRET + keyOffset;
  return foldedProduct(load<u64>(ptr) ^ load<u64>(keyPtr), load<u64>(ptr, 8) ^ load<u64>(keyPtr, 8));
}

function avalanche(value: u64): u64 {
  const mixed = (value ^ (value >> 37)) * PRIME_MX1;
  return mixed ^ (mixed >> 32);
}

function avalancheOfXxh64(value: u64): u64 {
  let mixed = (value ^ (value >> 33)) * PRIME64_2;
  mixed = (mixed ^ (mixed >> 29)) * PRIME64_3;
  return mixed ^ (mixed >> 32);
}

function keyPair(offset: usize): u64 {
  return load<u64>(SECRET + offset) ^ load<u64>(SECRET + offset, 8);
}

function hashUpTo16(ptr: usize, length: usize): u64 {
  const end = ptr + length;
  if (length > 8) {
    const low = load<u64>(ptr) ^ keyPair(24);
    const high = load<u64>(end - 8) ^ keyPair(40);
    return avalanche(<u64>length + bswap<u64>(low) + high + foldedProduct(low, high));
  }
  if (length > 3) {
    let mixed = (((<u64>load<u32>(ptr)) << 32) | <u64>load<u32>(end - 4)) ^ keyPair(8);
    mixed = (mixed ^ rotl<u64>(mixed, 49) ^ rotl<u64>(mixed, 24)) * PRIME_MX2;
    mixed = (mixed ^ ((mixed >> 35) + <u64>length)) * PRIME_MX2;
    return mixed ^ (mixed >> 28);
  }
  if (length == 0) return avalancheOfXxh64(keyPair(56));
  const outer = ((<u32>load<u8>(ptr)) << 16) | <u32>load<u8>(end - 1);
  const word = outer | ((<u32>length) << 8) | ((<u32>load<u8>(ptr + (length >> 1))) << 24);
  return avalancheOfXxh64(<u64>(word ^ load<u32>(SECRET) ^ load<u32>(SECRET, 4)));
}

function hashShort(ptr: usize, length: usize): u64 {
  if (length <= 16) return hashUpTo16(ptr, length);
  const end = ptr + length;
  let sum = <u64>length * PRIME64_1;
  if (length <= 128) {
    for (let at: usize = 0; at * 2 < length; at += 16) {
      sum += mixPair(ptr + at, at * 2) + mixPair(end - at - 16, at * 2 + 16);
    }
    return avalanche(sum);
  }
  for (let at: usize = 0; at < 128; at += 16) sum += mixPair(ptr + at, at);
  sum = avalanche(sum);
  for (let at: usize = 128; at + 16 <= length; at += 16) sum += mixPair(ptr + at, at - 125);
  return avalanche(sum + mixPair(end - 16, 119));
}

/** Adds `products` and, with its two lanes swapped, `sum` to a pair of accumulators. */
@inline
function addPair(ptr: usize, products: v128, sum: v128): void {
  v128.store(ptr, i64x2.add(v128.load(ptr), i64x2.add(products, v128.shuffle<u64>(sum, sum, 1, 0))));
}

/** Adds stripes to four of the accumulators. These are only touched at the end, so blocks overlap in the processor. */
function accumulateHalf(statePtr: usize, ptr: usize, keyPtr: usize, stripes: usize): void {
  let productsA = i64x2.splat(0);
  let productsB = productsA;
  let sumA = productsA;
  let sumB = productsA;
  for (const end = ptr + stripes * STRIPE_BYTES; ptr < end; ptr += STRIPE_BYTES, keyPtr += 8) {
    const a = v128.load(ptr);
    const b = v128.load(ptr, 16);
    const keyedA = v128.xor(a, v128.load(keyPtr));
    const keyedB = v128.xor(b, v128.load(keyPtr, 16));
    const lows = v128.shuffle<u32>(keyedA, keyedB, 0, 2, 4, 6);
    const highs = v128.shuffle<u32>(keyedA, keyedB, 1, 3, 5, 7);
    productsA = i64x2.add(productsA, i64x2.extmul_low_i32x4_u(lows, highs));
    productsB = i64x2.add(productsB, i64x2.extmul_high_i32x4_u(lows, highs));
    sumA = i64x2.add(sumA, a);
    sumB = i64x2.add(sumB, b);
  }
  addPair(statePtr, productsA, sumA);
  addPair(statePtr + 16, productsB, sumB);
}

function accumulate(statePtr: usize, ptr: usize, keyPtr: usize, stripes: usize): void {
  accumulateHalf(statePtr, ptr, keyPtr, stripes);
  accumulateHalf(statePtr + 32, ptr + 32, keyPtr + 32, stripes);
}

function scramble(statePtr: usize): void {
  for (let at: usize = 0; at < STRIPE_BYTES; at += 8) {
    const lane = load<u64>(statePtr + at);
    store<u64>(statePtr + at, (lane ^ (lane >> 47) ^ load<u64>(SECRET + at, 128)) * PRIME32_1);
  }
}

/** Sets up the 64 bytes of state. */
export function hashStart(statePtr: usize): void {
  memory.copy(statePtr, FIRST_STATE, STRIPE_BYTES);
}

/** Takes in whole blocks. At least one more byte of input must follow them. */
export function hashBlocks(statePtr: usize, ptr: usize, blocks: usize): void {
  for (; blocks > 0; blocks--, ptr += BLOCK_BYTES) {
    accumulate(statePtr, ptr, SECRET, 16);
    scramble(statePtr);
  }
}

/**
 * Takes in the last `length` bytes of `total`, and gives the hash. It uses up the state.
 * Where blocks came before, the 64 bytes below `ptr` must be the end of them.
 */
export function hashFinish(statePtr: usize, ptr: usize, length: usize, total: f64): u64 {
  if (total <= <f64>LONGEST_SHORT) return hashShort(ptr, length);
  const blocks = (length - 1) / BLOCK_BYTES;
  hashBlocks(statePtr, ptr, blocks);
  accumulate(statePtr, ptr + blocks * BLOCK_BYTES, SECRET, ((length - 1) % BLOCK_BYTES) / STRIPE_BYTES);
  accumulate(statePtr, ptr + length - STRIPE_BYTES, SECRET + 121, 1);
  let sum = <u64>total * PRIME64_1;
  for (let at: usize = 0; at < STRIPE_BYTES; at += 16) sum += mixPair(statePtr + at, at + 11);
  return avalanche(sum);
}
