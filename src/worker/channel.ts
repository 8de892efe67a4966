import { type Batch, isBatch, type MessageBatch } from '../codec/batch.js';
import { type AllocateOptions, allocateIn, type BatchSpec, type EncodeOptions } from '../codec/encode.js';
import { fail, wholeNumber } from '../errors.js';
import { warnUnknownOptions } from '../options.js';
import type { BatchInput, BatchOf, Json, WithMeta } from '../tensor/types.js';
import { reportCrash } from './crash.js';
import { checkEndOptions, type Ending, Endpoint, nextTask, reportedError } from './endpoint.js';
import { copyInput } from './outbox.js';
import type { ChannelPort } from './port.js';
import { Queue } from './queue.js';
import { claimWaiter, SENDER_WAITS } from './rings.js';
import { SendWindow } from './send-window.js';

export interface ChannelOptions {
  /** The shared memory for what this end sends: 128 MiB, touched only as it is used. With 0 every batch is copied. */
  sharedBytes?: number;
  /** How many untaken batches make `send` wait. By default 256, or fewer where they come to 4 MiB. */
  highWaterMark?: number;
  /** Fails the channel: with the signal's reason at this end, and at the other with CLOSED, whose cause is that reason. */
  signal?: AbortSignal;
}

/** One end of a two-way channel. Iterate it to receive; leaving the loop early closes it. */
export interface Channel extends AsyncIterable<Batch> {
  /**
   * Copies the batch at once, and resolves when the receiver is ready for more. A batch from this channel's `allocate`
   * is not copied but handed over, which releases it here.
   */
  send<T extends BatchOf<T> = BatchInput, M = Json>(input: T, options?: WithMeta<EncodeOptions, M>): Promise<void>;
  /** A batch to fill in place and then `send`. */
  allocate<M = Json>(spec: BatchSpec, options?: WithMeta<AllocateOptions, M>): Batch;
  /**
   * Ends both directions. The other end still gets what was sent. Received batches stay valid.
   * It throws if a Node worker has crashed and nothing has reported that yet.
   */
  close(): void;
}

/** Enough to ride out a wake-up, and few enough bytes to stay in the processor's cache. */
const WINDOW_BATCHES = 256;
const WINDOW_BYTES = 4 * 2 ** 20;
/** Batches come without events, so a receiver that is always behind would starve its timers and its page. */
const MAX_TURN_MS = 16;

const SEND_OPTIONS = ['meta', 'checksum', 'compress'] as const;
const ALLOCATE_OPTIONS = ['meta', 'zero'] as const;
const DONE: IteratorReturnResult<undefined> = { done: true, value: undefined };

interface Reader {
  resolve(result: IteratorResult<Batch>): void;
  reject(error: unknown): void;
}

class PortChannel implements Channel {
  readonly #endpoint: Endpoint;
  readonly #window: SendWindow;
  readonly #signal: AbortSignal | undefined;
  readonly #readers = new Queue<Reader>();
  readonly #allocated = new WeakSet<object>();
  #turnStart = 0;

  constructor(port: ChannelPort, options: ChannelOptions) {
    const { highWaterMark, signal } = options;
    const batches = highWaterMark === undefined ? WINDOW_BATCHES : wholeNumber('highWaterMark', highWaterMark, 1);
    const bytes = highWaterMark === undefined ? WINDOW_BYTES : Number.POSITIVE_INFINITY;
    this.#endpoint = new Endpoint(port, 'channel', checkEndOptions(options), {
      message: (message) => {
        if (message.kind === 'taken') this.#window.advance(message.count);
        this.#answerReaders();
      },
      ended: (ending) => {
        signal?.removeEventListener('abort', this.#abort);
        this.#window.settle(ending.isClean && !ending.isRemote ? undefined : () => reportedError(ending));
        this.#answerReaders();
      },
    });
    this.#window = new SendWindow(this.#endpoint.outbox, batches, bytes);
    this.#signal = signal;
    signal?.addEventListener('abort', this.#abort);
  }

  readonly send = (input: BatchInput, options?: EncodeOptions): Promise<void> => {
    try {
      const { outbox, ending } = this.#endpoint;
      if (ending) throw reportedError(ending);
      const checked = warnUnknownOptions('channel.send', options, SEND_OPTIONS);
      const own = isBatch(input) && this.#allocated.has(input) ? (input as MessageBatch) : undefined;
      const isReady = own && checked.meta === undefined && !checked.checksum && !checked.compress;
      const byteLength = outbox.send(isReady ? own : copyInput(outbox, input, checked));
      own?.release();
      return this.#window.admit(byteLength);
    } catch (error) {
      return Promise.reject(error);
    }
  };

  readonly allocate = (spec: BatchSpec, options?: AllocateOptions): Batch => {
    const { outbox, ending } = this.#endpoint;
    if (ending) throw reportedError(ending);
    const batch = allocateIn(outbox, spec, warnUnknownOptions('channel.allocate', options, ALLOCATE_OPTIONS));
    this.#allocated.add(batch);
    return batch;
  };

  readonly close = (): void => {
    const { ending } = this.#endpoint;
    this.#endpoint.close();
    if (!ending?.isRemote) return;
    this.#stopReading(ending, true);
    if (reportCrash((ending.error as Error).cause)) throw ending.error;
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

  readonly #abort = (): void => this.#endpoint.abort(this.#signal?.reason);

  /** Gives up on the batches that are left after the other end has ended. */
  #stopReading(ending: Ending, isClean: boolean): void {
    this.#endpoint.ending = { error: ending.error, isClean, isRemote: false };
  }

  #take(): Batch {
    const { inbox, connection, ending } = this.#endpoint;
    try {
      const batch = inbox.take();
      const words = inbox.sharedWords;
      if (!ending && (!words || claimWaiter(words, SENDER_WAITS)))
        connection.post({ kind: 'taken', count: inbox.taken });
      return batch;
    } catch (error) {
      // A loop that its iterator fails does not call `return`, so the sender would be left waiting.
      if (ending) this.#stopReading(ending, false);
      else this.#endpoint.abort(error);
      throw error;
    }
  }

  /** The iterator's next result, or undefined while there is none yet. */
  #poll(): IteratorResult<Batch> | undefined {
    const { inbox, ending } = this.#endpoint;
    if ((!ending || ending.isRemote) && inbox.hasNext()) return { done: false, value: this.#take() };
    if (ending && !ending.isClean) throw reportedError(ending);
    if (ending?.isRemote && ending.peerSent !== inbox.taken) {
      fail('TRUNCATED', `the other end closed after ${ending.peerSent} batches, of which ${inbox.taken} arrived`);
    }
    return ending && DONE;
  }

  #next(): Promise<IteratorResult<Batch>> {
    if (this.#readers.length === 0) {
      const isTurnOver = Date.now() - this.#turnStart > MAX_TURN_MS && this.#endpoint.inbox.sharedWords;
      if (isTurnOver) nextTask(() => this.#answerReaders());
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

  #answerReaders(): void {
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

/**
 * Opens one end of a channel. Call it on both ends of the port, in either order. Channels on one port are paired in
 * the order of their opening, so each hears only from its own other end.
 *
 * @example
 * const channel = openChannel(worker);
 * await channel.send({ samples: new Float32Array(1024) });
 * for await (using batch of channel) console.log(batch.tensor('spectrum').shape);
 */
export function openChannel(port: ChannelPort, options?: ChannelOptions): Channel {
  return new PortChannel(port, warnUnknownOptions('openChannel', options, ['sharedBytes', 'highWaterMark', 'signal']));
}
