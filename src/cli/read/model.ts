// What every format looks like once it is open. Nothing in this folder needs Node, so the viewer's worker shares it.
import type { SourceDataset } from '../../dataset/records.js';
import { fail, type TensorwireError, withContext } from '../../errors.js';
import type { PyInput } from '../../pickle/python-value.js';
import type { Json, Tensor } from '../../tensor/types.js';
import type { Format } from '../formats.js';
import { type LazyTensor, load } from './lazy-tensor.js';

export interface TensorField {
  kind: 'tensors';
  name: string;
  /** Otherwise there is exactly one tensor. */
  list: boolean;
  tensors: LazyTensor[];
}

export type Field =
  | TensorField
  /** Text, bytes, a number, or a container with no tensor in it. */
  | { kind: 'value'; name: string; value: PyInput }
  /** Well formed as far as we can tell, but of a type that we do not read. */
  | { kind: 'unread'; name: string; reason: string };

/** One batch or record, or all of a file that has no such parts. */
export interface Item {
  fields: Field[];
  meta?: Json;
  /** The exact Python value that the fields were found in. */
  python?: PyInput;
  /** The one field has no name in the file, and goes by the file's. */
  unnamed?: boolean;
  /** How a dataset stores this record. */
  encoding?: string;
  /** Verifies checksums that reading the tensors would not. Call it before trusting them. */
  check?(): Promise<void>;
  checksummed?: boolean;
}

export interface Entry {
  /** Names it in errors, such as "batch 3". */
  label?: string;
  key?: string;
  load(): Promise<Item>;
}

export interface Opened {
  format: Format | 'frames';
  /** For people, such as "native Arrow stream". */
  description: string;
  /** Where the file holds a run of items. */
  unit?: 'batch' | 'record';
  /** Where it is known without a walk. */
  count?: number;
  /** From a pipe, an entry is good until the next is asked for, and there is only one walk. */
  entries(skip?: number): AsyncIterable<Entry>;
  dataset?: SourceDataset;
}

export function oneItem(format: Opened['format'], description: string, loadItem: () => Promise<Item>): Opened {
  return {
    format,
    description,
    count: 1,
    async *entries(skip = 0) {
      if (skip === 0) yield { load: loadItem };
    },
  };
}

export async function entryAt(opened: Opened, index: number): Promise<Entry> {
  for await (const entry of opened.entries(index)) return entry;
  return fail('NOT_FOUND', `it has no ${opened.unit ?? 'batch'} ${index}`);
}

export async function loadChecked(entry: Entry): Promise<Item> {
  const item = await entry.load();
  await item.check?.();
  return item;
}

export function tensorField(name: string, value: LazyTensor | LazyTensor[]): TensorField {
  return { kind: 'tensors', name, list: Array.isArray(value), tensors: [value].flat() };
}

export const tensorsIn = (fields: readonly Field[]): LazyTensor[] =>
  fields.flatMap((field) => (field.kind === 'tensors' ? field.tensors : []));

export async function loadField({ list, tensors }: TensorField): Promise<Tensor | Tensor[]> {
  const loaded: Tensor[] = [];
  for (const tensor of tensors) loaded.push(await load(tensor));
  return list ? loaded : loaded[0];
}

export async function loadFields(fields: readonly TensorField[]): Promise<Map<string, Tensor | Tensor[]>> {
  const loaded = new Map<string, Tensor | Tensor[]>();
  for (const field of fields) loaded.set(field.name, await loadField(field));
  return loaded;
}

/** A field for what we do not support. Damage stays an error. */
export function unreadField(name: string, error: unknown): Field {
  if ((error as TensorwireError).code !== 'UNSUPPORTED') throw error;
  return { kind: 'unread', name, reason: (error as Error).message };
}

/** Leads any error of `work` with the place where it happened. */
export async function at<T>(place: string | undefined, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw place === undefined ? error : withContext(error, place);
  }
}
