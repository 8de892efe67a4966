// The files of an object's chunks: their names and their bytes.
// A chunk is an envelope of one array. Ours all have heads of one length, so that a slice needs no chunk's head:
//   u32 15, then msgpack [u32 length of the pickle and its padding, u64 length of the elements]
//   the pickle, zeros, and PART_MARK where the tensor is split; Python ignores what follows a pickle's end

import { alignUp, concatBytes, encodeUtf8 } from '../bytes.js';
import { compareSums } from '../codec/checksums.js';
import { PART_MARK } from '../formats/envelope.js';
import { chunkName, gridIndices, LONE_FILE } from '../io/grid.js';
import { runEach } from '../io/tasks.js';
import { Xxh3 } from '../kernel/running-checksum.js';
import { hexStart } from '../known-formats.js';
import { pickleParts } from '../pickle/index.js';
import type { Tensor } from '../tensor/types.js';
import type { Volume } from './volume.js';

const HEADER_BYTES = 15;
const PICKLE_AT = 4 + HEADER_BYTES;
const HEAD_ALIGNMENT = 64;
const STAGE_ID_BYTES = 8;
const DELETES_IN_FLIGHT = 16;

/** A chunk's bytes before its elements. `length` is that of the first chunk's head, which is the longest. */
export function chunkHead(chunk: Tensor, isPart: boolean, length?: number): Uint8Array {
  const pickle = concatBytes(pickleParts(chunk, []));
  const head = new Uint8Array(length ?? alignUp(PICKLE_AT + pickle.length + PART_MARK.length, HEAD_ALIGNMENT));
  const view = new DataView(head.buffer);
  head.set([HEADER_BYTES, 0, 0, 0, 0x92, 0xce, 0, 0, 0, 0, 0xcf]);
  view.setUint32(6, head.length - PICKLE_AT);
  view.setBigUint64(11, BigInt(chunk.data.byteLength));
  head.set(pickle, PICKLE_AT);
  if (isPart) head.set(encodeUtf8(PART_MARK), head.length - PART_MARK.length);
  return head;
}

/** The checksum of a file that is given in parts. */
export function checksumOf(parts: readonly Uint8Array[]): bigint {
  const hash = new Xxh3();
  for (const part of parts) hash.update(part);
  return hash.digest();
}

/** Fails unless the parts have this checksum. */
export const verifyChunk = (parts: Uint8Array[], expected: bigint) => compareSums('it', expected, checksumOf(parts));

/** The chunks that one write may have put on a volume. */
export interface ChunkSet {
  /** For each axis, a count that the chunks do not exceed. Empty where the object is not split. */
  grid: readonly number[];
  /** Set where the chunks lie under staged names, beside those of the object that they replace. */
  stage?: string;
}

/** The word in the staged names of the write with this id. */
export const stageOf = (id: Uint8Array): string => hexStart(id, STAGE_ID_BYTES, '');

/** The file that holds the chunk at a place of the grid. */
export function nameIn({ grid, stage }: ChunkSet, index: readonly number[]): string {
  const name = grid.length > 0 ? chunkName(index) : LONE_FILE;
  return stage === undefined ? name : `staged-${stage}-${name}`;
}

/** Every file that the sets may have. */
export function namesIn(sets: readonly ChunkSet[]): Set<string> {
  return new Set(sets.flatMap((set) => Array.from(gridIndices(set.grid), (index) => nameIn(set, index))));
}

/** Deletes files, several at a time. */
export function deleteAll(volume: Volume, names: Iterable<string>, signal: AbortSignal | undefined): Promise<void> {
  return runEach(names, { width: DELETES_IN_FLIGHT, signal }, (name, stop) => volume.delete(name, { signal: stop }));
}
