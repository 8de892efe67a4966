// Splits a record into tensors and JSON, for native values and for batches, and joins the two again.
import { describeValue, fail, quote, withContext } from '../errors.js';
import { classifyPreferringTensor } from '../formats/plain-tensor.js';
import { checkLimit } from '../limits.js';
import { classifyPy, type PyInput, type PyKind, pyFloat, pyTuple } from '../pickle/python-value.js';
import { type TensorMap, TensorMapBase } from '../tensor/tensor-map.js';
import type { Json, Tensor, TensorInput } from '../tensor/types.js';

export type JsonObject = { readonly [key: string]: Json | undefined };
type Container = 'dict' | 'list' | 'tuple' | 'set';
/** What tensors and JSON do not say about a Python value. A container has the notes of its members, by name or place. */
type Note = 'bytes' | 'int' | 'float' | '-0.0' | [Container, Record<string, Note>];

export interface Fields {
  tensors: ReadonlyMap<string, TensorInput | TensorInput[]>;
  meta: JsonObject;
}

/** How to rebuild the record. A `value` is a record that is no container, and is the one field of that name. */
type Shape = { record: 'dict' | 'list' | 'tuple' | 'value'; fields: string[]; types: Record<string, Note> };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isTensorMap(value: unknown): value is TensorMap {
  return value instanceof TensorMapBase;
}

/** A `meta` that is not an object counts as one field. */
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

function notesOf(names: readonly string[], notes: readonly (Note | undefined)[]): Record<string, Note> {
  return Object.fromEntries(names.flatMap((name, place) => (notes[place] ? [[name, notes[place]]] : [])));
}

/** A number that JSON cannot hold becomes its text, which `BigInt` or `Number` reads back exactly. */
function toJson(value: PyKind, depth: number): [Json, Note?] {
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
      const notes = members.map(([, note]) => note);
      const json = isDict
        ? Object.fromEntries(members.map(([item], place) => [names[place], item]))
        : members.map(([item]) => item);
      const isPlain = (isDict || value.kind === 'list') && !notes.some(Boolean);
      return isPlain ? [json] : [json, [value.kind, notesOf(names, notes)]];
    }
  }
}

const isBinary = ({ kind }: PyKind): boolean => kind === 'tensor' || kind === 'bytes';

function toTensors(value: unknown, sorted: PyKind): [TensorInput | TensorInput[], Note?] | undefined {
  if (sorted.kind === 'tensor') return [value as TensorInput];
  if (sorted.kind === 'bytes') return [sorted.value, 'bytes'];
  if ((sorted.kind !== 'list' && sorted.kind !== 'tuple') || sorted.items.length === 0) return undefined;
  if (!isBinary(classifyPreferringTensor(sorted.items[0]))) return undefined;
  const items = Array.from(sorted.items, classifyPreferringTensor);
  if (!items.every(isBinary)) return undefined;
  const tensors = items.map((item, place) => (item.kind === 'bytes' ? item.value : sorted.items[place]) as TensorInput);
  const notes = items.map(({ kind }) => (kind === 'bytes' ? kind : undefined));
  return [tensors, [sorted.kind, notesOf(placesIn(items), notes)]];
}

function topLevel(record: unknown): [Shape['record'], string[], readonly unknown[]] {
  const sorted = classifyPy(record);
  if (sorted.kind === 'dict') return [sorted.kind, namesOf(sorted.keys), sorted.values];
  if (sorted.kind === 'list' || sorted.kind === 'tuple') return [sorted.kind, placesIn(sorted.items), sorted.items];
  return ['value', ['value'], [record]];
}

/** The fields of a Python value. Tensors are not copied; bytes count as uint8 tensors. */
export function splitRecord(record: unknown): Fields & { shape: Shape } {
  const [kind, names, values] = topLevel(record);
  const tensors = new Map<string, TensorInput | TensorInput[]>();
  const meta: [string, Json][] = [];
  const notes = names.map((name, place) => {
    try {
      const sorted = classifyPreferringTensor(values[place]);
      const binary = toTensors(values[place], sorted);
      if (binary) {
        tensors.set(name, binary[0]);
        return binary[1];
      }
      const [json, note] = toJson(sorted, 2);
      meta.push([name, json]);
      return note;
    } catch (error) {
      throw withContext(error, `field ${quote(name)}`);
    }
  });
  const shape = { record: kind, fields: names, types: notesOf(names, notes) };
  return { tensors, meta: Object.fromEntries(meta), shape };
}

function mismatch(): never {
  return fail('BAD_DATA', 'the Python types that a native record states do not fit its fields');
}

const own = (object: unknown, name: string): unknown =>
  isJsonObject(object) && Object.hasOwn(object, name) ? object[name] : undefined;

function restoreScalar(value: unknown, note: unknown): PyInput {
  if (note === '-0.0') return pyFloat(-0);
  if (note === 'float' && (typeof value === 'number' || typeof value === 'string')) return pyFloat(Number(value));
  if (note === 'int' && typeof value === 'string' && /^-?\d+$/.test(value)) {
    checkLimit('intDigits', value.replace('-', '').length, 'the length of an integer');
    return BigInt(value);
  }
  const data = (value as Partial<Tensor> | null)?.data;
  return note === 'bytes' && data instanceof Uint8Array ? data : mismatch();
}

function restore(value: unknown, note: unknown): PyInput {
  if (note !== undefined && !Array.isArray(note)) return restoreScalar(value, note);
  const [kind, notes] = note ?? [];
  if (Array.isArray(value)) {
    const items = value.map((item, place) => restore(item, own(notes, String(place))));
    if (kind === 'set') return new Set(items);
    return kind === 'tuple' ? pyTuple(items) : items;
  }
  if (isJsonObject(value) && !ArrayBuffer.isView(value.data)) {
    return new Map(Object.entries(value).map(([name, item]) => [name, restore(item, own(notes, name))]));
  }
  if (note !== undefined) mismatch();
  return typeof value === 'number' && !Number.isSafeInteger(value) ? pyFloat(value) : (value as PyInput);
}

/** The inverse of `splitRecord`, with exact Python types. `shape` comes from a file. */
export function joinRecord({ tensors, meta }: Fields, shape: unknown): PyInput {
  const [record, names, types] = ['record', 'fields', 'types'].map((name) => own(shape, name));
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
