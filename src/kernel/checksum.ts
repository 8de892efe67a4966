import { instanceOf, type KernelInstance, scratchInstance } from './instance.js';
import { HASH_BLOCK_BYTES, HASH_INPUT_PTR, HASH_STATE_PTR, HASH_STRIPE_BYTES } from './memory-map.js';

/** Small enough to be hashed from the first-level cache. */
const CHUNK_BYTES = 32 * HASH_BLOCK_BYTES;

/** Puts bytes in scratch space at their own alignment, which keeps a copy out of shared memory quick. */
function stageInput(instance: KernelInstance, bytes: Uint8Array): number {
  const ptr = HASH_INPUT_PTR + (bytes.byteOffset % 8);
  instance.bytes.set(bytes, ptr);
  return ptr;
}

/** Adds whole blocks to the hash whose state is in scratch space. */
export function absorbBlocks(instance: KernelInstance, blocks: Uint8Array): void {
  const { hashBlocks } = instance.kernels;
  if (blocks.buffer === instance.buffer)
    hashBlocks(HASH_STATE_PTR, blocks.byteOffset, blocks.length / HASH_BLOCK_BYTES);
  else {
    for (let at = 0; at < blocks.length; at += CHUNK_BYTES) {
      const chunk = blocks.subarray(at, at + CHUNK_BYTES);
      hashBlocks(HASH_STATE_PTR, stageInput(instance, chunk), chunk.length / HASH_BLOCK_BYTES);
    }
  }
}

/** Bytes in the whole blocks that have at least one byte after them. */
export const blockBytesOf = (length: number): number =>
  Math.max(0, Math.ceil(length / HASH_BLOCK_BYTES) - 1) * HASH_BLOCK_BYTES;

/** XXH3-64 with seed 0. Bytes in an instance are read where they lie. */
export function xxh3(bytes: Uint8Array): bigint {
  const home = instanceOf(bytes.buffer);
  const instance = home ?? scratchInstance();
  instance.kernels.hashStart(HASH_STATE_PTR);
  let ptr = bytes.byteOffset;
  let done = 0;
  if (!home && bytes.length <= CHUNK_BYTES) ptr = stageInput(instance, bytes);
  else if (!home) {
    done = blockBytesOf(bytes.length);
    absorbBlocks(instance, bytes.subarray(0, done));
    ptr = stageInput(instance, bytes.subarray(done - HASH_STRIPE_BYTES)) + HASH_STRIPE_BYTES;
  }
  return BigInt.asUintN(64, instance.kernels.hashFinish(HASH_STATE_PTR, ptr, bytes.length - done, bytes.length));
}
