// The system gathers the parts of a write itself, so large tensors need not be copied into a message first.

import { alignUp } from '../bytes.js';
import { type Batch, isBatch, type Lease } from '../codec/batch.js';
import { checkBatch, encodeInto, layInScratch, writeBatch } from '../codec/encode.js';
import { checkMessageSize } from '../codec/frame.js';
import { TENSOR_ALIGNMENT } from '../codec/layout.js';
import { messageOf, ownRecord } from '../codec/record.js';
import { framePieces, recordParts } from '../codec/record-parts.js';
import type { TableBuilder } from '../codec/table-builder.js';
import type { Allocator } from '../kernel/pool.js';
import { Xxh3 } from '../kernel/running-checksum.js';
import { bytesOf } from '../tensor/raw.js';
import type { BatchInput } from '../tensor/types.js';

/** A part costs a stream about as much as copying this many bytes. */
const PART_COST_BYTES = 32_768;

function gather(table: TableBuilder, arrays: ArrayBufferView[], checksum: boolean): Uint8Array[] {
  const pieces = arrays.flatMap((data, i) => {
    const gap = i === arrays.length - 1 ? 0 : alignUp(data.byteLength, TENSOR_ALIGNMENT) - data.byteLength;
    return [bytesOf({ data }), new Uint8Array(gap)];
  });
  const hash = checksum ? new Xxh3() : undefined;
  if (hash) for (const piece of pieces) hash.update(piece);
  const parts = framePieces(layInScratch(table).table, pieces, hash?.digest());
  table.close();
  return parts.filter((part) => part.length > 0);
}

const leased = (batch: Batch) => ({ parts: [ownRecord(batch.bytes)], lease: batch });

/** One batch of a stream as parts to write in order. They may be views on the input, or on what `lease` holds. */
export function recordOf(
  allocator: Allocator,
  input: BatchInput,
  { checksum = false, compress }: { checksum?: boolean; compress?: boolean },
): { parts: Uint8Array[]; lease?: Lease } {
  if (isBatch(input)) return { parts: recordParts(messageOf(input, compress), checksum) };
  if (compress) return leased(encodeInto(allocator, input, { checksum, compress }));
  const checked = checkBatch(input, undefined);
  const { table, sources } = checked;
  const total = checkMessageSize(table.tableBytes, table.paddedBytes);
  if (total >= sources.length * PART_COST_BYTES && sources.every((source) => ArrayBuffer.isView(source))) {
    return { parts: gather(table, sources, checksum) };
  }
  return leased(writeBatch(allocator, checked, checksum));
}
