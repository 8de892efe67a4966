// Writes a Zstandard frame of raw, repeated and Huffman-coded blocks. It looks for no matches: the planes of a tensor
// have few, and without them the coder is several times as fast.
import { BlockType, LARGEST_BLOCK, LiteralsType, MAGIC } from './format';
import { buildCode, CODE_BYTES, CODES_AT, DESCRIPTION_AT } from './write-tree';

/** Four tables of counts, so that equal bytes in a row do not wait for each other. */
const COUNTS_AT: usize = CODE_BYTES;
/** The start and the end of each long run in a block. */
const RUNS_AT: usize = COUNTS_AT + 4096;

/** Huffman spends at least a bit on each byte, so a run this long gets a block of its own. */
const SHORTEST_RUN: usize = 32;
const MOST_SAMPLES: usize = 2048;

@inline
function countByte(countsPtr: usize, byte: u32): void {
  store<u32>(countsPtr + byte * 4, load<u32>(countsPtr + byte * 4) + 1);
}

/**
 * How often two sampled bytes are equal, as a multiple of how often two random bytes are. Huffman saves at most its
 * logarithm to base 2, in bits per byte.
 */
export function skewOf(workPtr: usize, ptr: usize, length: usize): f32 {
  const countsPtr = workPtr + COUNTS_AT;
  const step = (length / MOST_SAMPLES) | 1;
  let samples: u32 = 0;
  let pairs: u32 = 0;
  memory.fill(countsPtr, 0, 1024);
  for (const endPtr = ptr + length; ptr < endPtr; ptr += step, samples++) {
    pairs += load<u32>(countsPtr + <u32>load<u8>(ptr) * 4);
    countByte(countsPtr, load<u8>(ptr));
  }
  return (512 * <f32>pairs) / <f32>(samples * (samples - 1));
}

/** Whether bytes of this skew are left as they are. Coding them would save under 2.5%. */
export function isNoise(skew: f32): bool {
  return skew < 1.15;
}

function countBytes(countsPtr: usize, ptr: usize, endPtr: usize): void {
  for (; ptr + 4 <= endPtr; ptr += 4) {
    countByte(countsPtr, load<u8>(ptr));
    countByte(countsPtr + 1024, load<u8>(ptr, 1));
    countByte(countsPtr + 2048, load<u8>(ptr, 2));
    countByte(countsPtr + 3072, load<u8>(ptr, 3));
  }
  for (; ptr < endPtr; ptr++) countByte(countsPtr, load<u8>(ptr));
}

/** Lists the long runs, and then an empty one at the end. Counts the bytes between them, and returns their number. */
function findRuns(workPtr: usize, ptr: usize, endPtr: usize): u32 {
  const countsPtr = workPtr + COUNTS_AT;
  let runPtr = workPtr + RUNS_AT;
  let counted = endPtr - ptr;
  memory.fill(countsPtr, 0, 4096);
  // Every long run holds the whole of one of these vectors.
  for (let at = ptr; at + 16 <= endPtr; at += 16) {
    const same = v128.load8_splat(at);
    if (v128.any_true(v128.xor(v128.load(at), same))) continue;
    let start = at;
    while (start > ptr && load<u8>(start - 1) === load<u8>(at)) start--;
    let end = at;
    for (let equal = 16; equal === 16 && end < endPtr; end += equal) {
      equal = ctz(~i8x16.bitmask(i8x16.eq(v128.load(end), same)));
    }
    end = min(end, endPtr);
    if (end - start >= SHORTEST_RUN) {
      countBytes(countsPtr, ptr, start);
      store<u32>(runPtr, start);
      store<u32>(runPtr, end, 4);
      runPtr += 8;
      counted -= end - start;
      ptr = end;
    }
    at = end - 16;
  }
  countBytes(countsPtr, ptr, endPtr);
  store<u32>(runPtr, endPtr);
  store<u32>(runPtr, endPtr, 4);
  for (let at = countsPtr; at < countsPtr + 1024; at += 4) {
    store<u32>(at, load<u32>(at) + load<u32>(at, 1024) + load<u32>(at, 2048) + load<u32>(at, 3072));
  }
  return <u32>counted;
}

@inline
function codeOf(workPtr: usize, byte: u32): u64 {
  return load<u64>(workPtr + byte * 8, CODES_AT);
}

/** Codes bytes, last to first, as one stream. Returns its end. */
function writeStream(workPtr: usize, ptr: usize, endPtr: usize, dstPtr: usize): usize {
  // New codes come in at the top of `bits`. The low byte of `held` counts the bits that are not written yet.
  let bits: u64 = 0;
  let held: u64 = 0;
  for (; endPtr - ptr >= 4; endPtr -= 4) {
    const first = codeOf(workPtr, load<u8>(endPtr - 1));
    const second = codeOf(workPtr, load<u8>(endPtr - 2));
    const third = codeOf(workPtr, load<u8>(endPtr - 3));
    const fourth = codeOf(workPtr, load<u8>(endPtr - 4));
    const lastTwo = third + fourth;
    const all = first + second + lastTwo;
    bits = (bits >> all) | (((first >> second) | second) >> lastTwo) | (third >> fourth) | fourth;
    held = (held & 7) + (all & 255);
    store<u64>(dstPtr, bits >> (0 - held));
    dstPtr += <usize>(held >> 3);
  }
  for (held &= 7; endPtr > ptr; ) {
    const code = codeOf(workPtr, load<u8>(--endPtr));
    bits = (bits >> code) | code;
    held += code & 255;
  }
  store<u64>(dstPtr, ((bits >> 1) | <u64>i64.MIN_VALUE) >> (63 - held));
  return dstPtr + <usize>(held >> 3) + 1;
}

