import { alignUp } from '../bytes.js';
import type { Batch } from '../codec/batch.js';
import type { AllocateOptions, BatchSpec, EncodeOptions } from '../codec/encode.js';
import { checkSignal, fail, TensorwireError, wholeNumber } from '../errors.js';
import type { BatchInput } from '../tensor/types.js';
import { addBallast } from './ballast.js';
import { Inbox } from './inbox.js';
import { Link, type Note } from './link.js';
import { Outbox } from './outbox.js';
import type { ChannelPort } from './port.js';

export interface ChannelOptions {
  /** The shared memory for what this end sends: 128 MiB, touched only as it is used. With 0 every batch is copied. */
  sharedBytes?: number;
  /** How many untaken batches make `send` wait. By default 256, or fewer where they come to 4 MiB. */
  highWaterMark?: number;
  /** Fails the channel: with the signal's reason at this end, and with CLOSED at the other. */
  signal?: AbortSignal;
}

/** One end of a two-way channel. Iterate it to receive; leaving the loop early closes it. */
export interface Channel extends AsyncIterable<Batch> {
  /**
   * Copies the batch at once, and resolves when the receiver is ready for more. A batch from this channel's `allocate`
   * is not copied but handed over, which releases it here.
   */
  send(input: BatchInput, options?: EncodeOptions): Promise<void>;
  /** A batch to fill in place and then `send`. */
  allocate(spec: BatchSpec, options?: AllocateOptions): Batch;
  /** Ends both directions. The other end still gets what was sent. Received batches stay valid. */
  close(): void;
}

const MIB = 2 ** 20;
/** Addresses in the rings are signed 32-bit numbers. */
const MAX_SHARED_BYTES = 2040 * MIB;
/** Enough to ride out a wake-up, and few enough bytes to stay in the processor's cache. */
const DEFAULT_WINDOW = { batches: 256, bytes: 4 * MIB };
/** Batches come without events, so a receiver that is always behind would starve its timers and its page. */
const MAX_TURN_MS = 16;

const DONE: IteratorReturnResult<undefined> = { done: true, value: undefined };

function nextTask(run: () => void): void {
  // Not a timer, which a hidden page may delay by a second.
  const { port1, port2 } = new MessageChannel();
  port1.onmessage = () => {
    port1.close();
    run();
  };
  port2.postMessage(undefined);
}

interface Reader {
  resolve(result: IteratorResult<Batch>): void;
  reject(error: unknown): void;
}

class PortChannel implements Channel {
  readonly #link: Link;
  readonly #outbox: Outbox;
  readonly #inbox: Inbox;
  readonly #signal: AbortSignal | undefined;
  readonly #readers: Reader[] = [];
  /** Set once the channel has ended. `clean` ends the iteration without the error; `drain` delivers what has come. */
  #end: { error: unknown; clean: boolean; drain: boolean } | undefined;
  #peerSent: number | undefined;
  #turnStart = 0;

