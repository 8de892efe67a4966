import { fail, quote } from '../errors.js';
import { type DType, dtypeInfo, dtypeNamed } from '../tensor/dtype.js';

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
  const dtype = dtypeNamed('numpy', code === '?' ? 'b1' : code);
  if (dtype) return { dtype, bigEndian: text[0] === '>' && dtypeInfo(dtype).size > 1 };
  const kind = OTHER_KINDS.get(code[0]);
  return fail('UNSUPPORTED', `the numpy dtype ${quote(text)}${kind ? ` (${kind})` : ''} is not a tensor dtype`);
}

/** The little-endian type string, or undefined for a dtype that numpy lacks. */
export function numpyDTypeString(dtype: DType): string | undefined {
  const { numpy, size } = dtypeInfo(dtype);
  return numpy && `${size === 1 ? '|' : '<'}${numpy}`;
}
