// Splits a record into tensors and JSON, for native values and for batches, and joins the two again.

import { describeValue, fail, quote, withContext } from '../errors.js';
import { checkDigits } from '../formats/json-text.js';
import { classifyPreferringTensor } from '../formats/plain-tensor.js';
import { checkLimit } from '../limits.js';
import { classifyPy, type PyInput, type PyKind, pyFloat, pyTuple } from '../pickle/python-value.js';
import { type TensorMap, TensorMapBase } from '../tensor/tensor-map.js';
import type { Json, Tensor, TensorInput } from '../tensor/types.js';

export type JsonObject = { readonly [key: string]: Json | undefined };
type Container = 'dict' | 'list' | 'tuple' | 'set';
/** What tensors and JSON do not say about a Python value. A container has the types of its members, by name or place. */
type PyType = 'bytes' | 'int' | 'float' | '-0.0' | [Container, Record<string, PyType>];

/** A record as its tensors and its other fields. */
export interface Fields {
  tensors: ReadonlyMap<string, TensorInput | TensorInput[]>;
  meta: JsonObject;
}

/** How to rebuild the record. A `value` is a record that is no container, and is the one field of that name. */
type RecordLayout = { record: 'dict' | 'list' | 'tuple' | 'value'; fields: string[]; types: Record<string, PyType> };

/** Whether a value is an object other than an array. */
export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Whether a record is a TensorMap, and not a Python value. */
export function isTensorMap(value: unknown): value is TensorMap {
  return value instanceof TensorMapBase;
}

/** The members of a TensorMap's `meta`. A `meta` that is not an object counts as one field. */
export function metaFields({ meta }: TensorMap): JsonObject {
  if (meta === undefined) return {};
  return isJsonObject(meta) ? meta : { meta };
}

function namesOf(keys: readonly unknown[]): string[] {
  const odd = keys.findIndex((key) => typeof key !== 'string');
  if (odd >= 0) fail('UNSUPPORTED', `expected text as the keys of a dict; got ${describeValue(keys[odd])}`);
  return keys as string[];
}

const placesIn = (items: readonly unknown[]): string[] => Array.from(items, (_, place) => String(place));

function typesByName(names: readonly string[], types: readonly (PyType | undefined)[]): Record<string, PyType> {
  return Object.fromEntries(names.flatMap((name, place) => (types[place] ? [[name, types[place]]] : [])));
}

/** A number that JSON cannot hold becomes its text, which `BigInt` or `Number` reads back exactly. */
function toJson(value: PyKind, depth: number): [Json, PyType?] {
  switch (value.kind) {
    case 'none':
      return [null];
    case 'bool':
    case 'str':
      return [value.value];
    case 'int':
      return typeof value.value === 'bigint' ? [String(value.value), 'int'] : [value.value];
    case 'float':
      if (Object.is(value.value, -0)) return [0, '-0.0'];
      if (!Number.isFinite(value.value)) return [String(value.value), 'float'];
      return Number.isInteger(value.value) ? [value.value, 'float'] : [value.value];
    case 'bytes':
    case 'tensor':
      return fail(
        'UNSUPPORTED',
        'a tensor or bytes must be a field of its own, or in a flat list of tensors and bytes',
      );
    default: {
      checkLimit('nesting', depth, 'the depth of the value');
      const isDict = value.kind === 'dict';
      const names = isDict ? namesOf(value.keys) : placesIn(value.items);
      const members = Array.from(isDict ? value.values : value.items, (item) => toJson(classifyPy(item), depth + 1));
      const types = members.map(([, type]) => type);
      const json = isDict
        ? Object.fromEntries(members.map(([item], place) => [names[place], item]))
        : members.map(([item]) => item);
      const isPlain = (isDict || value.kind === 'list') && !types.some(Boolean);
      return isPlain ? [json] : [json, [value.kind, typesByName(names, types)]];
    }
  }
}

const isBinary = ({ kind }: PyKind): boolean => kind === 'tensor' || kind === 'bytes';

