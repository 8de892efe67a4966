// What every format looks like once it is open: a file has entries, an entry loads an item, and an item has fields.
import type { ReadEncoding, ValueEncoding } from '../dataset/values.js';
import { fail, type TensorwireError, withContext } from '../errors.js';
import type { ByteSource } from '../io/byte-source.js';
import type { PyInput } from '../pickle/python-value.js';
import type { SyncSource } from '../sync-source.js';
import type { Json, Tensor } from '../tensor/types.js';
import type { Volume } from '../volume/volume.js';
import { type LazyTensor, loadTensor } from './lazy-tensor.js';

/** A name with one tensor, or with a list of them. */
export interface TensorField {
  kind: 'tensors';
  name: string;
  /** Otherwise there is exactly one tensor. */
  list: boolean;
  tensors: LazyTensor[];
}

/** One named thing in a file. */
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
  checksummed?: boolean;
  /** Verifies checksums that reading the tensors would not, and gives the item on the bytes that it verified. */
  verified?(): Promise<Item>;
}

/** An item that has been found and not yet read. */
export interface Entry {
  /** Names it in errors, such as "batch 3". */
  label?: string;
  key?: string;
  load(): Promise<Item>;
}

/** What a format's `open` gives. */
export interface Opened {
  format: string;
  /** For people, such as "Arrow stream, native dialect". */
  description: string;
  /** Set where the file holds a run of items. */
  unit?: 'batch' | 'record';
  /** Set where it is known without a walk. Then `entries` must skip without one too. */
  count?: number;
  /** From a pipe, an entry is good until the next is asked for, and there is only one walk. */
  entries(skip?: number): AsyncIterable<Entry>;
  /** Checks what lies outside the items, such as an index. `verifyFile` calls it last. */
  verifyRest?(found: { count: number; rawCount: number; firstRaw?: string }): Promise<void>;
  /** Fails if the items alone would lose something, such as their keys. */
  refuseLoss?(): void;
}

/** Where a format finds its bytes. */
export interface Place {
  /** The last part of the path, and the same without its extension, which names a tensor that has no name. */
  name: string;
  stem: string;
  /** For a folder, the file that marked it, or an empty one where the format has no `sniff`. */
  file: ByteSource;
  /** The folder that was given. */
  volume?: Volume;
  signal?: AbortSignal;
  /** How a dataset stores its values, where the caller says. */
  encoding?: ReadEncoding;
  /** Opens another file of the same folder, or with several names one in a folder within. None can lead out. */
  sibling(...names: string[]): Promise<ByteSource>;
  /** The file for a reader that cannot wait. */
  synchronous(): Promise<SyncSource>;
}

/** The bytes of a file in order, a few parts at a time. */
export type Parts = AsyncGenerator<Uint8Array[]>;

/** What a writer is told beside its items. */
export interface WriteOptions {
  /** The output's extension, in lower case and with its dot. */
  extension: string;
  compress?: boolean;
  values?: ValueEncoding;
  shardBytes?: number;
  overwrite?: boolean;
  append?: boolean;
  signal?: AbortSignal;
  /** Set where the items are all of one file, for a writer that can keep more of it than its items. */
  whole?: { opened: Opened; label: string | undefined; change(item: Item): Item };
}

/** What a format's file exports. A writer whose format holds one batch is given exactly one item. */
export interface FormatModule {
  open(place: Place): Opened | Promise<Opened>;
  /** Whether this pipe can be read as it comes, rather than from a copy. */
  readsInOnePass?(pipe: ByteSource): Promise<boolean>;
  /** For a format that is one run of bytes. */
  write?(items: AsyncIterable<Item>, options: WriteOptions): Parts;
  /** For one that needs a path: a folder, or a file that is not written in order. */
  writePath?(path: string, items: AsyncIterable<Item>, options: WriteOptions): Promise<void>;
  /** For one whose files can be added to. */
  append?(path: string, items: AsyncIterable<Item>, options: WriteOptions): Promise<void>;
}

/** An open file that is one item. */
export function oneItem(format: string, description: string, load: () => Promise<Item>): Opened {
  return {
    format,
    description,
    count: 1,
    async *entries(skip = 0) {
      if (skip === 0) yield { load };
    },
  };
}

/** An item of one tensor that has no name of its own. */
export const loneItem = (tensor: LazyTensor, stem: string): Item => ({
  fields: [tensorField(stem, tensor)],
  unnamed: true,
});

/** Finds one entry, or fails with NOT_FOUND. */
export async function entryAt(opened: Opened, index: number): Promise<Entry> {
  for await (const entry of opened.entries(index)) return entry;
  return fail('NOT_FOUND', `it has no ${opened.unit ?? 'batch'} ${index}`);
}

/** Loads an entry and verifies its checksums. Errors are led by its label. */
export function loadVerified(entry: Entry): Promise<Item> {
  return withLabel(entry.label, async () => {
    const item = await entry.load();
    return item.verified?.() ?? item;
  });
}

/** The field for a tensor or a list of them. */
export function tensorField(name: string, value: LazyTensor | LazyTensor[]): TensorField {
  const list = Array.isArray(value);
  return { kind: 'tensors', name, list, tensors: list ? value : [value] };
}

/** The field for a value whose reader failed with UNSUPPORTED. Damage stays an error. */
export function unreadField(name: string, error: unknown): Field {
  if ((error as TensorwireError).code !== 'UNSUPPORTED') throw error;
  return { kind: 'unread', name, reason: (error as Error).message };
}

/** Every tensor of the fields, in order. */
export const tensorsIn = (fields: readonly Field[]): LazyTensor[] =>
  fields.flatMap((field) => (field.kind === 'tensors' ? field.tensors : []));

/** Reads a field whole. The result may be a view on bytes that the file's reader keeps. */
async function loadField({ list, tensors }: TensorField): Promise<Tensor | Tensor[]> {
  const loaded: Tensor[] = [];
  for (const tensor of tensors) loaded.push(await loadTensor(tensor));
  return list ? loaded : loaded[0];
}

/** The same for several fields, by name. */
export async function loadFields(fields: readonly TensorField[]): Promise<Map<string, Tensor | Tensor[]>> {
  const loaded = new Map<string, Tensor | Tensor[]>();
  for (const field of fields) loaded.set(field.name, await loadField(field));
  return loaded;
}

/** Runs `work`, and leads its error with the place where it happened. */
export async function withLabel<T>(label: string | undefined, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw label === undefined ? error : withContext(error, label);
  }
}
