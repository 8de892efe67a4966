// Writes a body: its JSON, then the bytes of each binary tensor. Recipes are run straight into their place.
import { alignUp, encodeUtf8, newBytes } from '../bytes.js';
import { describeValue, fail, quote, withContext } from '../errors.js';
import { writeSource } from '../kernel/write.js';
import { checkLimit } from '../limits.js';
import { refuseUnknownOptions } from '../options.js';
import { isPlainObject, namedValues, tensorLabel } from '../tensor/batch-input.js';
import { byteLengthOf } from '../tensor/raw.js';
import { type Entries, entriesOf, type InferInputOf } from './entries.js';
import { numbersText, stringsText } from './json-data.js';
import { type InferRequest, Message } from './message.js';
import { datatypeOf, LENGTH_HEADER, SIZE_KEY } from './protocol.js';
import { stringsByteLength, writeStrings } from './strings.js';

/** The protocol's parameters are single values. */
export type ParameterInput = Readonly<Record<string, string | number | bigint | boolean | undefined>>;

export interface MessageOptions {
  id?: string;
  parameters?: ParameterInput;
  /** Parameters for some of the tensors, by name, such as MLServer's `content_type`. */
  tensorParameters?: Readonly<Record<string, ParameterInput>>;
}

export interface EncodeInferRequestOptions extends MessageOptions {
  /** The outputs to ask for. The default is all. */
  outputs?: readonly (string | { readonly name: string; readonly parameters?: ParameterInput })[];
  /** `false` sends JSON and asks for JSON, for a server without the binary extension. */
  binary?: boolean;
}

export interface EncodeInferResponseOptions extends MessageOptions {
  /** The model's name, for `model_name`. */
  model?: string;
  version?: string;
  /** The request that is answered. It gives the `id`, and says which outputs are sent and in which form. */
  request?: InferRequest;
  /** `false` sends JSON. The default is what `request` asks for, and without one `true`. */
  binary?: boolean;
}

/** A body with its headers, for `fetch` or `new Response`. The body owns its whole buffer. */
export interface InferBody {
  body: Uint8Array<ArrayBuffer>;
  headers: Record<string, string>;
}

export const REQUEST_OPTIONS = ['id', 'parameters', 'tensorParameters', 'outputs', 'binary'] as const;
const RESPONSE_OPTIONS = ['id', 'parameters', 'tensorParameters', 'model', 'version', 'request', 'binary'] as const;
/** Spaces end the JSON at a multiple of this, so that the first tensor is aligned. */
const ALIGNMENT = 8;
const SPACE = 0x20;

function stringText(subject: string, value: unknown): string {
  if (typeof value === 'string' && value.isWellFormed()) return JSON.stringify(value);
  return fail('INVALID_ARGUMENT', `${subject} must be a well-formed string; got ${describeValue(value)}`);
}

/** Checks the `binary` option. */
export function checkBinary(binary: unknown): boolean | undefined {
  if (binary === undefined || typeof binary === 'boolean') return binary;
  return fail('INVALID_ARGUMENT', `binary must be true or false; got ${describeValue(binary)}`);
}

function parameterText([key, value]: [string, unknown]): string {
  const name = stringText('the name of a parameter', key);
  if (typeof value === 'string') return `${name}:${stringText(`the parameter ${quote(key)}`, value)}`;
  if (typeof value === 'boolean' || typeof value === 'bigint' || Number.isFinite(value)) return `${name}:${value}`;
  const expected = 'a string, a finite number or a boolean';
  return fail('INVALID_ARGUMENT', `the parameter ${quote(key)} must be ${expected}; got ${describeValue(value)}`);
}

/** The member `parameters` with a comma before it, or nothing. Ours is left out if it is false, or if `given` has it. */
function parametersMember(given: unknown, ownKey = '', ownValue: number | boolean = false): string {
  const members: string[] = [];
  if (given != null && (typeof given !== 'object' || !isPlainObject(given))) {
    fail('INVALID_ARGUMENT', `parameters must be a plain object; got ${describeValue(given)}`);
  }
  if (ownValue !== false && given?.[ownKey] === undefined) members.push(`"${ownKey}":${ownValue}`);
  if (given) for (const pair of Object.entries(given)) if (pair[1] !== undefined) members.push(parameterText(pair));
  return members.length > 0 ? `,"parameters":{${members.join(',')}}` : '';
}

/** The JSON array that describes the tensors, and the size of each whose bytes follow it. */
interface Plan {
  text: string;
  sizes: Map<string, number>;
}

/** A tensor to send, and how. */
type Form = readonly [name: string, isBinary: boolean];

function planTensors(entries: Entries, forms: readonly Form[], options: MessageOptions): Plan {
  const { names, values } = namedValues(options.tensorParameters ?? {});
  const parametersOf = new Map(names.map((name, place) => [name, values[place] as ParameterInput | undefined]));
  for (const name of names) {
    if (!entries.has(name)) fail('INVALID_ARGUMENT', `tensorParameters names ${quote(name)}, which is no tensor`);
  }
  const sizes = new Map<string, number>();
  let text = '';
  for (const [name, isBinary] of forms) {
    const tensor = entries.get(name) ?? fail('NOT_FOUND', `the model gives no output named ${quote(name)}`);
    const given = parametersOf.get(name);
    try {
      if (given?.[SIZE_KEY] !== undefined) fail('INVALID_ARGUMENT', `${SIZE_KEY} is set for you`);
      const isStrings = tensor.dtype === 'bytes';
      if (isBinary) sizes.set(name, isStrings ? stringsByteLength(tensor.elements) : byteLengthOf(tensor));
      text += `${text && ','}{"name":${stringText('a name', name)},"shape":[${tensor.shape}]`;
      text += `,"datatype":"${datatypeOf(tensor.dtype)}"${parametersMember(given, SIZE_KEY, sizes.get(name))}`;
      text += isBinary ? '}' : `,"data":${isStrings ? stringsText(tensor.elements) : numbersText(tensor)}}`;
    } catch (error) {
      throw withContext(error, tensorLabel(name));
    }
    checkLimit('headerBytes', text.length, 'the length of the JSON');
  }
  return { text: `[${text}]`, sizes };
}

