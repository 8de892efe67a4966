import { copyOf } from '../bytes.js';
import { isBatch, MessageBatch } from '../codec/batch.js';
import { copyMessage } from '../codec/decode.js';
import { type AllocateOptions, allocateIn, type BatchSpec, type EncodeOptions, encodeInto } from '../codec/encode.js';
import { partsOf } from '../codec/parts.js';
import type { Block } from '../kernel/arena.js';
import type { Allocator } from '../kernel/pool.js';
import type { BatchInput } from '../tensor/types.js';
import type { Link } from './link.js';
import { claimWaiter, RECEIVER_WAITS, SENDER_WAITS, TAKEN } from './rings.js';
import { SharedAllocator } from './shared-allocator.js';

/** How far the sender may run ahead of the receiver. */
export interface Window {
  batches: number;
  bytes: number;
}

interface Waiter {
  /** It goes on when the receiver has taken this many, modulo 2^32. */
  taken: number;
  resolve(): void;
  reject(error: unknown): void;
}

const SENT = Promise.resolve();

/** The sending half of a channel. */
export class Outbox implements Allocator {
  readonly #link: Link;
  readonly #window: Window;
  readonly #allocated = new WeakSet<object>();
  /** 0 once sharing has proved impossible. */
  #sharedBytes: number;
  #room: SharedAllocator | undefined;
  #sent = 0;
  #taken = 0;
  /** The sizes of the latest batches, back to the oldest that fits the window, from `#oldest` on. */
  #sizes: number[] = [];
  #oldest = 0;
  #windowBytes = 0;
  readonly #waiters: Waiter[] = [];

  constructor(link: Link, sharedBytes: number, window: Window) {
    this.#link = link;
    this.#sharedBytes = typeof SharedArrayBuffer === 'function' ? sharedBytes : 0;
    this.#window = window;
  }

  get sent(): number {
    return this.#sent;
  }

  get sharedWords(): Int32Array | undefined {
    return this.#room?.words;
  }

  take(byteLength: number): Block | undefined {
    if (!this.#room && this.#sharedBytes > 0) this.#openRoom();
    return this.#room?.take(byteLength);
  }

  allocate(spec: BatchSpec, options: AllocateOptions | undefined): MessageBatch {
    const batch = allocateIn(this, spec, options);
    this.#allocated.add(batch);
    return batch;
  }

  send(input: BatchInput, options: EncodeOptions | undefined): Promise<void> {
    const isOwn = isBatch(input) && this.#allocated.has(input);
    let batch: MessageBatch;
    if (!isBatch(input) || options?.meta !== undefined || options?.checksum) batch = encodeInto(this, input, options);
    else batch = isOwn ? (input as MessageBatch) : copyMessage(this, partsOf(input.bytes));
    const message = batch.bytes;
    // Read first: a transfer leaves the view empty.
    const byteLength = message.length;
    this.#deliver(message, MessageBatch.takeOver(batch) as Block | undefined);
    if (isOwn) (input as MessageBatch).release();
    return this.#admit(byteLength);
  }

  /** The receiver could not be given the memory. */
  stopSharing(): void {
    const room = this.#room;
    this.#room = undefined;
    this.#sharedBytes = 0;
    for (const copy of room?.copies() ?? []) this.#link.post({ kind: 'copy', ...copy });
  }

  noteTaken(count: number): void {
    if (((count - this.#taken) | 0) > 0) this.#taken = count;
    while (this.#waiters.length > 0 && this.#hasTaken(this.#waiters[0].taken)) this.#waiters.shift()?.resolve();
  }

  /** Ends the waits: with an error, or without one when the batches will still be delivered. */
  settle(error: unknown): void {
    for (const { resolve, reject, taken } of this.#waiters.splice(0)) {
      if (error === undefined || this.#hasTaken(taken)) resolve();
      else reject(error);
    }
  }

  /** Made at the first batch, so that an end that only receives costs no memory. */
  #openRoom(): void {
    try {
      const room = new SharedAllocator(this.#sharedBytes);
      this.#link.post({ kind: 'memory', buffer: room.buffer });
      this.#room = room;
    } catch {
      // No memory is left, there are no kernels for it, or it may not be posted.
      this.#sharedBytes = 0;
    }
  }

  #deliver(message: Uint8Array<ArrayBuffer>, block: Block | undefined): void {
    const room = this.#room;
    if (block && room?.hasFreeSlot) {
      room.publish(this.#sent, block, message.length);
      if (claimWaiter(room.words, RECEIVER_WAITS)) this.#link.post({ kind: 'published' });
    } else {
      const { buffer } = block ? copyOf(message) : message;
      block?.release();
      this.#link.post({ kind: 'copy', sequence: this.#sent, buffer });
    }
    this.#sent = (this.#sent + 1) | 0;
  }

  /** Resolves when the untaken batches before the one just sent are within the window. */
  #admit(byteLength: number): Promise<void> {
    const sizes = this.#sizes;
    const { batches, bytes } = this.#window;
    while (sizes.length - this.#oldest >= batches || this.#windowBytes >= bytes)
      this.#windowBytes -= sizes[this.#oldest++];
    const taken = (this.#sent - 1 - (sizes.length - this.#oldest)) | 0;
    sizes.push(byteLength);
    this.#windowBytes += byteLength;
    if (this.#oldest > 1024 && this.#oldest * 2 > sizes.length) {
      this.#sizes = sizes.slice(this.#oldest);
      this.#oldest = 0;
    }
    if (this.#waiters.length === 0 && this.#hasTaken(taken)) return SENT;
    return new Promise((resolve, reject) => this.#waiters.push({ taken, resolve, reject }));
  }

  /** If not, the receiver is asked for a note when it next takes one. */
  #hasTaken(count: number): boolean {
    const reached = (): boolean => {
      const words = this.#room?.words;
      if (words && ((Atomics.load(words, TAKEN) - this.#taken) | 0) > 0) this.#taken = Atomics.load(words, TAKEN);
      return ((this.#taken - count) | 0) >= 0;
    };
    if (((this.#taken - count) | 0) >= 0 || reached()) return true;
    if (this.#room) Atomics.store(this.#room.words, SENDER_WAITS, 1);
    // It may have taken one between the look and the flag.
    return reached();
  }
}
