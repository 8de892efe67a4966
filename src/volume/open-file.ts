import { ARROW_STREAM_MAGIC } from '../arrow-ipc/walk.js';
import { startsWith } from '../bytes.js';
import { ARROW_FILE_MAGIC } from '../codec/ipc.js';
import { describeValue, fail, wholeNumber } from '../errors.js';
import { NPY_MAGIC, npyHeadLength, parseNpyHead } from '../formats/npy.js';
import { parseSafetensorsHead, safetensorsHeadLength } from '../formats/safetensors.js';
import { RangeReader } from '../io/range-reader.js';
import { parseUrl } from '../io/remote.js';
import { remoteFile, remoteSize } from '../io/remote-file.js';
import { checkRange, type FileSource } from '../io/source.js';
import { type HttpVolumeOptions, httpRemote } from './http-volume.js';
import { type Catalog, HEAD_BYTES, nativeCatalogs } from './native-file.js';
import { type OpenedFile, type TensorFile, tensorFile } from './tensor-file.js';

export interface OpenFileOptions extends HttpVolumeOptions {
  /** Which batch of a native file to open. The default is the first. */
  batch?: number;
  signal?: AbortSignal;
}

type Origin = { source: FileSource; askSize?: () => Promise<number | undefined> };

/** safetensors has no magic: eight bytes of length, then JSON. */
const SAFETENSORS_JSON_AT = 8;

function blobSource(blob: Blob): FileSource {
  return {
    async read(options = {}) {
      const { offset, length } = checkRange(options);
      try {
        const part = blob.slice(offset, Math.min(offset + length, blob.size));
        return { bytes: new Uint8Array(await part.arrayBuffer()), size: blob.size };
      } catch (cause) {
        // This is how runtimes say that the file behind a Blob is no longer what it was.
        if ((cause as Error).name === 'NotReadableError') fail('CHANGED', 'the file changed, or cannot be read', cause);
        return fail('IO', `cannot read ${length} bytes at offset ${offset} of the Blob`, cause);
      }
    },
  };
}

function originOf(input: string | URL | Blob | FileSource, options: OpenFileOptions): Origin {
  if (typeof input === 'string' || input instanceof URL) {
    const url = parseUrl(input, 'an http or https URL; for a path, pass fileSource(path) of tensorwire/node');
    const remote = httpRemote(url, options);
    return { source: remoteFile(remote, url), askSize: () => remoteSize(remote, url, options.signal) };
  }
  if (typeof (input as Blob)?.arrayBuffer === 'function' && 'slice' in input) return { source: blobSource(input) };
  // Node's streams and file handles have a `read` of another kind.
  if (typeof (input as FileSource)?.read === 'function' && !('pipe' in input || 'readFile' in input))
    return { source: input as FileSource };
  return fail('INVALID_ARGUMENT', `openFile takes a URL, a Blob or a FileSource; got ${describeValue(input)}`);
}

/** A reader that knows the file's size, and the first `ahead` bytes. */
export async function openRanges(input: string | URL | Blob | FileSource, ahead: number, options: OpenFileOptions) {
  const { source, askSize } = originOf(input, options);
  const reader = new RangeReader(source);
  const start = await reader.readAhead(0, ahead, options.signal);
  reader.size ??= start.length < ahead ? start.length : await askSize?.();
  return { reader, start, size: reader.size ?? fail('UNSUPPORTED', "the source does not tell the file's size") };
}

/** How a file of an unknown format starts, for a message. */
export const startText = (start: Uint8Array): string =>
  Array.from(start.subarray(0, 8), (byte) => byte.toString(16).padStart(2, '0')).join(' ');

export function looksLikeSafetensors(start: Uint8Array): boolean {
  const first = start.subarray(SAFETENSORS_JSON_AT).find((byte) => !' \t\r\n'.includes(String.fromCharCode(byte)));
  return first === '{'.charCodeAt(0) && startsWith(start, [0, 0, 0, 0], 4);
}

async function identify(
  reader: RangeReader,
  start: Uint8Array,
  size: number,
  signal?: AbortSignal,
): Promise<OpenedFile> {
  const common = { reader, byteLength: size };
  const isFileForm = startsWith(start, ARROW_FILE_MAGIC);
  if (isFileForm || startsWith(start, ARROW_STREAM_MAGIC)) {
    const catalogs: OpenedFile['catalogs'] = (skip, stop) =>
      nativeCatalogs(reader, { size, form: isFileForm ? 'file' : 'stream', skip, signal: stop });
    return { ...common, format: 'native', catalogs };
  }
  const only = (catalog: Catalog) => (skip: number) => (skip === 0 ? [catalog] : []);
  if (startsWith(start, NPY_MAGIC)) {
    const stored = parseNpyHead(await reader.peek(0, npyHeadLength(start), 0, signal), size);
    return { ...common, format: 'npy', catalogs: only({ tensors: new Map([['arr_0', stored]]), meta: undefined }) };
  }
  if (looksLikeSafetensors(start)) {
    const head = parseSafetensorsHead(await reader.peek(0, safetensorsHeadLength(start), 0, signal), size);
    const tensors = new Map(head.tensors.map((stored) => [stored.name, stored]));
    return { ...common, format: 'safetensors', catalogs: only({ tensors, meta: head.meta }) };
  }
  if (size <= SAFETENSORS_JSON_AT) fail('TRUNCATED', `a file of ${size} bytes is too short to hold tensors`);
  return fail('UNSUPPORTED', `expected a native, safetensors or npy file; this one starts with ${startText(start)}`);
}

/** Reads the header of a native, safetensors or npy file. Tensors are fetched later, by the ranges that they need. */
export async function openFile(
  input: string | URL | Blob | FileSource,
  options: OpenFileOptions = {},
): Promise<TensorFile> {
  const { signal, batch } = options;
  const skip = wholeNumber('batch', batch ?? 0);
  const { reader, start, size } = await openRanges(input, HEAD_BYTES, options);
  const file = await identify(reader, start, size, signal);
  for await (const catalog of file.catalogs(skip, signal)) return tensorFile(file, catalog);
  if (batch !== undefined) fail('NOT_FOUND', `the file has no batch ${batch}`);
  return tensorFile(file, { tensors: new Map(), meta: undefined });
}
