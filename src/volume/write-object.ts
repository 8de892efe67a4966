import { orAbort } from '../codec/puller.js';
import { encodeEnvelope } from '../formats/envelope.js';
import { classifyPreferringTensor } from '../formats/plain-tensor.js';
import { BufferPool } from '../io/buffer-pool.js';
import { type Chunks, chunksInFlight, nsplitsOf } from '../io/grid.js';
import { type Progress, totalLength } from '../io/source.js';
import { runEach } from '../io/tasks.js';
import { writeSource } from '../kernel/write.js';
import { checkLimit } from '../limits.js';
import type { PyInput } from '../pickle/python-value.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { denseData, resolveInput } from '../tensor/input.js';
import { byteLengthOf, bytesOf } from '../tensor/raw.js';
import type { Json } from '../tensor/types.js';
import { checksumOf, chunkHead } from './chunk-file.js';
import { type Chunking, chunkTensor, isRowBlocks, type RowBlocks, RowChunker } from './chunking.js';
import { checkMeta, type ObjectMeta } from './meta-entries.js';
import { checkRoomFor, packSums } from './meta-file.js';
import { ObjectWriter } from './object-writer.js';
import { type ObjectInfo, objectInfo } from './read-object.js';
import { checkVolume, type Volume } from './volume.js';

export interface WriteObjectOptions {
  /** A chunk's length along each axis, where null takes the whole axis. The default is whole rows, about 8 MiB. */
  chunks?: Chunks;
  /** Entries of your own for `.meta`. */
  meta?: { readonly [name: string]: Json | undefined };
  /** Replace the object that the volume holds. It is gone from the moment that the write starts. */
  overwrite?: boolean;
  signal?: AbortSignal;
  /** Counts bytes. `total` is undefined while rows are still arriving from an iterable. */
  onProgress?: (progress: Progress<number | undefined>) => void;
}

type Settings = WriteObjectOptions & { meta: ObjectMeta; overwrite: boolean };

async function writeChunks(volume: Volume, chunking: Chunking, settings: Settings): Promise<ObjectInfo> {
  const { dtype, shape, chunkShape, grid, totalBytes } = chunking;
  const { signal, meta, onProgress } = settings;
  const writer = new ObjectWriter(volume, signal);
  let begun: Promise<void> | undefined;
  const scratch = new BufferPool();
  const sums: bigint[] = [];
  let headBytes: number | undefined;
  let done = 0;
  const width = chunksInFlight(byteLengthOf({ dtype, shape: chunkShape }));
  await runEach(chunking.cuts, { width, signal }, async ({ index, source, release }, stop) => {
    const data = denseData(source);
    const bytes = data ? bytesOf({ data }) : scratch.take(byteLengthOf(source));
    if (!data) writeSource(source, bytes);
    const head = chunkHead(tensorFromBytes(bytes, dtype, source.shape), grid.length > 0, headBytes);
    headBytes = head.length;
    sums.push(checksumOf([head, bytes]));
    // Only now, so that a value which is refused outright costs no old object.
    begun ??= writer.begin(grid, settings.overwrite);
    await begun;
    await writer.put(index, [head, bytes], stop);
    if (!data) scratch.give(bytes);
    release?.();
    done += bytes.length;
    onProgress?.({ done, total: totalBytes });
  });
  const layout = { dtype, shape, nsplits: nsplitsOf(shape, chunkShape) };
  await writer.finish(layout, { headBytes: headBytes as number, checksums: packSums(sums) }, meta);
  if (totalBytes === undefined) onProgress?.({ done, total: done });
  return objectInfo(layout, meta, true);
}

async function writeRows(volume: Volume, blocks: RowBlocks, settings: Settings): Promise<ObjectInfo> {
  const chunker = new RowChunker(blocks, settings.chunks);
  try {
    return await writeChunks(volume, await orAbort(chunker.start(), settings.signal), settings);
  } finally {
    chunker.stop();
  }
}

async function writeValue(volume: Volume, value: PyInput, settings: Settings): Promise<ObjectInfo> {
  const { signal, meta } = settings;
  const parts = encodeEnvelope(value);
  const size = totalLength(parts);
  checkLimit('messageBytes', size, 'the size of a value that is not a tensor');
  const writer = new ObjectWriter(volume, signal);
  await writer.begin([], settings.overwrite);
  const checksums = packSums([checksumOf(parts)]);
  await writer.put([], parts, signal);
  settings.onProgress?.({ done: size, total: size });
  await writer.finish(undefined, { headBytes: size, checksums }, meta);
  return objectInfo(undefined, meta, true);
}

/**
 * Stores a tensor in chunks, or any other Python value as one envelope. A tensor may also come as an async iterable
 * or a generator of blocks of its rows. `value` is read in place: leave it unchanged until the write settles.
 */
export async function writeObject(
  volume: Volume,
  value: PyInput | RowBlocks,
  options: WriteObjectOptions = {},
): Promise<ObjectInfo> {
  checkVolume(volume);
  const { chunks, signal } = options;
  signal?.throwIfAborted();
  const settings = { ...options, meta: checkMeta(options.meta), overwrite: options.overwrite === true };
  checkRoomFor(settings.meta);
  if (isRowBlocks(value)) return writeRows(volume, value, settings);
  const isTensor = chunks !== undefined || classifyPreferringTensor(value).kind === 'tensor';
  if (isTensor) return writeChunks(volume, chunkTensor(resolveInput(value), chunks), settings);
  return writeValue(volume, value, settings);
}
