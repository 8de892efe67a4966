import type { Batch } from '../codec/batch.js';
import { describeValue, fail } from '../errors.js';
import { refuseUnknownOptions } from '../options.js';
import type { BatchInput, BatchOf, Json, JsonOf } from '../tensor/types.js';
import { checkEndOptions, type Ending } from './endpoint.js';
import { ID_MASK } from './messages.js';
import type { ChannelPort } from './port.js';
import { packError, unpackError } from './posted-error.js';
import { checkTransfer, discard, NO_TRANSFER, RequestEndpoint, type RequestEvents } from './request-endpoint.js';

export interface ServeOptions {
  /** The shared memory for replies: 128 MiB, touched only as it is used. With 0 every reply is copied. */
  sharedBytes?: number;
  /** Stops serving. Requests that have no reply yet fail with CLOSED, whose cause is the signal's reason. */
  signal?: AbortSignal;
}

export interface ReplyOptions<M = Json> {
  meta?: Json | (M & JsonOf<M>);
  /** Compresses the reply, which saves memory and costs time. */
  compress?: boolean;
  /** Objects to move to the caller, who finds them in the reply's `transfer`. */
  transfer?: readonly object[];
}

declare const replyBrand: unique symbol;

/** A reply with `meta` or `transfer`, for a handler to return. Only the context's `reply` makes one. */
export interface Reply {
  readonly [replyBrand]: true;
}

export interface RequestContext {
  /** Aborts when the caller aborts the request, closes or is gone. */
  readonly signal: AbortSignal;
  /** The objects that the caller transferred, in order. */
  readonly transfer: readonly object[];
  /** Adds `meta` or `transfer` to a reply. Return what it gives. */
  reply<T extends BatchOf<T>, M = Json>(input: T, options?: ReplyOptions<M>): Reply;
}

/** Answers one request. The batch is released once the reply is written, so copy any part of it that you keep. */
export type RequestHandler<T = BatchInput> = (batch: Batch, context: RequestContext) => T | Reply | Promise<T | Reply>;

export interface Server {
  /** Stops serving. Requests that have no reply yet fail with CLOSED. */
  close(): void;
}

const REPLY_OPTIONS = ['meta', 'compress', 'transfer'] as const;

class HandlerReply implements Reply {
  declare readonly [replyBrand]: true;
  readonly input: BatchInput;
  readonly meta: Json | undefined;
  readonly compress: boolean | undefined;
  readonly transfer: readonly object[];

  constructor(input: BatchInput, options: ReplyOptions | undefined) {
    const { meta, compress, transfer } = refuseUnknownOptions('reply', options, REPLY_OPTIONS);
    this.input = input;
    this.meta = meta;
    this.compress = compress;
    this.transfer = checkTransfer(transfer);
  }
}

const reply = (input: BatchInput, options?: ReplyOptions): Reply => new HandlerReply(input, options);

class HandlerContext implements RequestContext {
  readonly transfer: readonly object[];
  readonly reply = reply as RequestContext['reply'];
  #controller: AbortController | undefined;

  constructor(transfer: readonly object[]) {
    this.transfer = transfer;
  }

  static controllerOf(context: HandlerContext): AbortController {
    context.#controller ??= new AbortController();
    return context.#controller;
  }

  /** It is made only for a handler that asks, since a signal costs as much as a small request. */
  get signal(): AbortSignal {
    return HandlerContext.controllerOf(this).signal;
  }
}

/** Serves one client. Each request gets exactly one answer: a reply, or an error, which is also the answer to an abort. */
class Session {
  readonly requests: RequestEndpoint;
  readonly #handler: RequestHandler;
  /** The requests whose handler has returned a promise, and that have no answer yet. */
  readonly #running = new Map<number, HandlerContext>();
  /** Requests that were aborted before their turn. */
  readonly #skipped = new Set<number>();
  #nextId = 0;

