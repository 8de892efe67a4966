import { instanceOf, type KernelInstance, SCRATCH_START, scratchInstance } from './instance.js';

export const STATE_BYTES = 64;
export const STRIPE_BYTES = 64;
export const BLOCK_BYTES = 1024;
/** Small enough to be hashed from the first-level cache. */
const CHUNK_BYTES = 32 * BLOCK_BYTES;
export const STATE_PTR = SCRATCH_START;
export const INPUT_PTR = STATE_PTR + STATE_BYTES + STRIPE_BYTES;

/** Puts bytes in scratch space at their own alignment, which keeps a copy out of shared memory quick. */
function stageInput(instance: KernelInstance, bytes: Uint8Array): number {
  const ptr = INPUT_PTR + (bytes.byteOffset % 8);
  instance.bytes.set(bytes, ptr);
  return ptr;
}

export function absorbBlocks(instance: KernelInstance, blocks: Uint8Array): void {
  const { hashBlocks } = instance.kernels;
  if (blocks.buffer === instance.buffer) hashBlocks(STATE_PTR, blocks.byteOffset, blocks.length / BLOCK_BYTES);
  else {
    for (let at = 0; at < blocks.length; at += CHUNK_BYTES) {
      const chunk = blocks.subarray(at, at + CHUNK_BYTES);
      hashBlocks(STATE_PTR, stageInput(instance, chunk), chunk.length / BLOCK_BYTES);
    }
  }
}

/** Bytes in the whole blocks that have at least one byte after them. */
export const blockBytesOf = (length: number): number => Math.max(0, Math.ceil(length / BLOCK_BYTES) - 1) * BLOCK_BYTES;

/** XXH3-64 with seed 0. Bytes in an instance are read where they lie. */
export function xxh3(bytes: Uint8Array): bigint {
  const home = instanceOf(bytes.buffer);
  const instance = home ?? scratchInstance();
  instance.kernels.hashStart(STATE_PTR);
  let ptr = bytes.byteOffset;
  let done = 0;
  if (!home && bytes.length <= CHUNK_BYTES) ptr = stageInput(instance, bytes);
  else if (!home) {
    done = blockBytesOf(bytes.length);
    absorbBlocks(instance, bytes.subarray(0, done));
    ptr = stageInput(instance, bytes.subarray(done - STRIPE_BYTES)) + STRIPE_BYTES;
  }
  return BigInt.asUintN(64, instance.kernels.hashFinish(STATE_PTR, ptr, bytes.length - done, bytes.length));
}
