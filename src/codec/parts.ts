// Finds the offset table and the payload in a message.
import { u32At } from '../bytes.js';
import type { KernelInstance } from '../kernel/instance.js';
import { HEAD_PTR } from '../kernel/memory-map.js';
import { LIMITS } from '../limits.js';
import { messageBytes, PAYLOAD_BYTES_AT, payloadAt, TABLE_AT, TABLE_BYTES_AT } from './layout.js';
import { findOnlyRow, type Parts } from './message.js';
import { scratchFor } from './table.js';

/** Up to here it is quicker to copy the whole message than to make a subarray of its head. */
const SMALL_MESSAGE_BYTES = 4096;

/** The two lengths that a message in our own framing states. */
export const ownTableBytes = (message: Uint8Array): number => u32At(message, TABLE_BYTES_AT);
export const ownPayloadBytes = (message: Uint8Array): number => u32At(message, PAYLOAD_BYTES_AT);

const hasEndMarker = (message: Uint8Array): boolean =>
  u32At(message, message.length - 8) === 0xffff_ffff && u32At(message, message.length - 4) === 0;

/** If the message is framed as we frame it, the scratch instance with a copy of its head. */
export function loadOwnHead(message: Uint8Array): KernelInstance | undefined {
  const { length } = message;
  if (length < TABLE_AT || length > LIMITS.messageBytes) return undefined;
  const tableBytes = ownTableBytes(message);
  const payloadBytes = ownPayloadBytes(message);
  if (length !== messageBytes(tableBytes, payloadBytes) || !hasEndMarker(message)) return undefined;
  const scratch = scratchFor(tableBytes);
  scratch.bytes.set(length <= SMALL_MESSAGE_BYTES ? message : message.subarray(0, TABLE_AT + tableBytes), HEAD_PTR);
  return scratch.kernels.isOwnFrame(HEAD_PTR, tableBytes, payloadBytes) ? scratch : undefined;
}

/** The parts of a message that is known to be framed as we frame it. */
export function ownParts(message: Uint8Array): Parts {
  const tableBytes = ownTableBytes(message);
  const start = payloadAt(tableBytes);
  return {
    table: message.subarray(TABLE_AT, TABLE_AT + tableBytes),
    payload: message.subarray(start, start + ownPayloadBytes(message)),
  };
}

/** Views on the two values of a one-row message. */
export function partsOf(message: Uint8Array): Parts {
  return loadOwnHead(message) ? ownParts(message) : findOnlyRow(message);
}
