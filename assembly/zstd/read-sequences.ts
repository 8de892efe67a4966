// Reads a block's sequences, each some literals and then a copy of earlier output, and carries them out.
// https://www.rfc-editor.org/rfc/rfc8878#section-3.1.1.3.2
import { bitsAt, streamBits } from './format';
import { buildSingleState, FSE_TABLE_BYTES, readTable, stateOf, tableLog } from './fse';
import { TREE_END } from './read-literals';

// What a frame keeps from block to block: three recent offsets, then a table for each kind of code.
const RECENT_PTR: usize = TREE_END;
const TABLES_PTR: usize = RECENT_PTR + 16;
export const HISTORY_END: usize = TABLES_PTR + 3 * FSE_TABLE_BYTES;

const LITERAL_LENGTHS = memory.data<u8>([
  36, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14,
  15, 16,
]);
const OFFSETS = memory.data<u8>([
  32, 8, 1, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
  29, 30, 31,
]);
const MATCH_LENGTHS = memory.data<u8>([
  53, 9, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1,
  2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
]);

// The predefined distributions, each written as a block would describe it.
const DEFAULT_LITERAL_LENGTHS = memory.data<u8>([
  81, 16, 99, 140, 49, 198, 24, 99, 12, 33, 196, 24, 99, 102, 102, 134, 70, 146, 4, 0,
]);
const DEFAULT_OFFSETS = memory.data<u8>([32, 132, 16, 66, 102, 70, 68, 68, 68, 68, 36, 73, 2, 0]);
const DEFAULT_MATCH_LENGTHS = memory.data<u8>([
  33, 20, 196, 24, 99, 140, 33, 132, 16, 66, 8, 33, 132, 16, 66, 8, 33, 68, 68, 68, 68, 68, 68, 68, 68, 36, 9, 0, 0,
]);

const enum TableMode {
  Predefined,
  Repeated,
  Described,
  Last,
}

export function startHistory(): void {
  v128.store(RECENT_PTR, i32x4(1, 4, 8, 0));
  for (let kind: usize = 0; kind < 3; kind++) store<i32>(kind * FSE_TABLE_BYTES, -1, TABLES_PTR);
}

/** How many bits of the sequences' stream are not read yet. */
let position: i32 = 0;

/** Reads the next bits of the stream at `ptr`, which runs backwards. */
@inline
function takeBits(ptr: usize, count: u32): u32 {
  position -= count;
  return bitsAt(ptr, position, count);
}

/** Sets up one table as its mode says. Returns where the block goes on, or 0 if it is malformed. */
function chooseTable(tablePtr: usize, alphabet: usize, defaults: usize, mode: u32, ptr: usize, endPtr: usize): usize {
  if (ptr === 0) return 0;
  if (mode === TableMode.Described) return readTable(tablePtr, alphabet, ptr, endPtr);
  if (mode === TableMode.Repeated) return buildSingleState(tablePtr, alphabet, load<u8>(ptr)) ? ptr + 1 : 0;
  if (mode === TableMode.Predefined) readTable(tablePtr, alphabet, defaults, usize.MAX_VALUE);
  return tableLog(tablePtr) < 0 ? 0 : ptr;
}

/** Copies forwards in vectors, so up to 16 bytes too many. The source is not within 16 bytes before the target. */
@inline
function copyVectors(dstPtr: usize, srcPtr: usize, length: usize): void {
  let at: usize = 0;
  do {
    v128.store(dstPtr + at, v128.load(srcPtr + at));
    at += 16;
  } while (at < length);
}

/** Repeats the output from `offset` bytes back, and writes up to 16 bytes too many. */
@inline
function copyMatch(dstPtr: usize, offset: usize, length: usize): void {
  let done: usize = 0;
  // Each copy of a short pattern doubles it, until it fills a vector.
  for (; offset < 16 && done < length; offset *= 2) {
    v128.store(dstPtr + done, v128.load(dstPtr + done - offset));
    done += offset;
  }
  if (done < length) copyVectors(dstPtr + done, dstPtr + done - offset, length - done);
}

/**
 * Carries out `count` sequences, whose modes are at `ptr`, and then adds the literals that are left. `firstPtr` is the
 * frame's first byte of output. Returns the output's end, or 0 if they are malformed or would pass `dstEnd`.
 */
export function runSequences(
  count: u32,
  ptr: usize,
  endPtr: usize,
  literalsPtr: usize,
  literalsLeft: usize,
  firstPtr: usize,
  dstPtr: usize,
  dstEnd: usize,
): usize {
  const modes = <u32>load<u8>(ptr++);
  const literalTable = TABLES_PTR;
  const offsetTable = literalTable + FSE_TABLE_BYTES;
  const matchTable = offsetTable + FSE_TABLE_BYTES;
  ptr = chooseTable(literalTable, LITERAL_LENGTHS, DEFAULT_LITERAL_LENGTHS, modes >> 6, ptr, endPtr);
  ptr = chooseTable(offsetTable, OFFSETS, DEFAULT_OFFSETS, (modes >> 4) & 3, ptr, endPtr);
  ptr = chooseTable(matchTable, MATCH_LENGTHS, DEFAULT_MATCH_LENGTHS, (modes >> 2) & 3, ptr, endPtr);
  if (ptr === 0 || (modes & 3) !== 0) return 0;

  // The position may fall below 0 by one sequence's bits before it is checked, which reads a few earlier bytes.
  position = streamBits(ptr, endPtr);
  let literal = stateOf(literalTable, takeBits(ptr, tableLog(literalTable)));
  let distance = stateOf(offsetTable, takeBits(ptr, tableLog(offsetTable)));
  let match = stateOf(matchTable, takeBits(ptr, tableLog(matchTable)));
  // The literals' own room is set aside, so that only the matches need to be checked against the end.
  let matchRoom = dstEnd - dstPtr - literalsLeft;
  while (true) {
    let offset = distance.base + takeBits(ptr, distance.extraBits);
    const matchLength = <usize>(match.base + takeBits(ptr, match.extraBits));
    const literalLength = <usize>(literal.base + takeBits(ptr, literal.extraBits));
    // The values 1 to 3 name a recent offset, and one place further down the list where there are no literals.
    const recent = offset > 3 ? 4 : offset - <u32>(literalLength !== 0);
    if (recent === 4) offset -= 3;
    else offset = recent === 3 ? load<u32>(RECENT_PTR) - 1 : load<u32>(RECENT_PTR + recent * 4);
    if (recent > 1) store<u32>(RECENT_PTR, load<u32>(RECENT_PTR, 4), 8);
    if (recent > 0) store<u32>(RECENT_PTR, load<u32>(RECENT_PTR), 4);
    store<u32>(RECENT_PTR, offset);

    if (position < 0 || literalLength > literalsLeft || matchLength > matchRoom) return 0;
    copyVectors(dstPtr, literalsPtr, literalLength);
    dstPtr += literalLength;
    literalsPtr += literalLength;
    literalsLeft -= literalLength;
    if (<usize>(offset - 1) >= dstPtr - firstPtr) return 0;
    copyMatch(dstPtr, offset, matchLength);
    dstPtr += matchLength;
    matchRoom -= matchLength;

    if (--count === 0) break;
    literal = stateOf(literalTable, literal.next + takeBits(ptr, literal.nextBits));
    match = stateOf(matchTable, match.next + takeBits(ptr, match.nextBits));
    distance = stateOf(offsetTable, distance.next + takeBits(ptr, distance.nextBits));
  }
  memory.copy(dstPtr, literalsPtr, literalsLeft);
  return position === 0 ? dstPtr + literalsLeft : 0;
}
