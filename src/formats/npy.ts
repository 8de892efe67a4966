// "\x93NUMPY", a major and a minor version, the header's length (u16 in version 1, else u32), a Python dict as text,
// such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }, and then the array's bytes.
// https://numpy.org/doc/stable/reference/generated/numpy.lib.format.html

import { ByteReader } from '../byte-reader.js';
import { alignUp, type Bytes, encodeUtf8, newBytes, startsWith, unshared } from '../bytes.js';
import { fail, quote } from '../errors.js';
import { type CopyOptions, copyMode, type Described, readStored, type StoredTensor } from '../io/stored-tensor.js';
import { writeSource } from '../kernel/write.js';
import { checkLimit } from '../limits.js';
import { warnUnknownOptions } from '../options.js';
import { numpyDTypeString, parseNumpyDType } from '../pickle/numpy-dtype.js';
import { isTextDType, textArray } from '../pickle/numpy-text.js';
import type { PyInput } from '../pickle/python-value.js';
import { ValueTally } from '../pickle/value-tally.js';
import { resolveInput } from '../tensor/input.js';
import { byteLengthOf } from '../tensor/raw.js';
import { checkShape, cStrides, elementCount, formatShape, fortranStrides } from '../tensor/shape.js';
import type { Tensor, TensorInput } from '../tensor/types.js';
import { decodeFile } from './decode-file.js';

const NPY_MAGIC = [0x93, 0x4e, 0x55, 0x4d, 0x50, 0x59];
const NPY_ALIGNMENT = 64;
const SUBJECT = 'the npy header';

