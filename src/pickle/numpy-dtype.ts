import { fail, quote } from '../errors.js';
import { type DType, dtypeInfo } from '../tensor/dtype.js';

/** numpy's type codes: a kind, then the size in bytes. numpy itself has no bfloat16 or float8. */
const DTYPE_OF_CODE = new Map<string, DType>([
  ['b1', 'bool'],
  ['u1', 'uint8'],
  ['u2', 'uint16'],
  ['u4', 'uint32'],
  ['u8', 'uint64'],
  ['i1', 'int8'],
  ['i2', 'int16'],
  ['i4', 'int32'],
  ['i8', 'int64'],
  ['f2', 'float16'],
  ['f4', 'float32'],
  ['f8', 'float64'],
  ['c8', 'complex64'],
  ['c16', 'complex128'],
]);

const OTHER_KINDS = new Map([
  ['O', 'Python objects'],
  ['U', 'strings'],
  ['S', 'byte strings'],
  ['V', 'structured or raw records'],
  ['M', 'datetimes'],
  ['m', 'timedeltas'],
]);

/** Reads a numpy type string such as `<f4`. The byte order mark is optional. */
export function parseNumpyDType(text: string): { dtype: DType; bigEndian: boolean } {
  const code = text.replace(/^[<>|=]/, '');
  const dtype = DTYPE_OF_CODE.get(code === '?' ? 'b1' : code);
  if (dtype) return { dtype, bigEndian: text[0] === '>' && dtypeInfo(dtype).size > 1 };
  const kind = OTHER_KINDS.get(code[0]);
  return fail('UNSUPPORTED', `the numpy dtype ${quote(text)}${kind ? ` (${kind})` : ''} is not a tensor dtype`);
}

/** The little-endian type string, or undefined for a dtype that numpy lacks. */
export function numpyDTypeString(dtype: DType): string | undefined {
  for (const [code, known] of DTYPE_OF_CODE) {
    if (known === dtype) return `${dtypeInfo(dtype).size === 1 ? '|' : '<'}${code}`;
  }
  return undefined;
}
