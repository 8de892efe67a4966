import { fail, quote, withContext } from '../errors.js';
import { contiguous } from '../kernel/contiguous.js';
import { cast } from '../tensor/cast.js';
import type { Tensor } from '../tensor/types.js';
import type { LazyTensor } from './lazy-tensor.js';
import type { Field, Item } from './model.js';
import { mapTensors, PyDeferred, pythonItem } from './python-item.js';
import { numbersOf } from './stats.js';

/** The dtypes that a conversion can cast to, widest first. */
export const FLOAT_DTYPES = ['float64', 'float32', 'float16', 'bfloat16', 'float8_e4m3fn', 'float8_e5m2'] as const;
export type FloatDType = (typeof FLOAT_DTYPES)[number];

/** The bits that are all set in an infinity or a NaN. Nothing overflows float64. */
const NOT_FINITE_BITS = {
  float32: 0x7f800000,
  float16: 0x7c00,
  bfloat16: 0x7f80,
  float8_e5m2: 0x7c,
  float8_e4m3fn: 0x7f,
};

function checkOverflow(before: Tensor, after: Tensor<FloatDType>): void {
  if (after.dtype === 'float64') return;
  const { buffer, byteOffset, length } = after.data;
  const bits = after.dtype === 'float32' ? new Uint32Array(buffer, byteOffset, length) : after.data;
  const mask = NOT_FINITE_BITS[after.dtype];
  let values: Float64Array | undefined;
  for (let i = 0; i < length; i++) {
    if ((bits[i] & mask) !== mask) continue;
    values ??= numbersOf(before);
    // float8_e4m3fn has no infinity, and would make a NaN of one.
    if (after.dtype === 'float8_e4m3fn' ? Number.isNaN(values[i]) : !Number.isFinite(values[i])) continue;
    fail('CAST_OVERFLOW', `${values[i]} is too large for ${after.dtype}; \`allowOverflow\` casts it all the same`);
  }
}

/** The item with its float tensors in `dtype`. Tensors that are still in the file are cast as they are read. */
export function castFloats(item: Item, dtype: FloatDType, allowOverflow: boolean): Item {
  const changes = (tensor: { dtype: string }): boolean => tensor.dtype !== dtype && tensor.dtype.includes('float');
  const castNow = (tensor: Tensor): Tensor => {
    if (!changes(tensor)) return tensor;
    const result = contiguous(cast(tensor, dtype)) as Tensor<FloatDType>;
    if (!allowOverflow) checkOverflow(tensor, result);
    return result;
  };
  // A tensor that has two names stays one, for a format that stores it once.
  const casts = new Map<LazyTensor, LazyTensor>();
  const castLater = (name: string, tensor: LazyTensor): LazyTensor => {
    const read: LazyTensor['read'] = (start, count) =>
      tensor
        .read(start, count)
        .then(castNow)
        .catch((error) => Promise.reject(withContext(error, `tensor ${quote(name)}`)));
    if (changes(tensor) && !casts.has(tensor)) casts.set(tensor, { dtype, shape: tensor.shape, read });
    return casts.get(tensor) ?? tensor;
  };
  const castField = (field: Field): Field =>
    field.kind === 'tensors' ? { ...field, tensors: field.tensors.map((each) => castLater(field.name, each)) } : field;
  const fields = item.fields.map(castField);
  if (item.python === undefined) return { ...item, fields };
  const python = mapTensors(item.python, (each) =>
    each instanceof PyDeferred ? new PyDeferred(casts.get(each.tensor) ?? each.tensor) : castNow(each),
  );
  // The new value's fields share its tensors, so that none is cast twice. They keep the names that they had.
  const renamed = pythonItem(python, '').fields.map((field, place) => ({ ...field, name: fields[place].name }));
  return { ...item, python, fields: renamed };
}
