// Opens bytes, a Blob, a Response, a URL, a FileSource or a stream as one kind of thing: a file, read by ranges.
import { asBytes, type Bytes, concatBytes } from '../bytes.js';
import { orAbort } from '../codec/puller.js';
import { checkSignal, describeValue, fail } from '../errors.js';
import { type HttpOptions, httpRemote } from './http.js';
import { RangeReader } from './range-reader.js';
import { parseUrl } from './remote.js';
import { remoteFile, remoteSize } from './remote-file.js';
import { checkRange, type FileSource } from './source.js';

export type ByteInput = Bytes | Blob | Response | URL | FileSource;

export interface ByteSourceOptions extends HttpOptions {
  /** Stops the opening, and every read that is made through the result. */
  signal?: AbortSignal;
  /** The size of `head`, and the least that a read fetches, since the next read is likely to be near. */
  readAheadBytes?: number;
  /** Is told how many bytes each read delivered. */
  onRead?: (byteCount: number) => void;
}

/** One version of one file. The bytes that its reads give may be cached or be the caller's, so must not be changed. */
export interface ByteSource {
  /** Infinite for a stream. */
  readonly size: number;
  /** The first bytes, from which to tell the format. */
  readonly head: Uint8Array;
  readonly reader: RangeReader;
  readonly signal: AbortSignal | undefined;
  /** What it was opened on, for a reader that cannot wait. At most one is set. */
  readonly bytes?: Uint8Array;
  readonly blob?: Blob;
  readonly path?: string;
  /** Gives fewer bytes only where the file ends. */
  read(offset: number, length: number): Promise<Uint8Array>;
  /** Fails with TRUNCATED where the file ends first. */
  readExactly(offset: number, length: number): Promise<Uint8Array>;
  /** A range, by default the whole file, a block at a time. */
  blocks(start?: number, end?: number, blockBytes?: number): AsyncGenerator<Uint8Array>;
  /** The same file and cache, under another signal or none. */
  withSignal(signal: AbortSignal | undefined): ByteSource;
  /** Tells a stream that nothing before `offset` will be read again. */
  forget?(offset: number): void;
}

/** Enough for the headers and the offset table of most batches. */
const READ_AHEAD_BYTES = 32 * 1024;
/** Enough to tell a stream's format by. Waiting for more could stall on a producer that waits for us. */
const STREAM_HEAD_BYTES = 16;
const BLOCK_BYTES = 4 * 2 ** 20;

type FixedMembers = Pick<ByteSource, 'size' | 'head' | 'reader' | 'bytes' | 'blob' | 'path' | 'forget'>;

/** Adds the ways of reading to a file that is already open. */
function byteSource(file: FixedMembers, ahead: number, signal: AbortSignal | undefined): ByteSource {
  const { reader, size } = file;
  const read: ByteSource['read'] = async (offset, length) => {
    signal?.throwIfAborted();
    const count = Math.min(length, size - offset);
    if (count <= 0) return new Uint8Array(0);
    return Number.isFinite(size) ? reader.peek(offset, count, ahead, signal) : reader.upTo(offset, count, signal);
  };
  return {
    ...file,
    signal,
    read,
    async readExactly(offset, length) {
      signal?.throwIfAborted();
      return reader.peek(offset, length, ahead, signal);
    },
    async *blocks(start = 0, end = size, blockBytes = BLOCK_BYTES) {
      for (let offset = start; offset < end; offset += blockBytes) {
        const block = await read(offset, Math.min(blockBytes, end - offset));
        if (block.length === 0) return;
        yield block;
      }
    },
    withSignal: (other) => byteSource(file, ahead, other),
  };
}

/** A Blob as a FileSource. */
export function blobSource(blob: Blob): FileSource {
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

/** Bytes as a FileSource whose reads are views. */
export const viewSource = (bytes: Uint8Array): FileSource => ({
  async read(options = {}) {
    const { offset, length } = checkRange(options);
    return { bytes: bytes.subarray(offset, offset + length), size: bytes.length };
  },
});

/** A Response cannot be asked for ranges, so its body is read whole. */
async function bodyOf(response: Response, signal: AbortSignal | undefined): Promise<Uint8Array> {
  const { ok, status, bodyUsed } = response;
  if (!ok) fail(status === 404 || status === 410 ? 'NOT_FOUND' : 'IO', `the server answered ${status}`);
  if (bodyUsed) fail('INVALID_ARGUMENT', "the Response's body has already been read");
  const body = response.arrayBuffer().catch((cause) => {
    if (cause?.name === 'AbortError' || cause?.name === 'TimeoutError') throw cause;
    return fail('IO', "the Response's body could not be read to its end", cause);
  });
  return new Uint8Array(await orAbort(body, signal));
}

/** Goes by members and tags, since the value may come from another realm. */
function kindOf(value: unknown): 'bytes' | 'url' | 'blob' | 'response' | 'source' | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (ArrayBuffer.isView(value) || /ArrayBuffer]$/.test(Object.prototype.toString.call(value))) return 'bytes';
  if (value instanceof URL) return 'url';
  if ('arrayBuffer' in value && 'slice' in value) return 'blob';
  if ('arrayBuffer' in value && 'status' in value) return 'response';
  // Node's streams and file handles have a `read` of another kind.
  const isOfNode = 'pipe' in value || 'readFile' in value;
  return typeof (value as FileSource).read === 'function' && !isOfNode ? 'source' : undefined;
}

