// What the HTTP and S3 stores share: retries, timeouts, a bound on requests in flight, and errors without secrets.

import { orAbort } from '../codec/puller.js';
import { describeValue, fail, quote, TensorwireError, wholeNumber } from '../errors.js';
import {
  askedWaitMs,
  DEFAULT_RETRIES,
  RetryableFailure,
  type RetryPolicy,
  WRITE_INTERVAL_MS,
  withRetries,
} from './retry.js';
import { onAbort, type Slots, storeSlots } from './tasks.js';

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

/** The names in RemoteOptions. */
export const REMOTE_OPTIONS = ['retries', 'retryDelayMs', 'timeoutMs', 'concurrency', 'fetch'] as const;

export interface RemoteRequest {
  method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  url: URL;
  headers?: Record<string, string>;
  /** Never shared and never reused: fetch may hold it after the request has ended. */
  body?: Uint8Array<ArrayBuffer>;
  signal?: AbortSignal;
}

export interface Reply {
  readonly status: number;
  readonly headers: Headers;
  /** Where redirects led, if there were any. */
  readonly movedTo?: URL;
  /** The server's word for a failure, where the caller accepted the reply by that word. */
  readonly errorName?: string;
  /** The next piece of the body, or undefined at its end. */
  next(): Promise<Uint8Array | undefined>;
}

/** What a server says of a request that it refused. */
export interface Refusal {
  /** Its own word for the failure, such as `AccessDenied`. */
  name?: string;
  /** What the user can do about it. */
  advice?: string;
  /** The request may pass if it is sent again. */
  isPassing?: boolean;
  /** It may pass with renewed credentials. */
  isExpired?: boolean;
}

/** How one kind of server is spoken to. */
export interface Protocol {
  /** The headers and settings of one try. `renew` says that the credentials of the last one had expired. */
  prepare(request: RemoteRequest, renew: boolean): Promise<RequestInit>;
  explain?(reply: Reply): Promise<Refusal>;
  /** Whether each step of a redirect is prepared anew, so that no header reaches an origin that it is not for. */
  preparesRedirects?: boolean;
}

/** Takes a reply whose status is 2xx, or whose status or error name the caller accepts. */
type Handler<T> = (reply: Reply) => Promise<T>;
type Accepted = readonly (number | string)[];
/** Runs one step of a request, which the server may take `allowedMs` over. */
type Timed = <T>(step: () => Promise<T>, allowedMs: number) => Promise<T>;

class ExpiredCredentials extends RetryableFailure {}

/** Past this, timers fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const REDIRECTS = [301, 302, 303, 307, 308];
/** As in the Fetch standard. */
const MOST_REDIRECTS = 20;
/** An answer in words is a few hundred bytes, though S3 may send white space first to keep the line open. */
const LONGEST_ANSWER = 2 ** 16;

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

/** The start of a reply's body, as text. */
export async function readAnswer(reply: Reply): Promise<string> {
  const decoder = new TextDecoder();
  let text = '';
  while (text.length < LONGEST_ANSWER) {
    const piece = await reply.next();
    if (!piece) break;
    text += decoder.decode(piece, { stream: true });
  }
  return text;
}

/** Runtimes put URLs and header values in their errors, so only a code such as ECONNRESET is passed on. */
function connectionFailure(error: unknown): RetryableFailure {
  const { code, cause } = Object(error) as { code?: unknown; cause?: { code?: unknown } };
  const word = cause?.code ?? code;
  const detail = typeof word === 'string' && /^\w{1,40}$/.test(word) ? ` (${word})` : '';
  const cors = 'origin' in globalThis ? ', or CORS forbids the request' : '';
  return new RetryableFailure(`the connection failed${detail}${cors}`);
}

/** A cached `.meta` must not meet fresh chunks. Older edge runtimes throw on the `cache` setting. */
function uncached(): RequestInit {
  try {
    return { cache: new Request('http://localhost/', { cache: 'no-store' }).cache };
  } catch {
    return {};
  }
}

function redirectTarget(location: string, from: URL): URL {
  const url = URL.canParse(location, from) ? new URL(location, from) : undefined;
  return url && /^https?:$/.test(url.protocol) ? url : fail('IO', 'the server redirects to no http or https URL');
}

/** Sends requests to one server. */
export class Remote {
  readonly #protocol: Protocol;
  readonly #fetch: RemoteOptions['fetch'];
  readonly #policy: RetryPolicy;
  readonly #timeoutMs: number;
  readonly #inSlot: Slots['run'];
  readonly #uncached = uncached();

