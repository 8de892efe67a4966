// Reads the lengths and distances of a Zstandard block without copying a byte.
// https://www.rfc-editor.org/rfc/rfc8878#section-3.1.1.3.2
import type { ByteReader } from '../../byte-reader.js';
import { fail } from '../../errors.js';
import { bitsAt, buildFseTable, type FseTable, readFseTable } from './zstd-fse.js';

interface Alphabet {
  readonly largestLog: number;
  readonly predefinedLog: number;
  readonly predefined: readonly number[];
  /** For each code, the bits that follow it in the stream. */
  readonly extraBits: readonly number[];
}

const run = (length: number, value: number): number[] => Array.from({ length }, () => value);
const upTo = (length: number, from = 0): number[] => Array.from({ length }, (_, i) => from + i);

const LITERAL_LENGTHS: Alphabet = {
  largestLog: 9,
  predefinedLog: 6,
  predefined: [4, 3, ...run(11, 2), 1, 1, 1, ...run(9, 2), 3, 2, ...run(5, 1), ...run(4, -1)],
  extraBits: [...run(16, 0), 1, 1, 1, 1, 2, 2, 3, 3, 4, ...upTo(11, 6)],
};
const OFFSETS: Alphabet = {
  largestLog: 8,
  predefinedLog: 5,
  predefined: [...run(6, 1), 2, 2, 2, ...run(15, 1), ...run(5, -1)],
  extraBits: upTo(32),
};
const MATCH_LENGTHS: Alphabet = {
  largestLog: 9,
  predefinedLog: 6,
  predefined: [1, 4, 3, ...run(6, 2), ...run(37, 1), ...run(7, -1)],
  extraBits: [...run(32, 0), 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, ...upTo(10, 7)],
};

/** Each code's range of values starts where that of the code before it ends. */
function baselines({ extraBits }: Alphabet, first: number): Int32Array {
  const starts = [first];
  for (const bits of extraBits) starts.push(starts[starts.length - 1] + 2 ** bits);
  return Int32Array.from(starts);
}

const LITERAL_BASES = /* @__PURE__ */ baselines(LITERAL_LENGTHS, 0);
const MATCH_BASES = /* @__PURE__ */ baselines(MATCH_LENGTHS, 3);
/** fzstd misreads an offset of more bits than this. Only the "ultra" levels, on buffers past 64 MiB, write one. */
const LARGEST_OFFSET_CODE = 25;
const Mode = { predefined: 0, oneCode: 1, described: 2 } as const;

function readTable(block: ByteReader, mode: number, alphabet: Alphabet, previous?: FseTable): FseTable {
  const codeCount = alphabet.extraBits.length;
  if (mode === Mode.predefined) return buildFseTable(alphabet.predefined, alphabet.predefinedLog);
  if (mode === Mode.described) return readFseTable(block, alphabet.largestLog, codeCount);
  if (mode !== Mode.oneCode) return previous ?? fail('BAD_DATA', 'a Zstandard block repeats a table that never came');
  const code = block.u8();
  if (code >= codeCount) fail('BAD_DATA', `a Zstandard block has the code ${code} of ${codeCount}`);
  return buildFseTable([...run(code, 0), 1], 0);
}

function readSequenceCount(block: ByteReader): number {
  const first = block.u8();
  if (first === 255) return block.u16() + 0x7f00;
  return first < 128 ? first : (first - 128) * 256 + block.u8();
}

/** Bits that are read backwards, from below the highest set bit of the last byte. */
class BackwardBits {
  position = 0;
  readonly #view: DataView;
  readonly #byteLength: number;

  constructor(bytes: Uint8Array) {
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.#byteLength = bytes.length;
    this.position = bytes.length * 8 - (Math.clz32(bytes.at(-1) ?? 0) - 23);
  }

  take(count: number): number {
    this.position -= count;
    return bitsAt(this.#view, this.#byteLength, this.position, count);
  }
}

/** Holds what the blocks of one frame pass on to each other. */
export class SequenceChecker {
  #tables: FseTable[] = [];
  readonly #recent = Int32Array.of(1, 4, 8);

  /** The bytes that a block inflates to. The reader is past its literals; `before` bytes of the frame precede it. */
  measure(block: ByteReader, literalCount: number, before: number): number {
    const count = readSequenceCount(block);
    if (count === 0) return literalCount;
    const modes = block.u8();
    this.#tables = [LITERAL_LENGTHS, OFFSETS, MATCH_LENGTHS].map((alphabet, i) =>
      readTable(block, (modes >> (6 - i * 2)) & 3, alphabet, this.#tables[i]),
    );
    const [literals, offsets, matches] = this.#tables;
    const stream = new BackwardBits(block.take(block.remaining));

    let literalState = stream.take(literals.log);
    let offsetState = stream.take(offsets.log);
    let matchState = stream.take(matches.log);
    let literalTotal = 0;
    let matchTotal = 0;
    for (let left = count; left > 0 && stream.position >= 0; left--) {
      const offsetCode = offsets.symbols[offsetState];
      const matchCode = matches.symbols[matchState];
      const literalCode = literals.symbols[literalState];
      if (offsetCode > LARGEST_OFFSET_CODE) fail('UNSUPPORTED', 'the Zstandard data looks back more than 64 MiB');
      const offset = (1 << offsetCode) + stream.take(offsetCode);
      const matchLength = MATCH_BASES[matchCode] + stream.take(MATCH_LENGTHS.extraBits[matchCode]);
      const literalLength = LITERAL_BASES[literalCode] + stream.take(LITERAL_LENGTHS.extraBits[literalCode]);
      literalTotal += literalLength;
      const distance = this.#distance(offset, literalLength);
      const written = before + literalTotal + matchTotal;
      if (distance < 1 || distance > written) fail('BAD_DATA', `a Zstandard match is ${distance} back at ${written}`);
      matchTotal += matchLength;
      if (left === 1) break;
      literalState = literals.bases[literalState] + stream.take(literals.bits[literalState]);
      matchState = matches.bases[matchState] + stream.take(matches.bits[matchState]);
      offsetState = offsets.bases[offsetState] + stream.take(offsets.bits[offsetState]);
    }
    if (stream.position !== 0 || literalTotal > literalCount) {
      fail('BAD_DATA', `the ${count} sequences of a Zstandard block do not fit its bits and literals`);
    }
    return literalCount + matchTotal;
  }

  /** Offsets up to 3 name a recent distance. */
  #distance(offset: number, literalLength: number): number {
    const recent = this.#recent;
    const place = offset > 3 ? 4 : offset - (literalLength > 0 ? 1 : 0);
    if (place === 0) return recent[0];
    let distance = offset - 3;
    if (place < 4) distance = place === 3 ? recent[0] - 1 : recent[place];
    if (place > 1) recent[2] = recent[1];
    recent[1] = recent[0];
    recent[0] = distance;
    return distance;
  }
}