/** Whether `openBytes` takes the value. */
export const isByteInput = (value: unknown): value is ByteInput => kindOf(value) !== undefined;

/** Reads the head of a file and learns its size. `askSize` is for a source whose answers may leave the size out. */
export async function openSource(
  source: FileSource,
  options: ByteSourceOptions,
  { askSize, ...origin }: Pick<ByteSource, 'bytes' | 'blob' | 'path'> & { askSize?(): Promise<number | undefined> },
): Promise<ByteSource> {
  const { signal, onRead, readAheadBytes: ahead = READ_AHEAD_BYTES } = options;
  const reader = new RangeReader(source, undefined, onRead);
  const head = await reader.readAhead(0, ahead, signal);
  reader.size ??= head.length < ahead ? head.length : await askSize?.();
  const size = reader.size ?? fail('UNSUPPORTED', "the source does not tell the file's size");
  return byteSource({ ...origin, size, head, reader }, ahead, signal);
}

/** Opens any input that needs no file system. Reads of bytes, and of a Response, are views. */
export async function openBytes(input: ByteInput, options: ByteSourceOptions = {}): Promise<ByteSource> {
  const signal = checkSignal(options.signal);
  const kind = kindOf(input);
  if (kind === 'source') return openSource(input as FileSource, options, {});
  if (kind === 'blob') return openSource(blobSource(input as Blob), options, { blob: input as Blob });
  if (kind === 'url') {
    const url = parseUrl(input as URL, 'an http or https URL');
    const remote = httpRemote(url, options);
    return openSource(remoteFile(remote, url), options, { askSize: () => remoteSize(remote, url, signal) });
  }
  if (!kind) {
    fail('INVALID_ARGUMENT', `expected bytes, a Blob, a Response, a URL or a FileSource; got ${describeValue(input)}`);
  }
  const bytes = kind === 'bytes' ? asBytes(input as Bytes) : await bodyOf(input as Response, signal);
  return openSource(viewSource(bytes), options, { bytes });
}

export interface StreamSource extends ByteSource {
  /** All that is held, and then the rest of the stream. */
  rest(): AsyncGenerator<Uint8Array>;
}

/** Opens a stream, such as a pipe, as a file of infinite size. It holds what has arrived until told to forget it. */
export async function openStream(
  stream: AsyncIterable<Uint8Array>,
  { signal, onRead }: Pick<ByteSourceOptions, 'signal' | 'onRead'> = {},
): Promise<StreamSource> {
  const chunks = stream[Symbol.asyncIterator]();
  let held: { start: number; bytes: Uint8Array }[] = [];
  let end = 0;
  const heldFrom = (offset: number) => held.filter(({ start, bytes }) => start + bytes.length > offset);
  const read: FileSource['read'] = async (options = {}) => {
    const { offset, length } = checkRange(options);
    while (end < offset + length) {
      const { done, value } = await orAbort(chunks.next(), options.signal);
      if (done) break;
      held.push({ start: end, bytes: value });
      end += value.length;
    }
    const parts = heldFrom(offset).map(({ start, bytes }) =>
      bytes.subarray(Math.max(offset - start, 0), Math.max(offset + length - start, 0)),
    );
    return { bytes: concatBytes(parts) };
  };
  const reader = new RangeReader({ read }, undefined, onRead);
  const head = await reader.upTo(0, STREAM_HEAD_BYTES, signal);
  const forget = (offset: number): void => {
    held = heldFrom(offset);
  };
  return {
    ...byteSource({ size: Number.POSITIVE_INFINITY, head, reader, forget }, 0, signal),
    async *rest() {
      for (const { bytes } of held.splice(0)) yield bytes;
      yield* { [Symbol.asyncIterator]: () => chunks };
    },
  };
}
