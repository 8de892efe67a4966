import type { Batch } from '../codec/batch.js';
import { discard } from './request-endpoint.js';

/** The reply to a request. */
export interface ReplyBatch extends Batch {
  /** The objects that the handler transferred, in order. */
  readonly transfer: readonly object[];
}

/** A request whose caller holds a promise. */
export interface PendingRequest {
  readonly resolve: (reply: ReplyBatch) => void;
  readonly reject: (error: unknown) => void;
  readonly signal: AbortSignal | undefined;
  isSettled: boolean;
  /** Withdraws the request from wherever it is, at an abort. */
  cancel: ((reason: unknown) => void) | undefined;
}

/** Settles each request once. A signal gets one listener however many requests share it, since Node warns past ten. */
export class PendingRequests {
  readonly #bySignal = new Map<AbortSignal, { requests: Set<PendingRequest>; abort(): void }>();

  /** Has the request's signal, if any, reject and cancel it. */
  watch(request: PendingRequest): void {
    const { signal } = request;
    if (!signal) return;
    let watched = this.#bySignal.get(signal);
    if (!watched) {
      const requests = new Set<PendingRequest>();
      const abort = (): void => {
        for (const each of requests) {
          this.reject(each, signal.reason);
          each.cancel?.(signal.reason);
        }
      };
      watched = { requests, abort };
      this.#bySignal.set(signal, watched);
      signal.addEventListener('abort', abort);
    }
    watched.requests.add(request);
  }

  /** Gives the reply to its caller, or frees it if the caller has given up. */
  resolve(request: PendingRequest | undefined, batch: Batch, transfer: readonly object[]): void {
    if (!request || !this.#settle(request)) discard(batch, transfer);
    else {
      const reply = batch as Batch & { transfer: readonly object[] };
      reply.transfer = transfer;
      request.resolve(reply);
    }
  }

  reject(request: PendingRequest | undefined, error: unknown): void {
    if (request && this.#settle(request)) request.reject(error);
  }

  /** Whether it was still open. */
  #settle(request: PendingRequest): boolean {
    if (request.isSettled) return false;
    request.isSettled = true;
    const { signal } = request;
    const watched = signal && this.#bySignal.get(signal);
    if (signal && watched?.requests.delete(request) && watched.requests.size === 0) {
      this.#bySignal.delete(signal);
      signal.removeEventListener('abort', watched.abort);
    }
    return true;
  }
}
