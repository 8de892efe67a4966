import { type ErrorCode, fail } from '../errors.js';
import { LIMITS } from '../limits.js';
import * as layout from './layout.js';

const PICKLE_START = 0x80;

/** Throws the error for a fault that the kernels found. `words` starts at the table, and `index` is the tensor at fault. */
export function refuseTable(fault: number, words: Uint32Array, tableBytes: number, index: number): never {
  const u64 = (at: number): number => words[at] + words[at + 1] * 2 ** 32;
  const record = layout.HEAD_WORDS + index * layout.RECORD_WORDS;
  const tensor = `tensor ${index} of the offset table`;
  const payloadBytes = u64(layout.PAYLOAD_WORD);
  if (fault === layout.BAD_MAGIC && tableBytes > 0 && (words[0] & 0xff) === PICKLE_START) {
    fail('UNSUPPORTED', '_metadata is a pickle, as in a Ray tensor table; readArrow() of tensorwire/arrow reads that');
  }
  const faults: Record<number, [ErrorCode, string]> = {
    [layout.BAD_MAGIC]: ['BAD_DATA', '_metadata does not start with the magic of an offset table, "TWIR"'],
    [layout.BAD_VERSION]: [
      'UNSUPPORTED',
      `the offset table has version ${words[layout.VERSION_WORD] & 0xffff}; this release reads 1 and 2`,
    ],
    [layout.BAD_FLAGS]: [
      'UNSUPPORTED',
      `the offset table has flags ${words[layout.VERSION_WORD] >>> 16} with fields that they do not allow`,
    ],
    [layout.BAD_COUNTS]: ['BAD_DATA', `the counts in the offset table do not add up to its ${tableBytes} bytes`],
    [layout.BAD_PAYLOAD_SIZE]: [
      'LIMIT_EXCEEDED',
      `the payload is ${payloadBytes} bytes, past the messageBytes limit of ${LIMITS.messageBytes}`,
    ],
    [layout.BAD_ENTRIES]: ['BAD_DATA', 'the entries of the offset table do not add up to its counts'],
    [layout.BAD_DTYPE]: ['UNSUPPORTED', `${tensor} has the unknown dtype code ${words[record + 3] & 0xffff}`],
    [layout.BAD_RANK]: [
      'LIMIT_EXCEEDED',
      `${tensor} has ${words[record + 3] >>> 16} axes, past the rank limit of ${LIMITS.rank}`,
    ],
    [layout.BAD_FIRST_DIM]: [
      'BAD_DATA',
      `${tensor} has its shape at dim ${words[record + 2]}, out of order or past the last`,
    ],
    [layout.BAD_ELEMENT_COUNT]: [
      'LIMIT_EXCEEDED',
      `${tensor} has a shape past the elements limit of ${LIMITS.elements}`,
    ],
    [layout.BAD_OFFSET]: [
      'BAD_DATA',
      `${tensor} has offset ${u64(record)}; expected a rising multiple of 16 within ${payloadBytes}`,
    ],
    [layout.BAD_EXTENT]: [
      'BAD_DATA',
      `${tensor}, at offset ${u64(record)}, runs past the payload of ${payloadBytes} bytes`,
    ],
  };
  return fail(...faults[fault]);
}
