import { asBytes, type Bytes, newBytes } from '../bytes.js';
import { oneOf } from '../errors.js';
import type { Block } from '../kernel/arena.js';
import { type Machine, SCRATCH_START, workbench } from '../kernel/machine.js';
import type { Space } from '../kernel/pool.js';
import { checkLimit } from '../limits.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { type Lease, MessageBatch } from './batch.js';
import { END_MARKER, messageBytes, payloadAt, TABLE_AT } from './layout.js';
import { findOnlyRow, type Parts } from './message.js';
import { COPY_MODES, type CopyMode, loadOwnHead, mustCopy, ownParts, ownPayloadBytes, ownTableBytes } from './parts.js';
import { decodeByPlan, noteMiss } from './plan.js';
import { CHECKSUM_MODES, type ChecksumMode, verifySums } from './seal.js';
import { checkBenchTable, isChecksummed, putOnBench, readContents } from './table.js';

export interface DecodeOptions {
  /** 'auto' gives views on the bytes where they are aligned, and otherwise makes one copy into the pool. */
  copy?: CopyMode;
  /** 'auto' verifies a checksum where there is one. */
  checksum?: ChecksumMode;
}

/** The bytes before the table, as a view that lasts until the next kernel call. */
export function frameFor(tableBytes: number, payloadBytes: number): Uint8Array {
  const bench = workbench();
  bench.kernels.writeFrame(SCRATCH_START, tableBytes, payloadBytes);
  return bench.bytes.subarray(SCRATCH_START, SCRATCH_START + TABLE_AT);
}

/** Memory for a message, with its frame, padding and end marker written. */
export function blankMessage(
  space: Space,
  tableBytes: number,
  payloadBytes: number,
): { message: Uint8Array; lease: Block | undefined } {
  const total = messageBytes(tableBytes, payloadBytes);
  checkLimit('messageBytes', total, 'the size of the message');
  const frame = frameFor(tableBytes, payloadBytes);
  const block = space.take(total);
  const message = block ? new Uint8Array(block.arena.machine.buffer, block.start, total) : newBytes(total);
  message.set(frame);
  message.fill(0, TABLE_AT + tableBytes, payloadAt(tableBytes));
  message.fill(0, payloadAt(tableBytes) + payloadBytes);
  message.set(END_MARKER, total - END_MARKER.length);
  return { message, lease: block };
}

function copyParts(space: Space, { table, payload }: Parts): ReturnType<typeof blankMessage> {
  const copy = blankMessage(space, table.length, payload.length);
  copy.message.set(table, TABLE_AT);
  if (copy.lease) copy.lease.arena.surface.put(dtypeInfo('uint8'), payload, copy.lease.start + payloadAt(table.length));
  else copy.message.set(payload, payloadAt(table.length));
  return copy;
}

/** A batch of a copy of parts that are known to be sound. */
export function copyMessage(space: Space, parts: Parts): MessageBatch {
  const { message, lease } = copyParts(space, parts);
  return new MessageBatch(message, lease, undefined);
}

/** A batch of a copy of the parts, whose checked table is on the bench. */
function copyBatch(space: Space, bench: Machine, parts: Parts, checksum: ChecksumMode): MessageBatch {
  const { message, lease } = copyParts(space, parts);
  try {
    // The copy is hashed, because the kernels reach it where it lies.
    const { table, payload } = ownParts(message);
    verifySums(table, payload, checksum);
    return new MessageBatch(message, lease, readContents(bench, message.buffer, payload.byteOffset));
  } catch (error) {
    lease?.release();
    throw error;
  }
}

/** A batch in `space` of one row of any stream. */
export function decodeRow(space: Space, parts: Parts, checksum: ChecksumMode): MessageBatch {
  const bench = putOnBench(parts.table);
  checkBenchTable(bench, parts.table.length, parts.payload.length);
  return copyBatch(space, bench, parts, checksum);
}

/** `lease` is a hold on `bytes`. It passes to the batch, and stays the caller's if this throws. */
export function decodeIn(space: Space, bytes: Bytes, options: DecodeOptions | undefined, lease?: Lease): MessageBatch {
  const message = asBytes(bytes);
  const copy = oneOf('copy', options?.copy, COPY_MODES);
  const checksum = oneOf('checksum', options?.checksum, CHECKSUM_MODES);

  const planned = copy !== 'always' && checksum !== 'require' ? decodeByPlan(message) : undefined;
  if (planned) return new MessageBatch(message, lease, planned);

  // Our own framing needs no parsing, and unless it is hashed or copied no views on its parts either.
  let bench = loadOwnHead(message);
  const foreign = bench ? undefined : findOnlyRow(message);
  bench ??= putOnBench((foreign as Parts).table);
  const tableBytes = foreign ? foreign.table.length : ownTableBytes(message);
  const payloadOffset = foreign ? foreign.payload.byteOffset : message.byteOffset + payloadAt(tableBytes);
  const alignment = checkBenchTable(bench, tableBytes, foreign ? foreign.payload.length : ownPayloadBytes(message));

  if (mustCopy(copy, payloadOffset, alignment)) {
    const batch = copyBatch(space, bench, foreign ?? ownParts(message), checksum);
    lease?.release();
    return batch;
  }
  if (checksum === 'require' || isChecksummed(bench)) {
    const { table, payload } = foreign ?? ownParts(message);
    verifySums(table, payload, checksum);
  }
  const contents = readContents(bench, message.buffer, payloadOffset);
  if (!foreign) noteMiss(message);
  return new MessageBatch(message, lease, contents);
}
