// What the two ends of requests share: batches with an id and transferred objects, delivered as soon as they come.
import type { Batch } from '../codec/batch.js';
import type { EncodeOptions } from '../codec/encode.js';
import { describeValue, fail, TensorwireError } from '../errors.js';
import type { BatchInput } from '../tensor/types.js';
import { Endpoint, type EndpointEvents, nextTask } from './endpoint.js';
import { HAS_TRANSFER, ID_MASK, type Role } from './messages.js';
import { copyInput } from './outbox.js';
import type { ChannelPort } from './port.js';
import { errorText } from './posted-error.js';

/** How long to watch shared memory for a batch that is due, before waiting for a message. */
const SPIN_MS = 0.1;
/** Each spin that fails doubles the number that are skipped, up to this, so that slow work wastes next to nothing. */
const MAX_SKIPPED_SPINS = 255;
/** Batches come without events, so after this long the thread's timers, aborts and page get a turn. */
const MAX_TURN_MS = 8;

/** The list of a batch that has nothing transferred beside it. */
export const NO_TRANSFER: readonly object[] = /* @__PURE__ */ Object.freeze([]);
const NOW = /* @__PURE__ */ Promise.resolve();

export interface RequestEvents extends EndpointEvents {
  batch(id: number, batch: Batch, transfer: readonly object[]): void;
  /** The batch failed its checks, or what was transferred beside it did not arrive. */
  unreadable(id: number, error: unknown): void;
}

/** Checks the `transfer` option. */
export function checkTransfer(transfer: readonly object[] | undefined): readonly object[] {
  if (transfer === undefined || Array.isArray(transfer)) return transfer ?? NO_TRANSFER;
  return fail('INVALID_ARGUMENT', `transfer must be an array; got ${describeValue(transfer)}`);
}

/** Our error for objects that the runtime would not transfer. */
export function transferError(cause: unknown): TensorwireError {
  const advice = 'transfer takes ArrayBuffers, ports, ImageBitmaps and their like, each once';
  return new TensorwireError('INVALID_ARGUMENT', `${advice}; got ${errorText(cause)}`, { cause });
}

/** Frees a batch that nobody will read. An ImageBitmap, a VideoFrame or a port holds on until it is closed. */
export function discard(batch: Batch | undefined, transfer: readonly object[]): void {
  batch?.release();
  for (const object of transfer) (object as { close?(): void }).close?.();
}

/** One end of the requests on a port. */
export class RequestEndpoint {
  readonly endpoint: Endpoint;
  readonly #events: RequestEvents;
  #isPollDue = false;
  /** This end has just sent a batch, which the other's next may follow closely. */
  #expectsBatch = false;
  #skippedAfterFailure = 0;
  #spinsToSkip = 0;
  #turnStart = 0;
  #isDelivering = false;
  /** When the work that the last batch set off was done. */
  #lastBusy = 0;

  constructor(port: ChannelPort, role: Role, sharedBytes: number, events: RequestEvents, isStandby = false) {
    this.#events = events;
    const message: EndpointEvents['message'] = (posted) => {
      events.message(posted);
      this.#pollSoon();
    };
    this.endpoint = new Endpoint(port, role, sharedBytes, { ...events, message }, isStandby);
  }

  /** Copies the input and sends it. If it throws, nothing was sent. */
  send(id: number, input: BatchInput, options: EncodeOptions | undefined, transfer: readonly object[]): void {
    const { outbox, connection } = this.endpoint;
    const batch = copyInput(outbox, input, options);
    if (transfer.length > 0) {
      try {
        connection.post({ kind: 'transfer', sequence: outbox.sent, objects: [...transfer] });
      } catch (cause) {
        batch.release();
        throw transferError(cause);
      }
      // If the objects cannot be rebuilt over there, their whole message is lost, and this one shows it.
      connection.post({ kind: 'transferSent', sequence: outbox.sent });
    }
    outbox.send(batch, transfer.length > 0 ? id | HAS_TRANSFER : id);
    this.#expectsBatch = true;
    this.#pollSoon();
  }

  /** Delivers at once every batch that has come. */
  drain(): void {
    while (this.endpoint.inbox.hasNext()) this.#deliver();
  }

  #pollSoon(): void {
    if (this.#isPollDue) return;
    this.#isPollDue = true;
    NOW.then(this.#poll);
  }

  /** Delivers one batch, and then lets the promises that it settled run before the next. */
  readonly #poll = (): void => {
    const { inbox, ending } = this.endpoint;
    this.#isPollDue = false;
    if (ending) return;
    const now = Date.now();
    if (this.#isDelivering) this.#lastBusy = now;
    this.#isDelivering = false;
    if (this.#expectsBatch) this.#spin();
    if (!inbox.hasNext()) return;
    // A message is no sign that timers have run, since Node hands over a port's backlog in one go. A pause is.
    if (now - this.#lastBusy > MAX_TURN_MS) this.#turnStart = now;
    if (now - this.#turnStart > MAX_TURN_MS) {
      this.#isPollDue = true;
      nextTask(this.#startTurn);
      return;
    }
    this.#deliver();
    this.#isDelivering = true;
    this.#pollSoon();
  };

  readonly #startTurn = (): void => {
    this.#turnStart = Date.now();
    this.#poll();
  };

  #spin(): void {
    this.#expectsBatch = false;
    if (this.#spinsToSkip > 0) this.#spinsToSkip--;
    else if (this.endpoint.inbox.spin(SPIN_MS)) this.#skippedAfterFailure = 0;
    else {
      this.#spinsToSkip = this.#skippedAfterFailure;
      this.#skippedAfterFailure = Math.min(2 * this.#skippedAfterFailure + 1, MAX_SKIPPED_SPINS);
    }
  }

  #deliver(): void {
    const { inbox } = this.endpoint;
    let batch: Batch | undefined;
    let error: unknown;
    try {
      batch = inbox.take();
    } catch (thrown) {
      error = thrown;
    }
    const id = inbox.tag & ID_MASK;
    const transfer = inbox.tag & HAS_TRANSFER ? inbox.takeTransfer() : NO_TRANSFER;
    if (batch && transfer) this.#events.batch(id, batch, transfer);
    else {
      discard(batch, transfer ?? NO_TRANSFER);
      const lost = 'what was transferred cannot be rebuilt at the other end of this port';
      this.#events.unreadable(id, error ?? new TensorwireError('UNSUPPORTED', lost));
    }
  }
}
