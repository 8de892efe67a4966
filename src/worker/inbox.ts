import type { Batch, Lease } from '../codec/batch.js';
import { decodeIn } from '../codec/decode.js';
import { ORDINARY_MEMORY } from '../kernel/pool.js';
import type { Link } from './link.js';
import { claimWaiter, entryAt, PUBLISHED, RECEIVER_WAITS, RELEASED, releaseAt, SENDER_WAITS, TAKEN } from './rings.js';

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

/** The receiving half of a channel: batches in the sender's memory and batches that came as copies, in one order. */
export class Inbox {
  readonly #link: Link;
  readonly #copies = new Map<number, ArrayBuffer>();
  #shared: { buffer: ArrayBufferLike; words: Int32Array } | undefined;
  #entriesRead = 0;
  #taken = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  get taken(): number {
    return this.#taken;
  }

  get sharedWords(): Int32Array | undefined {
    return this.#shared?.words;
  }

  addMemory(buffer: ArrayBufferLike): void {
    this.#shared = { buffer, words: new Int32Array(buffer) };
    Atomics.store(this.#shared.words, TAKEN, this.#taken);
  }

  addCopy(sequence: number, buffer: ArrayBuffer): void {
    this.#copies.set(sequence, buffer);
  }

  /** The next batch, if it is here. If not, the sender is asked for a note when it next publishes one. */
  take(): Batch | undefined {
    const batch = this.#takeCopy() ?? this.#takeShared();
    if (batch || !this.#shared) return batch;
    Atomics.store(this.#shared.words, RECEIVER_WAITS, 1);
    // It may have published one between the look and the flag.
    return this.#takeShared();
  }

  #takeCopy(): Batch | undefined {
    const buffer = this.#copies.size > 0 ? this.#copies.get(this.#taken) : undefined;
    if (!buffer) return undefined;
    this.#copies.delete(this.#taken);
    return this.#hand(new Uint8Array(buffer), undefined);
  }

  #takeShared(): Batch | undefined {
    if (!this.#shared) return undefined;
    const { buffer, words } = this.#shared;
    const entry = entryAt(this.#entriesRead);
    if (Atomics.load(words, PUBLISHED) === this.#entriesRead || words[entry] !== this.#taken) return undefined;
    this.#entriesRead = (this.#entriesRead + 1) | 0;
    return this.#hand(
      new Uint8Array(buffer, words[entry + 2], words[entry + 3]),
      new SlotLease(words, words[entry + 1]),
    );
  }

  #hand(message: Uint8Array, lease: Lease | undefined): Batch {
    const count = (this.#taken + 1) | 0;
    const words = this.#shared?.words;
    this.#taken = count;
    if (words) Atomics.store(words, TAKEN, count);
    if (!words || claimWaiter(words, SENDER_WAITS)) this.#link.post({ kind: 'taken', count });
    return decodeIn(ORDINARY_MEMORY, message, undefined, lease);
  }
}
