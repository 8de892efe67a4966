// Builds a Huffman code from counts of bytes, and describes it as a Zstandard tree.
import { ZSTD_PAIRS_PTR, ZSTD_WORK_PTR } from '../../src/kernel/memory-map';
import { LONGEST_CODE } from './format';

/** For each byte, 8 bytes with its code at the top and the code's length at the bottom. */
export const CODES_PTR: usize = ZSTD_WORK_PTR;
/** The description's length, then its bytes. */
export const DESCRIPTION_PTR: usize = CODES_PTR + 256 * 8;
const LENGTHS_PTR: usize = DESCRIPTION_PTR + 192;
/** The bytes that occur, rarest first, each as its count times 256 plus the byte. */
const LEAVES_PTR: usize = LENGTHS_PTR + 256;
/** For the leaves and then the inner nodes: first the weight, then the parent, and at last the depth. */
const NODES_PTR: usize = LEAVES_PTR + 256 * 4;
export const CODE_END: usize = NODES_PTR + 512 * 4;

// One table of 32 states codes the weights of every tree. Weights 0 to 5 have four states each, 6 and 7 have two, and
// the rest have one. Here are the table's description and the weight of each state.
const WEIGHT_TABLE: u64 = 0x1d26d5554a50;
const STATE_WEIGHTS = memory.data<u8>([
  0, 1, 3, 5, 8, 0, 2, 4, 6, 11, 1, 3, 5, 7, 0, 2, 4, 5, 10, 1, 3, 4, 7, 0, 2, 3, 5, 9, 1, 2, 4, 6,
]);
/** Up to here, four plain bits for each weight take less room than the table. */
const MOST_PLAIN_WEIGHTS: u32 = 48;

@inline
function nodeAt(node: u32): usize {
  return NODES_PTR + node * 4;
}

/** Lists the bytes that occur, rarest first, and returns their number. */
function sortLeaves(countsPtr: usize): u32 {
  const firstPtr = LEAVES_PTR;
  let leaves: u32 = 0;
  for (let byte: u32 = 0; byte < 256; byte++) {
    const leaf = (load<u32>(countsPtr + byte * 4) << 8) | byte;
    if (leaf < 256) continue;
    let ptr = firstPtr + 4 * leaves++;
    for (; ptr > firstPtr && load<u32>(ptr - 4) > leaf; ptr -= 4) store<u32>(ptr, load<u32>(ptr - 4));
    store<u32>(ptr, leaf);
  }
  return leaves;
}

/** Gives each leaf its depth in Huffman's tree, where no count is under `least`. Returns the greatest depth. */
function measureDepths(leaves: u32, least: u32): u32 {
  const root = leaves * 2 - 2;
  for (let leaf: u32 = 0; leaf < leaves; leaf++) {
    store<u32>(nodeAt(leaf), max(load<u32>(leaf * 4, LEAVES_PTR) >> 8, least));
  }
  // Inner nodes are made in order of weight, so the lightest node is the next leaf or the next inner node.
  for (let parent = leaves, leaf: u32 = 0, inner = leaves; parent <= root; parent++) {
    let weight: u32 = 0;
    for (let child = 0; child < 2; child++) {
      const isLeaf = inner === parent || (leaf < leaves && load<u32>(nodeAt(leaf)) <= load<u32>(nodeAt(inner)));
      const childPtr = nodeAt(isLeaf ? leaf++ : inner++);
      weight += load<u32>(childPtr);
      store<u32>(childPtr, parent);
    }
    store<u32>(nodeAt(parent), weight);
  }
  store<u32>(nodeAt(root), 0);
  for (let node = root; node-- > 0; ) {
    store<u32>(nodeAt(node), load<u32>(nodeAt(load<u32>(nodeAt(node)))) + 1);
  }
  return load<u32>(nodeAt(0));
}

function weightOf(byte: u32, longest: u32): u32 {
  const length = <u32>load<u8>(byte, LENGTHS_PTR);
  return length === 0 ? 0 : longest + 1 - length;
}

