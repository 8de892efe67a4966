// Calls a server of the Open Inference Protocol over HTTP.
import { checkSignal, describeValue, type ErrorCode, fail } from '../errors.js';
import { httpRemote } from '../io/http.js';
import { parseUrl, type RemoteRequest, type Reply, readAnswer, urlInside } from '../io/remote.js';
import { askedWaitMs, RetryableFailure } from '../io/retry.js';
import { onAbort } from '../io/tasks.js';
import { LIMITS } from '../limits.js';
import { refuseUnknownOptions } from '../options.js';
import { decodeInferResponse, parseHeaderLength } from './decode.js';
import { checkBinary, type EncodeInferRequestOptions, encodeInferRequest, REQUEST_OPTIONS } from './encode.js';
import type { InferInputOf } from './entries.js';
import type { InferResponse } from './message.js';
import { type ModelMetadata, parseMetadata } from './metadata.js';
import { LENGTH_HEADER } from './protocol.js';
import { checkMaxBytes, receive } from './receive.js';

export interface InferenceClientOptions {
  /** Sent with every request to the URL's origin, such as Authorization. */
  headers?: Record<string, string>;
  /** Used in place of the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
  /** Aborts every call of this client. */
  signal?: AbortSignal;
  /** `false` sends JSON and asks for JSON, for a server without the binary extension. */
  binary?: boolean;
  /** Further tries after a 408, 429, 502, 503, 504, timeout or dropped connection. The default is 0. */
  retries?: number;
  /** The wait before the first retry, which then doubles, with jitter. The default is 200. */
  retryDelayMs?: number;
  /** How long the server may stay silent. An upload is given as long for each MiB. The default is 300,000. */
  timeoutMs?: number;
  /** The longest response that is read. The default is just under 2 GiB. */
  maxBytes?: number;
}

