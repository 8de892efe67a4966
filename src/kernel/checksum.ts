import { type Machine, machineOf, SCRATCH_START, workbench } from './machine.js';

const STATE_BYTES = 64;
const STRIPE_BYTES = 64;
const BLOCK_BYTES = 1024;
/** Small enough to be hashed from the first-level cache. */
const CHUNK_BYTES = 32 * BLOCK_BYTES;
const STATE_PTR = SCRATCH_START;
const INPUT_PTR = STATE_PTR + STATE_BYTES + STRIPE_BYTES;

/** Puts bytes in scratch space at their own alignment, which keeps a copy out of shared memory quick. */
function stageInput(machine: Machine, bytes: Uint8Array): number {
  const ptr = INPUT_PTR + (bytes.byteOffset % 8);
  machine.bytes.set(bytes, ptr);
  return ptr;
}

function absorbBlocks(machine: Machine, blocks: Uint8Array): void {
  const { hashBlocks } = machine.kernels;
  if (blocks.buffer === machine.buffer) hashBlocks(STATE_PTR, blocks.byteOffset, blocks.length / BLOCK_BYTES);
  else {
    for (let at = 0; at < blocks.length; at += CHUNK_BYTES) {
      const chunk = blocks.subarray(at, at + CHUNK_BYTES);
      hashBlocks(STATE_PTR, stageInput(machine, chunk), chunk.length / BLOCK_BYTES);
    }
  }
}

/** Bytes in the whole blocks that have at least one byte after them. */
const blockBytesOf = (length: number): number => Math.max(0, Math.ceil(length / BLOCK_BYTES) - 1) * BLOCK_BYTES;

/** XXH3-64 with seed 0. Bytes in a machine are read where they lie. */
export function xxh3(bytes: Uint8Array): bigint {
  const home = machineOf(bytes.buffer);
  const machine = home ?? workbench();
  machine.kernels.hashStart(STATE_PTR);
  let ptr = bytes.byteOffset;
  let done = 0;
  if (!home && bytes.length <= CHUNK_BYTES) ptr = stageInput(machine, bytes);
  else if (!home) {
    done = blockBytesOf(bytes.length);
    absorbBlocks(machine, bytes.subarray(0, done));
    ptr = stageInput(machine, bytes.subarray(done - STRIPE_BYTES)) + STRIPE_BYTES;
  }
  return BigInt.asUintN(64, machine.kernels.hashFinish(STATE_PTR, ptr, bytes.length - done, bytes.length));
}

/** The same hash of bytes that come in parts. Its state lies outside WASM, so several may be live at once. */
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
