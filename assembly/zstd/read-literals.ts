// Reads Huffman trees and the streams coded with them. https://www.rfc-editor.org/rfc/rfc8878#section-4.2
import { ZSTD_WORK_PTR } from '../../src/kernel/memory-map';
import { bitsAt, highBit, LONGEST_CODE, streamBits } from './format';
import { FSE_TABLE_BYTES, readTable, stateOf, tableLog } from './fse';

const ENTRIES: u32 = 1 << LONGEST_CODE;
const INDEX_SHIFT: u64 = 64 - LONGEST_CODE;

// A tree is two tables, each indexed by the next 11 bits of a stream, and the room that reading it takes.
/** The groups for each shorter index, from which the full table is built. Those for `n` bits start at entry 2^n. */
const SHORT_GROUPS_PTR: usize = ZSTD_WORK_PTR + 64;
/** Entries of 8 bytes: up to six symbols, a byte with the bits that they use, and a byte with their number. */
const GROUPS_PTR: usize = SHORT_GROUPS_PTR + ENTRIES * 8;
/** Entries of 2 bytes: the bits used, then the symbol. */
const SINGLES_PTR: usize = GROUPS_PTR + ENTRIES * 8;
const WEIGHTS_PTR: usize = SINGLES_PTR + ENTRIES * 2;
const WEIGHT_TABLE_PTR: usize = WEIGHTS_PTR + 264;
export const TREE_END: usize = WEIGHT_TABLE_PTR + FSE_TABLE_BYTES;

