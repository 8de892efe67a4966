// What the HTTP and S3 stores share: retries, timeouts, a bound on requests in flight, and errors without secrets.
import { orAbort } from '../codec/puller.js';
import { fail, quote, TensorwireError, wholeNumber } from '../errors.js';
import { onAbort, pause, Slots } from './tasks.js';

export interface RemoteOptions {
  /** Further tries after a 408, 429, 5xx, timeout or dropped connection. The default is 4. */
  retries?: number;
  /** The wait before the first retry, which then doubles, with jitter. The default is 200. */
  retryDelayMs?: number;
  /** How long a server may stay silent. An upload is given as long for each MiB. The default is 30,000. */
  timeoutMs?: number;
  /** Requests in flight at once. The default is 8. */
  concurrency?: number;
  /** Used in place of the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

export interface RemoteRequest {
  method: 'GET' | 'HEAD' | 'PUT' | 'POST' | 'DELETE';
  url: URL;
  headers?: Record<string, string>;
  /** Never shared and never reused: fetch may hold it after the request has ended. */
  body?: Uint8Array<ArrayBuffer>;
  signal?: AbortSignal;
}

export interface Reply {
  readonly status: number;
  readonly headers: Headers;
  /** The next piece of the body, or undefined at its end. */
  next(): Promise<Uint8Array | undefined>;
}

/** How one kind of server is spoken to. */
export interface Protocol {
  /** The headers and settings of one try. */
  prepare(request: RemoteRequest): Promise<RequestInit>;
  /** The server's own word for a failure, if it has one. */
  errorName?(reply: Reply): Promise<string | undefined>;
}

/** A failure that another try may cure. It never leaves this module. */
export class RetryableFailure extends Error {
  readonly waitMs: number;

  constructor(message: string, waitMs = 0) {
    super(message);
    this.waitMs = waitMs;
  }
}

const LONGEST_WAIT_MS = 30_000;
/** Past this, timers fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const PASSING_ERRORS = ['RequestTimeout', 'ConditionalRequestConflict', 'OperationAborted'];

/** A URL for messages: without its query, which may hold a token. */
export const describeUrl = (url: URL): string => quote(url.origin + url.pathname);

/** An http(s) URL, relative to the page where there is one. The text may hold a secret, so errors leave it out. */
export function parseUrl(text: string | URL, expected: string): URL {
  try {
    const url = new URL(text, globalThis.location?.href);
    if (url.protocol === 'http:' || url.protocol === 'https:') return url;
  } catch {}
  return fail('INVALID_ARGUMENT', `expected ${expected}`);
}