  constructor(port: ChannelPort, { sharedBytes = 128 * MIB, highWaterMark, signal }: ChannelOptions) {
    if (wholeNumber('sharedBytes', sharedBytes) > MAX_SHARED_BYTES) {
      fail('INVALID_ARGUMENT', `sharedBytes must be at most ${MAX_SHARED_BYTES}; got ${sharedBytes}`);
    }
    const window =
      highWaterMark === undefined
        ? DEFAULT_WINDOW
        : { batches: wholeNumber('highWaterMark', highWaterMark, 1), bytes: Number.POSITIVE_INFINITY };
    checkSignal(signal)?.throwIfAborted();
    this.#link = new Link(port, {
      note: (note) => this.#receive(note),
      gone: (why, cause) => {
        const error = new TensorwireError('CLOSED', `the other end of the channel is gone: ${why}`, { cause });
        this.#finish(error, { clean: false, drain: true });
      },
    });
    this.#outbox = new Outbox(this.#link, alignUp(sharedBytes, 64), window);
    this.#inbox = new Inbox(this.#link);
    this.#signal = signal;
    signal?.addEventListener('abort', this.#abort);
  }

  readonly send = (input: BatchInput, options?: EncodeOptions): Promise<void> => {
    try {
      if (this.#end) throw this.#end.error;
      return this.#outbox.send(input, options);
    } catch (error) {
      return Promise.reject(error);
    }
  };

  readonly allocate = (spec: BatchSpec, options?: AllocateOptions): Batch => {
    if (this.#end) throw this.#end.error;
    return this.#outbox.allocate(spec, options);
  };

  readonly close = (): void => {
    if (!this.#end) this.#outbox.settle(undefined);
    this.#closeHere(new TensorwireError('CLOSED', 'the channel is closed'), true);
  };

  [Symbol.asyncIterator](): AsyncIterator<Batch> {
    return {
      next: () => this.#next(),
      return: async () => {
        this.close();
        return DONE;
      },
    };
  }

  readonly #abort = (): void => this.#closeHere(this.#signal?.reason, false);

  #closeHere(error: unknown, clean: boolean): void {
    if (this.#end) {
      if (this.#end.drain) this.#end = { error: this.#end.error, clean, drain: false };
      return;
    }
    this.#link.close({ sent: this.#outbox.sent, clean });
    this.#finish(error, { clean, drain: false });
  }

  #finish(error: unknown, how: { clean: boolean; drain: boolean }): void {
    if (this.#end) return;
    this.#end = { error, ...how };
    this.#signal?.removeEventListener('abort', this.#abort);
    this.#outbox.settle(error);
    for (const words of [this.#outbox.sharedWords, this.#inbox.sharedWords]) if (words) addBallast(words);
    this.#serve();
  }

  #receive(note: Note): void {
    if (note.kind === 'memory') this.#inbox.addMemory(note.buffer);
    else if (note.kind === 'noMemory') this.#outbox.stopSharing();
    else if (note.kind === 'copy') this.#inbox.addCopy(note.sequence, note.buffer);
    else if (note.kind === 'taken') this.#outbox.noteTaken(note.count);
    else if (note.kind === 'close') {
      this.#link.stop();
      const { sent, clean } = note.goodbye;
      const error = new TensorwireError('CLOSED', `the other end ${clean ? 'closed' : 'aborted'} the channel`);
      this.#peerSent = sent;
      this.#finish(error, { clean, drain: true });
    }
    this.#serve();
  }

  #take(): Batch | undefined {
    try {
      return this.#inbox.take();
    } catch (error) {
      // A loop that its iterator fails does not call `return`, so the sender would be left waiting.
      this.#closeHere(error, false);
      throw error;
    }
  }

  /** Undefined while there is nothing to say yet. */
  #poll(): IteratorResult<Batch> | undefined {
    const end = this.#end;
    const value = !end || end.drain ? this.#take() : undefined;
    if (value) return { done: false, value };
    if (end && !end.clean) throw end.error;
    if (end?.drain && this.#peerSent !== this.#inbox.taken) {
      fail('TRUNCATED', `the other end closed after ${this.#peerSent} batches, of which ${this.#inbox.taken} arrived`);
    }
    return end && DONE;
  }

  #next(): Promise<IteratorResult<Batch>> {
    if (this.#readers.length === 0) {
      if (Date.now() - this.#turnStart > MAX_TURN_MS && this.#inbox.sharedWords) nextTask(() => this.#serve());
      else {
        try {
          const result = this.#poll();
          if (result) return Promise.resolve(result);
        } catch (error) {
          return Promise.reject(error);
        }
      }
    }
    return new Promise((resolve, reject) => this.#readers.push({ resolve, reject }));
  }

  #serve(): void {
    this.#turnStart = Date.now();
    while (this.#readers.length > 0) {
      try {
        const result = this.#poll();
        if (!result) return;
        this.#readers.shift()?.resolve(result);
      } catch (error) {
        this.#readers.shift()?.reject(error);
      }
    }
  }
}

/** Opens one end of a channel. Call it on both ends of the port, in either order. */
export function openChannel(port: ChannelPort, options: ChannelOptions = {}): Channel {
  return new PortChannel(port, options);
}
