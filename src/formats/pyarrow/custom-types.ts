// Types that Arrow has no place for, which pyarrow writes as `{ "data": …, "_pytype_": name }`.

import { scalarType } from '../../arrow-ipc/schema.js';
import { fail, quote } from '../../errors.js';
import { asTensor } from '../../kernel/as-tensor.js';
import { numpyDTypeString, parseNumpyDType } from '../../pickle/numpy-dtype.js';
import { type PyKind, PyTuple, type PyValue, pyInt } from '../../pickle/python-value.js';
import { dtypeInfo } from '../../tensor/dtype.js';
import { swapBytes, tensorFromBytes } from '../../tensor/from-bytes.js';
import { bytesOf } from '../../tensor/raw.js';
import type { Tensor } from '../../tensor/types.js';
import { checkDigits } from '../json-text.js';
import { TYPE_KEY } from './tags.js';

/** Whether a value that the reader built is a tensor. */
export const isTensor = (value: unknown): value is Tensor =>
  typeof value === 'object' && value !== null && 'dtype' in value;

function itemsOf(value: unknown): PyValue[] | undefined {
  const items = value instanceof PyTuple ? value.items : value;
  return Array.isArray(items) ? items : undefined;
}

function restoreInt(digits: unknown): PyValue | undefined {
  return typeof digits === 'string' && /^-?\d+$/.test(digits) ? pyInt(BigInt(checkDigits(digits))) : undefined;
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

/** The stand-in for an int past 64 bits, or a tensor whose dtype an Arrow Tensor cannot have. Others need none. */
export function customValue(value: PyKind): { name: string; data: unknown } | undefined {
  if (value.kind === 'int' && typeof value.value === 'bigint' && BigInt.asIntN(64, value.value) !== value.value) {
    return { name: 'int', data: checkDigits(String(value.value)) };
  }
  if (value.kind !== 'tensor') return undefined;
  const { dtype, shape } = value.source;
  if (dtype !== 'bool' && scalarType(dtype)) return undefined;
  const descr = numpyDTypeString(dtype) ?? fail('UNSUPPORTED', `pyarrow.serialize cannot hold ${dtype}; cast it first`);
  const { size } = dtypeInfo(dtype);
  if (shape.length === 0 && size > 1) fail('UNSUPPORTED', `pyarrow.serialize cannot hold a 0-d ${dtype} tensor`);
  const rawShape = shape.map((length, axis) => (axis === shape.length - 1 ? length * size : length));
  const raw = { dtype: 'uint8', shape: rawShape, data: bytesOf(asTensor(value.source)) };
  return { name: 'np.array', data: new PyTuple([raw, descr]) };
}
