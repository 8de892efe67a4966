import { asBytes, type Bytes, newBytes } from '../bytes.js';
import { oneOf } from '../errors.js';
import type { Block } from '../kernel/arena.js';
import { type KernelInstance, scratchInstance } from '../kernel/instance.js';
import { FRAME_PTR } from '../kernel/memory-map.js';
import type { Allocator } from '../kernel/pool.js';
import { checkLimit } from '../limits.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { type Lease, MessageBatch } from './batch.js';
import { CHECKSUM_MODES, type ChecksumMode, verifySums } from './checksums.js';
import { type CopyMode, copyMode, misalignment, mustCopy } from './copy-mode.js';
import { END_MARKER, messageBytes, payloadAt, TABLE_AT } from './layout.js';
import { findOnlyRow, type Parts } from './message.js';
import { loadOwnHead, ownParts, ownPayloadBytes, ownTableBytes } from './parts.js';
import { decodeByPlan, noteMiss } from './plan.js';
import { checkScratchTable, copyToScratch, isChecksummed, readContents } from './table.js';

export interface DecodeOptions {
  /** 'auto' gives views on the bytes where they are aligned, and otherwise makes one copy into the pool. */
  copy?: CopyMode;
  /** 'auto' verifies a checksum where there is one. */
  checksum?: ChecksumMode;
}

/** The bytes before the table, as a view that lasts until the next kernel call. */
export function frameFor(tableBytes: number, payloadBytes: number): Uint8Array {
  const scratch = scratchInstance();
  scratch.kernels.writeFrame(FRAME_PTR, tableBytes, payloadBytes);
  return scratch.bytes.subarray(FRAME_PTR, FRAME_PTR + TABLE_AT);
}

/** Memory for a message, with its frame, padding and end marker written. */
export function blankMessage(
  allocator: Allocator,
  tableBytes: number,
  payloadBytes: number,
): { message: Uint8Array; lease: Block | undefined } {
  const total = messageBytes(tableBytes, payloadBytes);
  checkLimit('messageBytes', total, 'the size of the message');
  const frame = frameFor(tableBytes, payloadBytes);
  const block = allocator.take(total);
  const message = block ? new Uint8Array(block.arena.instance.buffer, block.start, total) : newBytes(total);
  message.set(frame);
  message.fill(0, TABLE_AT + tableBytes, payloadAt(tableBytes));
  message.fill(0, payloadAt(tableBytes) + payloadBytes);
  message.set(END_MARKER, total - END_MARKER.length);
  return { message, lease: block };
}

function copyParts(allocator: Allocator, { table, payload }: Parts): ReturnType<typeof blankMessage> {
  const copy = blankMessage(allocator, table.length, payload.length);
  copy.message.set(table, TABLE_AT);
  if (copy.lease) copy.lease.arena.writer.put(dtypeInfo('uint8'), payload, copy.lease.start + payloadAt(table.length));
  else copy.message.set(payload, payloadAt(table.length));
  return copy;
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

/** A batch in `allocator` of one row of any stream. */
export function decodeRow(allocator: Allocator, parts: Parts, checksum: ChecksumMode): MessageBatch {
  const scratch = copyToScratch(parts.table);
  checkScratchTable(scratch, parts.table.length, parts.payload.length);
  return copyBatch(allocator, scratch, parts, checksum);
}

/** `lease` is a hold on `bytes`. It passes to the batch, and stays the caller's if this throws. */
export function decodeIn(
  allocator: Allocator,
  bytes: Bytes,
  options: DecodeOptions | undefined,
  lease?: Lease,
): MessageBatch {
  const message = asBytes(bytes);
  const copy = copyMode(options?.copy);
  const checksum = oneOf('checksum', options?.checksum, CHECKSUM_MODES);

  const planned = copy !== 'always' && checksum !== 'require' ? decodeByPlan(message) : undefined;
  if (planned) return new MessageBatch(message, lease, planned);

  // Our own framing needs no parsing, and unless it is hashed or copied no views on its parts either.
  let scratch = loadOwnHead(message);
  const foreign = scratch ? undefined : findOnlyRow(message);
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
  const contents = readContents(scratch, message.buffer, payloadOffset);
  if (!foreign) noteMiss(message);
  return new MessageBatch(message, lease, contents);
}
