import type { Batch } from '../codec/batch.js';
import { poolOf } from '../codec/codec.js';
import type { EncodeOptions } from '../codec/encode.js';
import { checkSignal, fail, TensorwireError, wholeNumber } from '../errors.js';
import { refuseUnknownOptions } from '../options.js';
import type { BatchInput, BatchOf, Json, JsonOf } from '../tensor/types.js';
import { checkEndOptions, type Ending, reportedError } from './endpoint.js';
import { ID_MASK } from './messages.js';
import { copyInput } from './outbox.js';
import { type PendingRequest, PendingRequests, type ReplyBatch } from './pending-requests.js';
import { type ChannelPort, checkPort } from './port.js';
import { packError, unpackError } from './posted-error.js';
import { Queue } from './queue.js';
import { checkTransfer, discard, RequestEndpoint, transferError } from './request-endpoint.js';

export interface ConnectOptions {
  /** The shared memory for the requests to each port: 128 MiB, touched only as it is used. With 0 each is copied. */
  sharedBytes?: number;
  /** How many requests a port may have unanswered, while the rest wait here. 4 in a pool, and any number for one port. */
  maxInFlight?: number;
  /** Closes the client, and rejects its requests with the signal's reason. */
  signal?: AbortSignal;
}

export interface RequestOptions<M = Json> {
  meta?: Json | (M & JsonOf<M>);
  /** Compresses the request, which saves memory and costs time. */
  compress?: boolean;
  /** Rejects the request with the signal's reason, and aborts the handler's signal. */
  signal?: AbortSignal;
  /** Objects to move to the handler, such as an ImageBitmap, a VideoFrame or a port. */
  transfer?: readonly object[];
}

/** Sends requests to one worker, or to a pool of them. */
export interface Client {
  /** Copies the input at once, and resolves to the reply, which is yours to release. */
  request<T extends BatchOf<T>, M = Json>(input: T, options?: RequestOptions<M>): Promise<ReplyBatch>;
  /**
   * Rejects the requests that have no reply yet with CLOSED. Replies stay valid.
   * A Node worker with no other client and nothing else to do then exits; other workers are yours to end.
   */
  close(): void;
}

/** Enough that a worker need not wait for the next, and few enough that a slow one holds up little. */
const POOL_IN_FLIGHT = 4;
const REQUEST_OPTIONS = ['meta', 'compress', 'signal', 'transfer'] as const;

/** One port of the pool. */
interface Member {
  requests: RequestEndpoint;
  isPaired: boolean;
  /** An aborted request stays until the worker has answered, since the worker is busy until then. */
  inFlight: Map<number, PendingRequest>;
  nextId: number;
}

/** A request that waits for a worker, with its own copy of what the caller gave. */
interface Waiting {
  request: PendingRequest;
  batch: Batch;
  transfer: readonly object[];
}

/** Moves the objects out of the caller's hands at once, as posting them would. */
function takeObjects(transfer: readonly object[]): readonly object[] {
  try {
    return transfer.length > 0 ? structuredClone(transfer, { transfer: transfer as never }) : transfer;
  } catch (cause) {
    throw transferError(cause);
  }
}

class PoolClient {
  readonly #members = new Set<Member>();
  readonly #pending = new PendingRequests();
  readonly #waiting = new Queue<Waiting>();
  readonly #maxInFlight: number;
  readonly #signal: AbortSignal | undefined;
  /** Set once the client is closed, or its last worker is gone. */
  #ending: Ending | undefined;

