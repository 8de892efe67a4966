// The one place that puts the Arrow framing round a table and a payload.
import { newBytes } from '../bytes.js';
import type { Block } from '../kernel/arena.js';
import { scratchInstance } from '../kernel/instance.js';
import { FRAME_PTR } from '../kernel/memory-map.js';
import type { Allocator } from '../kernel/pool.js';
import { checkLimit, LIMITS } from '../limits.js';
import { END_MARKER, messageBytes, TABLE_AT } from './layout.js';

/** Gives the bytes before the table, as a view that lasts until the next kernel call. */
export function frameFor(tableBytes: number, payloadBytes: number): Uint8Array {
  const scratch = scratchInstance();
  scratch.kernels.writeFrame(FRAME_PTR, tableBytes, payloadBytes);
  return scratch.bytes.subarray(FRAME_PTR, FRAME_PTR + TABLE_AT);
}

/** Gives the size of a message, unless it is past the limit. */
export function checkMessageSize(tableBytes: number, payloadBytes: number): number {
  const total = messageBytes(tableBytes, payloadBytes);
  if (total > LIMITS.messageBytes) checkLimit('messageBytes', total, 'the size of the message');
  return total;
}

/** Takes pooled memory for a message. No block means that the message goes to ordinary memory. */
export function takeBlock(allocator: Allocator, tableBytes: number, payloadBytes: number): Block | undefined {
  return allocator.take(checkMessageSize(tableBytes, payloadBytes));
}

/** Writes all of a message but its table and payload, in `block` or else in a new buffer, and gives the message. */
export function frameMessage(block: Block | undefined, tableBytes: number, payloadBytes: number): Uint8Array {
  const total = messageBytes(tableBytes, payloadBytes);
  if (block) {
    const { instance } = block.arena;
    instance.kernels.frameMessage(block.start, tableBytes, payloadBytes);
    return new Uint8Array(instance.buffer, block.start, total);
  }
  const message = newBytes(total);
  message.set(frameFor(tableBytes, payloadBytes));
  message.set(END_MARKER, total - END_MARKER.length);
  return message;
}
