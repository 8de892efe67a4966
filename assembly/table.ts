// The offset table: computing it for a new message, and checking one from outside. docs/format.md has the layout.
import {
  BAD_COUNTS,
  BAD_DTYPE,
  BAD_ELEMENT_COUNT,
  BAD_ENTRIES,
  BAD_EXTENT,
  BAD_FIRST_DIM,
  BAD_FLAGS,
  BAD_MAGIC,
  BAD_OFFSET,
  BAD_PAYLOAD_SIZE,
  BAD_RANK,
  BAD_VERSION,
  CHECKSUMMED,
  DIMS_WORD,
  HEAD_WORDS,
  LONE,
  META_BYTES_WORD,
  NAME_BYTES_WORD,
  NAMES_WORD,
  PAYLOAD_WORD,
  RECORD_WORDS,
  RESERVED_WORD,
  TABLE_MAGIC,
  TABLE_SUM_WORD,
  TABLE_VERSION,
  TENSORS_WORD,
  VERSION_WORD,
} from '../src/codec/layout';
import { MAX_ELEMENTS, MAX_MESSAGE_BYTES, MAX_RANK } from '../src/format-limits';
import { bytesOf, Type } from './cast-types';

const TABLE_HEAD_BYTES: u32 = HEAD_WORDS * 4;
const RECORD_BYTES: u32 = RECORD_WORDS * 4;
/** 2^64 over the golden ratio. */
const HASH_FACTOR: u64 = 0x9e3779b97f4a7c15;

@inline
function recordsEnd(tablePtr: usize): usize {
  return tablePtr + TABLE_HEAD_BYTES + load<u32>(tablePtr, TENSORS_WORD * 4) * RECORD_BYTES;
}

/**
 * Completes a table whose counts, dtypes, ranks and dims are written: gives each tensor its offset, and the head
 * its constants. Unless `payloadPtr` is 0, zeroes the gaps between the tensors there. Returns the payload's size.
 */
export function layTable(tablePtr: usize, payloadPtr: usize): u32 {
  const dimsPtr = recordsEnd(tablePtr);
  let firstDim: u32 = 0;
  let end: u32 = 0;
  for (let record = tablePtr + TABLE_HEAD_BYTES; record < dimsPtr; record += RECORD_BYTES) {
    const offset = (end + 15) & ~15;
    // The whole 16 bytes, since the tensor before is written afterwards.
    if (offset !== end && payloadPtr !== 0) v128.store(payloadPtr + offset - 16, i32x4.splat(0));
    store<u64>(record, offset);
    store<u32>(record, firstDim, 8);
    let bytes = <u32>bytesOf(load<u16>(record, 12));
    for (const last = firstDim + load<u16>(record, 14); firstDim < last; firstDim++) {
      bytes *= load<u32>(dimsPtr + firstDim * 8);
    }
    end = offset + bytes;
  }
  store<u32>(tablePtr, TABLE_MAGIC);
  store<u32>(tablePtr, TABLE_VERSION, VERSION_WORD * 4);
  v128.store(tablePtr, i32x4.splat(0), TABLE_SUM_WORD * 4);
  store<u64>(tablePtr, end, PAYLOAD_WORD * 4);
  store<u32>(tablePtr, 0, RESERVED_WORD * 4);
  return end;
}

function checkHead(tablePtr: usize, tableBytes: u32): i32 {
  if (tableBytes < 8 || load<u32>(tablePtr) !== TABLE_MAGIC) return BAD_MAGIC;
  if (load<u16>(tablePtr, VERSION_WORD * 4) !== TABLE_VERSION) return BAD_VERSION;
  if (tableBytes < TABLE_HEAD_BYTES) return BAD_COUNTS;
  const flags = load<u16>(tablePtr, VERSION_WORD * 4 + 2);
  const plain = flags === 0 && !v128.any_true(v128.load(tablePtr, TABLE_SUM_WORD * 4));
  if ((!plain && flags !== CHECKSUMMED) || load<u32>(tablePtr, RESERVED_WORD * 4) !== 0) return BAD_FLAGS;
  const eights =
    <u64>load<u32>(tablePtr, NAMES_WORD * 4) +
    <u64>load<u32>(tablePtr, TENSORS_WORD * 4) * 2 +
    <u64>load<u32>(tablePtr, DIMS_WORD * 4);
  const text = <u64>load<u32>(tablePtr, NAME_BYTES_WORD * 4) + <u64>load<u32>(tablePtr, META_BYTES_WORD * 4);
  if (eights * 8 + text + TABLE_HEAD_BYTES !== <u64>tableBytes) return BAD_COUNTS;
  return load<u64>(tablePtr, PAYLOAD_WORD * 4) > <u64>MAX_MESSAGE_BYTES ? BAD_PAYLOAD_SIZE : 0;
}