/** Writes bytes as a block's literals, with no sequences after them. Returns the end. */
function writeLiterals(workPtr: usize, type: LiteralsType, ptr: usize, length: usize, dstPtr: usize): usize {
  const format: u32 = length < 1024 ? 0 : length < 16384 ? 2 : 3;
  const headBytes = max(format, 1) + 2;
  let endPtr = dstPtr + headBytes;
  if (type === LiteralsType.NewTree) {
    const treeBytes = <usize>load<u8>(workPtr, DESCRIPTION_AT);
    memory.copy(endPtr, workPtr + DESCRIPTION_AT + 1, treeBytes);
    endPtr += treeBytes;
  }
  let done: usize = 0;
  if (format !== 0) {
    const quarter = (length + 3) >> 2;
    const jumpsPtr = endPtr;
    endPtr += 6;
    for (let jump: usize = 0; jump < 6; jump += 2, done += quarter) {
      const streamPtr = endPtr;
      endPtr = writeStream(workPtr, ptr + done, ptr + done + quarter, streamPtr);
      store<u16>(jumpsPtr + jump, endPtr - streamPtr);
    }
  }
  endPtr = writeStream(workPtr, ptr + done, ptr + length, endPtr);
  const sizes = <u64>length | ((<u64>(endPtr - dstPtr - headBytes)) << (headBytes * 4 - 2));
  let head = (sizes << 4) | (format << 2) | type;
  for (let at: usize = 0; at < headBytes; at++, head >>= 8) store<u8>(dstPtr + at, head);
  store<u8>(endPtr, 0);
  return endPtr + 1;
}

function writeBlockHead(dstPtr: usize, type: BlockType, size: usize, isLast: bool): void {
  store<u16>(dstPtr, (size << 3) | (type << 1) | <u32>isLast);
  store<u8>(dstPtr, size >> 13, 2);
}

function writeRawBlock(ptr: usize, endPtr: usize, dstPtr: usize, isLast: bool): usize {
  writeBlockHead(dstPtr, BlockType.Raw, endPtr - ptr, isLast);
  memory.copy(dstPtr + 3, ptr, endPtr - ptr);
  return dstPtr + 3 + endPtr - ptr;
}

/** Writes up to 128 KiB as blocks that share one tree. `frameEnd` is the end of the frame's last byte. */
function writeBlocks(workPtr: usize, ptr: usize, endPtr: usize, frameEnd: usize, dstPtr: usize): usize {
  if (isNoise(skewOf(workPtr, ptr, endPtr - ptr))) return writeRawBlock(ptr, endPtr, dstPtr, endPtr === frameEnd);
  const hasCode = buildCode(workPtr, workPtr + COUNTS_AT, findRuns(workPtr, ptr, endPtr));
  let type = LiteralsType.NewTree;
  for (let runPtr = workPtr + RUNS_AT; ptr < endPtr; runPtr += 8) {
    const start = <usize>load<u32>(runPtr);
    const end = <usize>load<u32>(runPtr, 4);
    if (start > ptr) {
      const size = hasCode ? writeLiterals(workPtr, type, ptr, start - ptr, dstPtr + 3) - dstPtr - 3 : LARGEST_BLOCK;
      if (size < start - ptr) {
        writeBlockHead(dstPtr, BlockType.Compressed, size, start === frameEnd);
        dstPtr += 3 + size;
        type = LiteralsType.LastTree;
      } else dstPtr = writeRawBlock(ptr, start, dstPtr, start === frameEnd);
    }
    if (end > start) {
      writeBlockHead(dstPtr, BlockType.Repeated, end - start, end === frameEnd);
      store<u8>(dstPtr, load<u8>(start), 3);
      dstPtr += 4;
    }
    ptr = end;
  }
  return dstPtr;
}

/**
 * Writes one or more bytes as a frame, and returns its length. That passes `length` by at most 10, and 3 for each
 * 128 KiB, but an attempt may write 49 KiB further. The work area has 48 KiB.
 */
export function compressFrame(workPtr: usize, srcPtr: usize, length: usize, framePtr: usize): usize {
  const endPtr = srcPtr + length;
  store<u32>(framePtr, MAGIC);
  // A size of 4 bytes follows, and the window is 128 KiB.
  store<u16>(framePtr, 0x3880, 4);
  store<u32>(framePtr, length, 6);
  let dstPtr = framePtr + 10;
  for (let ptr = srcPtr; ptr < endPtr; ptr += LARGEST_BLOCK) {
    dstPtr = writeBlocks(workPtr, ptr, min(ptr + LARGEST_BLOCK, endPtr), endPtr, dstPtr);
  }
  return dstPtr - framePtr;
}
