// A record batch as parts to write in order, for writers that gather them and so need not copy the payload.
import { newBytes } from '../bytes.js';
import { xxh3 } from '../kernel/checksum.js';
import { writeChecksums } from './checksums.js';
import { frameFor } from './frame.js';
import { paddedBytes, payloadAt, SCHEMA_BYTES, TABLE_AT } from './layout.js';
import type { Parts } from './message.js';
import { loadOwnHead, partsOf } from './parts.js';
import { ownRecord } from './record.js';

/**
 * Gives one record batch of a stream as parts to write in order. The pieces of the payload stay where they lie.
 * With `payloadSum` the record's copy of the table gets checksums.
 */
export function framePieces(table: Uint8Array, pieces: Uint8Array[], payloadSum: bigint | undefined): Uint8Array[] {
  const payloadBytes = pieces.reduce((sum, piece) => sum + piece.length, 0);
  const head = newBytes(payloadAt(table.length));
  head.set(table, TABLE_AT);
  head.set(frameFor(table.length, payloadBytes));
  if (payloadSum !== undefined) writeChecksums(head.subarray(TABLE_AT, TABLE_AT + table.length), payloadSum);
  return [head.subarray(SCHEMA_BYTES), ...pieces, new Uint8Array(paddedBytes(payloadBytes) - payloadBytes)];
}

/** The record of any message, as parts to write in order. The payload is a view, and the message is left as it is. */
export function recordParts(message: Uint8Array, checksum: boolean): Uint8Array[] {
  if (!checksum && loadOwnHead(message)) return [ownRecord(message)];
  return frameRecord(partsOf(message), checksum);
}

/** The record of a table and a payload, as parts to write in order. The payload is a view. */
export function frameRecord({ table, payload }: Parts, checksum: boolean): Uint8Array[] {
  return framePieces(table, [payload], checksum ? xxh3(payload) : undefined);
}