/** Adds bits to a description that was zeroed. */
function putBits(ptr: usize, position: u32, value: u32): void {
  store<u32>(ptr + (position >> 3), load<u32>(ptr + (position >> 3)) | (value << (position & 7)));
}

/** Describes the weights of the bytes before `last`, whose own weight a reader infers. */
function describeTree(last: u32, longest: u32): void {
  const ptr = DESCRIPTION_PTR + 2;
  let position: u32 = 0;
  memory.fill(ptr, 0, LENGTHS_PTR - DESCRIPTION_PTR - 2);
  if (last <= MOST_PLAIN_WEIGHTS) {
    for (let byte: u32 = 0; byte < last; byte++) putBits(ptr, (byte ^ 1) * 4, weightOf(byte, longest));
    position = last * 4;
  } else {
    store<u64>(ptr, WEIGHT_TABLE);
    position = 48;
    // Even and odd bytes each have a state. The weights are coded last to first, and the last two only set the states.
    let state: u32 = 0;
    let other: u32 = 0;
    for (let byte = last; byte-- > 0; ) {
      const weight = weightOf(byte, longest);
      const bits: u32 = byte + 2 >= last ? 0 : weight < 6 ? 3 : weight < 8 ? 4 : 5;
      putBits(ptr, position, state & ((1 << bits) - 1));
      position += bits;
      let next: u32 = 0;
      for (let skip = state >> bits; <u32>load<u8>(STATE_WEIGHTS + next) !== weight || skip-- > 0; ) next++;
      state = other;
      other = next;
    }
    putBits(ptr, position, state | (other << 5) | (1 << 10));
    position += 11;
  }
  const length = (position + 7) >> 3;
  store<u8>(ptr - 2, length + 1);
  store<u8>(ptr - 1, last <= MOST_PLAIN_WEIGHTS ? 127 + last : length);
}

/** Whether the table at ZSTD_PAIRS_PTR has, for every two bytes that occur, their codes joined. */
export let hasPairs = false;

function joinCodes(leaves: u32): void {
  for (let i: u32 = 0; i < leaves; i++) {
    const high = <u32>load<u8>(i * 4, LEAVES_PTR);
    const earlier = load<u64>(high * 8, CODES_PTR);
    for (let j: u32 = 0; j < leaves; j++) {
      const low = <u32>load<u8>(j * 4, LEAVES_PTR);
      const later = load<u64>(low * 8, CODES_PTR);
      store<u64>((high * 256 + low) * 8, later + (earlier & 255) + ((earlier & ~255) >> later), ZSTD_PAIRS_PTR);
    }
  }
}

/** Builds the code and its description for 256 counts that add up to `total`. It takes two different bytes or more. */
export function buildCode(countsPtr: usize, total: u32): bool {
  const leaves = sortLeaves(countsPtr);
  if (leaves < 2) return false;
  // Raising the rarest counts shortens the longest codes, and the code stays complete.
  let least = total >> 12;
  while (measureDepths(leaves, least) > LONGEST_CODE) least += (least >> 1) + 1;
  const longest = load<u32>(NODES_PTR);
  let last: u32 = 0;
  memory.fill(LENGTHS_PTR, 0, 256);
  for (let leaf: u32 = 0; leaf < leaves; leaf++) {
    const byte = <u32>load<u8>(leaf * 4, LEAVES_PTR);
    store<u8>(byte, load<u32>(nodeAt(leaf)), LENGTHS_PTR);
    last = max(last, byte);
  }
  let code: u64 = 0;
  for (let length = longest; length > 0; length--) {
    for (let byte: u32 = 0; byte <= last; byte++) {
      if (<u32>load<u8>(byte, LENGTHS_PTR) !== length) continue;
      store<u64>(byte * 8, code | length, CODES_PTR);
      code += (<u64>1) << (64 - length);
    }
  }
  hasPairs = leaves * leaves < total >> 3;
  if (hasPairs) joinCodes(leaves);
  describeTree(last, longest);
  return load<u8>(DESCRIPTION_PTR) <= 128;
}
