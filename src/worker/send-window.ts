import type { Outbox } from './outbox.js';
import { Queue } from './queue.js';
import { SENDER_WAITS, TAKEN } from './rings.js';

interface Waiter {
  /** It goes on when the receiver has taken this many, modulo 2^32. */
  taken: number;
  resolve(): void;
  reject(error: unknown): void;
}

const SENT = Promise.resolve();

/** Holds a channel's sender back while too many batches, or too many bytes, wait to be taken. */
export class SendWindow {
  readonly #outbox: Outbox;
  readonly #maxBatches: number;
  readonly #maxBytes: number;
  /** The sizes of the latest batches, back to the oldest that fits the window, and their sum. */
  readonly #sizes = new Queue<number>();
  #bytes = 0;
  #taken = 0;
  readonly #waiters = new Queue<Waiter>();

  constructor(outbox: Outbox, maxBatches: number, maxBytes: number) {
    this.#outbox = outbox;
    this.#maxBatches = maxBatches;
    this.#maxBytes = maxBytes;
  }

  /** Resolves when the untaken batches before the one just sent are within the window. */
  admit(byteLength: number): Promise<void> {
    const sizes = this.#sizes;
    while (sizes.length >= this.#maxBatches || this.#bytes >= this.#maxBytes) this.#bytes -= sizes.shift() as number;
    const taken = (this.#outbox.sent - 1 - sizes.length) | 0;
    sizes.push(byteLength);
    this.#bytes += byteLength;
    if (this.#waiters.length === 0 && this.#hasTaken(taken)) return SENT;
    return new Promise((resolve, reject) => this.#waiters.push({ taken, resolve, reject }));
  }

  /** Lets senders go on, after the receiver has said how many batches it has taken. */
  advance(count: number): void {
    this.#raiseTaken(count);
    const waiters = this.#waiters;
    while (waiters.first && this.#hasTaken(waiters.first.taken)) waiters.shift()?.resolve();
  }

  /** Ends the waits: with the error that `failure` gives, or without one when the batches will still be delivered. */
  settle(failure?: () => unknown): void {
    for (let waiter = this.#waiters.shift(); waiter; waiter = this.#waiters.shift()) {
      if (!failure || this.#hasTaken(waiter.taken)) waiter.resolve();
      else waiter.reject(failure());
    }
  }

  #raiseTaken(count: number): void {
    if (((count - this.#taken) | 0) > 0) this.#taken = count;
  }

  #isReached(count: number, words: Int32Array | undefined): boolean {
    if (words) this.#raiseTaken(Atomics.load(words, TAKEN));
    return ((this.#taken - count) | 0) >= 0;
  }

  /** If not, the receiver is asked for a message when it next takes one. */
  #hasTaken(count: number): boolean {
    const words = this.#outbox.sharedWords;
    if (this.#isReached(count, undefined) || this.#isReached(count, words)) return true;
    if (words) Atomics.store(words, SENDER_WAITS, 1);
    // It may have taken one between the look and the flag.
    return this.#isReached(count, words);
  }
}
