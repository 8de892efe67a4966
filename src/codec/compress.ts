// Writes a batch as a compressed message, with an offset table of version 2.
import { alignUp } from '../bytes.js';
import { compressTensor, judgeTensor } from '../kernel/compress-tensor.js';
import { type Allocator, ORDINARY_MEMORY } from '../kernel/pool.js';
import { LIMITS } from '../limits.js';
import { bytesOf } from '../tensor/raw.js';
import type { Contents } from '../tensor/tensor-map.js';
import { MessageBatch } from './batch.js';
import { addChecksums } from './checksums.js';
import { frameCount } from './codings.js';
import { expandParts } from './expand.js';
import { frameMessage } from './frame.js';
import {
  COMPRESSED_VERSION,
  messageBytes,
  payloadAt,
  RESERVED_WORD,
  TENSOR_ALIGNMENT,
  VERSION_WORD,
} from './layout.js';
import { ownParts } from './parts.js';
import { checkScratchTable, copyToScratch, readRecords } from './table.js';

/** The most channels that the last axis of an image has. */
const MOST_CHANNELS = 4;

/** A compressed message that we wrote. Its tensors are expanded when they are first asked for. */
export class CompressedBatch extends MessageBatch {
  /** From then on they may have been changed, which the message would not show. */
  wasRead = false;

  protected override read(message: Uint8Array): Contents {
    this.wasRead = true;
    const options = { copy: 'always', checksum: 'skip', maxExpandedBytes: LIMITS.messageBytes } as const;
    return expandParts(ORDINARY_MEMORY, ownParts(message), options).contents;
  }
}

/** The elements in one row, were this the shape of an image: channels last, or else one channel at a time. */
function rowLength(shape: readonly number[]): number {
  const [last = 0, before = 1] = shape.toReversed();
  return last > MOST_CHANNELS ? last : last * before;
}

/**
 * Compresses the tensors that `plainTable` describes, given their arrays or a plain payload.
 * Gives undefined where the message would be no shorter for it.
 */
export function compressBatch(
  allocator: Allocator,
  plainTable: Uint8Array,
  values: readonly ArrayBufferView[] | Uint8Array,
  checksum: boolean | undefined,
): MessageBatch | undefined {
  const scratch = copyToScratch(plainTable);
  checkScratchTable(scratch, plainTable.length, undefined);
  let [mostFrames, plainBytes] = [0, 0];
  const tensors = readRecords(scratch).map(({ info, shape, byteOffset, items }, index) => {
    const planes = 1 << info.itemShift;
    plainBytes = byteOffset + items * planes;
    const source =
      values instanceof Uint8Array ? values.subarray(byteOffset, plainBytes) : bytesOf({ data: values[index] });
    const rowBytes = judgeTensor(source, planes, rowLength(shape));
    if (rowBytes !== undefined) mostFrames += frameCount(source.length, planes);
    return { source, planes, rowBytes };
  });
  const mostTableBytes = plainTable.length + 4 * (tensors.length + mostFrames);
  if (mostFrames === 0 || mostTableBytes > LIMITS.headerBytes) return undefined;

  // The frames go straight to their place, in room for a message of which nothing shrinks.
  const roomBytes = messageBytes(mostTableBytes, plainBytes);
  const block = allocator.take(roomBytes);
  const room = frameMessage(block, mostTableBytes, plainBytes);
  const start = payloadAt(mostTableBytes);
  const codings: number[] = [];
  let end = start;
  for (const { source, planes, rowBytes } of tensors) {
    const target = room.fill(0, end, end + TENSOR_ALIGNMENT).subarray(alignUp(end, TENSOR_ALIGNMENT));
    const coding = rowBytes === undefined ? undefined : compressTensor(source, planes, rowBytes, target);
    if (!coding) target.set(source);
    codings.push(coding ? planes | (coding.rowBytes << 16) : 0);
    for (const length of coding?.frameLengths ?? []) codings.push(length);
    end = alignUp(end, TENSOR_ALIGNMENT) + (coding?.storedBytes ?? source.length);
  }
  const tableBytes = plainTable.length + 4 * codings.length;
  if (messageBytes(tableBytes, end - start) >= messageBytes(plainTable.length, plainBytes)) {
    block?.release();
    return undefined;
  }

  // A tensor that did not shrink after all has no frame lengths, so the payload may start earlier.
  if (block && payloadAt(tableBytes) < start) room.copyWithin(payloadAt(tableBytes), start, end);
  const message = frameMessage(block, tableBytes, end - start);
  const { table, payload } = ownParts(message);
  if (!block) payload.set(room.subarray(start, end));
  table.set(plainTable);
  table.set(bytesOf({ data: Uint32Array.from(codings) }), plainTable.length);
  table.set(bytesOf({ data: Uint32Array.of(4 * codings.length) }), RESERVED_WORD * 4);
  table[VERSION_WORD * 4] = COMPRESSED_VERSION;
  if (checksum) addChecksums(message);
  return new CompressedBatch(message, block, undefined);
}
