import { fail, type TensorwireError } from '../errors.js';
import { LIMITS } from '../limits.js';
import { HEAD_WORDS, PAYLOAD_WORD, RECORD_WORDS, VERSION_WORD } from './layout.js';

const PICKLE_START = 0x80;

/** Words the `Fault` of assembly/table.ts. `words` starts at the table, and `index` is the tensor at fault. */
export function refuseTable(fault: number, words: Uint32Array, tableBytes: number, index: number): never {
  const u64 = (at: number): number => words[at] + words[at + 1] * 2 ** 32;
  const record = HEAD_WORDS + index * RECORD_WORDS;
  const tensor = `tensor ${index} of the offset table`;
  const payloadBytes = u64(PAYLOAD_WORD);
  if (fault === 1 && tableBytes > 0 && (words[0] & 0xff) === PICKLE_START) {
    fail('UNSUPPORTED', '_metadata is a pickle, as in a Ray tensor table; readArrow() of tensorwire/arrow reads that');
  }
  const faults: [TensorwireError['code'], string][] = [
    ['BAD_DATA', '_metadata does not start with the magic of an offset table, "TWIR"'],
    ['UNSUPPORTED', `the offset table has version ${words[VERSION_WORD] & 0xffff}; this release reads version 1`],
    ['UNSUPPORTED', `the offset table has flags ${words[VERSION_WORD] >>> 16} with fields that they do not allow`],
    ['BAD_DATA', `the counts in the offset table do not add up to its ${tableBytes} bytes`],
    ['LIMIT_EXCEEDED', `the payload is ${payloadBytes} bytes, past the messageBytes limit of ${LIMITS.messageBytes}`],
    ['BAD_DATA', 'the entries of the offset table do not add up to its counts'],
    ['UNSUPPORTED', `${tensor} has the unknown dtype code ${words[record + 3] & 0xffff}`],
    ['LIMIT_EXCEEDED', `${tensor} has ${words[record + 3] >>> 16} axes, past the rank limit of ${LIMITS.rank}`],
    ['BAD_DATA', `${tensor} has its shape at dim ${words[record + 2]}, out of order or past the last`],
    ['LIMIT_EXCEEDED', `${tensor} has a shape past the elements limit of ${LIMITS.elements}`],
    ['BAD_DATA', `${tensor} has offset ${u64(record)}; expected a rising multiple of 16 within ${payloadBytes}`],
    ['BAD_DATA', `${tensor}, at offset ${u64(record)}, runs past the payload of ${payloadBytes} bytes`],
  ];
  return fail(...faults[fault - 1]);
}
