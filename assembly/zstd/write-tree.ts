// Builds a Huffman code from counts of bytes, and describes it as a Zstandard tree.
import { LONGEST_CODE } from './format';

/** For each byte, 8 bytes with its code at the top and the code's length at the bottom. */
export const CODES_AT: usize = 0;
/** The description's length, then its bytes. */
export const DESCRIPTION_AT: usize = CODES_AT + 256 * 8;
const LENGTHS_AT: usize = DESCRIPTION_AT + 192;
/** The bytes that occur, rarest first, each as its count times 256 plus the byte. */
const LEAVES_AT: usize = LENGTHS_AT + 256;
/** For the leaves and then the inner nodes: first the weight, then the parent, and at last the depth. */
const NODES_AT: usize = LEAVES_AT + 256 * 4;
export const CODE_BYTES: usize = NODES_AT + 512 * 4;

// One table of 32 states codes the weights of every tree. Weights 0 to 5 have four states each, 6 and 7 have two, and
// the rest have one. Here are the table's description and the weight of each state.
const WEIGHT_TABLE: u64 = 0x1d26d5554a50;
const STATE_WEIGHTS = memory.data<u8>([
  0, 1, 3, 5, 8, 0, 2, 4, 6, 11, 1, 3, 5, 7, 0, 2, 4, 5, 10, 1, 3, 4, 7, 0, 2, 3, 5, 9, 1, 2, 4, 6,
]);
/** Up to here, four plain bits for each weight take less room than the table. */
const MOST_PLAIN_WEIGHTS: u32 = 48;

@inline
function nodeAt(codePtr: usize, node: u32): usize {
  return codePtr + NODES_AT + node * 4;
}

/** Lists the bytes that occur, rarest first, and returns their number. */
function sortLeaves(codePtr: usize, countsPtr: usize): u32 {
  const firstPtr = codePtr + LEAVES_AT;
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
function measureDepths(codePtr: usize, leaves: u32, least: u32): u32 {
  const root = leaves * 2 - 2;
  for (let leaf: u32 = 0; leaf < leaves; leaf++) {
    store<u32>(nodeAt(codePtr, leaf), max(load<u32>(codePtr + leaf * 4, LEAVES_AT) >> 8, least));
  }
  // Inner nodes are made in order of weight, so the lightest node is the next leaf or the next inner node.
  for (let parent = leaves, leaf: u32 = 0, inner = leaves; parent <= root; parent++) {
    let weight: u32 = 0;
    for (let child = 0; child < 2; child++) {
      const isLeaf =
        inner === parent || (leaf < leaves && load<u32>(nodeAt(codePtr, leaf)) <= load<u32>(nodeAt(codePtr, inner)));
      const childPtr = nodeAt(codePtr, isLeaf ? leaf++ : inner++);
      weight += load<u32>(childPtr);
      store<u32>(childPtr, parent);
    }
    store<u32>(nodeAt(codePtr, parent), weight);
  }
  store<u32>(nodeAt(codePtr, root), 0);
  for (let node = root; node-- > 0; ) {
    store<u32>(nodeAt(codePtr, node), load<u32>(nodeAt(codePtr, load<u32>(nodeAt(codePtr, node)))) + 1);
  }
  return load<u32>(nodeAt(codePtr, 0));
}

function weightOf(codePtr: usize, byte: u32, longest: u32): u32 {
  const length = <u32>load<u8>(codePtr + byte, LENGTHS_AT);
  return length === 0 ? 0 : longest + 1 - length;
}

/** Adds bits to a description that was zeroed. */
function putBits(ptr: usize, position: u32, value: u32): void {
  store<u32>(ptr + (position >> 3), load<u32>(ptr + (position >> 3)) | (value << (position & 7)));
}

/** Describes the weights of the bytes before `last`, whose own weight a reader infers. */
function describeTree(codePtr: usize, last: u32, longest: u32): void {
  const ptr = codePtr + DESCRIPTION_AT + 2;
  let position: u32 = 0;
  memory.fill(ptr, 0, LENGTHS_AT - DESCRIPTION_AT - 2);
  if (last <= MOST_PLAIN_WEIGHTS) {
    for (let byte: u32 = 0; byte < last; byte++) putBits(ptr, (byte ^ 1) * 4, weightOf(codePtr, byte, longest));
    position = last * 4;
  } else {
    store<u64>(ptr, WEIGHT_TABLE);
    position = 48;
    // Even and odd bytes each have a state. The weights are coded last to first, and the last two only set the states.
    let state: u32 = 0;
    let other: u32 = 0;
    for (let byte = last; byte-- > 0; ) {
      const weight = weightOf(codePtr, byte, longest);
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

/** Builds the code and its description for 256 counts that add up to `total`. It takes two different bytes or more. */
export function buildCode(codePtr: usize, countsPtr: usize, total: u32): bool {
  const leaves = sortLeaves(codePtr, countsPtr);
  if (leaves < 2) return false;
  // Raising the rarest counts shortens the longest codes, and the code stays complete.
  let longest: u32;
  for (let least = total >> 12; (longest = measureDepths(codePtr, leaves, least)) > LONGEST_CODE; ) {
    least += (least >> 1) + 1;
  }
  let last: u32 = 0;
  memory.fill(codePtr + LENGTHS_AT, 0, 256);
  for (let leaf: u32 = 0; leaf < leaves; leaf++) {
    const byte = <u32>load<u8>(codePtr + leaf * 4, LEAVES_AT);
    store<u8>(codePtr + byte, load<u32>(nodeAt(codePtr, leaf)), LENGTHS_AT);
    last = max(last, byte);
  }
  let code: u64 = 0;
  for (let length = longest; length > 0; length--) {
    for (let byte: u32 = 0; byte <= last; byte++) {
      if (<u32>load<u8>(codePtr + byte, LENGTHS_AT) !== length) continue;
      store<u64>(codePtr + byte * 8, code | length, CODES_AT);
      code += (<u64>1) << (64 - length);
    }
  }
  describeTree(codePtr, last, longest);
  return load<u8>(codePtr, DESCRIPTION_AT) <= 128;
}