function toTensors(value: unknown, classified: PyKind): [TensorInput | TensorInput[], PyType?] | undefined {
  if (classified.kind === 'tensor') return [value as TensorInput];
  if (classified.kind === 'bytes') return [classified.value, 'bytes'];
  if ((classified.kind !== 'list' && classified.kind !== 'tuple') || classified.items.length === 0) return undefined;
  if (!isBinary(classifyPreferringTensor(classified.items[0]))) return undefined;
  const items = Array.from(classified.items, classifyPreferringTensor);
  if (!items.every(isBinary)) return undefined;
  const tensors = items.map((item, at) => (item.kind === 'bytes' ? item.value : classified.items[at]) as TensorInput);
  const types = items.map(({ kind }) => (kind === 'bytes' ? kind : undefined));
  return [tensors, [classified.kind, typesByName(placesIn(items), types)]];
}

function topLevel(record: unknown): [RecordLayout['record'], string[], readonly unknown[]] {
  const classified = classifyPy(record);
  if (classified.kind === 'dict') return [classified.kind, namesOf(classified.keys), classified.values];
  if (classified.kind === 'list' || classified.kind === 'tuple')
    return [classified.kind, placesIn(classified.items), classified.items];
  return ['value', ['value'], [record]];
}

/** The fields of a Python value. Tensors are not copied; bytes count as uint8 tensors. */
export function splitRecord(record: unknown): Fields & { layout: RecordLayout } {
  const [kind, names, values] = topLevel(record);
  const tensors = new Map<string, TensorInput | TensorInput[]>();
  const meta: [string, Json][] = [];
  const types = names.map((name, place) => {
    try {
      const classified = classifyPreferringTensor(values[place]);
      const binary = toTensors(values[place], classified);
      if (binary) {
        tensors.set(name, binary[0]);
        return binary[1];
      }
      const [json, type] = toJson(classified, 2);
      meta.push([name, json]);
      return type;
    } catch (error) {
      throw withContext(error, `field ${quote(name)}`);
    }
  });
  const layout = { record: kind, fields: names, types: typesByName(names, types) };
  return { tensors, meta: Object.fromEntries(meta), layout };
}

function mismatch(): never {
  return fail('BAD_DATA', 'the Python types that a native record states do not fit its fields');
}

const own = (object: unknown, name: string): unknown =>
  isJsonObject(object) && Object.hasOwn(object, name) ? object[name] : undefined;

function restoreScalar(value: unknown, type: unknown): PyInput {
  if (type === '-0.0') return pyFloat(-0);
  if (type === 'float' && (typeof value === 'number' || typeof value === 'string')) return pyFloat(Number(value));
  if (type === 'int' && typeof value === 'string' && /^-?\d+$/.test(value)) return BigInt(checkDigits(value));
  const data = (value as Partial<Tensor> | null)?.data;
  return type === 'bytes' && data instanceof Uint8Array ? data : mismatch();
}

function restore(value: unknown, type: unknown): PyInput {
  if (type !== undefined && !Array.isArray(type)) return restoreScalar(value, type);
  const [kind, types] = type ?? [];
  if (Array.isArray(value)) {
    const items = value.map((item, place) => restore(item, own(types, String(place))));
    if (kind === 'set') return new Set(items);
    return kind === 'tuple' ? pyTuple(items) : items;
  }
  if (isJsonObject(value) && !ArrayBuffer.isView(value.data)) {
    return new Map(Object.entries(value).map(([name, item]) => [name, restore(item, own(types, name))]));
  }
  if (type !== undefined) mismatch();
  return typeof value === 'number' && !Number.isSafeInteger(value) ? pyFloat(value) : (value as PyInput);
}

/** The inverse of `splitRecord`, with exact Python types. `layout` comes from a file. */
export function joinRecord({ tensors, meta }: Fields, layout: unknown): PyInput {
  const [record, names, types] = ['record', 'fields', 'types'].map((name) => own(layout, name));
  const count = tensors.size + Object.keys(meta).length;
  if (!Array.isArray(names) || names.length !== count || new Set(names).size !== count) mismatch();
  const values = names.map((name) => {
    const value = typeof name === 'string' ? (tensors.get(name) ?? own(meta, name)) : undefined;
    return value === undefined ? mismatch() : restore(value, own(types, name));
  });
  if (record === 'dict') return new Map(names.map((name, place) => [name, values[place]]));
  if (record === 'list') return values;
  if (record === 'tuple') return pyTuple(values);
  return record === 'value' && count === 1 ? values[0] : mismatch();
}
