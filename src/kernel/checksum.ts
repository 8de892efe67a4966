import { instanceOf, type KernelInstance, scratchInstance } from './instance.js';
import { HASH_BLOCK_BYTES, HASH_STATE_PTR, HASH_STRIPE_BYTES } from './memory-map.js';
import { stageRun } from './move.js';

/** Small enough to be hashed from the first-level cache. */
const CHUNK_BYTES = 32 * HASH_BLOCK_BYTES;

/** Adds whole blocks to the hash whose state is in scratch space. */
export function absorbBlocks(instance: KernelInstance, { buffer, byteOffset, length }: Uint8Array): void {
  for (let at = 0; at < length; at += CHUNK_BYTES) {
    const size = Math.min(CHUNK_BYTES, length - at);
    instance.kernels.hashBlocks(
      HASH_STATE_PTR,
      stageRun(instance, buffer, byteOffset + at, size),
      size / HASH_BLOCK_BYTES,
    );
  }
}

/** Bytes in the whole blocks that have at least one byte after them. */
export const blockBytesOf = (length: number): number =>
  Math.max(0, Math.ceil(length / HASH_BLOCK_BYTES) - 1) * HASH_BLOCK_BYTES;

/** XXH3-64 with seed 0. Bytes in an instance are read where they lie. */
export function xxh3(bytes: Uint8Array): bigint {
  const { buffer, byteOffset, length } = bytes;
  const instance = instanceOf(buffer) ?? scratchInstance();
  const done = length > CHUNK_BYTES ? blockBytesOf(length) : 0;
  instance.kernels.hashStart(HASH_STATE_PTR);
  if (done > 0) absorbBlocks(instance, bytes.subarray(0, done));
  // The last bytes are hashed together with the end of the block before them.
  const before = Math.min(done, HASH_STRIPE_BYTES);
  const ptr = stageRun(instance, buffer, byteOffset + done - before, length - done + before) + before;
  return BigInt.asUintN(64, instance.kernels.hashFinish(HASH_STATE_PTR, ptr, length - done, length));
}
