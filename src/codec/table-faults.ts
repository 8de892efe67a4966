import { fail } from '../errors.js';
import { LIMITS } from '../limits.js';
import * as layout from './layout.js';

const PICKLE_START = 0x80;

/** Throws the error for a fault that the kernels found. `words` starts at the table, and `index` is the tensor at fault. */
export function refuseTable(fault: number, words: Uint32Array, tableBytes: number, index: number): never {
  const u64 = (at: number): number => words[at] + words[at + 1] * 2 ** 32;
  const record = layout.HEAD_WORDS + index * layout.RECORD_WORDS;
  const tensor = `tensor ${index} of the offset table`;
  const size = u64(layout.PAYLOAD_WORD);
  if (fault === layout.BAD_MAGIC && tableBytes > 0 && (words[0] & 0xff) === PICKLE_START) {
    fail('UNSUPPORTED', '_metadata is a pickle, as in a Ray tensor table; readArrow() of tensorwire/arrow reads that');
  }
  const [version, flags] = [words[layout.VERSION_WORD] & 0xffff, words[layout.VERSION_WORD] >>> 16];
  const [dtype, rank] = [words[record + 3] & 0xffff, words[record + 3] >>> 16];
  const unsupported: Record<number, string> = {
    [layout.BAD_VERSION]: `the offset table has version ${version}; this release reads 1 and 2`,
    [layout.BAD_FLAGS]: `the offset table has flags ${flags} with fields that they do not allow`,
    [layout.BAD_DTYPE]: `${tensor} has the unknown dtype code ${dtype}`,
  };
  const pastLimit: Record<number, string> = {
    [layout.BAD_PAYLOAD_SIZE]: `the payload is ${size} bytes, past the messageBytes limit of ${LIMITS.messageBytes}`,
    [layout.BAD_RANK]: `${tensor} has ${rank} axes, past the rank limit of ${LIMITS.rank}`,
    [layout.BAD_ELEMENT_COUNT]: `${tensor} has a shape past the elements limit of ${LIMITS.elements}`,
  };
  const damaged: Record<number, string> = {
    [layout.BAD_MAGIC]: '_metadata does not start with the magic of an offset table, "TWIR"',
    [layout.BAD_COUNTS]: `the counts in the offset table do not add up to its ${tableBytes} bytes`,
    [layout.BAD_ENTRIES]: 'the entries of the offset table do not add up to its counts',
    [layout.BAD_FIRST_DIM]: `${tensor} has its shape at dim ${words[record + 2]}, out of order or past the last`,
    [layout.BAD_OFFSET]: `${tensor} has offset ${u64(record)}; expected a rising multiple of 16 within ${size}`,
    [layout.BAD_EXTENT]: `${tensor}, at offset ${u64(record)}, runs past the payload of ${size} bytes`,
  };
  if (fault in unsupported) fail('UNSUPPORTED', unsupported[fault]);
  return fault in pastLimit ? fail('LIMIT_EXCEEDED', pastLimit[fault]) : fail('BAD_DATA', damaged[fault]);
}
