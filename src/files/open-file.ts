// `openFile`, which reads three of the formats. It names them itself, so that a bundle of it leaves the rest out.

import { describeValue, fail, quote, wholeNumber } from '../errors.js';
import { type ByteSource, isByteInput, openBytes } from '../io/byte-source.js';
import { HTTP_OPTIONS } from '../io/http.js';
import { refuseUnknown } from '../io/refuse-format.js';
import { parseUrl } from '../io/remote.js';
import type { FileSource } from '../io/source.js';
import { looksLikeArrowFile, looksLikeArrowStream, looksLikeNpy, looksLikeSafetensors } from '../known-formats.js';
import { warnUnknownOptions } from '../options.js';
import type { HttpVolumeOptions } from '../volume/http-volume.js';
import { nativeItems } from './formats/arrow/native.js';
import { npyItem } from './formats/npy.js';
import { safetensorsItem } from './formats/safetensors.js';
import type { Item } from './model.js';
import { readingMembers, type TensorFile } from './tensor-file.js';

export interface OpenFileOptions extends HttpVolumeOptions {
  /** Which batch of a native file to open. The default is the first. */
  batch?: number;
  signal?: AbortSignal;
}

/** No format has a header that is this short. */
const TOO_FEW_BYTES = 8;

function formatOf({ head, size }: ByteSource): TensorFile['format'] {
  if (looksLikeArrowFile(head) || looksLikeArrowStream(head)) return 'native';
  if (looksLikeNpy(head)) return 'npy';
  if (looksLikeSafetensors(head)) return 'safetensors';
  if (size <= TOO_FEW_BYTES) fail('TRUNCATED', `a file of ${size} bytes is too short to hold tensors`);
  return refuseUnknown(head);
}

async function* itemsOf(file: ByteSource, skip: number): AsyncGenerator<Item> {
  const format = formatOf(file);
  if (format === 'native') return yield* nativeItems(file, skip);
  const item = await (format === 'npy' ? npyItem(file, 'arr_0') : safetensorsItem(file));
  if (skip === 0) yield item;
}

function tensorFile(file: ByteSource, { fields, meta }: Item): TensorFile {
  const byName = new Map(fields.flatMap((field) => (field.kind === 'tensors' ? [[field.name, field] as const] : [])));
  // A tensor of a dtype that we lack is among the names, and only its reading is refused.
  const refuseUnread = (name: string): void => {
    const field = fields.find((other) => other.name === name);
    if (field?.kind === 'unread') fail('UNSUPPORTED', `${quote(name)}: ${field.reason}`);
  };
  return {
    format: formatOf(file),
    byteLength: file.size,
    meta,
    ...readingMembers(byName, warnUnknownOptions, refuseUnread).members,
    names: fields.map(({ name }) => name),
    async *batches(options) {
      const { signal } = warnUnknownOptions('batches', options, ['signal']);
      signal?.throwIfAborted();
      for await (const item of itemsOf(file.withSignal(signal), 0)) yield tensorFile(file, item);
    },
  };
}

/**
 * Reads the header of a native, safetensors or npy file. Tensors are fetched later, by the ranges that they need.
 * `openTensors` of `tensorwire/files` does the same for every format.
 * @example
 * const file = await openFile('https://example.com/model.safetensors');
 * const rows = await file.read('embedding', [[0, 10]]);
 */
export async function openFile(
  input: string | URL | Blob | FileSource,
  options: OpenFileOptions = {},
): Promise<TensorFile> {
  const { batch, ...rest } = warnUnknownOptions('openFile', options, [...HTTP_OPTIONS, 'batch', 'signal']);
  const skip = wholeNumber('batch', batch ?? 0);
  const isUrl = typeof input === 'string' || input instanceof URL;
  if (!isUrl && !(isByteInput(input) && ('read' in input || ('arrayBuffer' in input && 'slice' in input)))) {
    fail('INVALID_ARGUMENT', `openFile takes a URL, a Blob or a FileSource; got ${describeValue(input)}`);
  }
  const expected = 'an http or https URL; for a path, pass fileSource(path) of tensorwire/node';
  const file = await openBytes(isUrl ? parseUrl(input, expected) : input, rest);
  for await (const item of itemsOf(file, skip)) return tensorFile(file, item);
  if (batch !== undefined) fail('NOT_FOUND', `the file has no batch ${batch}`);
  return tensorFile(file, { fields: [] });
}
