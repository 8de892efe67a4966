// Types that Arrow has no place for, which pyarrow writes as `{ "data": …, "_pytype_": name }`.

import { scalarType } from '../../arrow-ipc/schema.js';
import { fail, quote } from '../../errors.js';
import { checkLimit } from '../../limits.js';
import { numpyDTypeString, parseNumpyDType } from '../../pickle/numpy-dtype.js';
import { PyTuple, type PyValue, pyInt } from '../../pickle/python-value.js';
import { dtypeInfo } from '../../tensor/dtype.js';
import { swapBytes, tensorFromBytes } from '../../tensor/from-bytes.js';
import { bytesOf } from '../../tensor/raw.js';
import type { Tensor } from '../../tensor/types.js';
import { TYPE_KEY } from './tags.js';

export const isTensor = (value: unknown): value is Tensor =>
  typeof value === 'object' && value !== null && 'dtype' in value;

function itemsOf(value: unknown): PyValue[] | undefined {
  const items = value instanceof PyTuple ? value.items : value;
  return Array.isArray(items) ? items : undefined;
}

function restoreInt(digits: unknown): PyValue | undefined {
  if (typeof digits !== 'string' || !/^-?\d+$/.test(digits)) return undefined;
  checkLimit('intDigits', digits.replace('-', '').length, 'the number of digits in an int');
  return pyInt(BigInt(digits));
}

/** The array's bytes, with the last axis counted in bytes, and numpy's name for its dtype. */
function restoreArray(data: unknown): Tensor | undefined {
  const [raw, descr] = itemsOf(data) ?? [];
  if (Array.isArray(descr)) fail('UNSUPPORTED', 'a numpy array with a structured dtype is not a tensor');
  if (typeof descr !== 'string') return undefined;
  const { dtype, bigEndian } = parseNumpyDType(descr);
  if (!isTensor(raw) || raw.dtype !== 'uint8') return undefined;
  const last = raw.shape.length - 1;
  const shape = raw.shape.map((length, axis) => (axis === last ? length / dtypeInfo(dtype).size : length));
  return tensorFromBytes(bigEndian ? swapBytes(bytesOf(raw), dtype) : bytesOf(raw), dtype, shape);
}

function restoreMap(data: unknown): PyValue | undefined {
  const [keys, values] = (itemsOf(data) ?? []).map(itemsOf);
  return keys && keys.length === values?.length ? new Map(keys.map((key, place) => [key, values[place]])) : undefined;
}

const RESTORERS = new Map<string, (data: unknown) => PyValue | undefined>([
  ['int', restoreInt],
  ['long', restoreInt],
  ['np.array', restoreArray],
  ['np.matrix', restoreArray],
  ['collections.OrderedDict', restoreMap],
  ['collections.Counter', restoreMap],
  ['collections.deque', itemsOf],
]);

const TORCH_TENSOR = /^torch\.[A-Za-z]*Tensor$/;
const restoreTorch = (data: unknown): PyValue | undefined => (isTensor(data) ? data : undefined);

/** The value that a dict with TYPE_KEY stands for. Other classes, and all pickled ones, are refused by name. */
export function restoreCustom(dict: Map<PyValue, PyValue>): PyValue {
  const name = dict.get(TYPE_KEY);
  if (typeof name !== 'string') fail('BAD_DATA', `the ${TYPE_KEY} of a pyarrow value is not a string`);
  const restore = TORCH_TENSOR.test(name) ? restoreTorch : RESTORERS.get(name);
  if (!restore || dict.has('pickle')) fail('UNSUPPORTED', `the Python type ${quote(name)} is not plain data`);
  return restore(dict.get('data')) ?? fail('BAD_DATA', `a pyarrow value of the type ${quote(name)} has the wrong data`);
}

export interface CustomValue {
  name: string;
  data: unknown;
}

export function customInt(value: bigint): CustomValue {
  const digits = String(value);
  checkLimit('intDigits', digits.replace('-', '').length, 'the number of digits in an int');
  return { name: 'int', data: digits };
}

/** The stand-in for a tensor whose dtype an Arrow Tensor cannot have, or undefined where none is needed. */
export function customArray(tensor: Tensor): CustomValue | undefined {
  const { dtype, shape } = tensor;
  if (dtype !== 'bool' && scalarType(dtype)) return undefined;
  const descr = numpyDTypeString(dtype) ?? fail('UNSUPPORTED', `pyarrow.serialize cannot hold ${dtype}; cast it first`);
  const { size } = dtypeInfo(dtype);
  if (shape.length === 0 && size > 1) fail('UNSUPPORTED', `pyarrow.serialize cannot hold a 0-d ${dtype} tensor`);
  const rawShape = shape.map((length, axis) => (axis === shape.length - 1 ? length * size : length));
  return { name: 'np.array', data: new PyTuple([{ dtype: 'uint8', shape: rawShape, data: bytesOf(tensor) }, descr]) };
}
