import { copyOf } from '../bytes.js';
import { Arena, type Block } from '../kernel/arena.js';
import { KernelInstance } from '../kernel/instance.js';
import { SCRATCH_END } from '../kernel/memory-map.js';
import type { CopyMessage } from './messages.js';
import { entryAt, PUBLISHED, REACHED, RELEASED, RING_SLOTS, RINGS_BYTES, releaseAt } from './rings.js';

/** The sender's side of its shared memory. Only the sender allocates; the receiver tells it what it has released. */
export class SharedAllocator {
  readonly buffer: ArrayBufferLike;
  readonly words: Int32Array;
  readonly #arena: Arena;
  /** By slot: the blocks that the receiver has, or is about to have. */
  readonly #lent: Block[] = [];
  readonly #freeSlots: number[] = [];
  #published = 0;
  #released = 0;

  constructor(capacity: number) {
    const instance = new KernelInstance(RINGS_BYTES + capacity, true);
    this.buffer = instance.buffer;
    this.words = new Int32Array(instance.buffer);
    this.#arena = new Arena(instance, capacity, SCRATCH_END + RINGS_BYTES);
  }

  get hasFreeSlot(): boolean {
    return this.#freeSlots.length > 0 || this.#lent.length < RING_SLOTS;
  }

  take(byteLength: number): Block | undefined {
    const { words } = this;
    for (const end = Atomics.load(words, RELEASED); this.#released !== end; this.#released = (this.#released + 1) | 0) {
      const slot = words[releaseAt(this.#released)];
      this.#lent[slot].release();
      this.#freeSlots.push(slot);
    }
    const block = this.hasFreeSlot ? this.#arena.take(byteLength) : undefined;
    if (block && block.start + block.size > words[REACHED]) words[REACHED] = block.start + block.size;
    return block;
  }

  /** Needs a free slot. */
  publish(sequence: number, block: Block, byteLength: number, tag: number): void {
    const { words } = this;
    const slot = this.#freeSlots.pop() ?? this.#lent.length;
    const entry = entryAt(this.#published);
    this.#lent[slot] = block;
    words[entry] = sequence;
    words[entry + 1] = slot;
    words[entry + 2] = block.start;
    words[entry + 3] = byteLength;
    words[entry + 4] = tag;
    this.#published = (this.#published + 1) | 0;
    Atomics.store(words, PUBLISHED, this.#published);
  }

  /** A copy of all that was published, for a receiver that never got the memory. */
  *copies(): Generator<CopyMessage> {
    for (let count = 0; count < this.#published; count++) {
      const [sequence, , start, byteLength, tag] = this.words.subarray(entryAt(count));
      yield { kind: 'copy', sequence, tag, buffer: copyOf(new Uint8Array(this.buffer, start, byteLength)).buffer };
    }
  }
}
