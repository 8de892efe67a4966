import { orAbort } from '../codec/puller.js';
import { checkSignal, fail, quote, wholeNumber } from '../errors.js';
import type { Indices } from '../io/rows.js';
import type { TransferOptions } from '../io/source.js';
import { onAbort } from '../io/tasks.js';
import { refuseUnknownOptions } from '../options.js';
import type { PyValue } from '../pickle/python-value.js';
import { tensorMap } from '../tensor/fixed-map.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import type { Tensor } from '../tensor/types.js';
import { EntryIndex } from './entry-index.js';
import { type Entry, type Item, type TensorField, tensorsIn, withLabel } from './model.js';
import { byteLengthOfInput, type FileInput, type Input, openInput, READ_OPTIONS, type ReadOptions } from './open.js';
import { plainValue } from './python-item.js';
import { readTogether } from './read-copies.js';
import { MEMBER_OPTIONS, readingMembers, type TensorFile, TRANSFER_OPTIONS } from './tensor-file.js';

export interface OpenTensorsOptions extends ReadOptions {
  /** The file's name, for bytes that have none. A tensor without a name of its own goes by it, less the extension. */
  name?: string;
}

/** One batch or record of a file, with its tensors still in the file. There is nothing to close. */
export interface TensorSource extends Pick<TensorFile, 'meta' | 'info' | 'listLength' | 'read' | 'readList'> {
  /** Such as `'safetensors'`. Later releases add more. */
  readonly format: string;
  /** Of the whole file. Undefined for a volume object. */
  readonly byteLength: number | undefined;
  /** The tensors and lists of tensors, in the file's order. Nested names are joined with dots. */
  readonly names: string[];
  /** What is not a tensor: text, numbers, bytes and containers of them. */
  readonly extras: Map<string, PyValue>;
  /** What is in the file but cannot be read. */
  readonly skipped: { name: string; reason: string }[];
  /** A dataset's key for this record. */
  readonly key: string | undefined;
  /** How many batches or records the file holds. */
  count(): Promise<number>;
  /** Another batch or record of the same file. */
  at(index: number): Promise<TensorSource>;
  /** Every batch or record from the first, each read when it is reached. */
  batches(options?: { signal?: AbortSignal }): AsyncIterable<TensorSource>;
  /** Copies of all the tensors, with `meta`. It verifies every checksum that covers them. */
  load(options?: TransferOptions): Promise<TensorMap>;
  /** A copy of the rows at `indices`, in that order. Rows that lie near each other are fetched together. */
  take(name: string, indices: Indices, options?: TransferOptions & { index?: number }): Promise<Tensor>;
}

/** Sorts an item's fields by kind. Joined names can clash, and then the first keeps the name. */
function sortFields({ fields }: Item) {
  const tensors = new Map<string, TensorField>();
  const extras: TensorSource['extras'] = new Map();
  const skipped: TensorSource['skipped'] = [];
  for (const field of fields) {
    const { name } = field;
    if (field.kind === 'unread') skipped.push({ name, reason: field.reason });
    else if (tensors.has(name) || extras.has(name))
      skipped.push({ name, reason: 'an earlier value has the same name' });
    else if (field.kind === 'value') extras.set(name, plainValue(field.value));
    else tensors.set(name, field);
  }
  return { tensors, extras, skipped };
}

async function loadItem(item: Item, options: TransferOptions): Promise<TensorMap> {
  const verified = await orAbort(item.verified?.() ?? Promise.resolve(item), options.signal);
  const fields = [...sortFields(verified).tensors.values()];
  const loaded = await readTogether(tensorsIn(fields), options);
  let end = 0;
  const entries = fields.map(({ name, list, tensors }) => {
    end += tensors.length;
    return [name, list ? loaded.slice(end - tensors.length, end) : loaded[end - 1]] as const;
  });
  return tensorMap(entries, item.meta);
}

async function tensorSource(input: Input, index: EntryIndex, entry: Entry): Promise<TensorSource> {
  const labelled = <T>(work: () => Promise<T>): Promise<T> => withLabel(input.label, work);
  const item = await labelled(() => withLabel(entry.label, entry.load));
  const { tensors, extras, skipped } = sortFields(item);
  const { members, readNamed } = readingMembers(tensors, refuseUnknownOptions, (name) => {
    const reason = skipped.find((each) => each.name === name)?.reason;
    if (reason) fail('UNSUPPORTED', `${quote(name)} cannot be read: ${reason}`);
    if (extras.has(name)) fail('NOT_FOUND', `${quote(name)} is not a tensor; it is in extras`);
  });
  return {
    format: input.opened.format,
    byteLength: byteLengthOfInput(input),
    meta: item.meta,
    key: entry.key,
    extras,
    skipped,
    ...members,
    count: () => labelled(() => index.count()),
    at: async (place) => tensorSource(input, index, await labelled(() => index.at(wholeNumber('index', place)))),
    async *batches(options) {
      const { signal } = refuseUnknownOptions('batches', options, ['signal']);
      const entries = input.opened.entries()[Symbol.asyncIterator]();
      for (;;) {
        checkSignal(signal)?.throwIfAborted();
        const next = await labelled(() => orAbort(entries.next(), signal));
        if (next.done) return;
        yield await orAbort(tensorSource(input, index, next.value), signal);
      }
    },
    async load(given) {
      const options = refuseUnknownOptions('load', given, TRANSFER_OPTIONS);
      return labelled(() => withLabel(entry.label, () => loadItem(item, options)));
    },
    async take(name, indices, options) {
      if (indices == null) fail('INVALID_ARGUMENT', 'take needs a name, and then the indices of the rows');
      return readNamed(name, { ...refuseUnknownOptions('take', options, MEMBER_OPTIONS), indices });
    },
  };
}

/**
 * Opens a file of tensors in any format, which is told from its content, and gives its first batch or record. Where
 * the format allows, only the header is read, and each tensor is fetched when it is asked for.
 * @example
 * const file = await openTensors('model.safetensors');
 * const rows = await file.take('embedding', [5, 90, 2]);
 * const all = await file.load();
 */
export async function openTensors(source: FileInput, options?: OpenTensorsOptions): Promise<TensorSource> {
  const { signal, ...rest } = refuseUnknownOptions('openTensors', options, [...READ_OPTIONS, 'name']);
  checkSignal(signal)?.throwIfAborted();
  // The caller's signal stops the opening only, since each later read takes its own.
  const opening = new AbortController();
  const forget = onAbort(signal, () => opening.abort(signal?.reason));
  try {
    const input = await openInput(source, { ...rest, signal: opening.signal });
    const index = new EntryIndex(input.opened);
    const first = await withLabel(input.label, () => index.find(0));
    return await tensorSource(input, index, first ?? { load: async () => ({ fields: [] }) });
  } finally {
    forget();
  }
}
