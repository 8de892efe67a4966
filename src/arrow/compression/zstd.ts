// Zstandard frames, inflated by fzstd. It trusts every length and distance, does not say how much it wrote, and
// ignores checksums, so each frame is measured and checked here. https://www.rfc-editor.org/rfc/rfc8878#section-3.1.1
import { decompress } from 'fzstd';
import { ByteReader } from '../../byte-reader.js';
import { newBytes } from '../../bytes.js';
import { fail } from '../../errors.js';
import { checkSum, forEachFrame } from './frames.js';
import { xxh64Low } from './xxhash.js';
import { SequenceChecker } from './zstd-sequences.js';

const MAGIC = 0xfd2fb528;
const Flag = { checksum: 4, reserved: 8, singleSegment: 32 } as const;
const BlockType = { raw: 0, repeated: 1, compressed: 2 } as const;
const LARGEST_BLOCK = 131_072;

function readUint(reader: ByteReader, width: number): number {
  let value = 0;
  for (let i = 0; i < width; i++) value += reader.u8() * 256 ** i;
  return value;
}

/** Moves past a frame's header, and returns the most that one of its blocks may hold. */
function readFrameHeader(reader: ByteReader, flags: number): number {
  if (flags & Flag.reserved) fail('UNSUPPORTED', 'a Zstandard frame has its reserved flag set');
  const isSingleSegment = (flags & Flag.singleSegment) !== 0;
  const window = isSingleSegment ? 0 : reader.u8();
  if (readUint(reader, [0, 1, 2, 4][flags & 3]) !== 0) fail('UNSUPPORTED', 'the Zstandard data needs a dictionary');
  const sizeWidth = [isSingleSegment ? 1 : 0, 2, 4, 8][flags >> 6];
  const contentSize = readUint(reader, sizeWidth) + (sizeWidth === 2 ? 256 : 0);
  return Math.min(LARGEST_BLOCK, isSingleSegment ? contentSize : 2 ** (7 + (window >> 3)) * (8 + (window & 7)));
}

/** Moves past a block's literals, and returns how many there are. */
function skipLiterals(block: ByteReader): number {
  const first = block.u8();
  const type = first & 3;
  const format = (first >> 2) & 3;
  if (type === BlockType.raw || type === BlockType.repeated) {
    const count = format & 1 ? (first >> 4) + readUint(block, format === 1 ? 1 : 2) * 16 : first >> 3;
    block.skip(type === BlockType.raw ? count : 1);
    return count;
  }
  const sizes = (first >> 4) + readUint(block, Math.max(format + 1, 2)) * 16;
  const scale = 2 ** [10, 10, 14, 18][format];
  block.skip(Math.floor(sizes / scale));
  return sizes % scale;
}

/** Moves past a frame, and returns the number of bytes that it inflates to. */
function measureFrame(reader: ByteReader): number {
  const flags = reader.u8();
  const largestBlock = readFrameHeader(reader, flags);
  const sequences = new SequenceChecker();
  let total = 0;
  for (let isLast = false; !isLast; ) {
    const header = readUint(reader, 3);
    const type = (header >> 1) & 3;
    let size = header >> 3;
    isLast = (header & 1) === 1;
    if (type === BlockType.compressed) {
      const block = new ByteReader(reader.take(size), 'a Zstandard block');
      size = sequences.measure(block, skipLiterals(block), total);
    } else reader.skip(type === BlockType.raw ? size : 1);
    if (size > largestBlock)
      fail('BAD_DATA', `a Zstandard block holds ${size} bytes, past its frame's ${largestBlock}`);
    total += size;
  }
  if (flags & Flag.checksum) reader.skip(4);
  return total;
}

function inflateFrame(frame: Uint8Array, target: Uint8Array): void {
  try {
    // fzstd tests `target == 1`, which would otherwise spell out the whole array as text.
    decompress(frame, Object.assign(target, { valueOf: () => 0 }));
  } catch (cause) {
    fail('BAD_DATA', 'a Zstandard frame is damaged', cause);
  }
  // The flags follow the magic, and the checksum ends the frame.
  if (frame[4] & Flag.checksum) {
    checkSum('a Zstandard frame', new ByteReader(frame, 'the frame', frame.length - 4).u32(), xxh64Low(target));
  }
}

function forEachMeasuredFrame(data: Uint8Array, visit: (frame: Uint8Array, byteLength: number) => void): void {
  const reader = new ByteReader(data, 'the Zstandard data');
  forEachFrame(reader, MAGIC, () => {
    const from = reader.position - 4;
    const byteLength = measureFrame(reader);
    visit(data.subarray(from, reader.position), byteLength);
  });
}

/** New memory with exactly `byteLength` bytes. Nothing is allocated unless the frames really hold that many. */
export function inflateZstd(data: Uint8Array, byteLength: number): Uint8Array {
  let total = 0;
  let wholeFrame: Uint8Array | undefined;
  forEachMeasuredFrame(data, (frame, length) => {
    total += length;
    if (frame.length === data.length) wholeFrame = frame;
  });
  if (total !== byteLength) fail('BAD_DATA', `Zstandard data holds ${total} bytes, not the stated ${byteLength}`);
  const out = newBytes(byteLength);
  let end = 0;
  const inflateNext = (frame: Uint8Array, length: number): void => {
    inflateFrame(frame, out.subarray(end, end + length));
    end += length;
  };
  // Several frames are rare, and are measured again: a list of tiny ones would take many times their size.
  if (wholeFrame) inflateNext(wholeFrame, byteLength);
  else forEachMeasuredFrame(data, inflateNext);
  return out;
}
