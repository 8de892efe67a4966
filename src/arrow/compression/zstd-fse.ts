// The decoding tables of Finite State Entropy. https://www.rfc-editor.org/rfc/rfc8878#section-4.1
import type { ByteReader } from '../../byte-reader.js';
import { fail } from '../../errors.js';

/** By state: its symbol, and the next state as a base and a number of bits to add to it. */
export interface FseTable {
  readonly log: number;
  readonly symbols: Int32Array;
  readonly bits: Int32Array;
  readonly bases: Int32Array;
}

/** Up to 25 bits, lowest first. Bits outside `view` are zero. */
export function bitsAt(view: DataView, byteLength: number, position: number, count: number): number {
  const at = position >> 3;
  let word = 0;
  if (at >= 0 && at + 4 <= byteLength) word = view.getInt32(at, true);
  else for (let i = Math.max(at, 0); i < byteLength && i < at + 4; i++) word |= view.getUint8(i) << ((i - at) * 8);
  return (word >> (position & 7)) & ((1 << count) - 1);
}

/** `shares` add up to 2 ** `log`, where -1 counts as one and stands for "less than one". */
export function buildFseTable(shares: readonly number[], log: number): FseTable {
  const size = 1 << log;
  const symbols = new Int32Array(size);
  let spreadEnd = size;
  for (const [symbol, share] of shares.entries()) if (share < 0) symbols[--spreadEnd] = symbol;
  let state = 0;
  for (const [symbol, share] of shares.entries()) {
    for (let i = 0; i < share; i++) {
      symbols[state] = symbol;
      do state = (state + (size >> 1) + (size >> 3) + 3) & (size - 1);
      while (state >= spreadEnd);
    }
  }
  const next = shares.map(Math.abs);
  const ranks = symbols.map((symbol) => next[symbol]++);
  const bits = ranks.map((rank) => log - 31 + Math.clz32(rank));
  return { log, symbols, bits, bases: ranks.map((rank, place) => (rank << bits[place]) - size) };
}

export function readFseTable(block: ByteReader, largestLog: number, symbolCount: number): FseTable {
  const start = block.position * 8;
  let position = start;
  const take = (count: number): number => {
    position += count;
    return bitsAt(block.view, block.bytes.length, position - count, count);
  };
  const log = take(4) + 5;
  if (log > largestLog) fail('BAD_DATA', `a Zstandard table has an accuracy of ${log}, past ${largestLog}`);
  const shares: number[] = [];
  for (let left = 1 << log; left > 0; ) {
    // A value from 0 to left + 1, of which the smallest take one bit less.
    const width = 32 - Math.clz32(left + 1);
    const shortValues = (1 << width) - 2 - left;
    let value = take(width - 1);
    if (value >= shortValues && take(1)) value += (1 << (width - 1)) - shortValues;
    shares.push(value - 1);
    left -= Math.abs(value - 1);
    for (let zeros = value === 1 ? 3 : 0; zeros === 3 && shares.length <= symbolCount; ) {
      zeros = take(2);
      for (let i = 0; i < zeros; i++) shares.push(0);
    }
    if (shares.length > symbolCount) fail('BAD_DATA', `a Zstandard table has more than ${symbolCount} symbols`);
  }
  block.skip(Math.ceil((position - start) / 8));
  return buildFseTable(shares, log);
}
