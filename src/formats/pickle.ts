import { asBytes, type Bytes } from '../bytes.js';
import { describeValue, fail } from '../errors.js';
import type { CopyOptions } from '../io/stored-tensor.js';
import { refuseUnknownOptions } from '../options.js';
import { decodePickle as readPickle } from '../pickle/decode.js';
import type { PyValue } from '../pickle/python-value.js';
import { decodeFile } from './decode-file.js';

export interface DecodePickleOptions extends CopyOptions {
  /** The out-of-band buffers of protocol 5, in the order in which `buffer_callback` got them. */
  buffers?: readonly Bytes[];
}

/**
 * Reads the plain data in one pickle of protocol 2 to 5. No pickled code is run, and any other class is refused by
 * name. Bytes, and arrays that are aligned, little-endian and in C order, are views on `bytes`; others are copies.
 *
 * @example
 * const value = decodePickle(await readFile('batch.pkl'));
 */
export function decodePickle(bytes: Bytes, options?: DecodePickleOptions): PyValue {
  const { copy, buffers = [] } = refuseUnknownOptions('decodePickle', options, ['copy', 'buffers']);
  if (!Array.isArray(buffers)) fail('INVALID_ARGUMENT', `buffers must be an array; got ${describeValue(buffers)}`);
  const outOfBand = buffers.map((buffer) => asBytes(buffer, 'each of buffers'));
  return decodeFile(bytes, ['a pickle'], (file) => readPickle(file, { copy, buffers: outOfBand }));
}