/** One member of the dict. Python 2 wrote `u` before a string, and `L` after a long. */
const MEMBER = /\s*u?['"](\w+)['"]\s*:\s*(?:u?['"]([^'"]*)['"]|(True|False)|\(([\d\s,L]*)\))\s*(?:,|(?=}))/y;
const RECORD_DTYPE = /['"]descr['"]\s*:\s*[[(]/;

/** A reader that stands at the header's text, and that text's length. */
function readPrefix(bytes: Uint8Array): { reader: ByteReader; length: number } {
  if (!startsWith(bytes, NPY_MAGIC.slice(0, bytes.length))) {
    fail('BAD_DATA', 'not an npy file: expected "\\x93NUMPY" at offset 0');
  }
  const reader = new ByteReader(bytes, SUBJECT);
  reader.skip(NPY_MAGIC.length);
  const [major, minor] = reader.take(2);
  if (major < 1 || major > 3 || minor !== 0) {
    fail('UNSUPPORTED', `expected npy version 1.0, 2.0 or 3.0; found ${major}.${minor}`);
  }
  const length = major === 1 ? reader.u16() : reader.u32();
  checkLimit('headerBytes', length, `the length of ${SUBJECT}`);
  return { reader, length };
}

/** The length of everything before the array's bytes, from the file's first twelve. */
export function npyHeadLength(firstBytes: Uint8Array): number {
  const { reader, length } = readPrefix(firstBytes);
  return reader.position + length;
}

function parseShape(tuple: string): number[] | undefined {
  // Splitting stops just past the highest rank, which checkShape then refuses.
  const items = tuple.split(',', 1024).map((item) => item.trim());
  if (items.at(-1) === '') items.pop();
  else if (items.length === 1) return undefined;
  if (!items.every((item) => /^\d+L?$/.test(item))) return undefined;
  const lengths = items.map((item) => Number.parseInt(item, 10));
  return checkShape(lengths, 'BAD_DATA');
}

function parseDict(text: string): { descr: string; fortran: boolean; shape: number[] } {
  if (RECORD_DTYPE.test(text)) fail('UNSUPPORTED', 'the array has a structured dtype, which is not a tensor dtype');
  const members = new Map<string, RegExpExecArray | undefined>();
  let position = 1;
  for (let count = 0; count < 3; count++) {
    MEMBER.lastIndex = position;
    const match = MEMBER.exec(text);
    if (!match) break;
    members.set(match[1], match);
    position = MEMBER.lastIndex;
  }
  const descr = members.get('descr')?.[2];
  const order = members.get('fortran_order')?.[3];
  const tuple = members.get('shape')?.[4];
  const shape = tuple === undefined ? undefined : parseShape(tuple);
  if (descr === undefined || !order || !shape || text[0] !== '{' || text.slice(position).trim() !== '}') {
    fail('BAD_DATA', `${SUBJECT} must be a dict of descr, fortran_order and shape; found ${quote(text)}`);
  }
  return { descr, fortran: order === 'True', shape };
}

function readHead(head: Uint8Array): { descr: string; shape: number[]; strides: number[]; byteOffset: number } {
  const { reader, length } = readPrefix(head);
  // Only field names can lie outside ASCII, and those are refused, so the version's encoding does not matter.
  const { descr, fortran, shape } = parseDict(new TextDecoder().decode(unshared(reader.take(length))).trim());
  return { descr, shape, strides: fortran ? fortranStrides(shape) : cStrides(shape), byteOffset: reader.position };
}

/** How many strings a file that starts with `head` holds, or undefined if it holds another dtype. */
export function npyTextCount(head: Uint8Array): number | undefined {
  const { descr, shape } = readHead(head);
  return isTextDType(descr) ? elementCount(shape.map((length) => length || 1)) : undefined;
}

/** The array of strings in a whole file, as nested lists. */
export function readNpyText(file: Uint8Array): PyInput {
  const head = readHead(file);
  return textArray(head.descr, head, file.subarray(head.byteOffset), new ValueTally('the array of strings'));
}

/** Checks a header against the file's length. `head` is the start of the file, and may run past the header. */
export function parseNpyHead(head: Uint8Array, fileLength: number): StoredTensor {
  const { descr, shape, strides, byteOffset } = readHead(head);
  const { dtype, bigEndian } = parseNumpyDType(descr);
  const byteLength = byteLengthOf({ dtype, shape });
  const found = fileLength - byteOffset;
  if (found !== byteLength) {
    const takes = `${dtype}${formatShape(shape)} takes ${byteLength} bytes`;
    fail(found < byteLength ? 'TRUNCATED' : 'BAD_DATA', `${takes}, but ${found} follow ${SUBJECT}`);
  }
  return { dtype, shape, strides, byteOffset, byteLength, bigEndian };
}

/**
 * Reads an npy file: a view on `bytes` where the array is aligned, little-endian and in C order; else a copy that is.
 *
 * @example
 * const { dtype, shape, data } = decodeNpy(await readFile('image.npy'));
 */
export function decodeNpy(bytes: Bytes, options: CopyOptions = {}): Tensor {
  const copy = copyMode(warnUnknownOptions('decodeNpy', options, ['copy']).copy);
  return decodeFile(bytes, ['an npy file'], (file) => readStored(file, parseNpyHead(file, file.length), copy));
}

/** Everything before the bytes of a C-order array. Version 1.0 has room for any rank that we take. */
export function npyHead({ dtype, shape }: Described): Uint8Array {
  const descr = numpyDTypeString(dtype) ?? fail('UNSUPPORTED', `npy has no ${dtype}; cast it to float32`);
  const tuple = `(${shape.join(', ')}${shape.length === 1 ? ',' : ''})`;
  const dict = `{'descr': '${descr}', 'fortran_order': False, 'shape': ${tuple}, }`;
  const prefixLength = NPY_MAGIC.length + 4;
  const length = alignUp(prefixLength + dict.length + 1, NPY_ALIGNMENT) - prefixLength;
  return Uint8Array.of(...NPY_MAGIC, 1, 0, length & 0xff, length >> 8, ...encodeUtf8(`${dict.padEnd(length - 1)}\n`));
}

/**
 * An npy file in a new buffer, in C order.
 *
 * @example
 * await writeFile('ids.npy', encodeNpy(Int32Array.of(1, 2, 3)));
 */
export function encodeNpy(input: TensorInput): Uint8Array<ArrayBuffer> {
  const source = resolveInput(input);
  const head = npyHead(source);
  const file = newBytes(head.length + byteLengthOf(source));
  file.set(head);
  writeSource(source, file.subarray(head.length));
  return file;
}
