// How Python's values look in JavaScript. Every format that carries Python values shares this one mapping.

import { asBytes } from '../bytes.js';
import { describeValue, fail, TensorwireError } from '../errors.js';
import { checkNoMeta } from '../io/stored-tensor.js';
import { isPlainObject } from '../tensor/batch-input.js';
import { resolveInput, type Source } from '../tensor/input.js';
import { FusedRecipe } from '../tensor/recipe.js';
import type { Tensor, TensorInput } from '../tensor/types.js';

/** A decoded value. An int is a bigint only beyond ±(2^53 − 1); lists and tuples are arrays; every dict is a Map. */
export type PyValue =
  null | boolean | number | bigint | string | Uint8Array | Tensor | PyValue[] | Set<PyValue> | Map<PyValue, PyValue>;

/** A value to encode: whatever a decoder gives, and also plain objects as dicts, views, recipes and typed arrays. */
export type PyInput =
  | null
  | boolean
  | number
  | bigint
  | string
  | ArrayBufferLike
  | TensorInput
  | PyFloat
  | PyTuple
  | PyUnread
  | readonly PyInput[]
  | ReadonlySet<PyInput>
  | ReadonlyMap<PyInput, PyInput>
  | { readonly [key: string]: PyInput };

// The private fields make these types nominal, so that a plain `{ value }` or `{ items }` stays a dict.
export class PyFloat {
  declare private readonly brand: never;
  readonly value: number;

  constructor(value: number) {
    this.value = value;
  }
}

/** Items that Python gets as a tuple, where an array would be a list. */
export class PyTuple {
  declare private readonly brand: never;
  readonly items: readonly PyInput[];

  constructor(items: readonly PyInput[]) {
    this.items = items;
  }
}

/** Stands in a leniently read value for a part that is not plain data. Every writer refuses it. */
export class PyUnread {
  declare private readonly brand: never;
  readonly reason: string;

  constructor(reason: string) {
    this.reason = reason;
  }
}

/** The stand-in for a value that was refused as unsupported. Any other error, such as damage, is thrown again. */
export function unreadFor(error: unknown): PyUnread {
  if (error instanceof TensorwireError && error.code === 'UNSUPPORTED') return new PyUnread(error.message);
  throw error;
}

/**
 * Marks a number as a float. Unmarked, a whole number is written as an int.
 *
 * @example
 * encodePickle({ scale: pyFloat(1) });
 */
export function pyFloat(value: number): PyFloat {
  if (typeof value !== 'number') fail('INVALID_ARGUMENT', `pyFloat takes a number; got ${describeValue(value)}`);
  return new PyFloat(value);
}

/**
 * Marks items as a tuple. Unmarked, an array is written as a list. The array is not copied.
 *
 * @example
 * encodePickle({ size: pyTuple([224, 224]) });
 */
export function pyTuple(items: readonly PyInput[]): PyTuple {
  if (!Array.isArray(items)) fail('INVALID_ARGUMENT', `pyTuple takes an array; got ${describeValue(items)}`);
  return new PyTuple(items);
}

/** An int as decoders give it: a number where that is exact. */
export function pyInt(value: bigint): number | bigint {
  const near = Number(value);
  return Number.isSafeInteger(near) ? near : value;
}

/** What a value is to Python. The items of a container are not yet checked. */
export type PyKind =
  | { kind: 'none' }
  | { kind: 'bool'; value: boolean }
  /** A bigint only beyond ±(2^53 − 1). */
  | { kind: 'int'; value: number | bigint }
  | { kind: 'float'; value: number }
  | { kind: 'str'; value: string }
  | { kind: 'bytes'; value: Uint8Array }
  | { kind: 'tensor'; source: Source }
  | { kind: 'list' | 'tuple' | 'set'; items: readonly unknown[] }
  | { kind: 'dict'; keys: readonly unknown[]; values: readonly unknown[] };

type Fields = Record<string, unknown>;

function classifyObject(value: object): PyKind {
  if (Array.isArray(value)) return { kind: 'list', items: value };
  if (value instanceof Uint8Array) return { kind: 'bytes', value };
  if (value instanceof PyFloat) return { kind: 'float', value: value.value };
  if (value instanceof PyTuple) return { kind: 'tuple', items: value.items };
  if (value instanceof PyUnread) fail('UNSUPPORTED', value.reason);
  const { dtype, shape, data, dims, width, get, entries } = value as Fields;
  const isTensor =
    value instanceof FusedRecipe || (dtype !== undefined && shape !== undefined && ArrayBuffer.isView(data));
  if (isTensor) return { kind: 'tensor', source: resolveInput(value) };
  if (isPlainObject(value)) return { kind: 'dict', keys: Object.keys(value), values: Object.values(value) };
  if (typeof get === 'function' && typeof entries === 'function') {
    checkNoMeta(value, 'a dict');
    const map = value as ReadonlyMap<unknown, unknown>;
    return { kind: 'dict', keys: [...map.keys()], values: [...map.values()] };
  }
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (tag === 'Set') return { kind: 'set', items: [...(value as Set<unknown>)] };
  if (/^(Uint8Array|DataView|(Shared)?ArrayBuffer)$/.test(tag)) {
    return { kind: 'bytes', value: asBytes(value as ArrayBufferLike) };
  }
  // An instance of a class is never a dict, so another library's tensor cannot be mistaken for one.
  if (ArrayBuffer.isView(value) || (data !== undefined && (shape ?? dims ?? width) !== undefined)) {
    return { kind: 'tensor', source: resolveInput(value) };
  }
  const got = tag === 'Object' ? 'an instance of a class' : describeValue(value);
  return fail('INVALID_ARGUMENT', `expected a plain object, Map, Set, array, bytes or tensor; got ${got}`);
}

/** Sorts one value, or refuses it. Callers check LIMITS.nesting as they descend, which also stops a cycle. */
export function classifyPy(value: unknown): PyKind {
  switch (typeof value) {
    case 'string':
      return { kind: 'str', value };
    case 'number':
      // Past 2^53 every number is whole, and a decoder would have given an int of that size as a bigint.
      return { kind: Number.isSafeInteger(value) && !Object.is(value, -0) ? 'int' : 'float', value };
    case 'boolean':
      return { kind: 'bool', value };
    case 'bigint':
      return { kind: 'int', value: pyInt(value) };
    case 'object':
      return value === null ? { kind: 'none' } : classifyObject(value);
    default:
      return fail('INVALID_ARGUMENT', `Python has no value for ${describeValue(value)}; null is its None`);
  }
}

/** Whether a value is written as an array. */
export const isPyTensor = (value: unknown): value is Tensor =>
  !(value instanceof PyUnread) && classifyPy(value).kind === 'tensor';

/** As `classifyPy`, for a dict key, a set member or any part of one, which Python must be able to hash: an array is a tuple. */
export function classifyPyKey(value: unknown): PyKind {
  const sorted = classifyPy(value);
  if (sorted.kind === 'list') return { kind: 'tuple', items: sorted.items };
  if (sorted.kind === 'dict' || (sorted.kind === 'tensor' && sorted.source.shape.length > 0)) {
    fail('INVALID_ARGUMENT', `a ${sorted.kind} cannot be a dict key or a set member, since Python cannot hash it`);
  }
  return sorted;
}
