// Finds the parts of a tensor in any library's object, by structure. Fields are read one by one, because some
// libraries keep them behind getters or a Proxy.
import { describeValue, fail } from '../errors.js';
import { dtypeNamed, isDType } from './dtype.js';

/** The parts of a tensor, not yet checked. */
export interface LooseTensor {
  data: unknown;
  shape: unknown;
  dtype?: unknown;
  strides?: unknown;
  offset?: unknown;
  fortranOrder?: unknown;
}

type Fields = Record<string, unknown>;

/** Whether a value is a typed array. The usual polyfill of Float16Array is a Proxy, which is no view to the engine. */
const isTypedArray = (value: unknown): boolean =>
  ArrayBuffer.isView(value) || (value as Record<symbol, unknown> | undefined)?.[Symbol.toStringTag] === 'Float16Array';

/** Other libraries' dtype names. Those that name no dtype leave the choice to the array's type. */
const ALIASES: Readonly<Record<string, string | undefined>> = {
  bigint64: 'int64',
  biguint64: 'uint64',
  uint8_clamped: 'uint8',
  uint8c: 'uint8',
  buffer: 'uint8',
  binary: 'uint8',
  array: undefined,
  generic: undefined,
};

function dtypeName(given: unknown, data: unknown): unknown {
  if (given == null) return undefined;
  if (isDType(given)) return given;
  // @stdlib's dtype objects print as their name.
  const name = String(given).replace(/^[<|]/, '');
  // npyjs widens half floats as it reads them.
  if (name === 'f2' && data instanceof Float32Array) return 'float32';
  return Object.hasOwn(ALIASES, name) ? ALIASES[name] : (dtypeNamed('numpy', name) ?? name);
}

function onnxParts(fields: Fields): LooseTensor {
  const location = fields.location ?? fields.dataLocation ?? 'cpu';
  if (location !== 'cpu' && location !== 'cpu-pinned') {
    const place = describeValue(location);
    fail('INVALID_ARGUMENT', `the data is at location ${place}, not on the CPU; fetch it with getData() first`);
  }
  return { data: fields.data ?? fields.cpuData, shape: fields.dims, dtype: fields.type };
}

function tfjsParts(fields: Fields): LooseTensor {
  try {
    return { data: (fields as { dataSync(): unknown }).dataSync(), shape: fields.shape, dtype: fields.dtype };
  } catch (cause) {
    return fail('INVALID_ARGUMENT', `dataSync() failed: ${cause instanceof Error ? cause.message : cause}`, cause);
  }
}

function plainParts(fields: Fields): LooseTensor {
  let { data, dtype } = fields;
  const wrapper = data as (Partial<Uint8Array> & { chars?: number }) | null | undefined;
  // zarrita wraps bools, and also strings, which have `chars`.
  if (!ArrayBuffer.isView(data) && wrapper?.BYTES_PER_ELEMENT === 1 && wrapper.buffer && !wrapper.chars) {
    data = new Uint8Array(wrapper.buffer, wrapper.byteOffset, wrapper.length);
    dtype ??= 'bool';
  }
  const { shape, offset, fortranOrder } = fields;
  return { data, shape, dtype: dtypeName(dtype, data), strides: fields.strides ?? fields.stride, offset, fortranOrder };
}

/** Names the function that makes a tensor of a value that is not one, as the end of a message. */
export function adviceFor(value: unknown): string {
  if (Array.isArray(value) || typeof value === 'number') return '. fromArray() makes a tensor of JavaScript numbers';
  return /Buffer|DataView/.test(Object.prototype.toString.call(value)) ? '. fromBytes() reads raw bytes' : '';
}

/** Picks the parts out of a typed array, a Tensor, a view or another library's tensor. */
export function looseParts(input: unknown): LooseTensor {
  if (isTypedArray(input)) return { data: input, shape: undefined };
  if (typeof input === 'object' && input !== null && !Array.isArray(input)) {
    const fields = input as Fields;
    if (typeof fields.dataSync === 'function') return tfjsParts(fields);
    if (fields.shape !== undefined) return plainParts(fields);
    if (fields.dims !== undefined) return onnxParts(fields);
    const { height, width } = fields;
    if (width !== undefined && height !== undefined)
      return { data: fields.data, shape: [height, width, fields.channels ?? 4] };
  }
  return fail(
    'INVALID_ARGUMENT',
    `expected a typed array or { data, shape }; got ${describeValue(input)}${adviceFor(input)}`,
  );
}
