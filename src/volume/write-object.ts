import { encodeEnvelope } from '../formats/envelope.js';
import { classifyPreferringTensor } from '../formats/plain-tensor.js';
import { BufferPool } from '../io/buffer-pool.js';
import { type Chunks, chunksInFlight, nsplitsOf } from '../io/grid.js';
import { checkTransfer, type Progress, totalLength } from '../io/source.js';
import { runEach } from '../io/tasks.js';
import { writeSource } from '../kernel/write.js';
import { checkLimit } from '../limits.js';
import { warnUnknownOptions } from '../options.js';
import type { PyInput } from '../pickle/python-value.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { denseData, resolveInput } from '../tensor/input.js';
import { byteLengthOf, bytesOf } from '../tensor/raw.js';
import type { Json } from '../tensor/types.js';
import { checksumOf, chunkHead } from './chunk-file.js';
import { type Chunking, chunkTensor, isRowBlocks, type RowBlocks, withRowChunks } from './chunking.js';
import { checkMeta, type ObjectMeta } from './meta-entries.js';
import { checkRoomFor, encodeComplete, packSums, type Written } from './meta-file.js';
import { beginWrite } from './object-writer.js';
import { type ObjectInfo, objectInfo } from './read-object.js';
import { checkVolume, type Volume } from './volume.js';
import type { ObjectWriter } from './write-marker.js';

export interface WriteObjectOptions {
  /** A chunk's length along each axis, where null takes the whole axis. The default is whole rows, about 8 MiB. */
  chunks?: Chunks;
  /** Entries of your own for `.meta`. */
  meta?: { readonly [name: string]: Json | undefined };
  /** Replace the object that the volume holds. It stays readable until the new one is whole. */
  overwrite?: boolean;
  signal?: AbortSignal;
  /** Counts bytes. `total` is undefined while rows are still arriving from an iterable. */
  onProgress?: (progress: Progress<number | undefined>) => void;
}

const ID_BYTES = 16;
const WRITE_OPTIONS = ['chunks', 'meta', 'overwrite', 'signal', 'onProgress'] as const;

type Settings = WriteObjectOptions & { meta: ObjectMeta; overwrite: boolean };

/** Runs `store`, which puts the chunks and describes them, and then finishes the write or clears up after it. */
async function writeWith(
  volume: Volume,
  grid: readonly number[],
  settings: Settings,
  store: (put: ObjectWriter['put']) => Promise<Written>,
): Promise<ObjectInfo> {
  const { overwrite, signal } = settings;
  const id = crypto.getRandomValues(new Uint8Array(ID_BYTES));
  let begun: Promise<ObjectWriter> | undefined;
  // Begun by the first chunk, so that a value which is refused outright leaves the volume untouched.
  const begin = () => (begun ??= beginWrite({ volume, id, grid, overwrite, signal }));
  try {
    const written = await store(async (...chunk) => (await begin()).put(...chunk));
    await (await begin()).finish(encodeComplete(id, written, settings.meta));
    return objectInfo(written.layout, settings.meta, true);
  } catch (error) {
    // The first error is the one to report. The next overwrite removes whatever this cannot.
    await begun?.then((writer) => writer.abandon?.()).catch(() => {});
    throw error;
  }
}

async function writeChunks(volume: Volume, chunking: Chunking, settings: Settings): Promise<ObjectInfo> {
  const { dtype, shape, chunkShape, grid, totalBytes } = chunking;
  const { signal, onProgress } = settings;
  const scratch = new BufferPool();
  const sums: bigint[] = [];
  let headBytes: number | undefined;
  let done = 0;
  const width = chunksInFlight(byteLengthOf({ dtype, shape: chunkShape }));
  const info = await writeWith(volume, grid, settings, async (put) => {
    await runEach(chunking.cuts, { width, signal }, async ({ index, source, release }, stop) => {
      const data = denseData(source);
      const bytes = data ? bytesOf({ data }) : scratch.take(byteLengthOf(source));
      if (!data) writeSource(source, bytes);
      const head = chunkHead(tensorFromBytes(bytes, dtype, source.shape), grid.length > 0, headBytes);
      headBytes = head.length;
      sums.push(checksumOf([head, bytes]));
      await put(index, [head, bytes], stop);
      if (!data) scratch.give(bytes);
      release?.();
      done += bytes.length;
      onProgress?.({ done, total: totalBytes });
    });
    const layout = { dtype, shape, nsplits: nsplitsOf(shape, chunkShape) };
    return { layout, headBytes: headBytes as number, checksums: packSums(sums) };
  });
  if (totalBytes === undefined) onProgress?.({ done, total: done });
  return info;
}

async function writeValue(volume: Volume, value: PyInput, settings: Settings): Promise<ObjectInfo> {
  const parts = encodeEnvelope(value);
  const size = totalLength(parts);
  checkLimit('messageBytes', size, 'the size of a value that is not a tensor');
  return writeWith(volume, [], settings, async (put) => {
    const checksums = packSums([checksumOf(parts)]);
    await put([], parts, settings.signal);
    settings.onProgress?.({ done: size, total: size });
    return { layout: undefined, headBytes: size, checksums };
  });
}

/**
 * Stores a tensor in chunks, or any other Python value as one envelope. A tensor may also come as an async iterable
 * or a generator of blocks of its rows. `value` is read in place: leave it unchanged until the write settles.
 * @example
 * await writeObject(folderVolume('embeddings'), embeddings, { meta: { step: 7 }, overwrite: true });
 */
export async function writeObject(
  volume: Volume,
  value: PyInput | RowBlocks,
  given: WriteObjectOptions = {},
): Promise<ObjectInfo> {
  checkVolume(volume);
  const options = warnUnknownOptions('writeObject', given, WRITE_OPTIONS, { force: 'use overwrite' });
  const { chunks, signal } = options;
  checkTransfer(options);
  signal?.throwIfAborted();
  const settings = { ...options, meta: checkMeta(options.meta), overwrite: options.overwrite === true };
  checkRoomFor(settings.meta);
  if (isRowBlocks(value)) return withRowChunks(value, settings, (chunking) => writeChunks(volume, chunking, settings));
  const isTensor = chunks !== undefined || classifyPreferringTensor(value).kind === 'tensor';
  if (isTensor) return writeChunks(volume, chunkTensor(resolveInput(value), chunks), settings);
  return writeValue(volume, value, settings);
}