  constructor(ports: readonly ChannelPort[], options: ConnectOptions) {
    const { maxInFlight = ports.length > 1 ? POOL_IN_FLIGHT : Number.MAX_SAFE_INTEGER, signal } = options;
    this.#maxInFlight = wholeNumber('maxInFlight', maxInFlight, 1);
    const sharedBytes = checkEndOptions(options);
    for (const port of ports) this.#addMember(port, sharedBytes);
    this.#signal = signal;
    signal?.addEventListener('abort', this.#abort);
  }

  readonly request = (input: BatchInput, options?: RequestOptions): Promise<ReplyBatch> =>
    new Promise((resolve, reject) => {
      const { meta, compress, signal, transfer } = refuseUnknownOptions('request', options, REQUEST_OPTIONS);
      const objects = checkTransfer(transfer);
      checkSignal(signal)?.throwIfAborted();
      if (this.#ending) throw reportedError(this.#ending);
      const request: PendingRequest = { resolve, reject, signal, isSettled: false, cancel: undefined };
      const member = this.#waiting.length === 0 ? this.#leastBusy(1) : undefined;
      if (member) this.#send(member, request, input, { meta, compress }, objects);
      else this.#wait(request, copyInput(poolOf(undefined), input, { meta, compress }), objects);
      this.#pending.watch(request);
      this.#dispatch();
    });

  readonly close = (): void => {
    this.#end({ error: new TensorwireError('CLOSED', 'the client is closed'), isClean: true, isRemote: false });
  };

  readonly #abort = (): void => this.#end({ error: this.#signal?.reason, isClean: false, isRemote: false });

  #addMember(port: ChannelPort, sharedBytes: number): void {
    const requests = new RequestEndpoint(port, 'client', sharedBytes, {
      paired: () => {
        member.isPaired = true;
        this.#dispatch();
      },
      batch: (id, batch, transfer) => {
        this.#pending.resolve(member.inFlight.get(id), batch, transfer);
        this.#retire(member, id);
      },
      unreadable: (id, error) => this.#fail(member, id, error),
      message: (message) => {
        if (message.kind === 'error') this.#fail(member, message.id, unpackError(message.error));
      },
      ended: (ending) => this.#removeMember(member, ending),
    });
    const member: Member = { requests, isPaired: false, inFlight: new Map(), nextId: 0 };
    this.#members.add(member);
  }

  #removeMember(member: Member, ending: Ending): void {
    this.#members.delete(member);
    if (ending.isRemote) member.requests.drain();
    for (const request of member.inFlight.values()) this.#rejectBy(request, this.#ending ?? ending);
    member.inFlight.clear();
    if (this.#members.size === 0) this.#end(ending);
    else this.#dispatch();
  }

  /** The worker for the first of `count` requests, if one has room. */
  #leastBusy(count: number): Member | undefined {
    let best: Member | undefined;
    let starting = 0;
    for (const member of this.#members) {
      if (!member.isPaired) starting++;
      else if (!best || member.inFlight.size < best.inFlight.size) best = member;
    }
    const load = best?.inFlight.size ?? this.#maxInFlight;
    // Workers that are still starting are left their share.
    return load < this.#maxInFlight && load * starting < count ? best : undefined;
  }

  #send(
    member: Member,
    request: PendingRequest,
    input: BatchInput,
    options: EncodeOptions | undefined,
    transfer: readonly object[],
  ): void {
    const id = member.nextId;
    member.requests.send(id, input, options, transfer);
    member.nextId = (id + 1) & ID_MASK;
    member.inFlight.set(id, request);
    if (!request.signal) return;
    request.cancel = (reason) =>
      member.requests.endpoint.connection.post({ kind: 'abort', id, reason: packError(reason) });
  }

  #wait(request: PendingRequest, batch: Batch, objects: readonly object[]): void {
    try {
      const transfer = takeObjects(objects);
      request.cancel = () => discard(batch, transfer);
      this.#waiting.push({ request, batch, transfer });
    } catch (error) {
      batch.release();
      throw error;
    }
  }

  /** Hands waiting requests to the workers that have room, oldest first. */
  #dispatch(): void {
    for (let next = this.#waiting.first; next && !this.#ending; next = this.#waiting.first) {
      const { request, batch, transfer } = next;
      const member = this.#leastBusy(this.#waiting.length);
      if (!member && !request.isSettled) return;
      this.#waiting.shift();
      try {
        if (member && !request.isSettled) this.#send(member, request, batch, undefined, transfer);
      } catch (error) {
        this.#pending.reject(request, error);
      }
      batch.release();
    }
  }

  #fail(member: Member, id: number, error: unknown): void {
    this.#pending.reject(member.inFlight.get(id), error);
    this.#retire(member, id);
  }

  #retire(member: Member, id: number): void {
    member.inFlight.delete(id);
    this.#dispatch();
  }

  #rejectBy(request: PendingRequest, ending: Ending): void {
    if (!request.isSettled) this.#pending.reject(request, reportedError(ending));
  }

  #end(ending: Ending): void {
    if (this.#ending) return;
    this.#ending = ending;
    this.#signal?.removeEventListener('abort', this.#abort);
    for (const { requests } of this.#members) {
      if (ending.isClean) requests.endpoint.close();
      else requests.endpoint.abort(ending.error);
    }
    for (let next = this.#waiting.shift(); next; next = this.#waiting.shift()) {
      if (!next.request.isSettled) discard(next.batch, next.transfer);
      this.#rejectBy(next.request, ending);
    }
  }
}

/**
 * Makes a client for the workers that `serve` on these ports. Each request goes to the least busy, and replies come in
 * any order. A worker that dies fails only its own requests.
 *
 * @example
 * const client = connect([new Worker(url), new Worker(url)]);
 * using reply = await client.request({ image }, { signal: AbortSignal.timeout(1000) });
 */
export function connect(portOrPorts: ChannelPort | readonly ChannelPort[], options?: ConnectOptions): Client {
  const ports: readonly ChannelPort[] = Array.isArray(portOrPorts) ? portOrPorts : [portOrPorts];
  if (ports.length === 0) fail('INVALID_ARGUMENT', 'connect needs at least one port');
  for (const port of ports) checkPort(port);
  const checked = refuseUnknownOptions('connect', options, ['sharedBytes', 'maxInFlight', 'signal']);
  return new PoolClient(ports, checked) as Client;
}