  constructor(server: PortServer, isStandby: boolean) {
    this.#handler = server.handler;
    const events: RequestEvents = {
      paired: () => server.sessions.add(new Session(server, true)),
      batch: (id, batch, transfer) => this.#handle(id, batch, transfer),
      unreadable: (id, error) => {
        if (this.#begin(id)) this.#fail(id, error);
      },
      message: (message) => {
        if (message.kind === 'abort') this.#abort(message.id, unpackError(message.reason));
      },
      ended: (ending) => {
        server.sessions.delete(this);
        this.#abortAll(ending);
      },
    };
    this.requests = new RequestEndpoint(server.port, 'server', server.sharedBytes, events, isStandby);
  }

  /** Whether the request is still wanted. */
  #begin(id: number): boolean {
    this.#nextId = (id + 1) & ID_MASK;
    return this.#skipped.size === 0 || !this.#skipped.delete(id);
  }

  #handle(id: number, batch: Batch, transfer: readonly object[]): void {
    if (!this.#begin(id)) {
      discard(batch, transfer);
      return;
    }
    const context = new HandlerContext(transfer);
    const handler = this.#handler;
    try {
      const result = handler(batch, context);
      if (typeof (result as Partial<Promise<unknown>> | undefined)?.then === 'function') {
        this.#await(id, batch, context, result as Promise<BatchInput | Reply>);
        return;
      }
      this.#reply(id, result as BatchInput | Reply);
    } catch (error) {
      this.#fail(id, error);
    }
    batch.release();
  }

  async #await(id: number, batch: Batch, context: HandlerContext, promise: Promise<BatchInput | Reply>): Promise<void> {
    this.#running.set(id, context);
    try {
      const result = await promise;
      if (this.#running.has(id)) this.#reply(id, result);
      else if (result instanceof HandlerReply) discard(undefined, result.transfer);
    } catch (error) {
      if (this.#running.has(id)) this.#fail(id, error);
    }
    this.#running.delete(id);
    batch.release();
  }

  #reply(id: number, result: BatchInput | Reply): void {
    if (result === undefined)
      fail('INVALID_ARGUMENT', 'the handler returned nothing; return the reply, or {} for none');
    if (this.requests.endpoint.ending) return;
    if (result instanceof HandlerReply) this.requests.send(id, result.input, result, result.transfer);
    else this.requests.send(id, result as BatchInput, undefined, NO_TRANSFER);
  }

  #fail(id: number, error: unknown): void {
    const { connection, ending } = this.requests.endpoint;
    if (!ending) connection.post({ kind: 'error', id, error: packError(error) });
  }

  #abort(id: number, reason: unknown): void {
    const context = this.#running.get(id);
    const isWaiting = ((id - this.#nextId) & ID_MASK) < ID_MASK / 2;
    if (!context && !isWaiting) return;
    if (isWaiting) this.#skipped.add(id);
    this.#running.delete(id);
    this.#fail(id, undefined);
    if (context) HandlerContext.controllerOf(context).abort(reason);
  }

  #abortAll({ error }: Ending): void {
    const running = [...this.#running.values()];
    this.#running.clear();
    for (const context of running) HandlerContext.controllerOf(context).abort(error);
  }
}

/** A port's sessions: one for each client, and one that stands by for the next. */
interface PortServer {
  port: ChannelPort;
  handler: RequestHandler;
  sharedBytes: number;
  sessions: Set<Session>;
}

/**
 * Answers the requests that `connect` sends through the port. Handlers that return promises run side by side, and a
 * handler's error rejects only its own request.
 *
 * @example
 * serve(parentPort, (batch) => ({ pixels: cast(batch.tensor('image'), 'float32', { scale: 1 / 255 }) }));
 */
export function serve<T extends BatchOf<T> = BatchInput>(
  port: ChannelPort,
  handler: RequestHandler<T>,
  options?: ServeOptions,
): Server {
  const checked = refuseUnknownOptions('serve', options, ['sharedBytes', 'signal']);
  if (typeof handler !== 'function') fail('INVALID_ARGUMENT', `expected a handler; got ${describeValue(handler)}`);
  const { signal } = checked;
  const sharedBytes = checkEndOptions(checked);
  const server: PortServer = { port, handler: handler as RequestHandler, sharedBytes, sessions: new Set() };
  server.sessions.add(new Session(server, false));
  const abort = (): void => {
    for (const { requests } of server.sessions) requests.endpoint.abort(signal?.reason);
  };
  signal?.addEventListener('abort', abort, { once: true });
  return {
    close() {
      signal?.removeEventListener('abort', abort);
      for (const { requests } of server.sessions) requests.endpoint.close();
    },
  };
}
