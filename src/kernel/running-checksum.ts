import {
  absorbBlocks,
  BLOCK_BYTES,
  blockBytesOf,
  INPUT_PTR,
  STATE_BYTES,
  STATE_PTR,
  STRIPE_BYTES,
} from './checksum.js';
import { type Machine, machineOf, workbench } from './machine.js';

/** XXH3-64 of bytes that come in parts. Its state lies outside WASM, so several may be live at once. */
export class Xxh3 {
  /** As the kernels want it in scratch space: the accumulators, the last stripe taken in, then the bytes held back. */
  readonly #saved = new Uint8Array(STATE_BYTES + STRIPE_BYTES + BLOCK_BYTES);
  #held = 0;
  #total = 0;

  #restore(machine: Machine): void {
    machine.bytes.set(this.#saved, STATE_PTR);
    if (this.#total === this.#held) machine.kernels.hashStart(STATE_PTR);
  }

  #hold(bytes: Uint8Array): void {
    this.#saved.set(bytes, INPUT_PTR - STATE_PTR + this.#held);
    this.#held += bytes.length;
    this.#total += bytes.length;
  }

  update(bytes: Uint8Array): void {
    const room = BLOCK_BYTES - this.#held;
    this.#hold(bytes.subarray(0, room));
    if (bytes.length <= room) return;
    const machine = machineOf(bytes.buffer) ?? workbench();
    const end = room + blockBytesOf(bytes.length - room);
    this.#restore(machine);
    machine.kernels.hashBlocks(STATE_PTR, INPUT_PTR, 1);
    absorbBlocks(machine, bytes.subarray(room, end));
    const stripe = end > room ? bytes.subarray(end - STRIPE_BYTES, end) : this.#saved.subarray(-STRIPE_BYTES);
    this.#saved.set(stripe, STATE_BYTES);
    this.#saved.set(machine.bytes.subarray(STATE_PTR, STATE_PTR + STATE_BYTES));
    this.#total += end - room;
    this.#held = 0;
    this.#hold(bytes.subarray(end));
  }

  /** The hash of all so far. More may follow. */
  digest(): bigint {
    const machine = workbench();
    this.#restore(machine);
    return BigInt.asUintN(64, machine.kernels.hashFinish(STATE_PTR, INPUT_PTR, this.#held, this.#total));
  }
}