/** `name` inside the folder that `folder` names. The query stays, since it may be what grants access. */
export function urlInside(folder: URL, name: string): URL {
  const url = new URL(folder);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/${encodeURIComponent(name)}`;
  return url;
}

/** Runtimes put URLs and header values in their errors, so only a code such as ECONNRESET is passed on. */
function connectionSetback(error: unknown): RetryableFailure {
  const { code, cause } = Object(error) as { code?: unknown; cause?: { code?: unknown } };
  const word = cause?.code ?? code;
  const detail = typeof word === 'string' && /^\w{1,40}$/.test(word) ? ` (${word})` : '';
  return new RetryableFailure(
    `the connection failed${detail}${'origin' in globalThis ? ', or CORS forbids the request' : ''}`,
  );
}

function retryAfterMs(headers: Headers): number {
  const value = headers.get('retry-after') ?? '';
  return (/^\d+$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now()) || 0;
}

/** A cached `.meta` must not meet fresh chunks. Older edge runtimes throw on the `cache` setting. */
function uncached(): RequestInit {
  try {
    return { cache: new Request('http://localhost/', { cache: 'no-store' }).cache };
  } catch {
    return {};
  }
}

export class Remote {
  readonly #protocol: Protocol;
  readonly #fetch: RemoteOptions['fetch'];
  readonly #retries: number;
  readonly #retryDelayMs: number;
  readonly #timeoutMs: number;
  readonly #slots: Slots;
  readonly #uncached = uncached();

  constructor(protocol: Protocol, options: RemoteOptions) {
    this.#protocol = protocol;
    this.#fetch = options.fetch;
    this.#retries = wholeNumber('retries', options.retries ?? 4);
    this.#retryDelayMs = wholeNumber('retryDelayMs', options.retryDelayMs ?? 200);
    this.#timeoutMs = wholeNumber('timeoutMs', options.timeoutMs ?? 30_000, 1);
    this.#slots = new Slots(wholeNumber('concurrency', options.concurrency ?? 8, 1));
  }

  /** Gives `handle` a reply whose status is 2xx or in `accepted`. A RetryableFailure from `handle` is retried too. */
  async send<T>(request: RemoteRequest, handle: (reply: Reply) => Promise<T>, accepted: number[] = []): Promise<T> {
    const { method, url, signal } = request;
    for (let tries = 1; ; tries++) {
      try {
        return await this.#slots.run(() => this.#tryOnce(request, handle, accepted), signal);
      } catch (error) {
        signal?.throwIfAborted();
        const place = `${method} ${describeUrl(url)}`;
        if (error instanceof TensorwireError) fail(error.code, `${place}: ${error.message}`);
        if (!(error instanceof RetryableFailure)) throw error;
        if (tries > this.#retries) fail('IO', `${place}: ${error.message}${tries > 1 ? `, after ${tries} tries` : ''}`);
        const backoff = this.#retryDelayMs * 2 ** (tries - 1) * (0.5 + Math.random() / 2);
        await pause(Math.min(Math.max(backoff, error.waitMs), LONGEST_WAIT_MS), signal);
      }
    }
  }

  async #tryOnce<T>(request: RemoteRequest, handle: (reply: Reply) => Promise<T>, accepted: number[]): Promise<T> {
    const { method, url, body, signal } = request;
    const init = await this.#protocol.prepare(request);
    const controller = new AbortController();
    const forget = onAbort(signal, () => controller.abort());
    const inTime = async <R>(step: () => Promise<R>, allowedMs: number): Promise<R> => {
      const timer = setTimeout(() => controller.abort(), Math.min(allowedMs, LONGEST_TIMER_MS));
      try {
        return await orAbort(step(), controller.signal);
      } catch (error) {
        throw controller.signal.aborted
          ? new RetryableFailure(`no answer in ${allowedMs} ms`)
          : connectionSetback(error);
      } finally {
        clearTimeout(timer);
      }
    };
    let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
    try {
      const send = this.#fetch ?? fetch;
      const response = await inTime(
        () => send(url.href, { ...this.#uncached, ...init, method, body, signal: controller.signal }),
        this.#timeoutMs * Math.ceil((body?.length || 1) / 2 ** 20),
      );
      reader = response.body?.getReader();
      const next = async () => (await inTime(async () => reader?.read(), this.#timeoutMs))?.value;
      const reply = { status: response.status, headers: response.headers, next };
      return await (response.ok || accepted.includes(reply.status) ? handle(reply) : this.#refuse(reply));
    } finally {
      forget();
      reader?.cancel().catch(() => {});
    }
  }

  async #refuse(reply: Reply): Promise<never> {
    const { status } = reply;
    const name = await this.#protocol.errorName?.(reply);
    const message = `the server answered ${status}${name ? ` ${name}` : ''}`;
    if (status === 408 || status === 429 || (status >= 500 && status !== 501) || PASSING_ERRORS.includes(name ?? '')) {
      throw new RetryableFailure(message, retryAfterMs(reply.headers));
    }
    // S3 also answers 404 for a multipart upload that it has dropped.
    if ((status === 404 && name !== 'NoSuchUpload') || status === 410) fail('NOT_FOUND', message);
    return fail(status === 412 ? 'ALREADY_EXISTS' : 'IO', message);
  }
}
