// Checks what a caller gives as the tensors of a request or a response.
import { asBytes, encodeUtf8 } from '../bytes.js';
import { describeValue, fail, withContext } from '../errors.js';
import { checkNoMeta, loneSource } from '../io/stored-tensor.js';
import { checkLimit } from '../limits.js';
import { namedValues, tensorLabel } from '../tensor/batch-input.js';
import type { Source } from '../tensor/input.js';
import { arrayNameOf } from '../tensor/raw.js';
import { checkShape, elementCount, formatShape } from '../tensor/shape.js';
import type { TensorInput } from '../tensor/types.js';
import { Message } from './message.js';

/** A BYTES tensor: an array of strings, or elements in C order with a shape. The default shape has one axis. */
export type StringsInput =
  readonly string[] | { readonly shape?: readonly number[]; readonly data: readonly (string | Uint8Array)[] };

type InferValue = TensorInput | readonly TensorInput[] | StringsInput;

/** Names, in order, to tensors. A decoded request or response brings its `strings` along. */
export type InferInput = { readonly [name: string]: InferValue } | ReadonlyMap<string, InferValue>;

/** An input of type `T`. Use it as `T extends InferInputOf<T>`, which unlike `InferInput` also admits an interface. */
export type InferInputOf<T> = InferInput | (object & { readonly [K in keyof T]: InferValue });

/** A checked BYTES tensor. */
export interface Strings {
  readonly dtype: 'bytes';
  readonly shape: readonly number[];
  readonly elements: readonly Uint8Array[];
}

/** Checked tensors by name, in order. */
export type Entries = ReadonlyMap<string, Source | Strings>;

const FORMAT = 'the Open Inference Protocol';

const isBytes = (value: unknown): value is Uint8Array => arrayNameOf(value) === 'Uint8Array';

/** The shape and elements of a value that is meant as BYTES. A bare array of Uint8Arrays is a list of tensors. */
function stringParts(value: unknown): { shape?: unknown; data: unknown[] } | undefined {
  if (typeof value === 'string') fail('INVALID_ARGUMENT', 'text goes in an array, such as ["text"]');
  if (Array.isArray(value)) {
    const [first] = value;
    if (value.length === 0 || typeof first === 'string') return { data: value };
    if (typeof first === 'object' && !Array.isArray(first)) return undefined;
    fail(
      'INVALID_ARGUMENT',
      'numbers in arrays go through fromArray(), and strings with several axes in { shape, data }',
    );
  }
  if (typeof value !== 'object' || value === null || 'dtype' in value || 'dims' in value) return undefined;
  const { shape, data } = value as { shape?: unknown; data?: unknown };
  const isStrings = Array.isArray(data) && (data.length === 0 || typeof data[0] === 'string' || isBytes(data[0]));
  return isStrings ? { shape, data } : undefined;
}

function checkStrings(name: string, value: unknown): Strings | undefined {
  try {
    const parts = stringParts(value);
    if (!parts) return undefined;
    const { data } = parts;
    const shape = checkShape(parts.shape ?? [data.length]);
    if (elementCount(shape) !== data.length) {
      fail('INVALID_ARGUMENT', `${formatShape(shape)} takes ${elementCount(shape)} elements; got ${data.length}`);
    }
    const elements = Array.from(data, (item, index) => {
      if (typeof item === 'string') return encodeUtf8(item);
      if (isBytes(item)) return asBytes(item, 'an element');
      return fail('INVALID_ARGUMENT', `element ${index} must be a string or a Uint8Array; got ${describeValue(item)}`);
    });
    return { dtype: 'bytes', shape, elements };
  } catch (error) {
    throw withContext(error, tensorLabel(name));
  }
}

/** Checks every tensor. Nothing numeric is copied, and no recipe is run. */
export function entriesOf(input: unknown): Entries {
  checkNoMeta(input, FORMAT);
  const { names, values } = namedValues(
    input instanceof Message ? new Map<string, unknown>([...input, ...input.strings]) : input,
  );
  checkLimit('tensors', names.length, 'the number of tensors');
  return new Map(
    names.map((name, place) => [name, checkStrings(name, values[place]) ?? loneSource(values[place], name, FORMAT)]),
  );
}
