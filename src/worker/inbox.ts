import type { Batch, Lease } from '../codec/batch.js';
import { poolOf } from '../codec/codec.js';
import { decodeIn } from '../codec/decode.js';
import { LIMITS } from '../limits.js';
import { type CopyMessage, HAS_TRANSFER, type PortMessage } from './messages.js';
import { entryAt, PUBLISHED, RECEIVER_WAITS, RELEASED, releaseAt, TAKEN } from './rings.js';

const MAX_LOOKS = 50_000;
/** The sender is a thread of the same program, so a compressed batch may be as large as a plain one. */
const ANY_SIZE = { maxExpandedBytes: LIMITS.messageBytes };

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
  readonly #copies = new Map<number, CopyMessage>();
  /** What was transferred beside a batch, by its sequence number; undefined if it could not be rebuilt here. */
  readonly #transfers = new Map<number, object[] | undefined>();
  #words: Int32Array | undefined;
  #buffer: ArrayBufferLike | undefined;
  #entriesRead = 0;
  #taken = 0;
  /** The tag of the batch that was last taken. */
  tag = 0;

  /** How many batches were taken, modulo 2^32. It is the next one's sequence number. */
  get taken(): number {
    return this.#taken;
  }

  get sharedWords(): Int32Array | undefined {
    return this.#words;
  }

  /** Takes in the messages that bring memory or batches, and ignores the rest. */
  receive(message: PortMessage): void {
    if (message.kind === 'copy') this.#copies.set(message.sequence, message);
    else if (message.kind === 'transfer') this.#transfers.set(message.sequence, message.objects);
    else if (message.kind === 'transferSent') {
      const isLost = !this.#transfers.has(message.sequence) && ((message.sequence - this.#taken) | 0) >= 0;
      if (isLost) this.#transfers.set(message.sequence, undefined);
    } else if (message.kind === 'memory') {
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
      message = new Uint8Array(copy.buffer);
      this.tag = copy.tag;
    } else {
      const entry = entryAt(this.#entriesRead);
      this.#entriesRead = (this.#entriesRead + 1) | 0;
      message = new Uint8Array(this.#buffer as ArrayBufferLike, words[entry + 2], words[entry + 3]);
      lease = new SlotLease(words, words[entry + 1]);
      this.tag = words[entry + 4];
    }
    this.#taken = (this.#taken + 1) | 0;
    if (this.#words) Atomics.store(words, TAKEN, this.#taken);
    try {
      return decodeIn(poolOf(undefined), message, ANY_SIZE, lease);
    } catch (error) {
      lease?.release();
      throw error;
    }
  }

  /** Gives the objects that came beside the batch that was last taken, or undefined if they were lost. */
  takeTransfer(): object[] | undefined {
    const sequence = (this.#taken - 1) | 0;
    const objects = this.#transfers.get(sequence);
    this.#transfers.delete(sequence);
    return objects;
  }

  /** Looks for the next batch in shared memory, again and again, until it is there or the time is up. */
  spin(ms: number): boolean {
    if (!this.#words) return false;
    Atomics.store(this.#words, RECEIVER_WAITS, 0);
    const deadline = performance.now() + ms;
    // Looks are counted too, since a clock may stand still within a task.
    for (let looks = 1; !this.#isPublished(); looks++) {
      if (looks % 32 === 0 && (looks > MAX_LOOKS || performance.now() > deadline)) return false;
    }
    return true;
  }

  #isPublished(): boolean {
    const words = this.#words;
    if (!words || Atomics.load(words, PUBLISHED) === this.#entriesRead) return false;
    const entry = entryAt(this.#entriesRead);
    return words[entry] === this.#taken && (words[entry + 4] < HAS_TRANSFER || this.#transfers.has(this.#taken));
  }
}