function writeBody(text: string, entries: Entries, { sizes }: Plan): InferBody {
  const json = encodeUtf8(text);
  let at = sizes.size > 0 ? alignUp(json.length, ALIGNMENT) : json.length;
  checkLimit('headerBytes', at, 'the length of the JSON');
  if (sizes.size === 0) return { body: json, headers: { 'Content-Type': 'application/json' } };
  const headers = { 'Content-Type': 'application/octet-stream', [LENGTH_HEADER]: `${at}` };
  let byteLength = at;
  for (const size of sizes.values()) byteLength += size;
  checkLimit('messageBytes', byteLength, 'the length of the body');
  const body = newBytes(byteLength).fill(SPACE, json.length, at);
  body.set(json);
  for (const [name, size] of sizes) {
    const tensor = entries.get(name);
    const target = body.subarray(at, at + size);
    try {
      if (tensor?.dtype === 'bytes') writeStrings(tensor.elements, target);
      else if (tensor) writeSource(tensor, target);
    } catch (error) {
      throw withContext(error, tensorLabel(name));
    }
    at += size;
  }
  return { body, headers };
}

const allAs = (entries: Entries, isBinary: boolean): Form[] => [...entries.keys()].map((name) => [name, isBinary]);

/** A member whose value is a string, with a comma after it, or nothing. */
const stringMember = (key: string, option: string, value: unknown): string =>
  value === undefined ? '' : `"${key}":${stringText(option, value)},`;

/** Each entry says that it is binary, since Triton and KServe ignore the request's own word for a listed output. */
function outputsMember(outputs: EncodeInferRequestOptions['outputs'], isBinary: boolean): string {
  if (!Array.isArray(outputs) || outputs.length === 0) {
    fail('INVALID_ARGUMENT', `outputs must list one name or more, or be left out; got ${describeValue(outputs)}`);
  }
  const members = Array.from(outputs, (output) => {
    const { name, parameters } = refuseUnknownOptions<{ name: unknown; parameters: unknown }>(
      'an output',
      typeof output === 'string' ? { name: output } : output,
      ['name', 'parameters'],
    );
    return `{"name":${stringText("an output's name", name)}${parametersMember(parameters, 'binary_data', isBinary)}}`;
  });
  return `,"outputs":[${members.join(',')}]`;
}

/**
 * Writes a request of the Open Inference Protocol. Tensors go as binary data, and the outputs are asked for likewise.
 *
 * @example
 * const request = encodeInferRequest({ ids: stack(rows, { pad: 0 }), prompt: ['a cat'] }, { outputs: ['logits'] });
 * await fetch('http://localhost:8000/v2/models/bert/infer', { method: 'POST', ...request });
 */
export function encodeInferRequest<T extends InferInputOf<T>>(
  input: T,
  options?: EncodeInferRequestOptions,
): InferBody {
  const checked = refuseUnknownOptions('encodeInferRequest', options, REQUEST_OPTIONS);
  const { id, outputs, parameters } = checked;
  const isBinary = checkBinary(checked.binary) ?? true;
  const wantsBinary = (parameters?.binary_data_output ?? isBinary) === true;
  const tail =
    outputs === undefined
      ? parametersMember(parameters, 'binary_data_output', wantsBinary)
      : outputsMember(outputs, wantsBinary) + parametersMember(parameters);
  const entries = entriesOf(input);
  const plan = planTensors(entries, allAs(entries, isBinary), checked);
  return writeBody(`{${stringMember('id', 'id', id)}"inputs":${plan.text}${tail}}`, entries, plan);
}

function formsAskedFor(entries: Entries, { request, binary }: EncodeInferResponseOptions): Form[] {
  if (!request) return allAs(entries, binary ?? true);
  const byDefault = request.parameters.binary_data_output;
  if (request.outputs.length === 0) return allAs(entries, binary ?? byDefault === true);
  return request.outputs.map(({ name, parameters }) => [
    name,
    binary ?? (parameters.binary_data ?? byDefault) === true,
  ]);
}

/** Writes a response from checked tensors. */
export function writeResponse(entries: Entries, options: EncodeInferResponseOptions): InferBody {
  const { model = '', version, request, id = request?.id, parameters } = options;
  const head =
    stringMember('id', 'id', id) +
    stringMember('model_name', 'model', model) +
    stringMember('model_version', 'version', version);
  const plan = planTensors(entries, formsAskedFor(entries, options), options);
  return writeBody(`{${head}"outputs":${plan.text}${parametersMember(parameters)}}`, entries, plan);
}

/**
 * Writes a response of the Open Inference Protocol.
 *
 * @example
 * const { body, headers } = encodeInferResponse({ logits }, { model: 'bert', request: decoded });
 * return new Response(body, { headers });
 */
export function encodeInferResponse<T extends InferInputOf<T>>(
  input: T,
  options?: EncodeInferResponseOptions,
): InferBody {
  const checked = refuseUnknownOptions('encodeInferResponse', options, RESPONSE_OPTIONS);
  const { request, binary } = checked;
  checkBinary(binary);
  if (request !== undefined && !(request instanceof Message && 'outputs' in request)) {
    fail('INVALID_ARGUMENT', `request must come from decodeInferRequest; got ${describeValue(request)}`);
  }
  return writeResponse(entriesOf(input), checked);
}
