import { describeValue, fail, quote, withContext } from '../errors.js';
import { resolveInput, type Source } from './input.js';
import type { BatchInput } from './types.js';

/** The entries of a batch, as two lists in the same order. */
export interface NamedValues {
  names: string[];
  values: unknown[];
}

function isMap(input: object): input is ReadonlyMap<unknown, unknown> {
  const { get, entries } = input as Partial<Map<unknown, unknown>>;
  return typeof get === 'function' && typeof entries === 'function';
}

/** The names and unchecked values of a record or a ReadonlyMap. */
export function namedValues(input: unknown): NamedValues {
  if (typeof input === 'object' && input !== null) {
    if (isMap(input)) {
      const names = [...input.keys()];
      const odd = names.findIndex((name) => typeof name !== 'string');
      if (odd >= 0) fail('INVALID_ARGUMENT', `a name must be a string; got ${describeValue(names[odd])}`);
      return { names: names as string[], values: [...input.values()] };
    }
    // The tag rules out arrays, promises and the like, which would pass for a batch with odd names or none.
    if (input.constructor === Object || Object.prototype.toString.call(input) === '[object Object]') {
      const names = Object.keys(input);
      // A large record is a hash table, whose keys Object.values would sort once more.
      const values = names.length < 100 ? Object.values(input) : names.map((name) => input[name as keyof object]);
      // An instance that keeps all behind getters would pass for an empty batch.
      if (names.length > 0 || isPlainObject(input)) return { names, values };
    }
  }
  return fail('INVALID_ARGUMENT', `a batch is a record or a Map from names to tensors; got ${describeValue(input)}`);
}

/** Names a tensor in an error. `index` is its place in a list. */
export function tensorLabel(name: string, index?: number): string {
  return `tensor ${quote(name)}${index === undefined ? '' : `[${index}]`}`;
}

/** Checks one tensor of a batch, and names it in an error. */
export function resolveNamed(input: unknown, name: string, index?: number): Source {
  try {
    return resolveInput(input);
  } catch (error) {
    throw withContext(error, tensorLabel(name, index));
  }
}

/** Whether an input is one batch, and not an iterable or a stream of them. */
export function isOneBatch(input: unknown): input is BatchInput {
  if (typeof input !== 'object' || input === null || isMap(input)) return true;
  // Safari's streams are not iterable, and jsdom has no ReadableStream to compare with.
  const isStream = typeof (input as Partial<ReadableStream>).getReader === 'function';
  return !(Symbol.iterator in input || Symbol.asyncIterator in input || isStream);
}

/** Whether an object is a plain record. It goes by the length of the prototype chain, so that objects of another realm pass. */
export function isPlainObject(value: object): value is Record<string, unknown> {
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