export interface CallOptions {
  /** The model's version. By default the server chooses. */
  version?: string | number;
  /** Sent beside the client's own, which they override. */
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface InferOptions extends EncodeInferRequestOptions, CallOptions {}

export interface InferenceClient {
  /** Runs a model. A refusal is an error with the server's own text. */
  infer<T extends InferInputOf<T>>(model: string, input: T, options?: InferOptions): Promise<InferResponse>;
  /** The names, datatypes and shapes of a model's inputs and outputs. */
  metadata(model: string, options?: CallOptions): Promise<ModelMetadata>;
  /** Whether the model, or without one the server, says that it is ready. A failed connection is an error. */
  ready(model?: string, options?: CallOptions): Promise<boolean>;
}

const OPTIONS = ['headers', 'fetch', 'signal', 'binary', 'retries', 'retryDelayMs', 'timeoutMs', 'maxBytes'] as const;
const CALL_OPTIONS = ['version', 'headers', 'signal'] as const;
const INFER_OPTIONS = /* @__PURE__ */ (() => [...REQUEST_OPTIONS, ...CALL_OPTIONS])();

/** We word every refusal ourselves, since its body has the reason. */
const REFUSALS = /* @__PURE__ */ Array.from({ length: 200 }, (_, index) => 400 + index);
/** A 500 is the model's own failure, which another try would only repeat. */
const PASSING = [408, 429, 502, 503, 504];
const NOT_READY = [400, 404, 409, 503];
const CODES: Readonly<Record<number, ErrorCode>> = {
  400: 'INVALID_ARGUMENT',
  404: 'NOT_FOUND',
  413: 'LIMIT_EXCEEDED',
  422: 'INVALID_ARGUMENT',
};
const LONGEST_REASON = 2000;

/** The `error` of a JSON body, or else the body itself, as one line that is safe to print. */
function reasonIn(answer: string): string {
  let text = answer;
  try {
    const { error } = JSON.parse(answer);
    if (typeof error === 'string') text = error;
  } catch {
    // Proxies answer in plain text or HTML.
  }
  const line = text.replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ').trim();
  return line.length > LONGEST_REASON ? `${line.slice(0, LONGEST_REASON)}…` : line;
}

async function checkStatus(reply: Reply): Promise<void> {
  const { status, headers } = reply;
  if (status < 400) return;
  const reason = reasonIn(await readAnswer(reply));
  const message = `the server answered ${status}${reason && `: ${reason}`}`;
  if (PASSING.includes(status)) throw new RetryableFailure(message, askedWaitMs(headers));
  fail(CODES[status] ?? 'IO', message);
}

/** A name as one step of a path. Dots alone would lead to another route. */
function pathStep(subject: string, name: unknown): string {
  if (typeof name === 'string' && name.isWellFormed() && !/^\.{0,2}$/.test(name)) return name;
  return fail('INVALID_ARGUMENT', `expected ${subject}; got ${describeValue(name)}`);
}

function modelPath(model: unknown, version: unknown): string[] {
  const path = ['models', pathStep("a model's name", model)];
  if (version === undefined) return path;
  return [...path, 'versions', pathStep('a version', Number.isInteger(version) ? `${version}` : version)];
}

/** Joins sets of headers, of which the later win. A Headers object serves as a set too. */
function joinHeaders(...sets: (Record<string, string> | undefined)[]): Record<string, string> {
  const pairs = sets.flatMap((set) => {
    if (set == null) return [];
    const isIterable = typeof set === 'object' && Symbol.iterator in set;
    const own = isIterable ? [...(set as unknown as Iterable<[string, string]>)] : Object.entries(set);
    if (typeof set === 'object' && own.every((pair) => Array.isArray(pair) && typeof pair[0] === 'string')) return own;
    return fail('INVALID_ARGUMENT', 'headers must be an object from names to values');
  });
  return Object.fromEntries(pairs.map(([name, value]) => [name.toLowerCase(), value]));
}

/**
 * A client for Triton, KServe or any other server of the Open Inference Protocol. `url` is what comes before `/v2`.
 *
 * @example
 * const reply = await inferenceClient('http://localhost:8000').infer('bert', { ids: stack(rows, { pad: 0 }) });
 * const logits = reply.tensor('logits', 'float32');
 */
export function inferenceClient(url: string | URL, options?: InferenceClientOptions): InferenceClient {
  const own = refuseUnknownOptions('inferenceClient', options, OPTIONS);
  const given = parseUrl(url, "the server's http or https URL, such as http://localhost:8000");
  const binary = checkBinary(own.binary);
  const maxBytes = checkMaxBytes(own.maxBytes ?? LIMITS.messageBytes);
  checkSignal(own.signal);
  // A model may keep state, so nothing is sent twice unasked. Servers batch what is in flight, so that is not capped.
  const settings = {
    fetch: own.fetch,
    retries: own.retries ?? 0,
    retryDelayMs: own.retryDelayMs,
    timeoutMs: own.timeoutMs ?? 300_000,
    concurrency: Number.MAX_SAFE_INTEGER,
  };
  // This takes the login out of `base`.
  const base = new URL(given);
  const remote = httpRemote(base, { ...settings, headers: own.headers });

  async function send<T>(
    path: string[],
    call: CallOptions,
    request: Pick<RemoteRequest, 'method' | 'body' | 'headers'>,
    handle: (reply: Reply) => Promise<T>,
  ): Promise<T> {
    // A call's headers become those of a client of its own, so that they too stay at the URL's origin.
    const sender = call.headers
      ? httpRemote(new URL(given), { ...settings, headers: joinHeaders(own.headers, call.headers) })
      : remote;
    const controller = new AbortController();
    const forgets = [own.signal, checkSignal(call.signal)].map((signal) =>
      onAbort(signal, () => controller.abort(signal?.reason)),
    );
    const url = ['v2', ...path].reduce(urlInside, base);
    // Triton would compress its answer if it were allowed to, which takes longer than it saves.
    const headers = joinHeaders(request.headers, { 'accept-encoding': 'identity' });
    try {
      return await sender.send({ ...request, url, headers, signal: controller.signal }, handle, REFUSALS);
    } finally {
      for (const forget of forgets) forget();
    }
  }

  return {
    async infer(model, input, options) {
      const { version, headers, signal, ...rest } = refuseUnknownOptions('infer', options, INFER_OPTIONS);
      const path = [...modelPath(model, version), 'infer'];
      const request = encodeInferRequest(input, { ...rest, binary: rest.binary ?? binary });
      return send(path, { headers, signal }, { method: 'POST', ...request }, async (reply) => {
        await checkStatus(reply);
        const headerLength = parseHeaderLength(reply.headers.get(LENGTH_HEADER));
        return decodeInferResponse(await receive(reply.next, maxBytes, headerLength), { headerLength });
      });
    },

    async metadata(model, options) {
      const call = refuseUnknownOptions('metadata', options, CALL_OPTIONS);
      return send(modelPath(model, call.version), call, { method: 'GET' }, async (reply) => {
        await checkStatus(reply);
        return parseMetadata(await receive(reply.next, maxBytes));
      });
    },

    async ready(model, options) {
      const call = refuseUnknownOptions('ready', options, CALL_OPTIONS);
      const subject = model === undefined && call.version === undefined ? ['health'] : modelPath(model, call.version);
      return send([...subject, 'ready'], call, { method: 'GET' }, async (reply) => {
        if (NOT_READY.includes(reply.status)) return false;
        await checkStatus(reply);
        // A body that is read to its end leaves the connection open for the next call.
        await readAnswer(reply);
        return true;
      });
    },
  };
}
