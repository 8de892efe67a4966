// Finds the bytes of whatever the caller named: a path, a folder, a URL, a pipe, or bytes at hand.
import { concatBytes } from '../bytes.js';
import type { ReadEncoding } from '../dataset/values.js';
import { fail, quote } from '../errors.js';
import { type ByteInput, type ByteSource, type ByteSourceOptions, openBytes, openStream } from '../io/byte-source.js';
import { META_FILE } from '../io/grid.js';
import { urlInside } from '../io/remote.js';
import { bytesSource, type SyncSource } from '../sync-source.js';
import { httpVolume } from '../volume/http-volume.js';
import { checkName, type Volume } from '../volume/volume.js';
import { loadDisk } from './load-disk.js';
import type { Place } from './model.js';
import { detectFormat, FORMATS, type Format, isMarker } from './registry.js';

/** Bytes that can be read only once, such as standard input. */
export class Pipe {
  readonly chunks: AsyncIterable<Uint8Array>;
  readonly label: string;

  constructor(chunks: AsyncIterable<Uint8Array>, label: string) {
    this.chunks = chunks;
    this.label = label;
  }
}

/** A caller that knows when its work ends, and so can lend temporary files and follow the reading. */
export interface Scope {
  /** Writes the chunks to a temporary file, and gives its path. */
  spool(chunks: AsyncIterable<Uint8Array>): Promise<string>;
  /** Runs `close` when the work ends. */
  defer(close: () => unknown): void;
  /** Is told the size of each file, which is infinite where it is unknown, and then of each read. */
  onOpen(size: number): void;
  onRead(byteCount: number): void;
}

export interface PlaceOptions extends Omit<ByteSourceOptions, 'onRead' | 'readAheadBytes'> {
  name?: string;
  encoding?: ReadEncoding;
  /** `encoding` may be meant for another input, so the caller checks it. */
  isEncodingShared?: boolean;
  scope?: Scope;
  /** The file is walked only once, so a pipe need not be copied first. */
  onePass?: boolean;
  /** Its size already counts towards the progress. */
  isReopened?: boolean;
  /** Errors are not led by the path or URL. */
  unlabelled?: boolean;
  /** For a runtime that has its own way to read without waiting. */
  readSync?(file: ByteSource): SyncSource;
}

/** A place, its format if a folder settled that, and the files beside it that have been opened. */
export interface Located extends Place {
  format?: Format;
  siblings: Map<string, ByteSource>;
  /** A URL's folder cannot be listed, so it is taken for a volume object. If that fails, this looks for others. */
  otherwise?(): Promise<Located | undefined>;
}

/** Opens the files of one folder by name. */
type Opener = (...names: string[]) => Promise<ByteSource>;

const HEAD_BYTES = 2 ** 16;

/** How an error describes a folder in no known format. */
export const UNKNOWN_FOLDER = 'a folder with no dataset, volume object or index of shards; name a file in it';

const byteOptions = (options: PlaceOptions): ByteSourceOptions => ({
  ...options,
  readAheadBytes: HEAD_BYTES,
  onRead: options.scope?.onRead,
});

/** Reads without waiting: from the file's path, from a temporary copy, or else from all its bytes in memory. */
async function synchronous(file: ByteSource, { scope, readSync }: PlaceOptions): Promise<SyncSource> {
  if (readSync) return readSync(file);
  const path = file.path ?? (file.bytes || file.blob ? undefined : await scope?.spool(file.blocks()));
  if (!path) return bytesSource(await file.readExactly(0, file.size));
  const { size, read } = (await loadDisk()).syncFile(path);
  return {
    size,
    read(offset, length, into) {
      scope?.onRead(length);
      return read(offset, length, into);
    },
  };
}

function placeOf(file: ByteSource, ownName: string | undefined, options: PlaceOptions, open?: Opener): Located {
  const { signal, encoding, scope, name = ownName || 'value' } = options;
  const siblings = new Map<string, ByteSource>();
  if (!options.isReopened) scope?.onOpen(file.size);
  return {
    name,
    stem: name.replace(/(?<=.)\.[^.]*$/, ''),
    file,
    signal,
    encoding,
    siblings,
    synchronous: () => synchronous(file, options),
    async sibling(...names) {
      const other = names.map(checkName).join('/');
      if (!open) fail('UNSUPPORTED', `it needs the file ${quote(other)} beside it, so open it by its path or URL`);
      const found = siblings.get(other) ?? (other === ownName ? file : await open(...names));
      if (found !== file && !siblings.has(other)) scope?.onOpen(found.size);
      siblings.set(other, found);
      return found;
    },
  };
}

/** A folder in a known format. One that has a `sniff` is opened at `file`, its marker. */
async function folderPlace(
  folder: { name: string; volume: Volume; open: Opener },
  format: Format,
  file: ByteSource | undefined,
  options: PlaceOptions,
): Promise<Located> {
  const { scope } = options;
  if (!file) scope?.onOpen(Number.POSITIVE_INFINITY);
  const read: Volume['read'] = async (name, range) => {
    const result = await folder.volume.read(name, range);
    scope?.onRead(result.bytes.length);
    return result;
  };
  const volume = scope ? { ...folder.volume, read, readInto: undefined } : folder.volume;
  const marker = file ?? (await openBytes(new Uint8Array(0)));
  const named = { ...options, name: options.name ?? folder.name };
  return { ...placeOf(marker, undefined, named, folder.open), volume, format };
}

