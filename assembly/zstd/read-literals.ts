// Reads Huffman trees and the streams coded with them. https://www.rfc-editor.org/rfc/rfc8878#section-4.2
import { bitsAt, highBit, LONGEST_CODE, streamBits } from './format';
import { FSE_TABLE_BYTES, readTable, stateOf, tableLog } from './fse';

const ENTRIES: u32 = 1 << LONGEST_CODE;
const INDEX_SHIFT: u64 = 64 - LONGEST_CODE;

// A tree is two tables, each indexed by the next 11 bits of a stream, and the room that reading it takes.
/** Entries of 4 bytes: a byte with the bits used and, from bit 6, the number of symbols; then up to three symbols. */
const TRIPLES_AT: usize = 0;
/** Entries of 2 bytes: the bits used, then the symbol. */
const SINGLES_AT: usize = TRIPLES_AT + ENTRIES * 4;
const WEIGHTS_AT: usize = SINGLES_AT + ENTRIES * 2;
const WEIGHT_TABLE_AT: usize = WEIGHTS_AT + 264;
export const TREE_BYTES: usize = WEIGHT_TABLE_AT + FSE_TABLE_BYTES;

const WEIGHT_ALPHABET = memory.data<u8>([12, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
/** Fewer literals do not repay the building of the triples. */
const LEAST_FOR_TRIPLES: usize = 4096;

/** Reads weights that are coded with two states in turn. Returns their number, or 0 if they are malformed. */
function readCodedWeights(treePtr: usize, ptr: usize, endPtr: usize): u32 {
  const tablePtr = treePtr + WEIGHT_TABLE_AT;
  ptr = readTable(tablePtr, WEIGHT_ALPHABET, ptr, endPtr);
  if (ptr === 0) return 0;
  const log = tableLog(tablePtr);
  let position = streamBits(ptr, endPtr) - 2 * log;
  if (position < 0) return 0;
  let state = stateOf(tablePtr, bitsAt(ptr, position + log, log));
  let other = stateOf(tablePtr, bitsAt(ptr, position, log));
  for (let count: u32 = 0; count < 254; ) {
    store<u8>(treePtr + count++, state.base, WEIGHTS_AT);
    position -= state.nextBits;
    if (position < 0) {
      store<u8>(treePtr + count, other.base, WEIGHTS_AT);
      return count + 1;
    }
    const next = stateOf(tablePtr, state.next + bitsAt(ptr, position, state.nextBits));
    state = other;
    other = next;
  }
  return 0;
}

/** Reads the tree at `ptr`. Returns the end of its description, or 0 if it is malformed. */
export function readTree(treePtr: usize, ptr: usize, endPtr: usize): usize {
  const head = <u32>load<u8>(ptr++);
  const treeEnd = ptr + (head < 128 ? head : (head - 126) >> 1);
  if (treeEnd > endPtr) return 0;
  const count = head < 128 ? readCodedWeights(treePtr, ptr, treeEnd) : head - 127;
  let total: u32 = 0;
  for (let i: u32 = 0; i < count; i++) {
    if (head >= 128) store<u8>(treePtr + i, bitsAt(ptr, (i ^ 1) * 4, 4), WEIGHTS_AT);
    total += (1 << (<u32>load<u8>(treePtr + i, WEIGHTS_AT))) >> 1;
  }
  // The last symbol's weight is the one that fills the code space.
  const longest = highBit(total) + 1;
  const rest: u32 = (1 << longest) - total;
  if (total === 0 || longest > LONGEST_CODE || popcnt(rest) !== 1) return 0;
  store<u8>(treePtr + count, highBit(rest) + 1, WEIGHTS_AT);

  let entryPtr = treePtr + SINGLES_AT;
  for (let weight: u32 = 1; weight <= longest; weight++) {
    const bits = longest + 1 - weight;
    for (let symbol: u32 = 0; symbol <= count; symbol++) {
      if (<u32>load<u8>(treePtr + symbol, WEIGHTS_AT) !== weight) continue;
      for (const end = entryPtr + (ENTRIES >> bits) * 2; entryPtr < end; entryPtr += 2) {
        store<u16>(entryPtr, (symbol << 8) | bits);
      }
    }
    if (entryPtr === treePtr + SINGLES_AT) return 0;
  }
  store<u32>(treePtr, 0, TRIPLES_AT);
  return treeEnd;
}

function buildTriples(treePtr: usize): void {
  for (let index: u32 = 0; index < ENTRIES; index++) {
    let entry: u32 = 0;
    let used: u32 = 0;
    for (let shift: u32 = 8; shift < 32; shift += 8) {
      const single = <u32>load<u16>(treePtr + ((index << used) & (ENTRIES - 1)) * 2, SINGLES_AT);
      if (used + (single & 255) > LONGEST_CODE) break;
      used += single & 255;
      entry += ((single >> 8) << shift) + 64;
    }
    store<u32>(treePtr + index * 4, entry + used, TRIPLES_AT);
  }
}

/** The 56 or more bits before `position`, at the top of a word. A mark at the bottom counts the shifts that follow. */
@inline
function bitsBefore(ptr: usize, position: i32): u64 {
  return (load<u64>(ptr + (position >> 3) - 7) << (8 - (position & 7))) | 1;
}

/** Fills `dstPtr` to `dstEnd` from the bits before `position`, and says whether that used all down to `start`. */
function finishStream(treePtr: usize, ptr: usize, start: i32, position: i32, dstPtr: usize, dstEnd: usize): bool {
  while (dstPtr < dstEnd && position > start) {
    let bits = bitsBefore(ptr, position);
    for (const end = min(dstPtr + 5, dstEnd); dstPtr < end; dstPtr++) {
      const single = load<u16>(treePtr + <usize>(bits >> INDEX_SHIFT) * 2, SINGLES_AT);
      store<u8>(dstPtr, single >> 8);
      bits <<= single;
    }
    position -= <i32>ctz(bits);
  }
  return dstPtr === dstEnd && position === start;
}

/** Decodes `count` literals from one stream, and says whether it held exactly those. */
export function readOneStream(treePtr: usize, ptr: usize, endPtr: usize, dstPtr: usize, count: usize): bool {
  return finishStream(treePtr, ptr, 0, streamBits(ptr, endPtr), dstPtr, dstPtr + count);
}

@inline
function tripleOf(treePtr: usize, bits: u64): u32 {
  return load<u32>(treePtr + <usize>(bits >> INDEX_SHIFT) * 4, TRIPLES_AT);
}

/** Stores an entry's symbols, and up to three bytes more. Returns where the next symbol goes. */
@inline
function putTriple(dstPtr: usize, entry: u32): usize {
  store<u32>(dstPtr, entry >> 8);
  return dstPtr + ((entry >> 6) & 3);
}

/** Decodes `count` literals from a jump table and four streams, and says whether they held exactly those. */
export function readFourStreams(treePtr: usize, ptr: usize, endPtr: usize, dstPtr: usize, count: usize): bool {
  const end0 = 6 + <i32>load<u16>(ptr);
  const end1 = end0 + load<u16>(ptr, 2);
  const end2 = end1 + load<u16>(ptr, 4);
  const quarter = (count + 3) >> 2;
  if (<usize>end2 >= endPtr - ptr || quarter * 3 > count) return false;
  // Positions count bits from `ptr`. That of a stream with no end mark lies before its start, which fails below.
  let at0 = 48 + streamBits(ptr + 6, ptr + end0);
  let at1 = end0 * 8 + streamBits(ptr + end0, ptr + end1);
  let at2 = end1 * 8 + streamBits(ptr + end1, ptr + end2);
  let at3 = end2 * 8 + streamBits(ptr + end2, endPtr);
  let dst0 = dstPtr;
  let dst1 = dst0 + quarter;
  let dst2 = dst1 + quarter;
  let dst3 = dst2 + quarter;
  if (count >= LEAST_FOR_TRIPLES && load<u32>(treePtr, TRIPLES_AT) === 0) buildTriples(treePtr);
  while (count >= LEAST_FOR_TRIPLES) {
    // A round takes at most 55 bits of each stream, and stores at most 16 bytes for it.
    const room = min(
      min(dstPtr + quarter - dst0, dstPtr + quarter * 2 - dst1),
      min(dstPtr + quarter * 3 - dst2, dstPtr + count - dst3),
    );
    let rounds = min(<i32>room >> 4, min(min(at0, at1), min(at2, at3)) >> 6);
    if (rounds <= 0) break;
    do {
      let bits0 = bitsBefore(ptr, at0);
      let bits1 = bitsBefore(ptr, at1);
      let bits2 = bitsBefore(ptr, at2);
      let bits3 = bitsBefore(ptr, at3);
      for (let lookup = 0; lookup < 5; lookup++) {
        let entry = tripleOf(treePtr, bits0);
        bits0 <<= entry;
        dst0 = putTriple(dst0, entry);
        entry = tripleOf(treePtr, bits1);
        bits1 <<= entry;
        dst1 = putTriple(dst1, entry);
        entry = tripleOf(treePtr, bits2);
        bits2 <<= entry;
        dst2 = putTriple(dst2, entry);
        entry = tripleOf(treePtr, bits3);
        bits3 <<= entry;
        dst3 = putTriple(dst3, entry);
      }
      at0 -= <i32>ctz(bits0);
      at1 -= <i32>ctz(bits1);
      at2 -= <i32>ctz(bits2);
      at3 -= <i32>ctz(bits3);
    } while (--rounds);
  }
  return (
    finishStream(treePtr, ptr, 48, at0, dst0, dstPtr + quarter) &&
    finishStream(treePtr, ptr, end0 * 8, at1, dst1, dstPtr + quarter * 2) &&
    finishStream(treePtr, ptr, end1 * 8, at2, dst2, dstPtr + quarter * 3) &&
    finishStream(treePtr, ptr, end2 * 8, at3, dst3, dstPtr + count)
  );
}
