// How a Python value appears as named fields.
import { checkLimit } from '../limits.js';
import {
  classifyPy,
  isPyTensor,
  type PyInput,
  type PyKind,
  PyUnread,
  type PyValue,
  pyTuple,
} from '../pickle/python-value.js';
import type { Tensor } from '../tensor/types.js';
import { held, type LazyTensor } from './lazy-tensor.js';
import { type Field, type Item, tensorField } from './model.js';
import { valueText } from './value-text.js';

/** How a decoder reads a value for `pythonItem`: floats and tuples marked, and a foreign object left as a PyUnread. */
export const AS_SAVED = { exact: true, lenient: true } as const;

/** Stands in a value for a tensor that is still in its file. Code that does not fetch it refuses it, as unread. */
export class PyDeferred extends PyUnread {
  readonly tensor: LazyTensor;

  constructor(tensor: LazyTensor) {
    super('a tensor that is a dict key or a set member is not read');
    this.tensor = tensor;
  }
}

/** The tensor that a value is, in memory or in its file. */
export function lazyTensorOf(value: unknown): LazyTensor | undefined {
  return value instanceof PyDeferred ? value.tensor : isPyTensor(value) ? held(value) : undefined;
}

/** The value with each tensor changed. Sets and dict keys are left alone: a change could make two of theirs equal. */
export function mapTensors(value: unknown, change: (tensor: Tensor | PyDeferred) => PyInput): PyInput {
  if (isTensor(value)) return change(value);
  const sorted = classifyPy(value);
  if (sorted.kind === 'dict') {
    return new Map(sorted.keys.map((key, place) => [key as PyInput, mapTensors(sorted.values[place], change)]));
  }
  if (sorted.kind !== 'list' && sorted.kind !== 'tuple') return value as PyInput;
  const items = sorted.items.map((item) => mapTensors(item, change));
  return sorted.kind === 'tuple' ? pyTuple(items) : items;
}

function membersOf(sorted: PyKind): readonly unknown[] {
  return sorted.kind === 'dict' ? sorted.values : 'items' in sorted ? sorted.items : [];
}

const isTensor = (value: unknown): value is Tensor | PyDeferred => value instanceof PyDeferred || isPyTensor(value);

/** The first part of a dict's key that could not be read. */
function unreadIn(key: unknown): PyUnread | undefined {
  if (typeof key !== 'object' || key instanceof PyUnread) return key instanceof PyUnread ? key : undefined;
  const sorted = classifyPy(key);
  const parts = sorted.kind === 'dict' ? [...sorted.keys, ...sorted.values] : membersOf(sorted);
  return parts.map(unreadIn).find(Boolean);
}

/** Whether a value is or holds something that needs a field of its own: a tensor, or what could not be read. */
function holdsField(value: unknown): boolean {
  if (value instanceof PyUnread || isTensor(value)) return true;
  const sorted = classifyPy(value);
  return membersOf(sorted).some(holdsField) || (sorted.kind === 'dict' && sorted.keys.some(unreadIn));
}

/** The names made so far. Each repeats the keys above it, so together they can be far longer than the file. */
interface Names {
  count: number;
  length: number;
}

function memberFields(prefix: string, sorted: PyKind, names: Names): Field[] {
  return membersOf(sorted).flatMap((member, place) => {
    const key = sorted.kind === 'dict' ? sorted.keys[place] : place;
    const unread = unreadIn(key);
    const name = prefix + (unread ? `<key ${place}>` : typeof key === 'string' ? key : valueText(key, 100));
    names.length += name.length;
    checkLimit('tensors', ++names.count, 'the number of fields');
    checkLimit('headerBytes', names.length, "the length of the fields' names");
    return fieldsOf(name, unread ? new PyUnread(`in its key, ${unread.reason}`) : member, names);
  });
}

/** A container with tensors somewhere inside is opened up, and its members are named `outer.inner`. */
function fieldsOf(name: string, value: unknown, names: Names): Field[] {
  const tensor = lazyTensorOf(value);
  if (tensor) return [tensorField(name, tensor)];
  if (value instanceof PyUnread) return [{ kind: 'unread', name, reason: value.reason }];
  const sorted = classifyPy(value);
  if ((sorted.kind === 'list' || sorted.kind === 'tuple') && sorted.items.every(isTensor)) {
    return [tensorField(name, sorted.items.map(lazyTensorOf) as LazyTensor[])];
  }
  return holdsField(value)
    ? memberFields(`${name}.`, sorted, names)
    : [{ kind: 'value', name, value: value as PyInput }];
}

/** The entries of a dict are the fields. Any other value goes by `stem`. */
export function pythonItem(python: PyInput, stem: string): Item {
  const sorted = python instanceof PyUnread ? undefined : classifyPy(python);
  const names = { count: 0, length: 0 };
  const fields = sorted?.kind === 'dict' ? memberFields('', sorted, names) : fieldsOf(stem, python, names);
  // A value with a gap cannot be written as it was, so writers get only its fields.
  if (fields.some(({ kind }) => kind === 'unread')) return { fields };
  return { python, fields, unnamed: sorted?.kind !== 'dict' };
}

/** A value as the public decoders give it, without the marks on floats and tuples. */
export function plainValue(value: unknown): PyValue {
  const sorted = classifyPy(value);
  if (sorted.kind === 'float') return sorted.value;
  if (sorted.kind === 'dict')
    return new Map(sorted.keys.map((key, i) => [plainValue(key), plainValue(sorted.values[i])]));
  if (!('items' in sorted)) return value as PyValue;
  return sorted.kind === 'set' ? new Set(sorted.items.map(plainValue)) : sorted.items.map(plainValue);
}
