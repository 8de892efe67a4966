// The entries of `.meta` as MaxFrame stores them: a scalar as itself, and anything else as a pickle whose key is
// listed under `.pickled_keys`.

import { encodeUtf8 } from '../bytes.js';
import { stringifyMeta } from '../codec/meta-text.js';
import { describeValue, fail, quote, within } from '../errors.js';
import { hasCode } from '../io/range-reader.js';
import { totalLength } from '../io/source.js';
import { checkLimit } from '../limits.js';
import { Budget } from '../pickle/budget.js';
import { decodeDTypePickle, decodePickle, encodePickle } from '../pickle/index.js';
import type { PyInput } from '../pickle/python-value.js';
import type { DType } from '../tensor/dtype.js';
import type { Json, Tensor } from '../tensor/types.js';

export type ObjectMeta = { [name: string]: Json };

/** The entry that lists which others are pickles. */
export const PICKLED_KEYS = '.pickled_keys';
/** MaxFrame's own names, and the names and starts that a msgpack decoder in JavaScript refuses or drops. */
const RESERVED = /^(shape|dtype|order|nsplits|__proto__)$|^[.\ufeff]/;

/** A checked copy of the caller's entries. */
export function checkMeta(meta: unknown = {}): ObjectMeta {
  const copy: Json = JSON.parse(stringifyMeta(meta));
  if (typeof copy !== 'object' || copy === null || Array.isArray(copy)) {
    fail('INVALID_ARGUMENT', `meta must be a plain object of entries; got ${describeValue(meta)}`);
  }
  const taken = Object.keys(copy).find((name) => RESERVED.test(name));
  if (taken !== undefined) {
    fail('INVALID_ARGUMENT', `meta cannot have an entry ${quote(taken)}: the layout of .meta reserves that name`);
  }
  return copy as ObjectMeta;
}

/** Each entry as it goes into the map. Bytes are a pickle. */
export function packMeta(meta: ObjectMeta): [string, unknown][] {
  return Object.entries(meta).map(([name, value]) => {
    encodeUtf8(typeof value === 'string' ? `${name} ${value}` : name);
    // The msgpack library would drop the sign of -0, and a leading byte order mark.
    const isFragile = Object.is(value, -0) || (typeof value === 'string' && value.startsWith('\ufeff'));
    return [name, isFragile || (typeof value === 'object' && value !== null) ? encodePickle(value as PyInput) : value];
  });
}

/** A Python int or float, also as a numpy scalar, where a number holds it exactly. */
export function numberOf(value: unknown): number | undefined {
  const scalar = value as Partial<Tensor> | null | undefined;
  const isScalar = ArrayBuffer.isView(scalar?.data) && scalar.shape?.length === 0;
  const item = isScalar && /^(u?int\d+|float32|float64)$/.test(scalar.dtype ?? '') ? scalar.data?.[0] : value;
  if (typeof item === 'bigint') return Number.isSafeInteger(Number(item)) ? Number(item) : undefined;
  return typeof item === 'number' ? item : undefined;
}

function toJson(value: unknown, count: () => void): Json {
  count();
  if (value === null || typeof value === 'boolean' || typeof value === 'string') return value;
  if (Array.isArray(value)) return value.map((item) => toJson(item, count));
  const number = numberOf(value);
  if (number !== undefined && Number.isFinite(number)) return number;
  const entries = value instanceof Map ? [...value] : isMsgpackMap(value) ? Object.entries(value) : undefined;
  if (!entries?.every(([key]) => typeof key === 'string')) fail('UNSUPPORTED', 'JSON cannot hold this entry');
  return Object.fromEntries(entries.map(([key, item]) => [key, toJson(item, count)]));
}

function isMsgpackMap(value: unknown): value is object {
  return Object.getPrototypeOf(value ?? 0) === Object.prototype && !ArrayBuffer.isView((value as Tensor).data);
}

/** The entries of a `.meta`, each unpickled when it is asked for. */
export class MetaEntries {
  readonly #map: ReadonlyMap<string, unknown>;
  readonly #pickled: ReadonlySet<unknown>;

  constructor(map: ReadonlyMap<string, unknown>) {
    const pickled = map.get(PICKLED_KEYS) ?? [];
    if (!Array.isArray(pickled)) fail('BAD_DATA', `${PICKLED_KEYS} must be a list; got ${describeValue(pickled)}`);
    this.#map = map;
    this.#pickled = new Set(pickled);
  }

  /** An entry, out of its pickle if it has one. */
  value(name: string, budget?: Budget): unknown {
    const stored = this.#map.get(name);
    if (!this.#pickled.has(name) || !(stored instanceof Uint8Array)) return stored;
    return within(`entry ${quote(name)}`, () => decodePickle(stored, { budget }));
  }

  /** Undefined where it is absent, or is not a dtype of ours. */
  dtype(): DType | undefined {
    const stored = this.#map.get('dtype');
    return stored instanceof Uint8Array ? unlessUnsupported(() => decodeDTypePickle(stored)) : undefined;
  }

  /** The caller's entries. Another writer's that JSON cannot hold, such as a Python class, are left out. */
  meta(): ObjectMeta {
    const entries: [string, Json][] = [];
    // Each pickle's shared references are bounded, but many small pickles could still add up to too much.
    const pickles = [...this.#map.values()].filter((stored) => stored instanceof Uint8Array);
    const budget = new Budget(totalLength(pickles));
    let written = 0;
    const count = (): void => checkLimit('jsonValues', ++written, 'the number of values in the entries');
    for (const name of this.#map.keys()) {
      const value = RESERVED.test(name) ? undefined : unlessUnsupported(() => toJson(this.value(name, budget), count));
      if (value !== undefined) entries.push([name, value]);
    }
    return Object.fromEntries(entries);
  }
}

/** Damage, such as bytes after a pickle, is still an error. */
function unlessUnsupported<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, 'UNSUPPORTED')) return undefined;
    throw error;
  }
}
