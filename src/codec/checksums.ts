// The checksums of a message. The payload's is stored in the table, and the table's own covers it.

import { viewOf } from '../bytes.js';
import { fail } from '../errors.js';
import { xxh3 } from '../kernel/checksum.js';
import { CHECKSUMMED, PAYLOAD_SUM_WORD, TABLE_SUM_WORD, VERSION_WORD } from './layout.js';
import { ownParts } from './parts.js';

/** `auto` verifies a checksum where there is one, `require` also refuses a message with none, and `skip` does neither. */
export type ChecksumMode = 'auto' | 'require' | 'skip';
/** The values of the `checksum` option, with the default first. */
export const CHECKSUM_MODES = ['auto', 'require', 'skip'] as const;

const FLAGS_AT = VERSION_WORD * 4 + 2;
const TABLE_SUM_AT = TABLE_SUM_WORD * 4;
const PAYLOAD_SUM_AT = PAYLOAD_SUM_WORD * 4;

/** Whether a well-formed table has checksums. */
export const hasChecksums = (table: Uint8Array): boolean => table[FLAGS_AT] !== 0;

/** Writes the checksums into `table`. */
export function writeChecksums(table: Uint8Array, payloadSum: bigint): void {
  const fields = viewOf(table);
  fields.setUint16(FLAGS_AT, CHECKSUMMED, true);
  fields.setBigUint64(PAYLOAD_SUM_AT, payloadSum, true);
  fields.setBigUint64(TABLE_SUM_AT, xxh3(table.subarray(PAYLOAD_SUM_AT)), true);
}

/** Gives a message in our own framing the checksums of what it now holds. */
export function addChecksums(message: Uint8Array): void {
  const { table, payload } = ownParts(message);
  writeChecksums(table, xxh3(payload));
}

/** Fails unless the checksum that was computed is the one that was stored. */
export function compareSums<T extends number | bigint>(subject: string, stored: T, actual: T): void {
  if (actual === stored) return;
  const sums = `expected checksum ${stored.toString(16)}, found ${actual.toString(16)}`;
  fail('CHECKSUM_MISMATCH', `${subject} is damaged: ${sums}`);
}

/** Verifies a well-formed table's own checksum, and returns the one that it holds for the payload, if any. */
export function verifyTableSum(table: Uint8Array): bigint | undefined {
  if (!hasChecksums(table)) return undefined;
  const fields = viewOf(table);
  compareSums('the offset table', fields.getBigUint64(TABLE_SUM_AT, true), xxh3(table.subarray(PAYLOAD_SUM_AT)));
  return fields.getBigUint64(PAYLOAD_SUM_AT, true);
}

/** Verifies both checksums of a well-formed table, as the mode asks. */
export function verifySums(table: Uint8Array, payload: Uint8Array, mode: ChecksumMode): void {
  if (mode === 'skip') return;
  const payloadSum = verifyTableSum(table);
  if (payloadSum !== undefined) compareSums('the payload', payloadSum, xxh3(payload));
  else if (mode === 'require') fail('CHECKSUM_MISMATCH', "the message has no checksum, and checksum is 'require'");
}
