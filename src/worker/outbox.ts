import { copyOf } from '../bytes.js';
import { isBatch, MessageBatch } from '../codec/batch.js';
import { copyMessage } from '../codec/decode.js';
import { type EncodeOptions, encodeInto } from '../codec/encode.js';
import { partsOf } from '../codec/parts.js';
import { messageOf } from '../codec/record.js';
import type { Block } from '../kernel/arena.js';
import type { Allocator } from '../kernel/pool.js';
import type { BatchInput } from '../tensor/types.js';
import type { Connection } from './connection.js';
import { claimWaiter, RECEIVER_WAITS } from './rings.js';
import { SharedAllocator } from './shared-allocator.js';

/** Writes the input as a new message. A Batch that the options do not change is copied as it is. */
export function copyInput(allocator: Allocator, input: BatchInput, options: EncodeOptions | undefined): MessageBatch {
  if (!isBatch(input) || options?.meta !== undefined || options?.checksum) return encodeInto(allocator, input, options);
  return copyMessage(allocator, partsOf(messageOf(input, options?.compress)));
}

/** The sending half of an end: it puts batches in shared memory where it can, and posts copies where it cannot. */
export class Outbox implements Allocator {
  readonly #connection: Connection;
  /** 0 once sharing has proved impossible. */
  #sharedBytes: number;
  #shared: SharedAllocator | undefined;
  #sent = 0;

  constructor(connection: Connection, sharedBytes: number) {
    this.#connection = connection;
    this.#sharedBytes = typeof SharedArrayBuffer === 'function' ? sharedBytes : 0;
  }

  /** How many batches were sent, modulo 2^32. It is the next one's sequence number. */
  get sent(): number {
    return this.#sent;
  }

  get sharedWords(): Int32Array | undefined {
    return this.#shared?.words;
  }

  take(byteLength: number): Block | undefined {
    if (!this.#shared && this.#sharedBytes > 0) this.#startSharing();
    return this.#shared?.take(byteLength);
  }

  /** Hands over a batch that was made with this allocator, which releases it here. Returns its size in bytes. */
  send(batch: MessageBatch, tag = 0): number {
    const message = batch.bytes;
    // Read first: a transfer leaves the view empty.
    const byteLength = message.length;
    const block = MessageBatch.takeOver(batch) as Block | undefined;
    const shared = this.#shared;
    if (block && shared?.hasFreeSlot) {
      shared.publish(this.#sent, block, byteLength, tag);
      if (claimWaiter(shared.words, RECEIVER_WAITS)) this.#connection.post({ kind: 'published' });
    } else {
      const { buffer } = block ? copyOf(message) : message;
      block?.release();
      this.#connection.post({ kind: 'copy', sequence: this.#sent, buffer, tag });
    }
    this.#sent = (this.#sent + 1) | 0;
    return byteLength;
  }

  /** Posts a copy of every batch so far, for a receiver that could not be given the memory. */
  stopSharing(): void {
    const shared = this.#shared;
    this.#shared = undefined;
    this.#sharedBytes = 0;
    for (const copy of shared?.copies() ?? []) this.#connection.post(copy);
  }

  /** The memory is made at the first batch, so that an end that only receives costs none. */
  #startSharing(): void {
    try {
      this.#shared = new SharedAllocator(this.#sharedBytes);
      this.#connection.post({ kind: 'memory', buffer: this.#shared.buffer });
    } catch {
      // No memory is left, or there are no kernels for it.
      this.#sharedBytes = 0;
    }
  }
}