  constructor(protocol: Protocol, options: RemoteOptions) {
    if (options.fetch != null && typeof options.fetch !== 'function') {
      fail('INVALID_ARGUMENT', `fetch must be a function; got ${describeValue(options.fetch)}`);
    }
    this.#protocol = protocol;
    this.#fetch = options.fetch;
    this.#policy = {
      retries: wholeNumber('retries', options.retries ?? DEFAULT_RETRIES.retries),
      retryDelayMs: wholeNumber('retryDelayMs', options.retryDelayMs ?? DEFAULT_RETRIES.retryDelayMs),
    };
    this.#timeoutMs = wholeNumber('timeoutMs', options.timeoutMs ?? 30_000, 1);
    this.#inSlot = storeSlots(wholeNumber('concurrency', options.concurrency ?? 8, 1));
  }

  /** Sends a request, with retries, and gives its reply to `handle`. A RetryableFailure from `handle` is retried too. */
  async send<T>(request: RemoteRequest, handle: Handler<T>, accepted: Accepted = []): Promise<T> {
    const { method, url, signal } = request;
    let hasRenewed = false;
    const attempt = (renew: boolean): Promise<T> =>
      this.#inSlot(() => this.#tryOnce(request, renew, handle, accepted), signal).catch((error) => {
        if (!(error instanceof ExpiredCredentials)) throw error;
        if (hasRenewed) fail('IO', error.message);
        hasRenewed = true;
        return attempt(true);
      });
    return this.retrying(signal, () => attempt(false)).catch((error) => {
      signal?.throwIfAborted();
      if (!(error instanceof TensorwireError)) throw error;
      return fail(error.code, `${method} ${describeUrl(url)}: ${error.message}`);
    });
  }

  /** Runs work of several requests again, by this client's rules, while it throws a RetryableFailure. */
  retrying<T>(signal: AbortSignal | undefined, attempt: () => Promise<T>): Promise<T> {
    return withRetries(this.#policy, signal, attempt);
  }

  async #tryOnce<T>(request: RemoteRequest, renew: boolean, handle: Handler<T>, accepted: Accepted): Promise<T> {
    const controller = new AbortController();
    const forget = onAbort(request.signal, () => controller.abort());
    const timed: Timed = async (step, allowedMs) => {
      const timer = setTimeout(() => controller.abort(), Math.min(allowedMs, LONGEST_TIMER_MS));
      try {
        return await orAbort(step(), controller.signal);
      } catch (error) {
        if (controller.signal.aborted) throw new RetryableFailure(`no answer in ${allowedMs} ms`);
        throw connectionFailure(error);
      } finally {
        clearTimeout(timer);
      }
    };
    let reader: ReadableStreamDefaultReader<Uint8Array> | undefined;
    try {
      const { response, movedTo } = await this.#follow({ ...request, signal: controller.signal }, renew, timed);
      reader = response.body?.getReader();
      const next = async () => (await timed(async () => reader?.read(), this.#timeoutMs))?.value;
      const reply = { status: response.status, headers: response.headers, movedTo, next };
      if (response.ok || accepted.includes(reply.status)) return await handle(reply);
      const refusal = (await this.#protocol.explain?.(reply)) ?? {};
      if (refusal.name && accepted.includes(refusal.name)) return await handle({ ...reply, errorName: refusal.name });
      return refuse(request, reply, refusal);
    } finally {
      forget();
      reader?.cancel().catch(() => {});
    }
  }

  /** Gives the response at the end of any redirects. */
  async #follow(request: RemoteRequest, renew: boolean, timed: Timed): Promise<{ response: Response; movedTo?: URL }> {
    const { method, body, signal } = request;
    const send = this.#fetch ?? fetch;
    const allowedMs = this.#timeoutMs * Math.ceil((body?.length || 1) / 2 ** 20);
    let isByHand = this.#protocol.preparesRedirects;
    let url = request.url;
    for (let count = 0; count <= MOST_REDIRECTS; count++) {
      const prepared = await orAbort(this.#protocol.prepare({ ...request, url }, renew), signal);
      const init: RequestInit = { ...this.#uncached, ...prepared, method, body, signal };
      if (isByHand) init.redirect = 'manual';
      const response = await timed(() => send(url.href, init), allowedMs);
      const location = isByHand && REDIRECTS.includes(response.status) && response.headers.get('location');
      if (location) {
        response.body?.cancel().catch(() => {});
        url = redirectTarget(location, url);
      } else if (isByHand && response.type === 'opaqueredirect') {
        // A browser hides the target, so only it can follow.
        isByHand = false;
      } else if (response.redirected) return { response, movedTo: new URL(response.url) };
      else return { response, movedTo: url === request.url ? undefined : url };
    }
    return fail('IO', `the server redirects more than ${MOST_REDIRECTS} times`);
  }
}

function refuse({ method }: RemoteRequest, { status, headers }: Reply, refusal: Refusal): never {
  const { name, advice } = refusal;
  const message = `the server answered ${status}${name ? ` ${name}` : ''}${advice ? `; ${advice}` : ''}`;
  if (refusal.isExpired) throw new ExpiredCredentials(message);
  if (status === 408 || status === 429 || (status >= 500 && status !== 501) || refusal.isPassing) {
    const leastMs = status === 429 && method !== 'GET' ? WRITE_INTERVAL_MS : 0;
    throw new RetryableFailure(message, Math.max(askedWaitMs(headers), leastMs));
  }
  // S3 also answers 404 for a multipart upload that it has dropped.
  if ((status === 404 && name !== 'NoSuchUpload') || status === 410) fail('NOT_FOUND', message);
  return fail(status === 412 ? 'ALREADY_EXISTS' : 'IO', message);
}
