// Expands any Zstandard frame that needs no dictionary. Every length and distance is checked before it is used.
import { ZSTD_WORK_PTR } from '../../src/kernel/memory-map';
import { BlockType, bitsAt, LARGEST_BLOCK, LiteralsType, MAGIC } from './format';
import { readFourStreams, readOneStream, readTree } from './read-literals';
import { HISTORY_END, runSequences, startHistory } from './read-sequences';
import { xxh64 } from './xxh64';

// The work area starts with the two results, then says whether the frame has had a tree.
const HAS_TREE_PTR: usize = ZSTD_WORK_PTR + 8;
const LITERALS_PTR: usize = HISTORY_END;

/** Why `expandFrame` refused. src/kernel/zstd.ts words each. */
export const enum FrameFault {
  None,
  Magic,
  Reserved,
  Dictionary,
  Cut,
  Block,
  Size,
  Checksum,
}

/** Expands a compressed block. Returns the output's end, or 0 if the block is malformed or would pass `dstEnd`. */
function expandBlock(ptr: usize, endPtr: usize, firstPtr: usize, dstPtr: usize, dstEnd: usize): usize {
  const type = bitsAt(ptr, 0, 2);
  const format = bitsAt(ptr, 2, 2);
  let count: usize;
  let storedBytes: usize;
  if (type >= <u32>LiteralsType.NewTree) {
    const sizeBits = max(format, 1) * 4 + 6;
    count = bitsAt(ptr, 4, sizeBits);
    storedBytes = bitsAt(ptr, 4 + sizeBits, sizeBits);
    ptr += max(format, 1) + 2;
  } else {
    count = format & 1 ? bitsAt(ptr, 4, format * 4 + 8) : bitsAt(ptr, 3, 5);
    storedBytes = type === LiteralsType.Raw ? count : 1;
    const headBytes: u32 = format & 1 ? (format + 3) >> 1 : 1;
    ptr += headBytes;
  }
  const literalsEnd = ptr + storedBytes;
  if (literalsEnd >= endPtr || count > dstEnd - dstPtr) return 0;

  let modesPtr = literalsEnd + 1;
  let sequences = <u32>load<u8>(literalsEnd);
  if (sequences === 255) {
    sequences = <u32>load<u16>(modesPtr) + 0x7f00;
    modesPtr += 2;
  } else if (sequences >= 128) sequences = ((sequences - 128) << 8) + load<u8>(modesPtr++);

  const literalsPtr = sequences === 0 ? dstPtr : LITERALS_PTR;
  if (type === LiteralsType.Raw) memory.copy(literalsPtr, ptr, count);
  else if (type === LiteralsType.Repeated) memory.fill(literalsPtr, load<u8>(ptr), count);
  else {
    if (type === LiteralsType.NewTree) ptr = readTree(ptr, literalsEnd);
    else if (!load<bool>(HAS_TREE_PTR)) return 0;
    store<bool>(HAS_TREE_PTR, true);
    if (ptr === 0) return 0;
    const isRead =
      format === 0
        ? readOneStream(ptr, literalsEnd, literalsPtr, count)
        : readFourStreams(ptr, literalsEnd, literalsPtr, count);
    if (!isRead) return 0;
  }
  if (sequences === 0) return modesPtr === endPtr ? dstPtr + count : 0;
  return runSequences(sequences, modesPtr, endPtr, literalsPtr, count, firstPtr, dstPtr, dstEnd);
}

/** A little-endian number of 0 to 8 bytes. */
function numberAt(ptr: usize, width: u32): u64 {
  return width === 0 ? 0 : load<u64>(ptr) & (u64.MAX_VALUE >> (64 - 8 * width));
}

/**
 * Expands the frame at `srcPtr` into at most `dstBytes`. It leaves the frame's length and the output's in the first
 * two words of the work area. It may read from 32 bytes before the source to 256 after it, and may
 * write 16 bytes past the output.
 */
export function expandFrame(srcPtr: usize, srcBytes: usize, firstPtr: usize, dstBytes: usize): FrameFault {
  const endPtr = srcPtr + srcBytes;
  if (srcBytes < 9) return FrameFault.Cut;
  const flags = <u32>load<u8>(srcPtr, 4);
  if (load<u32>(srcPtr) !== MAGIC) return FrameFault.Magic;
  if (flags & 8) return FrameFault.Reserved;
  const isSingleSegment = (flags & 32) !== 0;
  const dictionaryWidth: u32 = (1 << (flags & 3)) >> 1;
  const sizeWidth: u32 = flags < 64 ? <u32>isSingleSegment : 1 << (flags >> 6);
  const dictionaryPtr = srcPtr + (isSingleSegment ? 5 : 6);
  let ptr = dictionaryPtr + dictionaryWidth + sizeWidth;
  if (ptr > endPtr) return FrameFault.Cut;
  if (numberAt(dictionaryPtr, dictionaryWidth) !== 0) return FrameFault.Dictionary;
  const statedBytes = numberAt(ptr - sizeWidth, sizeWidth) + (sizeWidth === 2 ? 256 : 0);
  if (statedBytes > <u64>dstBytes) return FrameFault.Size;
  const window = <u64>load<u8>(srcPtr, 5);
  const windowBytes = isSingleSegment ? statedBytes : (8 + (window & 7)) << (7 + (window >> 3));
  const blockBytes = <usize>min<u64>(windowBytes, LARGEST_BLOCK);

  store<bool>(HAS_TREE_PTR, false);
  startHistory();
  let dstPtr = firstPtr;
  for (let isLast = false; !isLast; ) {
    const type = bitsAt(ptr, 1, 2);
    const size = <usize>bitsAt(ptr, 3, 21);
    const storedBytes: usize = type === BlockType.Repeated ? 1 : size;
    const room = firstPtr + dstBytes - dstPtr;
    isLast = bitsAt(ptr, 0, 1) !== 0;
    if (storedBytes + 3 > endPtr - ptr) return FrameFault.Cut;
    ptr += 3;
    if (type > <u32>BlockType.Compressed || size > blockBytes) return FrameFault.Block;
    if (type === BlockType.Compressed) {
      dstPtr = expandBlock(ptr, ptr + size, firstPtr, dstPtr, dstPtr + min(room, blockBytes));
      if (dstPtr === 0) return FrameFault.Block;
    } else {
      if (size > room) return FrameFault.Size;
      if (type === BlockType.Raw) memory.copy(dstPtr, ptr, size);
      else memory.fill(dstPtr, load<u8>(ptr), size);
      dstPtr += size;
    }
    ptr += storedBytes;
  }
  const expandedBytes = dstPtr - firstPtr;
  if (sizeWidth > 0 && statedBytes !== <u64>expandedBytes) return FrameFault.Size;
  if (flags & 4) {
    if (endPtr - ptr < 4) return FrameFault.Cut;
    if (load<u32>(ptr) !== <u32>xxh64(firstPtr, expandedBytes)) return FrameFault.Checksum;
    ptr += 4;
  }
  store<u32>(ZSTD_WORK_PTR, ptr - srcPtr);
  store<u32>(ZSTD_WORK_PTR, expandedBytes, 4);
  return FrameFault.None;
}
