import { classifyPy, type PyKind } from '../pickle/python-value.js';
import { resolveInput } from '../tensor/input.js';

const TENSOR_KEYS = new Set<unknown>(['data', 'shape', 'dtype', 'strides', 'stride', 'offset']);

/** As `classifyPy`, for a place that is meant for a tensor. There `{ data, shape }` is one, and not a dict. */
export function classifyPreferringTensor(value: unknown): PyKind {
  const sorted = classifyPy(value);
  if (sorted.kind !== 'dict') return sorted;
  const { data, shape } = value as Record<string, unknown>;
  const isTensor = ArrayBuffer.isView(data) && Array.isArray(shape) && sorted.keys.every((key) => TENSOR_KEYS.has(key));
  return isTensor ? { kind: 'tensor', source: resolveInput(value) } : sorted;
}
