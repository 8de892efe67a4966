// Reads a body: its JSON, then the bytes of each binary tensor in the JSON's order, with no padding.
import { asBytes, type Bytes, startsWith } from '../bytes.js';
import { type CopyMode, copyMode, viewOrCopy } from '../codec/copy-mode.js';
import { describeValue, fail, quote, withContext } from '../errors.js';
import { checkLimit } from '../limits.js';
import { refuseUnknownOptions } from '../options.js';
import { tensorLabel } from '../tensor/batch-input.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { tensorFromBytes } from '../tensor/from-bytes.js';
import { checkShape, elementCount } from '../tensor/shape.js';
import { placesOf } from '../tensor/tensor-map.js';
import { BodyJson, type ParameterValues } from './body-json.js';
import { readData } from './json-data.js';
import { type InferRequest, type InferResponse, Message, type ReadTensor, type RequestedOutput } from './message.js';
import { type ElementType, elementTypeOf, LENGTH_HEADER, SIZE_KEY } from './protocol.js';
import { readStrings } from './strings.js';

export interface DecodeInferOptions {
  /** The value of the Inference-Header-Content-Length header. Without it, the whole body is JSON. */
  headerLength?: number | string | null;
  /** For binary data: `auto` gives a view where it is aligned; `never` refuses to copy; `always` gives no view. */
  copy?: 'auto' | 'always' | 'never';
}

/** What the JSON says of one tensor. */
interface Described {
  name?: string;
  datatype?: string;
  shape?: number[];
  parameters?: ParameterValues;
  /** What `data` holds. */
  value?: ReadTensor['value'];
}

type ListKey = 'inputs' | 'outputs';

const OPTIONS = ['headerLength', 'copy'] as const;
/** How far into a body we look for a sign that it has binary data. */
const SEARCHED_BYTES = 4096;

/** The length that the header gives, if there is one. */
export function parseHeaderLength(given: unknown): number | undefined {
  if (given == null) return undefined;
  const length = typeof given === 'string' && /^\d{1,15}$/.test(given) ? Number(given) : given;
  if (Number.isSafeInteger(length) && (length as number) >= 0) return length as number;
  const code = typeof given === 'string' ? 'BAD_DATA' : 'INVALID_ARGUMENT';
  return fail(code, `${LENGTH_HEADER} must be a whole number; got ${describeValue(given)}`);
}

function readShape(json: BodyJson): number[] {
  const lengths: number[] = [];
  json.items(() => checkLimit('rank', lengths.push(json.wholeNumber()), 'the number of axes'));
  return checkShape(lengths, 'BAD_DATA');
}

function readDescription(json: BodyJson, list: ListKey, index: number): Described {
  const tensor: Described = {};
  let dataAt: number | undefined;
  const read = (): void => {
    const { datatype, shape } = tensor;
    if (datatype === undefined || !shape) return;
    tensor.value = readData(json, elementTypeOf(datatype), shape, list === 'outputs');
  };
  try {
    json.fields((key) => {
      if (key === 'name' || key === 'datatype') tensor[key] = json.wellFormedString();
      else if (key === 'shape') tensor.shape = readShape(json);
      else if (key === 'parameters') tensor.parameters = json.record();
      else if (key !== 'data') json.skip();
      else {
        dataAt = json.position;
        read();
        if (!tensor.value) json.skip();
      }
    });
    for (const key of ['name', 'shape', 'datatype'] as const) {
      if (tensor[key] === undefined) fail('BAD_DATA', `it has no ${key}`);
    }
    // The data came before the shape or the datatype, so it is read now.
    if (dataAt !== undefined && !tensor.value) {
      const end = json.position;
      json.position = dataAt;
      read();
      json.position = end;
    }
    return tensor;
  } catch (error) {
    throw withContext(error, tensor.name === undefined ? `${list}[${index}]` : tensorLabel(tensor.name));
  }
}

/** Hands out the bytes that follow the JSON, tensor by tensor. */
class BinaryPart {
  #rest: Uint8Array;
  readonly #json: BodyJson;
  readonly #copy: CopyMode;

  constructor(bytes: Uint8Array, json: BodyJson, copy: CopyMode) {
    this.#rest = bytes;
    this.#json = json;
    this.#copy = copy;
  }

  get remaining(): number {
    return this.#rest.length;
  }

