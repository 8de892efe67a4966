import { absorbBlocks, blockBytesOf } from './checksum.js';
import { instanceOf, type KernelInstance, scratchInstance } from './instance.js';
import { HASH_BLOCK_BYTES, HASH_INPUT_PTR, HASH_STATE_BYTES, HASH_STATE_PTR, HASH_STRIPE_BYTES } from './memory-map.js';

/** XXH3-64 of bytes that come in parts. Its state lies outside WASM, so several may be live at once. */
export class Xxh3 {
  /** As the kernels want it in scratch space: the accumulators, the last stripe taken in, then the bytes held back. */
  readonly #saved = new Uint8Array(HASH_STATE_BYTES + HASH_STRIPE_BYTES + HASH_BLOCK_BYTES);
  #held = 0;
  #total = 0;

  #restore(instance: KernelInstance): void {
    instance.bytes.set(this.#saved, HASH_STATE_PTR);
    if (this.#total === this.#held) instance.kernels.hashStart(HASH_STATE_PTR);
  }

  #hold(bytes: Uint8Array): void {
    this.#saved.set(bytes, HASH_INPUT_PTR - HASH_STATE_PTR + this.#held);
    this.#held += bytes.length;
    this.#total += bytes.length;
  }

  update(bytes: Uint8Array): void {
    const room = HASH_BLOCK_BYTES - this.#held;
    this.#hold(bytes.subarray(0, room));
    if (bytes.length <= room) return;
    const instance = instanceOf(bytes.buffer) ?? scratchInstance();
    const end = room + blockBytesOf(bytes.length - room);
    this.#restore(instance);
    instance.kernels.hashBlocks(HASH_STATE_PTR, HASH_INPUT_PTR, 1);
    absorbBlocks(instance, bytes.subarray(room, end));
    const stripe = end > room ? bytes.subarray(end - HASH_STRIPE_BYTES, end) : this.#saved.subarray(-HASH_STRIPE_BYTES);
    this.#saved.set(stripe, HASH_STATE_BYTES);
    this.#saved.set(instance.bytes.subarray(HASH_STATE_PTR, HASH_STATE_PTR + HASH_STATE_BYTES));
    this.#total += end - room;
    this.#held = 0;
    this.#hold(bytes.subarray(end));
  }

  /** The hash of all so far. More may follow. */
  digest(): bigint {
    const instance = scratchInstance();
    this.#restore(instance);
    return BigInt.asUintN(64, instance.kernels.hashFinish(HASH_STATE_PTR, HASH_INPUT_PTR, this.#held, this.#total));
  }
}
