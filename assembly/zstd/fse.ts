// Reads the tables of finite state entropy coding. https://www.rfc-editor.org/rfc/rfc8878#section-4.1
import { bitsAt, highBit } from './format';

/** What a state stands for, and how the next state is found. */
@unmanaged
export class State {
  /** The value is this, plus `extraBits` bits of the stream. */
  base: u32;
  extraBits: u8;
  /** The next state is `next`, plus `nextBits` bits of the stream. */
  nextBits: u8;
  next: u16;
}

const MOST_SYMBOLS: usize = 64;
const COUNTS_AT: usize = 8;
const BASES_AT: usize = COUNTS_AT + MOST_SYMBOLS * 2;
const STATES_AT: usize = BASES_AT + MOST_SYMBOLS * 4;
export const FSE_TABLE_BYTES: usize = STATES_AT + 512 * 8;

/** An alphabet is these bytes, then the extra bits of each symbol. */
const enum Alphabet {
  Symbols,
  LargestLog,
  FirstBase,
  ExtraBits,
}

/** A table starts with the logarithm of its number of states, or with -1 if it has not been read. */
@inline
export function tableLog(tablePtr: usize): i32 {
  return load<i32>(tablePtr);
}

@inline
export function stateOf(tablePtr: usize, index: u32): State {
  return changetype<State>(tablePtr + STATES_AT + index * 8);
}

/** Sets how many states a symbol has. -1 stands for one state at the table's end. */
@inline
function setCount(tablePtr: usize, symbol: u32, count: i32): void {
  store<i16>(tablePtr + symbol * 2, count, COUNTS_AT);
}

function clearCounts(tablePtr: usize): void {
  memory.fill(tablePtr + COUNTS_AT, 0, MOST_SYMBOLS * 2);
}

/** Builds the states from counts that add up to 2 to the power of `log`. */
function buildTable(tablePtr: usize, alphabetPtr: usize, log: u32): void {
  const size: u32 = 1 << log;
  const symbols = <u32>load<u8>(alphabetPtr, Alphabet.Symbols);
  let base = <u32>load<u8>(alphabetPtr, Alphabet.FirstBase);
  let spreadEnd = size;
  store<u32>(tablePtr, log);
  // Until the last loop, a state's `next` holds its symbol.
  for (let symbol: u32 = 0; symbol < symbols; symbol++) {
    store<u32>(tablePtr + symbol * 4, base, BASES_AT);
    base += 1 << (<u32>load<u8>(alphabetPtr + symbol, Alphabet.ExtraBits));
    if (load<i16>(tablePtr + symbol * 2, COUNTS_AT) < 0) stateOf(tablePtr, --spreadEnd).next = <u16>symbol;
  }
  let index: u32 = 0;
  for (let symbol: u32 = 0; symbol < symbols; symbol++) {
    const count = <i32>load<i16>(tablePtr + symbol * 2, COUNTS_AT);
    setCount(tablePtr, symbol, abs(count));
    for (let i = 0; i < count; i++) {
      stateOf(tablePtr, index).next = <u16>symbol;
      do index = (index + (size >> 1) + (size >> 3) + 3) & (size - 1);
      while (index >= spreadEnd);
    }
  }
  for (index = 0; index < size; index++) {
    const state = stateOf(tablePtr, index);
    const symbol = <u32>state.next;
    const rank = <u32>load<u16>(tablePtr + symbol * 2, COUNTS_AT);
    const bits = log - highBit(rank);
    setCount(tablePtr, symbol, rank + 1);
    state.base = load<u32>(tablePtr + symbol * 4, BASES_AT);
    state.extraBits = load<u8>(alphabetPtr + symbol, Alphabet.ExtraBits);
    state.nextBits = <u8>bits;
    state.next = <u16>((rank << bits) - size);
  }
}

/** Builds a table of one state, and says whether the alphabet has that symbol. */
export function buildSingleState(tablePtr: usize, alphabetPtr: usize, symbol: u32): bool {
  if (symbol >= <u32>load<u8>(alphabetPtr, Alphabet.Symbols)) return false;
  clearCounts(tablePtr);
  setCount(tablePtr, symbol, 1);
  buildTable(tablePtr, alphabetPtr, 0);
  return true;
}

/** Builds the table that is described at `ptr`. Returns the description's end, or 0 if it is malformed. */
export function readTable(tablePtr: usize, alphabetPtr: usize, ptr: usize, endPtr: usize): usize {
  const log = bitsAt(ptr, 0, 4) + 5;
  const symbols = <u32>load<u8>(alphabetPtr, Alphabet.Symbols);
  if (log > <u32>load<u8>(alphabetPtr, Alphabet.LargestLog)) return 0;
  clearCounts(tablePtr);
  let position = 4;
  let symbol: u32 = 0;
  // A value is at most one more than the states left, so the counts cannot pass the table's size.
  for (let left: u32 = 1 << log; left > 0; ) {
    if (symbol >= symbols) return 0;
    const bits = highBit(left + 1);
    const shortValues: u32 = (2 << bits) - 2 - left;
    let value = bitsAt(ptr, position, bits);
    if (value >= shortValues) {
      value = bitsAt(ptr, position++, bits + 1);
      if (value >> bits !== 0) value -= shortValues;
    }
    position += bits;
    const count = <i32>value - 1;
    setCount(tablePtr, symbol++, count);
    left -= abs(count);
    for (let absent: u32 = 3; count === 0 && absent === 3 && symbol < symbols; position += 2) {
      absent = bitsAt(ptr, position, 2);
      symbol += absent;
    }
  }
  ptr += (position + 7) >> 3;
  if (ptr > endPtr) return 0;
  buildTable(tablePtr, alphabetPtr, log);
  return ptr;
}
