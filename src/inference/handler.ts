// Serves the routes of the Open Inference Protocol, and gives each failure its status.
import { describeValue, type ErrorCode, fail, quote, TensorwireError, within } from '../errors.js';
import { refuseUnknownOptions } from '../options.js';
import { isPlainObject } from '../tensor/batch-input.js';
import { parseHeaderLength } from './decode.js';
import { writeResponse } from './encode.js';
import { type InferenceModel, Model } from './model.js';
import { LENGTH_HEADER } from './protocol.js';
import { checkMaxBytes, discardBody, receiveRequest } from './receive.js';

export interface InferenceHandlerOptions {
  /** The longest body of a request, before and after it is inflated. The default is 64 MiB. */
  maxBytes?: number;
  /** Is told of each error that is answered with 500. The default prints it. */
  onError?: (error: unknown, request: Request) => void;
}

/** Any prefix may come first, so that the handler can be mounted under a path. */
const ROUTE = /\/v2(?:\/health\/(live|ready)|\/models\/([^/]+)(?:\/versions\/([^/]+))?(?:\/(infer|ready))?)?\/?$/;
/** The version is the protocol's. */
const SERVER_METADATA = { name: 'tensorwire', version: '2', extensions: ['binary_tensor_data'] };

type Statuses = Partial<Record<ErrorCode, number>>;

/** For each step of a call, the errors that are the caller's. */
const RECEIVING: Statuses = { BAD_DATA: 400, LIMIT_EXCEEDED: 413, UNSUPPORTED: 415 };
const READING: Statuses = { BAD_DATA: 400, TRUNCATED: 400, LIMIT_EXCEEDED: 400, UNSUPPORTED: 400 };
const RUNNING: Statuses = { BAD_DATA: 400, NOT_FOUND: 400 };
const WRITING: Statuses = { NOT_FOUND: 400, UNSUPPORTED: 400 };

function answer(value: object, status = 200, headers?: Record<string, string>): Response {
  return new Response(JSON.stringify(value), { status, headers: { 'Content-Type': 'application/json', ...headers } });
}

const refusal = (status: number, error: string): Response => answer({ error }, status);

/** A step of a path as text. One with a broken escape stays as it is, and so names nothing. */
function unescaped(step: string): string {
  try {
    return decodeURIComponent(step);
  } catch {
    return step;
  }
}

async function infer(model: Model, version: string, request: Request, maxBytes: number): Promise<Response> {
  let statuses = RECEIVING;
  try {
    const headerLength = parseHeaderLength(request.headers.get(LENGTH_HEADER));
    const received = await receiveRequest(request, maxBytes, headerLength);
    statuses = READING;
    const inputs = model.read(received, headerLength);
    statuses = RUNNING;
    const reply = await model.run(inputs, request, version);
    statuses = {};
    const entries = model.check(reply);
    statuses = WRITING;
    const options = { ...reply.options, model: model.metadata.name, version, request: inputs };
    const { body, headers } = writeResponse(entries, options);
    return new Response(body, { headers });
  } catch (error) {
    const status = error instanceof TensorwireError && statuses[error.code];
    if (status) return refusal(status, error.message);
    throw error;
  }
}

function route(models: ReadonlyMap<string, Model>, request: Request, maxBytes: number): Response | Promise<Response> {
  const { pathname } = new URL(request.url);
  const match = ROUTE.exec(pathname);
  if (!match) return refusal(404, `${quote(pathname)} is no route of the Open Inference Protocol`);
  const [, health, name, askedVersion, action] = match.map((step) => step && unescaped(step));
  const methods = action === 'infer' ? ['POST'] : ['GET', 'HEAD'];
  if (!methods.includes(request.method)) {
    return answer({ error: `this route takes ${methods[0]}` }, 405, { Allow: methods.join(', ') });
  }
  if (!name) return answer(health ? { [health]: true } : SERVER_METADATA);
  const model = models.get(name);
  if (!model) return refusal(404, `no model is named ${quote(name)}`);
  const { versions } = model.metadata;
  const version = askedVersion ?? versions.at(-1);
  if (!versions.includes(version)) return refusal(404, `the model ${quote(name)} has no version ${quote(version)}`);
  if (action === 'infer') return infer(model, version, request, maxBytes);
  return answer(action ? { name, ready: true } : model.metadata);
}

/**
 * Serves models by the Open Inference Protocol: infer, metadata and health. The result takes a Request and gives a
 * Response, as `Deno.serve`, `Bun.serve` and a Cloudflare Worker's `fetch` expect.
 *
 * @example
 * const handler = inferenceHandler({ half: { infer: (inputs) => ({ y: cast(inputs.tensor('x'), 'float16') }) } });
 */
export function inferenceHandler(
  models: Readonly<Record<string, InferenceModel>>,
  options?: InferenceHandlerOptions,
): (request: Request) => Promise<Response> {
  const checked = refuseUnknownOptions('inferenceHandler', options, ['maxBytes', 'onError']);
  const maxBytes = checkMaxBytes(checked.maxBytes ?? 2 ** 26);
  const onError = checked.onError ?? ((error: unknown) => console.error(error));
  if (typeof onError !== 'function')
    fail('INVALID_ARGUMENT', `onError must be a function; got ${describeValue(onError)}`);
  if (typeof models !== 'object' || models === null || !isPlainObject(models)) {
    fail('INVALID_ARGUMENT', `expected a record from names to models; got ${describeValue(models)}`);
  }
  const byName = new Map<string, Model>();
  for (const [name, model] of Object.entries(models)) {
    within(`the model ${quote(name)}`, () => byName.set(name, new Model(name, model)));
  }
  return async (request) => {
    if (typeof request?.headers?.get !== 'function') {
      fail('INVALID_ARGUMENT', `the handler takes a Request of the Fetch API; got ${describeValue(request)}`);
    }
    try {
      const response = await route(byName, request, maxBytes);
      await discardBody(request);
      return response;
    } catch (error) {
      // A model that stops because its caller is gone has not failed.
      if (!request.signal.aborted || error !== request.signal.reason) onError(error, request);
      const { message } = Object(error) as { message?: unknown };
      return refusal(500, typeof message === 'string' ? message : describeValue(error));
    }
  };
}
