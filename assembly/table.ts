// The offset table: computing it for a new message, and checking one from outside. docs/format.md has the layout.

export const TABLE_HEAD_BYTES: u32 = 56;
const RECORD_BYTES: u32 = 16;
const MAGIC: u32 = 0x52495754;
const VERSION: u16 = 1;
// Two bits, so that no single flipped bit turns the checksum off.
const CHECKSUMMED: u16 = 3;
const DTYPE_COUNT: u32 = 17;
const MAX_RANK: u32 = 64;
const MAX_ELEMENTS: u64 = 0x1fffffffffffff;
const MAX_PAYLOAD_BYTES: u64 = 0x7fffffff;

// Bytes in an element, and in an item of the typed array that holds it, by dtype code.
const ELEMENT_BYTES = memory.data<u8>([1, 1, 2, 4, 8, 1, 2, 4, 8, 1, 1, 2, 2, 4, 8, 8, 16]);
const ITEM_BYTES = memory.data<u8>([1, 1, 2, 4, 8, 1, 2, 4, 8, 1, 1, 2, 2, 4, 8, 4, 8]);

/** Why `checkTable` refused. src/codec/table-faults.ts words each. */
export enum Fault {
  None,
  Magic,
  Version,
  Flags,
  Size,
  Payload,
  Entries,
  DType,
  Rank,
  Dims,
  Elements,
  Offset,
  Extent,
}

@inline
function recordsEnd(tablePtr: usize): usize {
  return tablePtr + TABLE_HEAD_BYTES + load<u32>(tablePtr, 36) * RECORD_BYTES;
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
    let bytes = <u32>load<u8>(ELEMENT_BYTES + load<u16>(record, 12));
    for (const last = firstDim + load<u16>(record, 14); firstDim < last; firstDim++) {
      bytes *= load<u32>(dimsPtr + firstDim * 8);
    }
    end = offset + bytes;
  }
  store<u32>(tablePtr, MAGIC);
  store<u32>(tablePtr, VERSION, 4);
  v128.store(tablePtr, i32x4.splat(0), 8);
  store<u64>(tablePtr, end, 24);
  store<u32>(tablePtr, 0, 52);
  return end;
}

function checkHead(tablePtr: usize, tableBytes: u32): Fault {
  if (tableBytes < 8 || load<u32>(tablePtr) !== MAGIC) return Fault.Magic;
  if (load<u16>(tablePtr, 4) !== VERSION) return Fault.Version;
  if (tableBytes < TABLE_HEAD_BYTES) return Fault.Size;
  const flags = load<u16>(tablePtr, 6);
  const plain = flags === 0 && !v128.any_true(v128.load(tablePtr, 8));
  if ((!plain && flags !== CHECKSUMMED) || load<u32>(tablePtr, 52) !== 0) return Fault.Flags;
  const eights = <u64>load<u32>(tablePtr, 32) + <u64>load<u32>(tablePtr, 36) * 2 + <u64>load<u32>(tablePtr, 40);
  const text = <u64>load<u32>(tablePtr, 44) + <u64>load<u32>(tablePtr, 48);
  if (eights * 8 + text + TABLE_HEAD_BYTES !== <u64>tableBytes) return Fault.Size;
  return load<u64>(tablePtr, 24) > MAX_PAYLOAD_BYTES ? Fault.Payload : Fault.None;
}

/** Whether the entries use up exactly the table's tensors and name bytes. */
function entriesAddUp(tablePtr: usize): bool {
  let entry = recordsEnd(tablePtr) + load<u32>(tablePtr, 40) * 8;
  let nameBytes: u64 = 0;
  let tensors: u64 = 0;
  for (const end = entry + load<u32>(tablePtr, 32) * 8; entry < end; entry += 8) {
    nameBytes += <u64>load<u32>(entry);
    const listLength = load<i32>(entry, 4);
    tensors += listLength === -1 ? 1 : <u64>(<u32>listLength);
  }
  return nameBytes === <u64>load<u32>(tablePtr, 44) && tensors === <u64>load<u32>(tablePtr, 36);
}

/** The product of the dims, or -1 when those other than zero multiply past 2^53. */
@inline
function countElements(dimsPtr: usize, rank: u32): i64 {
  if (rank === 2) {
    // The commonest case of a long list, with lengths too small to need care.
    const rows = load<u64>(dimsPtr);
    const columns = load<u64>(dimsPtr, 8);
    if ((rows | columns) >> 26 === 0) return <i64>(rows * columns);
  }
  let extent: u64 = 1;
  let empty = false;
  for (let axis: u32 = 0; axis < rank; axis++) {
    const length = load<u64>(dimsPtr + axis * 8);
    if (length === 0) empty = true;
    // Fewer than 73 leading zeros in the two means a product of 2^54 or more; with more it cannot wrap.
    else if (clz(length) + clz(extent) < 73) return -1;
    else extent *= length;
  }
  if (extent > MAX_ELEMENTS) return -1;
  return empty ? 0 : <i64>extent;
}

/**
 * Checks a copy of a table, and resolves its slices: the upper half of each offset becomes the length of that
 * tensor's typed array. At `resultPtr` it leaves the alignment that the views need, or on a fault the tensor's index.
 */
export function checkTable(tablePtr: usize, tableBytes: u32, resultPtr: usize): Fault {
  const fault = checkHead(tablePtr, tableBytes);
  if (fault !== Fault.None) return fault;
  if (!entriesAddUp(tablePtr)) return Fault.Entries;

  const payloadBytes = load<u64>(tablePtr, 24);
  const dimCount = load<u32>(tablePtr, 40);
  const dimsPtr = recordsEnd(tablePtr);
  let firstDim: u32 = 0;
  let end: u64 = 0;
  let alignment: u32 = 1;
  let index: u32 = 0;
  for (let record = tablePtr + TABLE_HEAD_BYTES; record < dimsPtr; record += RECORD_BYTES) {
    store<u32>(resultPtr, index++);
    const dtype = <u32>load<u16>(record, 12);
    const rank = <u32>load<u16>(record, 14);
    if (dtype >= DTYPE_COUNT) return Fault.DType;
    if (rank > MAX_RANK) return Fault.Rank;
    if (load<u32>(record, 8) !== firstDim || firstDim + rank > dimCount) return Fault.Dims;
    const elements = countElements(dimsPtr + firstDim * 8, rank);
    if (elements < 0) return Fault.Elements;
    const offset = load<u64>(record);
    if (offset < end || offset > payloadBytes || (offset & 15) !== 0) return Fault.Offset;
    const bytes = <u64>elements * load<u8>(ELEMENT_BYTES + dtype);
    end = offset + bytes;
    if (end > payloadBytes) return Fault.Extent;
    const itemBytes = <u32>load<u8>(ITEM_BYTES + dtype);
    store<u32>(record, <u32>bytes >> ctz(itemBytes), 4);
    alignment = max(alignment, itemBytes);
    firstDim += rank;
  }
  if (firstDim !== dimCount) return Fault.Entries;
  store<u32>(resultPtr, alignment);
  return Fault.None;
}
