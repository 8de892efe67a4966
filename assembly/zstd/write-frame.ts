// Writes a Zstandard frame of raw, repeated and Huffman-coded blocks. It looks for no matches: the planes of a tensor
// have few, and without them the coder is several times as fast.
import { ZSTD_PAIRS_PTR } from '../../src/kernel/memory-map';
import { COUNTS_PTR, findRuns, isNoise, RUNS_PTR, skewOf } from './count-bytes';
import { BlockType, LARGEST_BLOCK, LiteralsType, MAGIC } from './format';
import { buildCode, CODES_PTR, DESCRIPTION_PTR, hasPairs } from './write-tree';

@inline
function codeOf(byte: u32): u64 {
  return load<u64>(byte * 8, CODES_PTR);
}

@inline
function pairOf(bytes: u32): u64 {
  return load<u64>(bytes * 8, ZSTD_PAIRS_PTR);
}

/** Codes bytes, last to first, as one stream. Returns its end. */
function writeStream(ptr: usize, endPtr: usize, dstPtr: usize): usize {
  // New codes come in at the top of `bits`. The low byte of `held` counts the bits that are not written yet.
  let bits: u64 = 0;
  let held: u64 = 0;
  const pairsEnd = hasPairs ? ptr + 8 : usize.MAX_VALUE;
  while (endPtr >= ptr + 4) {
    let first: u64 = 0;
    let second: u64 = 0;
    let third: u64 = 0;
    let fourth: u64 = 0;
    let all: u64 = 255;
    if (endPtr >= pairsEnd) {
      const at = endPtr - 8;
      first = pairOf(load<u16>(at, 6));
      second = pairOf(load<u16>(at, 4));
      third = pairOf(load<u16>(at, 2));
      fourth = pairOf(load<u16>(at));
      all = (first + second + third + fourth) & 255;
    }
    // Eight short codes fit in the word beside 7 bits held back and the 5 of a length. Four of any length do.
    if (all <= 52) endPtr -= 8;
    else {
      endPtr -= 4;
      first = codeOf(load<u8>(endPtr, 3));
      second = codeOf(load<u8>(endPtr, 2));
      third = codeOf(load<u8>(endPtr, 1));
      fourth = codeOf(load<u8>(endPtr));
      all = (first + second + third + fourth) & 255;
    }
    bits = (((((((bits >> first) | first) >> second) | second) >> third) | third) >> fourth) | fourth;
    held = (held & 7) + all;
    store<u64>(dstPtr, bits >> (0 - held));
    dstPtr += <usize>(held >> 3);
  }
  for (held &= 7; endPtr > ptr; ) {
    const code = codeOf(load<u8>(--endPtr));
    bits = (bits >> code) | code;
    held += code & 255;
  }
  store<u64>(dstPtr, ((bits >> 1) | <u64>i64.MIN_VALUE) >> (63 - held));
  return dstPtr + <usize>(held >> 3) + 1;
}

/** Writes bytes as a block's literals, with no sequences after them. Returns the end. */
function writeLiterals(type: LiteralsType, ptr: usize, length: usize, dstPtr: usize): usize {
  const format: u32 = length < 1024 ? 0 : length < 16384 ? 2 : 3;
  const headBytes = max(format, 1) + 2;
  let endPtr = dstPtr + headBytes;
  if (type === LiteralsType.NewTree) {
    const treeBytes = <usize>load<u8>(DESCRIPTION_PTR);
    memory.copy(endPtr, DESCRIPTION_PTR + 1, treeBytes);
    endPtr += treeBytes;
  }
  let done: usize = 0;
  if (format !== 0) {
    const quarter = (length + 3) >> 2;
    const jumpsPtr = endPtr;
    endPtr += 6;
    for (let jump: usize = 0; jump < 6; jump += 2, done += quarter) {
      const streamPtr = endPtr;
      endPtr = writeStream(ptr + done, ptr + done + quarter, streamPtr);
      store<u16>(jumpsPtr + jump, endPtr - streamPtr);
    }
  }
  endPtr = writeStream(ptr + done, ptr + length, endPtr);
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
function writeBlocks(ptr: usize, endPtr: usize, frameEnd: usize, dstPtr: usize): usize {
  if (isNoise(skewOf(ptr, endPtr - ptr))) return writeRawBlock(ptr, endPtr, dstPtr, endPtr === frameEnd);
  const hasCode = buildCode(COUNTS_PTR, findRuns(ptr, endPtr));
  let type = LiteralsType.NewTree;
  for (let runPtr = RUNS_PTR; ptr < endPtr; runPtr += 8) {
    const start = <usize>load<u32>(runPtr);
    const end = <usize>load<u32>(runPtr, 4);
    if (start > ptr) {
      const size = hasCode ? writeLiterals(type, ptr, start - ptr, dstPtr + 3) - dstPtr - 3 : LARGEST_BLOCK;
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
 * 128 KiB, but an attempt may write 49 KiB further.
 */
export function compressFrame(srcPtr: usize, length: usize, framePtr: usize): usize {
  const endPtr = srcPtr + length;
  store<u32>(framePtr, MAGIC);
  // A size of 4 bytes follows, and the window is 128 KiB.
  store<u16>(framePtr, 0x3880, 4);
  store<u32>(framePtr, length, 6);
  let dstPtr = framePtr + 10;
  for (let ptr = srcPtr; ptr < endPtr; ptr += LARGEST_BLOCK) {
    dstPtr = writeBlocks(ptr, min(ptr + LARGEST_BLOCK, endPtr), endPtr, dstPtr);
  }
  return dstPtr - framePtr;
}
