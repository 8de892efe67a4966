// Opens any source in any format, and keeps the sources of one piece of work together.

import type { ReadEncoding } from '../dataset/values.js';
import { checkSignal, describeValue, fail, quote } from '../errors.js';
import type { ByteInput } from '../io/byte-source.js';
import { HTTP_OPTIONS, type HttpOptions } from '../io/http.js';
import { hasCode } from '../io/range-reader.js';
import { refuseUnknown } from '../io/refuse-format.js';
import { describeUrl } from '../io/remote.js';
import { checkTransfer, type Progress } from '../io/source.js';
import { loadDisk } from './load-disk.js';
import { type Opened, withLabel } from './model.js';
import { type Located, locate, Pipe, type PlaceOptions, type Scope, UNKNOWN_FOLDER } from './place.js';
import { detectFormat, type Format } from './registry.js';

/** Where tensors are read from. A string is always a path; a URL of the web must be a URL object. */
export type FileInput = string | ByteInput;

/** What every function that reads a file takes. The options of HTTP apply to a URL. */
export interface ReadOptions extends HttpOptions {
  signal?: AbortSignal;
  /** How a dataset stores its records. By default each is told from its bytes; `'raw'` leaves them as bytes. */
  encoding?: ReadEncoding;
}

/** The same for work that reads a file through. */
export interface WorkOptions extends ReadOptions {
  /** Counts the bytes that have been read. The total is unknown for a pipe or a volume object. */
  onProgress?: (progress: Progress<number | undefined>) => void;
}

/** The names in ReadOptions. */
export const READ_OPTIONS = [...HTTP_OPTIONS, 'signal', 'encoding'] as const;

/** An open file, and where it came from. */
export interface Input {
  /** Names it in errors. */
  label: string | undefined;
  place: Located;
  format: Format;
  opened: Opened;
}

function labelOf(source: FileInput | Pipe): string | undefined {
  if (typeof source === 'string') return quote(source);
  if (source instanceof URL) return source.protocol === 'file:' ? quote(source.href) : describeUrl(source);
  return source instanceof Pipe ? source.label : undefined;
}

/** Refuses an `encoding` that applies to none of the inputs. */
export function checkEncoding(encoding: ReadEncoding | undefined, formats: readonly Format[]): void {
  if (!encoding || formats.some(({ holds }) => holds === 'records')) return;
  fail('INVALID_ARGUMENT', '`encoding` applies only to a dataset');
}

/** Finds a source's bytes, tells their format, and has that format open them. */
export async function openInput(source: FileInput | Pipe, options: PlaceOptions = {}): Promise<Input> {
  const { encoding, name, signal } = options;
  checkSignal(signal)?.throwIfAborted();
  if (name !== undefined && typeof name !== 'string')
    fail('INVALID_ARGUMENT', `name must be text; got ${describeValue(name)}`);
  const found = await locate(source, options);
  const label = options.unlabelled ? undefined : labelOf(source);
  const openAt = async (place: Located): Promise<Input> => {
    const format = place.format ?? (await detectFormat(place)) ?? refuseUnknown(place.file.head);
    const opened = await (await format.load()).open(place);
    if (!options.isEncodingShared) checkEncoding(encoding, [format]);
    return { label, place, format, opened };
  };
  const openOther = async (error: unknown): Promise<Input> => {
    const other = await found.otherwise?.();
    if (other) return openAt(other);
    if (!found.otherwise || !hasCode(error, 'NOT_FOUND')) throw error;
    return fail('NOT_FOUND', `it is ${UNKNOWN_FOLDER}`, error);
  };
  return withLabel(label, () => openAt(found).catch(openOther));
}

/** The size of an input's files together. Undefined for a folder of chunks, and infinite for a pipe. */
export function byteLengthOfInput({ place: { file, siblings }, format }: Input): number | undefined {
  if (format.isFolder) return undefined;
  return [...new Set([file, ...siblings.values()])].reduce((sum, { size }) => sum + size, 0);
}

/** Opens one more input of a piece of work. */
export type OpenInput = (
  source: FileInput | Pipe,
  options?: Pick<PlaceOptions, 'onePass' | 'name' | 'unlabelled' | 'isReopened' | 'isEncodingShared'>,
) => Promise<Input>;

/** Runs work that opens inputs. It reports their reading as one progress, and removes their temporary files after. */
export async function withInputs<T>(
  { onProgress, ...options }: WorkOptions,
  work: (open: OpenInput) => Promise<T>,
): Promise<T> {
  checkTransfer({ onProgress });
  const closers: (() => unknown)[] = [];
  let [done, total] = [0, 0];
  const scope: Scope = {
    defer: (close) => closers.unshift(close),
    async spool(chunks) {
      const disk = await loadDisk();
      const { path, remove } = await disk.temporaryFile();
      scope.defer(remove);
      await disk.writeChunks(path, chunks);
      return path;
    },
    onOpen(size) {
      total += size;
      scope.onRead(0);
    },
    onRead(byteCount) {
      done += byteCount;
      if (total > 0) onProgress?.({ done: Math.min(done, total), total: Number.isFinite(total) ? total : undefined });
    },
  };
  try {
    return await work((source, own) => openInput(source, { ...options, scope, onePass: true, ...own }));
  } finally {
    for (const close of closers) await close();
  }
}