const WEIGHT_ALPHABET = memory.data<u8>([12, 6, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
/** Fewer literals do not repay the building of the groups. */
const LEAST_FOR_GROUPS: usize = 4096;

/** Reads weights that are coded with two states in turn. Returns their number, or 0 if they are malformed. */
function readCodedWeights(ptr: usize, endPtr: usize): u32 {
  const tablePtr = WEIGHT_TABLE_PTR;
  ptr = readTable(tablePtr, WEIGHT_ALPHABET, ptr, endPtr);
  if (ptr === 0) return 0;
  const log = tableLog(tablePtr);
  let position = streamBits(ptr, endPtr) - 2 * log;
  if (position < 0) return 0;
  let state = stateOf(tablePtr, bitsAt(ptr, position + log, log));
  let other = stateOf(tablePtr, bitsAt(ptr, position, log));
  for (let count: u32 = 0; count < 254; ) {
    store<u8>(count++, state.base, WEIGHTS_PTR);
    position -= state.nextBits;
    if (position < 0) {
      store<u8>(count, other.base, WEIGHTS_PTR);
      return count + 1;
    }
    const next = stateOf(tablePtr, state.next + bitsAt(ptr, position, state.nextBits));
    state = other;
    other = next;
  }
  return 0;
}

/** Reads the tree at `ptr`. Returns the end of its description, or 0 if it is malformed. */
export function readTree(ptr: usize, endPtr: usize): usize {
  const head = <u32>load<u8>(ptr++);
  const treeEnd = ptr + (head < 128 ? head : (head - 126) >> 1);
  if (treeEnd > endPtr) return 0;
  const count = head < 128 ? readCodedWeights(ptr, treeEnd) : head - 127;
  let total: u32 = 0;
  for (let i: u32 = 0; i < count; i++) {
    if (head >= 128) store<u8>(i, bitsAt(ptr, (i ^ 1) * 4, 4), WEIGHTS_PTR);
    total += (1 << (<u32>load<u8>(i, WEIGHTS_PTR))) >> 1;
  }
  // The last symbol's weight is the one that fills the code space.
  const longest = highBit(total) + 1;
  const rest: u32 = (1 << longest) - total;
  if (total === 0 || longest > LONGEST_CODE || popcnt(rest) !== 1) return 0;
  store<u8>(count, highBit(rest) + 1, WEIGHTS_PTR);

  let entryPtr = SINGLES_PTR;
  for (let weight: u32 = 1; weight <= longest; weight++) {
    const bits = longest + 1 - weight;
    for (let symbol: u32 = 0; symbol <= count; symbol++) {
      if (<u32>load<u8>(symbol, WEIGHTS_PTR) !== weight) continue;
      for (const end = entryPtr + (ENTRIES >> bits) * 2; entryPtr < end; entryPtr += 2) {
        store<u16>(entryPtr, (symbol << 8) | bits);
      }
    }
    if (entryPtr === SINGLES_PTR) return 0;
  }
  store<u32>(GROUPS_PTR, 0, 4);
  return treeEnd;
}

/** A group is its first symbol, and then the group of the bits that are left. A full group starts afresh. */
function buildGroups(): void {
  for (let width: u32 = 0; width <= LONGEST_CODE; width++) {
    for (let index: u32 = 0; index >> width === 0; ) {
      const single = <u32>load<u16>((index << (LONGEST_CODE - width)) * 2, SINGLES_PTR);
      const bits = single & 255;
      const slot = ((<u32>1) << width) + index;
      if (bits > width) {
        store<u64>(slot * 8, 0, SHORT_GROUPS_PTR);
        index++;
        continue;
      }
      const first = <u64>(single >> 8) | ((<u64>(bits + 256)) << 48);
      const rests: u32 = 1 << (width - bits);
      for (let i: u32 = 0; i < rests; i++) {
        const rest = load<u64>((rests + i) * 8, SHORT_GROUPS_PTR);
        const longer = first + (rest & 0xffff000000000000) + ((rest << 24) >> 16);
        store<u64>((slot + i) * 8, select(first, longer, rest >> 56 === 6), SHORT_GROUPS_PTR);
      }
      index += rests;
    }
  }
}

/** The 56 or more bits before `position`, at the top of a word. A mark at the bottom counts the shifts that follow. */
@inline
function bitsBefore(ptr: usize, position: i32): u64 {
  return (load<u64>(ptr + (position >> 3) - 7) << (8 - (position & 7))) | 1;
}

/** Fills `dstPtr` to `dstEnd` from the bits before `position`, and says whether that used all down to `start`. */
function finishStream(ptr: usize, start: i32, position: i32, dstPtr: usize, dstEnd: usize): bool {
  while (dstPtr < dstEnd && position > start) {
    let bits = bitsBefore(ptr, position);
    for (const end = min(dstPtr + 5, dstEnd); dstPtr < end; dstPtr++) {
      const single = load<u16>(<usize>(bits >> INDEX_SHIFT) * 2, SINGLES_PTR);
      store<u8>(dstPtr, single >> 8);
      bits <<= single;
    }
    position -= <i32>ctz(bits);
  }
  return dstPtr === dstEnd && position === start;
}

/** Decodes `count` literals from one stream, and says whether it held exactly those. */
export function readOneStream(ptr: usize, endPtr: usize, dstPtr: usize, count: usize): bool {
  return finishStream(ptr, 0, streamBits(ptr, endPtr), dstPtr, dstPtr + count);
}

@inline
function groupOf(bits: u64): usize {
  return <usize>(bits >> INDEX_SHIFT) * 8;
}

/** Stores a group's symbols, and up to seven bytes more. Returns where the next symbol goes. */
@inline
function putGroup(dstPtr: usize, group: usize): usize {
  store<u64>(dstPtr, load<u64>(group, GROUPS_PTR));
  return dstPtr + load<u8>(group, GROUPS_PTR + 7);
}

/** Decodes `count` literals from a jump table and four streams, and says whether they held exactly those. */
export function readFourStreams(ptr: usize, endPtr: usize, dstPtr: usize, count: usize): bool {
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
  if (count >= LEAST_FOR_GROUPS && load<u32>(GROUPS_PTR, 4) === 0) buildGroups();
  while (count >= LEAST_FOR_GROUPS) {
    // A round takes at most 55 bits of each stream, and stores at most 32 bytes for it.
    const room = min(
      min(dstPtr + quarter - dst0, dstPtr + quarter * 2 - dst1),
      min(dstPtr + quarter * 3 - dst2, dstPtr + count - dst3),
    );
    let rounds = min(<i32>room >> 5, min(min(at0, at1), min(at2, at3)) >> 6);
    if (rounds <= 0) break;
    do {
      let bits0 = bitsBefore(ptr, at0);
      let bits1 = bitsBefore(ptr, at1);
      let bits2 = bitsBefore(ptr, at2);
      let bits3 = bitsBefore(ptr, at3);
      for (let lookup = 0; lookup < 5; lookup++) {
        let group = groupOf(bits0);
        bits0 <<= load<u8>(group, GROUPS_PTR + 6);
        dst0 = putGroup(dst0, group);
        group = groupOf(bits1);
        bits1 <<= load<u8>(group, GROUPS_PTR + 6);
        dst1 = putGroup(dst1, group);
        group = groupOf(bits2);
        bits2 <<= load<u8>(group, GROUPS_PTR + 6);
        dst2 = putGroup(dst2, group);
        group = groupOf(bits3);
        bits3 <<= load<u8>(group, GROUPS_PTR + 6);
        dst3 = putGroup(dst3, group);
      }
      at0 -= <i32>ctz(bits0);
      at1 -= <i32>ctz(bits1);
      at2 -= <i32>ctz(bits2);
      at3 -= <i32>ctz(bits3);
    } while (--rounds);
  }
  return (
    finishStream(ptr, 48, at0, dst0, dstPtr + quarter) &&
    finishStream(ptr, end0 * 8, at1, dst1, dstPtr + quarter * 2) &&
    finishStream(ptr, end1 * 8, at2, dst2, dstPtr + quarter * 3) &&
    finishStream(ptr, end2 * 8, at3, dst3, dstPtr + count)
  );
}
