// One model of a handler: what its author declares, and the steps from a request's body to the response's.
import { describeValue, fail, quote, within } from '../errors.js';
import { refuseUnknownOptions } from '../options.js';
import { isPlainObject } from '../tensor/batch-input.js';
import { decodeInferRequest } from './decode.js';
import type { MessageOptions } from './encode.js';
import { type Entries, entriesOf, type InferInput, type InferInputOf } from './entries.js';
import { type InferRequest, Message } from './message.js';
import type { ModelMetadata } from './metadata.js';
import { datatypeOf } from './protocol.js';
import { failRaw, type InferRule, Signature } from './signature.js';

export type InferReplyOptions = Omit<MessageOptions, 'id'>;

/** Outputs with parameters, for `infer` to return. */
export interface InferReply {
  readonly outputs: InferInput;
  readonly options: InferReplyOptions;
}

export interface InferContext {
  /** The HTTP request, for its headers. Its body has been read. */
  readonly request: Request;
  /** Aborts when the caller is gone, where the runtime reports that. */
  readonly signal: AbortSignal;
  readonly version: string;
  /** Adds parameters to the outputs. Return what it gives. */
  reply<T extends InferInputOf<T>>(outputs: T, options?: InferReplyOptions): InferReply;
}

export interface InferenceModel {
  /** Gives the outputs. A `BAD_DATA` or `NOT_FOUND` that it throws is answered with 400, and any other error with 500. */
  infer(inputs: InferRequest, context: InferContext): InferInput | InferReply | Promise<InferInput | InferReply>;
  /** The model's metadata. A request that breaks these rules is answered with 400. */
  inputs?: Readonly<Record<string, InferRule>>;
  /** The same, but outputs that break them are answered with 500. */
  outputs?: Readonly<Record<string, InferRule>>;
  /** The last serves requests that name none. The default is `['1']`. */
  versions?: readonly string[];
}

/** Parameters of a requested output that ask for another result than the tensor, by extensions that we lack. */
const EXTENSIONS = ['classification', 'shared_memory_region'];

class Reply implements InferReply {
  readonly outputs: InferInput;
  readonly options: InferReplyOptions;

  constructor(outputs: unknown, options?: InferReplyOptions) {
    this.outputs = outputs as InferInput;
    this.options = refuseUnknownOptions('reply', options, ['parameters', 'tensorParameters']);
  }
}

/** A declared model, checked once, that answers requests. */
export class Model {
  readonly metadata: ModelMetadata;
  readonly #given: InferenceModel;
  readonly #inputs: Signature | undefined;
  readonly #outputs: Signature | undefined;

  constructor(name: string, given: InferenceModel) {
    if (typeof given?.infer !== 'function') fail('INVALID_ARGUMENT', `expected { infer }; got ${describeValue(given)}`);
    // An instance of a class may have fields of its own.
    if (isPlainObject(given))
      refuseUnknownOptions<InferenceModel>('a model', given, ['infer', 'inputs', 'outputs', 'versions']);
    const { inputs, outputs, versions = ['1'] } = given;
    if (!Array.isArray(versions) || versions.length === 0 || versions.some((each) => typeof each !== 'string')) {
      fail('INVALID_ARGUMENT', 'versions must list one string or more');
    }
    this.#given = given;
    this.#inputs = inputs && within('inputs', () => new Signature(inputs));
    this.#outputs = outputs && within('outputs', () => new Signature(outputs));
    this.metadata = {
      name,
      versions: [...versions],
      platform: 'javascript',
      inputs: this.#inputs?.metadata ?? [],
      outputs: this.#outputs?.metadata ?? [],
    };
  }

  /** Decodes and checks a request. Any error is the caller's. */
  read(body: Uint8Array, headerLength: number | undefined): InferRequest {
    const request = headerLength === 0 ? this.#readRaw(body) : decodeInferRequest(body, { headerLength });
    const strings = Array.from(request.strings, ([name, { shape }]) => [name, { dtype: 'bytes', shape }] as const);
    const numbers = Array.from(request.keys(), (name) => [name, request.tensor(name)] as const);
    within('inputs', () => this.#inputs?.check([...numbers, ...strings]));
    for (const { name, parameters } of request.outputs) {
      within('outputs', () => this.#outputs?.checkName(name));
      const extension = EXTENSIONS.find((key) => parameters[key]);
      if (extension) fail('UNSUPPORTED', `the output ${quote(name)} asks for ${extension}, which this server lacks`);
    }
    return request;
  }

  #readRaw(body: Uint8Array): InferRequest {
    const input = this.#inputs?.readRaw(body) ?? failRaw();
    return Object.assign(new Message([input], undefined, { binary_data_output: true }), { outputs: [] });
  }

  /** Calls the author's function. */
  async run(inputs: InferRequest, request: Request, version: string): Promise<InferReply> {
    const reply = (outputs: unknown, options?: InferReplyOptions): InferReply => new Reply(outputs, options);
    const context: InferContext = {
      request,
      version,
      reply,
      // Some servers make a request's signal only when it is asked for.
      get signal() {
        return request.signal;
      },
    };
    const result = await this.#given.infer(inputs, context);
    return result instanceof Reply ? result : new Reply(result);
  }

  /** Checks what the function gave. Any error is the model's. */
  check({ outputs }: InferReply): Entries {
    return within("the model's outputs", () => {
      const entries = entriesOf(outputs);
      for (const { dtype } of entries.values()) datatypeOf(dtype);
      this.#outputs?.check(entries);
      return entries;
    });
  }
}