/** Whether the entries use up exactly the table's tensors and name bytes. */
function entriesAddUp(tablePtr: usize): bool {
  let entry = recordsEnd(tablePtr) + load<u32>(tablePtr, DIMS_WORD * 4) * 8;
  let nameBytes: u64 = 0;
  let tensors: u64 = 0;
  for (const end = entry + load<u32>(tablePtr, NAMES_WORD * 4) * 8; entry < end; entry += 8) {
    nameBytes += <u64>load<u32>(entry);
    const listLength = load<i32>(entry, 4);
    tensors += listLength === LONE ? 1 : <u64>(<u32>listLength);
  }
  if (nameBytes !== <u64>load<u32>(tablePtr, NAME_BYTES_WORD * 4)) return false;
  return tensors === <u64>load<u32>(tablePtr, TENSORS_WORD * 4);
}

/** A hash of the text of the names, by which the caller finds names that it has seen before. */
function hashNames(tablePtr: usize): u32 {
  const eights = load<u32>(tablePtr, DIMS_WORD * 4) + load<u32>(tablePtr, NAMES_WORD * 4);
  let at = recordsEnd(tablePtr) + eights * 8;
  let left = load<u32>(tablePtr, NAME_BYTES_WORD * 4);
  let hash: u64 = left;
  for (; left >= 8; left -= 8, at += 8) hash = rotl(hash ^ load<u64>(at), 23) * HASH_FACTOR;
  hash ^= load<u64>(at) & ~((<u64>-1) << (<u64>left * 8));
  return <u32>(((hash ^ (hash >> 32)) * HASH_FACTOR) >> 40);
}

/** The product of the dims, or -1 when those other than zero multiply past 2^53. */
@inline
function countElements(dimsPtr: usize, rank: u32): i64 {
  let extent: u64 = 1;
  let empty = false;
  for (let axis: u32 = 0; axis < rank; axis++) {
    const length = load<u64>(dimsPtr + axis * 8);
    if (length === 0) empty = true;
    // Fewer than 73 leading zeros in the two means a product of 2^54 or more; with more it cannot wrap.
    else if (clz(length) + clz(extent) < 73) return -1;
    else extent *= length;
  }
  if (extent > <u64>MAX_ELEMENTS) return -1;
  return empty ? 0 : <i64>extent;
}

/**
 * Checks a copy of a table, and resolves its slices: the upper half of each offset becomes the length of that
 * tensor's typed array. At `resultPtr` it leaves the alignment that the views need and a hash of the names, or on a
 * fault the tensor's index. It may read up to 8 bytes past the table.
 */
export function checkTable(tablePtr: usize, tableBytes: u32, resultPtr: usize): i32 {
  const fault = checkHead(tablePtr, tableBytes);
  if (fault !== 0) return fault;
  if (!entriesAddUp(tablePtr)) return BAD_ENTRIES;

  const payloadBytes = load<u64>(tablePtr, PAYLOAD_WORD * 4);
  const dimCount = load<u32>(tablePtr, DIMS_WORD * 4);
  const dimsPtr = recordsEnd(tablePtr);
  let firstDim: u32 = 0;
  let end: u64 = 0;
  let alignment: u32 = 1;
  let index: u32 = 0;
  for (let record = tablePtr + TABLE_HEAD_BYTES; record < dimsPtr; record += RECORD_BYTES) {
    store<u32>(resultPtr, index++);
    const dtype = <Type>load<u16>(record, 12);
    const rank = <u32>load<u16>(record, 14);
    if (dtype > Type.Complex128) return BAD_DTYPE;
    if (rank > <u32>MAX_RANK) return BAD_RANK;
    if (load<u32>(record, 8) !== firstDim || firstDim + rank > dimCount) return BAD_FIRST_DIM;
    const elements = countElements(dimsPtr + firstDim * 8, rank);
    if (elements < 0) return BAD_ELEMENT_COUNT;
    const offset = load<u64>(record);
    if (offset < end || offset > payloadBytes || (offset & 15) !== 0) return BAD_OFFSET;
    const bytes = <u64>elements * bytesOf(dtype);
    end = offset + bytes;
    if (end > payloadBytes) return BAD_EXTENT;
    // A complex number is two items of its typed array.
    const itemBytes = u32(bytesOf(dtype)) >> u32(dtype >= Type.Complex64);
    store<u32>(record, <u32>bytes >> ctz(itemBytes), 4);
    alignment = max(alignment, itemBytes);
    firstDim += rank;
  }
  if (firstDim !== dimCount) return BAD_ENTRIES;
  store<u32>(resultPtr, alignment);
  store<u32>(resultPtr, hashNames(tablePtr), 4);
  return 0;
}