/** A part of a URL's path as text. A stray % stays as it is. */
const unescaped = (part: string): string =>
  new URLSearchParams(`=${part.replace(/[+&]/g, encodeURIComponent)}`).get('') ?? part;

async function locateUrl(url: URL, options: PlaceOptions): Promise<Located> {
  const name = unescaped(url.pathname.split('/').findLast(Boolean) ?? url.hostname);
  const parent = Object.assign(new URL(url), { pathname: url.pathname.replace(/[^/]*$/, '') });
  const open: Opener = (...names) => openBytes(names.reduce(urlInside, parent), byteOptions(options));
  if (!url.pathname.endsWith('/')) return placeOf(await openBytes(url, byteOptions(options)), name, options, open);
  const { headers, retries, retryDelayMs, timeoutMs, concurrency, fetch } = options;
  const volume = httpVolume(url, { headers, retries, retryDelayMs, timeoutMs, concurrency, fetch });
  const folder = { name, open, volume };
  const otherwise = async (): Promise<Located | undefined> => {
    for (const format of FORMATS.filter(({ sniff }) => sniff)) {
      for (const marker of format.markers ?? []) {
        // S3 answers 403 for a missing file, so any failure counts as that.
        const file = typeof marker === 'string' && (await open(marker).catch(() => options.signal?.throwIfAborted()));
        if (file) return folderPlace(folder, format, file, options);
      }
    }
  };
  const volumeFormat = FORMATS.find(({ isFolder }) => isFolder) as Format;
  return { ...(await folderPlace(folder, volumeFormat, undefined, options)), otherwise };
}

async function locatePath(given: string | URL, options: PlaceOptions): Promise<Located> {
  const disk = await loadDisk();
  const { kind, path, name, parent } = await disk.describePath(disk.checkPath('the source', given));
  if (kind === 'file' && name === META_FILE) return locatePath(parent, options);
  if (kind === 'pipe') {
    const stream = disk.readStream(path);
    options.scope?.defer(() => stream.destroy());
    return locatePipe(stream, { ...options, name: options.name ?? name });
  }
  const open: Opener = (...names) =>
    disk.openPath(disk.join(kind === 'file' ? parent : path, ...names), byteOptions(options));
  if (kind === 'file') return placeOf(await open(name), name, options, open);
  const files = await disk.listFolder(path);
  const folder = { name, open, volume: disk.folderVolume(path) };
  for (const format of FORMATS) {
    const found = files.filter((file) => isMarker(format, file));
    const usual = format.markers?.find((name): name is string => found.includes(name as string));
    if (!usual && format.sniff && found.length > 1) {
      fail('INVALID_ARGUMENT', `${quote(String(given))} has ${found.slice(0, 2).map(quote).join(' and ')}; open one`);
    }
    const marker = usual ?? found[0];
    if (marker) return folderPlace(folder, format, format.sniff && (await open(marker)), options);
  }
  return fail('NOT_FOUND', `${quote(String(given))} is ${UNKNOWN_FOLDER}`);
}

/** A pipe is read as it comes where its format allows that, and otherwise from a copy. */
async function locatePipe(chunks: AsyncIterable<Uint8Array>, options: PlaceOptions): Promise<Located> {
  const { scope, onePass } = options;
  const pipe = await openStream(chunks, byteOptions(options));
  const module = onePass && (await (await detectFormat(placeOf(pipe, undefined, {})))?.load());
  // What is wrong with a stream is reported when the copy is opened.
  if (module && (await module.readsInOnePass?.(pipe).catch(() => false))) return placeOf(pipe, 'stdin', options);
  const copy = await scope?.spool(pipe.rest());
  if (copy) return placeOf(await (await loadDisk()).openPath(copy, byteOptions(options)), 'stdin', options);
  const parts: Uint8Array[] = [];
  for await (const part of pipe.rest()) parts.push(part);
  return placeOf(await openBytes(concatBytes(parts), byteOptions(options)), 'stdin', options);
}

/** Opens the bytes of a source. A string is a path. */
export async function locate(source: string | ByteInput | Pipe, options: PlaceOptions): Promise<Located> {
  if (source instanceof Pipe) return locatePipe(source.chunks, options);
  if (typeof source === 'string' && /^https?:\/\//i.test(source))
    fail('INVALID_ARGUMENT', 'a string is a path; pass new URL(text) for a URL');
  if (typeof source === 'string') return locatePath(source, options);
  if (source instanceof URL) return (source.protocol === 'file:' ? locatePath : locateUrl)(source, options);
  const file = await openBytes(source, byteOptions(options));
  return placeOf(file, (file.blob as File | undefined)?.name, options);
}