  read(dtype: ElementType, shape: number[], size: unknown): ReadTensor['value'] {
    if (typeof size !== 'number' || !Number.isInteger(size) || size < 0) {
      fail('BAD_DATA', `${SIZE_KEY} must be a whole number; got ${describeValue(size)}`);
    }
    if (size > this.remaining) fail('TRUNCATED', `${SIZE_KEY} is ${size}, but only ${this.remaining} bytes are left`);
    const alignment = dtype === 'bytes' ? 1 : dtypeInfo(dtype).size;
    // An empty tensor has no bytes to view, so nothing is lost by a copy.
    const bytes = viewOrCopy(this.#rest.subarray(0, size), alignment, size > 0 ? this.#copy : 'auto', 'it');
    this.#rest = this.#rest.subarray(size);
    if (dtype !== 'bytes') return tensorFromBytes(bytes, dtype, shape);
    this.#json.count(Math.min(elementCount(shape), size >> 2));
    return { shape, data: readStrings(bytes, elementCount(shape)) };
  }
}

function readTensor(tensor: Described, binary: BinaryPart, isAlone: boolean): ReadTensor {
  const { name, datatype, shape } = tensor as Required<Described>;
  const { [SIZE_KEY]: size, ...parameters } = tensor.parameters ?? {};
  let { value } = tensor;
  try {
    if (value && size != null) fail('BAD_DATA', `it has both data and a ${SIZE_KEY}`);
    if (!value && size == null) {
      if ('shared_memory_region' in parameters) fail('UNSUPPORTED', 'it lies in shared memory; send it in the body');
      // OpenVINO's examples leave the size out for a lone tensor.
      if (!isAlone || binary.remaining === 0) fail('BAD_DATA', `it has neither data nor a ${SIZE_KEY}`);
    }
    value ??= binary.read(elementTypeOf(datatype), shape, size ?? binary.remaining);
  } catch (error) {
    throw withContext(error, tensorLabel(name));
  }
  return { name, value, parameters: Object.keys(parameters).length > 0 ? parameters : undefined };
}

/** Reads one of the fields that only a request or only a response has, and says whether it was one. */
type FieldReader = (json: BodyJson, key: string) => boolean;

function readMessage(
  head: Uint8Array,
  rest: Uint8Array,
  copy: CopyMode,
  list: ListKey,
  readField: FieldReader,
): Message {
  const json = new BodyJson(head);
  const found: { id?: string; error?: string; parameters?: ParameterValues; tensors?: Described[] } = {};
  json.fields((key) => {
    if (key === list) {
      const tensors: Described[] = [];
      json.items(() => tensors.push(readDescription(json, list, tensors.length)));
      found.tensors = tensors;
    } else if (key === 'id') found.id = json.wellFormedString();
    else if (key === 'parameters') found.parameters = json.record();
    else if (key === 'error' && json.peek() === '"') found.error = json.string();
    else if (!readField(json, key)) json.skip();
  });
  json.end();
  const { id, error, parameters = {}, tensors } = found;
  if (!tensors) fail('BAD_DATA', `the body has no ${list}${error ? `, but the error ${quote(error)}` : ''}`);
  const binary = new BinaryPart(rest, json, copy);
  const read = tensors.map((tensor) => readTensor(tensor, binary, tensors.length === 1));
  if (binary.remaining > 0) fail('BAD_DATA', `the body has ${binary.remaining} bytes that belong to no tensor`);
  return new Message(read, id, parameters);
}

function mentionsBinaryData(body: Uint8Array): boolean {
  const key = Array.from(`"${SIZE_KEY}"`, (char) => char.charCodeAt(0));
  return body.subarray(0, SEARCHED_BYTES).some((_, at) => startsWith(body, key, at));
}

function readBody(body: Bytes, options: DecodeInferOptions, list: ListKey, readField: FieldReader): Message {
  const bytes = asBytes(body, 'the body');
  const copy = copyMode(options.copy);
  const length = parseHeaderLength(options.headerLength);
  if (length === 0) fail('UNSUPPORTED', `${LENGTH_HEADER} is 0, so the body has no JSON to say what it holds`);
  const end = length ?? bytes.length;
  if (end > bytes.length) fail('TRUNCATED', `${LENGTH_HEADER} is ${end}, but the body has ${bytes.length} bytes`);
  try {
    return readMessage(bytes.subarray(0, end), bytes.subarray(end), copy, list, readField);
  } catch (error) {
    if (length !== undefined || !mentionsBinaryData(bytes)) throw error;
    const advice = 'pass its value as headerLength, and see that proxies and CORS let it through';
    return fail('BAD_DATA', `the body has binary data, but there is no ${LENGTH_HEADER}; ${advice}`, error);
  }
}

function readRequestedOutput(json: BodyJson): RequestedOutput {
  let name: string | undefined;
  let parameters: ParameterValues = {};
  json.fields((key) => {
    if (key === 'name') name = json.wellFormedString();
    else if (key === 'parameters') parameters = json.record();
    else json.skip();
  });
  return { name: name ?? fail('BAD_DATA', 'a requested output has no name'), parameters };
}

/**
 * Reads a request of the Open Inference Protocol, binary or JSON. Aligned binary tensors are views on `body`.
 *
 * @example
 * const headerLength = request.headers.get('Inference-Header-Content-Length');
 * const ids = decodeInferRequest(await request.arrayBuffer(), { headerLength }).tensor('ids', 'int64');
 */
export function decodeInferRequest(body: Bytes, options?: DecodeInferOptions): InferRequest {
  const outputs: RequestedOutput[] = [];
  const message = readBody(
    body,
    refuseUnknownOptions('decodeInferRequest', options, OPTIONS),
    'inputs',
    (json, key) => {
      if (key === 'outputs') json.items(() => outputs.push(readRequestedOutput(json)));
      return key === 'outputs';
    },
  );
  placesOf(outputs.map(({ name }) => name));
  return Object.assign(message, { outputs });
}

/**
 * Reads a response of the Open Inference Protocol, binary or JSON. Aligned binary tensors are views on `body`.
 *
 * @example
 * const headerLength = response.headers.get('Inference-Header-Content-Length');
 * const logits = decodeInferResponse(await response.arrayBuffer(), { headerLength }).tensor('logits', 'float32');
 */
export function decodeInferResponse(body: Bytes, options?: DecodeInferOptions): InferResponse {
  const source: Record<'model' | 'version', string | undefined> = { model: undefined, version: undefined };
  const checked = refuseUnknownOptions('decodeInferResponse', options, OPTIONS);
  const message = readBody(body, checked, 'outputs', (json, key) => {
    if (key !== 'model_name' && key !== 'model_version') return false;
    source[key === 'model_name' ? 'model' : 'version'] = json.wellFormedString();
    return true;
  });
  return Object.assign(message, source);
}
