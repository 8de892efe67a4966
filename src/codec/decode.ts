import { asBytes, type Bytes } from '../bytes.js';
import type { Block } from '../kernel/arena.js';
import type { KernelInstance } from '../kernel/instance.js';
import type { Allocator } from '../kernel/pool.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { type Lease, MessageBatch } from './batch.js';
import { type ChecksumMode, verifySums } from './checksums.js';
import { isCompressed } from './codings.js';
import { misalignment, mustCopy } from './copy-mode.js';
import { type CheckedOptions, checkDecodeOptions, type DecodeOptions } from './decode-options.js';
import { ExpandedBatch, expandParts } from './expand.js';
import { frameMessage, takeBlock } from './frame.js';
import { payloadAt, TABLE_AT } from './layout.js';
import { findOnlyRow, type Parts } from './message.js';
import { loadOwnHead, ownParts, ownPayloadBytes, ownTableBytes } from './parts.js';
import { checkScratchTable, copyToScratch, isChecksummed, readContents } from './table.js';

function copyParts(allocator: Allocator, { table, payload }: Parts): { message: Uint8Array; lease: Block | undefined } {
  const lease = takeBlock(allocator, table.length, payload.length);
  const message = frameMessage(lease, table.length, payload.length);
  message.set(table, TABLE_AT);
  if (lease) lease.arena.writer.put(dtypeInfo('uint8'), payload, lease.start + payloadAt(table.length));
  else message.set(payload, payloadAt(table.length));
  return { message, lease };
}

/** A batch of a copy of parts that are known to be sound. */
export function copyMessage(allocator: Allocator, parts: Parts): MessageBatch {
  const { message, lease } = copyParts(allocator, parts);
  return new MessageBatch(message, lease, undefined);
}

/** A batch of a copy of the parts, whose checked table is in the scratch instance. */
function copyBatch(allocator: Allocator, scratch: KernelInstance, parts: Parts, checksum: ChecksumMode): MessageBatch {
  const { message, lease } = copyParts(allocator, parts);
  try {
    // The copy is hashed, because the kernels reach it where it lies.
    const { table, payload } = ownParts(message);
    verifySums(table, payload, checksum);
    return new MessageBatch(message, lease, readContents(scratch, message.buffer, payload.byteOffset));
  } catch (error) {
    lease?.release();
    throw error;
  }
}

/** A batch in `allocator` of one row of any stream. With `copy: 'always'` nothing stays on `parts`. */
export function decodeRow(allocator: Allocator, parts: Parts, options: CheckedOptions): MessageBatch {
  if (isCompressed(parts.table)) return new ExpandedBatch(expandParts(allocator, parts, options));
  const scratch = copyToScratch(parts.table);
  checkScratchTable(scratch, parts.table.length, parts.payload.length);
  return copyBatch(allocator, scratch, parts, options.checksum);
}

/**
 * Checks and reads one message, with `allocator` for a copy. `lease` is a hold on `bytes`: it passes to the batch, and
 * stays the caller's if this throws.
 */
export function decodeIn(allocator: Allocator, bytes: Bytes, options?: DecodeOptions, lease?: Lease): MessageBatch {
  const message = asBytes(bytes);
  const { copy, checksum, maxExpandedBytes } = checkDecodeOptions(options);

  // Our own framing needs no parsing, and unless it is hashed or copied no views on its parts either.
  let scratch = loadOwnHead(message);
  const foreign = scratch ? undefined : findOnlyRow(message);
  if (foreign ? isCompressed(foreign.table) : isCompressed(message, TABLE_AT)) {
    // Leased bytes are given back at once, so no tensor stays on them.
    const checked = { copy: lease ? 'always' : copy, checksum, maxExpandedBytes } as const;
    const expansion = expandParts(allocator, foreign ?? ownParts(message), checked);
    lease?.release();
    return new ExpandedBatch(expansion);
  }
  scratch ??= copyToScratch((foreign as Parts).table);
  const tableBytes = foreign ? foreign.table.length : ownTableBytes(message);
  const payloadOffset = foreign ? foreign.payload.byteOffset : message.byteOffset + payloadAt(tableBytes);
  const alignment = checkScratchTable(scratch, tableBytes, foreign ? foreign.payload.length : ownPayloadBytes(message));

  if (mustCopy(copy, 'the payload', misalignment(payloadOffset, alignment))) {
    const batch = copyBatch(allocator, scratch, foreign ?? ownParts(message), checksum);
    lease?.release();
    return batch;
  }
  if (checksum === 'require' || isChecksummed(scratch)) {
    const { table, payload } = foreign ?? ownParts(message);
    verifySums(table, payload, checksum);
  }
  return new MessageBatch(message, lease, readContents(scratch, message.buffer, payloadOffset));
}
