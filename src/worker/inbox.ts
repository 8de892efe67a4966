import type { Batch, Lease } from '../codec/batch.js';
import { decodeIn } from '../codec/decode.js';
import { ORDINARY_MEMORY } from '../kernel/pool.js';
import type { PortMessage } from './messages.js';
import { entryAt, PUBLISHED, RECEIVER_WAITS, RELEASED, releaseAt, TAKEN } from './rings.js';

/** Tells the sender, through its memory, that a slot is free. It works after the channel has closed too. */
class SlotLease implements Lease {
  readonly #words: Int32Array;
  readonly #slot: number;

  constructor(words: Int32Array, slot: number) {
    this.#words = words;
    this.#slot = slot;
  }

  release(): void {
    const words = this.#words;
    const count = words[RELEASED];
    words[releaseAt(count)] = this.#slot;
    Atomics.store(words, RELEASED, count + 1);
  }
}

/** The receiving half of an end: batches in the sender's memory and batches that came as copies, in one order. */
export class Inbox {
  readonly #copies = new Map<number, ArrayBuffer>();
  #words: Int32Array | undefined;
  #buffer: ArrayBufferLike | undefined;
  #entriesRead = 0;
  #taken = 0;

  /** How many batches were taken, modulo 2^32. It is the next one's sequence number. */
  get taken(): number {
    return this.#taken;
  }

  get sharedWords(): Int32Array | undefined {
    return this.#words;
  }

  /** Takes in the messages that bring memory or batches, and ignores the rest. */
  receive(message: PortMessage): void {
    if (message.kind === 'copy') this.#copies.set(message.sequence, message.buffer);
    else if (message.kind === 'memory') {
      this.#buffer = message.buffer;
      this.#words = new Int32Array(message.buffer);
      Atomics.store(this.#words, TAKEN, this.#taken);
    }
  }

  /** Whether the next batch is here. If not, the sender is asked for a message when it next publishes one. */
  hasNext(): boolean {
    if (this.#isPublished() || this.#copies.has(this.#taken)) return true;
    if (this.#words) Atomics.store(this.#words, RECEIVER_WAITS, 1);
    // It may have published one between the look and the flag.
    return this.#isPublished();
  }

  /** Gives the batch that `hasNext` found. One that fails its checks throws, and counts as taken. */
  take(): Batch {
    const words = this.#words as Int32Array;
    let message: Uint8Array;
    let lease: Lease | undefined;
    const copy = this.#copies.size > 0 ? this.#copies.get(this.#taken) : undefined;
    if (copy) {
      this.#copies.delete(this.#taken);
      message = new Uint8Array(copy);
    } else {
      const entry = entryAt(this.#entriesRead);
      this.#entriesRead = (this.#entriesRead + 1) | 0;
      message = new Uint8Array(this.#buffer as ArrayBufferLike, words[entry + 2], words[entry + 3]);
      lease = new SlotLease(words, words[entry + 1]);
    }
    this.#taken = (this.#taken + 1) | 0;
    if (this.#words) Atomics.store(words, TAKEN, this.#taken);
    return decodeIn(ORDINARY_MEMORY, message, undefined, lease);
  }

  #isPublished(): boolean {
    const words = this.#words;
    if (!words || Atomics.load(words, PUBLISHED) === this.#entriesRead) return false;
    return words[entryAt(this.#entriesRead)] === this.#taken;
  }
}
