// The system gathers the parts of a write itself, so large tensors need not be copied into a message first.
import { alignUp } from '../bytes.js';
import { isBatch, type Lease } from '../codec/batch.js';
import { writeChecksums } from '../codec/checksums.js';
import { assemble, draftBatch, layHead, ownMeta } from '../codec/encode.js';
import { SCHEMA_BYTES, TABLE_AT, TENSOR_ALIGNMENT } from '../codec/layout.js';
import { ownRecord, recordParts } from '../codec/record.js';
import type { TableBuilder } from '../codec/table-builder.js';
import type { Allocator } from '../kernel/pool.js';
import { Xxh3 } from '../kernel/running-checksum.js';
import { namedValues } from '../tensor/batch-input.js';
import type { TypedArray } from '../tensor/dtype.js';
import type { BatchInput } from '../tensor/types.js';

/** A part costs a stream about as much as copying this many bytes. */
const PART_COST_BYTES = 32_768;

// Buffers, because a stream wraps any other view in a new one.
const ZEROS = Buffer.alloc(64);

function gather(draft: TableBuilder, arrays: TypedArray[], checksum: boolean): Uint8Array[] {
  const head = Buffer.from(layHead(draft));
  const table = head.subarray(TABLE_AT, TABLE_AT + draft.tableBytes);
  draft.close();
  const payload: Uint8Array[] = [];
  let end = 0;
  for (const data of arrays) {
    const start = alignUp(end, TENSOR_ALIGNMENT);
    if (start > end) payload.push(ZEROS.subarray(0, start - end));
    if (data.length > 0) payload.push(Buffer.from(data.buffer, data.byteOffset, data.byteLength));
    end = start + data.byteLength;
  }
  if (checksum) {
    const hash = new Xxh3();
    for (const part of payload) hash.update(part);
    writeChecksums(table, hash.digest());
  }
  if (end % 64 !== 0) payload.push(ZEROS.subarray(end % 64));
  return [head.subarray(SCHEMA_BYTES), ...payload];
}

/** One batch of a stream as parts to write in order. They may be views on the input, or on what `lease` holds. */
export function recordOf(
  allocator: Allocator,
  input: BatchInput,
  checksum: boolean,
): { parts: Uint8Array[]; lease?: Lease } {
  if (isBatch(input)) return { parts: recordParts(input.bytes, checksum) };
  const { names, values } = namedValues(input);
  const drafted = draftBatch(names, values, ownMeta(input));
  const { draft, fills, total } = drafted;
  if (total >= fills.length * PART_COST_BYTES && fills.every(ArrayBuffer.isView)) {
    return { parts: gather(draft, fills as TypedArray[], checksum) };
  }
  const batch = assemble(allocator, drafted, checksum);
  return { parts: [ownRecord(batch.bytes)], lease: batch };
}
