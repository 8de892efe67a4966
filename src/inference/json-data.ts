// A tensor's elements as the JSON array `data`, in both directions.
import { decodeUtf8, encodeUtf8 } from '../bytes.js';
import { describeValue, fail, TensorwireError } from '../errors.js';
import { asTensor } from '../kernel/as-tensor.js';
import { fromArray } from '../kernel/from-array.js';
import { checkLimit } from '../limits.js';
import { type DType, type DTypeInfo, dtypeInfo, isSmallFloat, type TypedArray } from '../tensor/dtype.js';
import type { Source } from '../tensor/input.js';
import { newArray } from '../tensor/raw.js';
import { elementCount, formatShape } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import type { BodyJson } from './body-json.js';
import type { StringTensor } from './message.js';
import { datatypeOf, type ElementType } from './protocol.js';

/** Calls `visit` at each element of an array that is flat, or nested as the shape says. */
function eachElement(json: BodyJson, shape: number[], visit: (index: number) => void): void {
  const start = json.position;
  const isNested = shape.length > 1 && json.take('[') && json.peek() === '[';
  json.position = start;
  const lengths = isNested ? shape : [elementCount(shape)];
  let index = 0;
  const walk = (axis: number): void => {
    let length = 0;
    json.items(() => {
      length++;
      if (axis + 1 < lengths.length) walk(axis + 1);
      else visit(index++);
    });
    if (length === lengths[axis]) return;
    const wanted = `${lengths[axis]} values${isNested ? ` along axis ${axis}` : ''}`;
    fail('BAD_DATA', `the shape ${formatShape(shape)} takes ${wanted}, but data has ${length}`);
  };
  walk(0);
}

function failElement(dtype: DType, value: unknown, index: number): never {
  return fail('BAD_DATA', `${dtype} cannot hold ${describeValue(value)}, at index [${index}]`);
}

/** An array for the elements. Each takes two characters of text, so a false shape cannot claim much memory. */
function arrayFor(json: BodyJson, dtype: DType, shape: number[]): TypedArray {
  return newArray(dtypeInfo(dtype), Math.min(elementCount(shape), (json.text.length - json.position) >> 1));
}

function readLongs(json: BodyJson, dtype: DType, shape: number[]): TypedArray {
  const data = arrayFor(json, dtype, shape) as BigInt64Array;
  const halves = new Uint32Array(data.buffer);
  eachElement(json, shape, (index) => {
    const value = json.scalar();
    // Most values fit the low half, which spares making a bigint.
    if (typeof value === 'number' && value >>> 0 === value) {
      halves[2 * index] = value;
      return;
    }
    if (typeof value !== 'bigint' && !Number.isSafeInteger(value)) failElement(dtype, value, index);
    const exact = BigInt(value as number | bigint);
    data[index] = exact;
    if (index < data.length && data[index] !== exact) failElement(dtype, value, index);
  });
  return data;
}

function readNumbers(json: BodyJson, dtype: DType, shape: number[], nullIsNaN: boolean): TypedArray {
  const values = arrayFor(json, 'float64', shape) as Float64Array;
  const { kind } = dtypeInfo(dtype);
  eachElement(json, shape, (index) => {
    const value = json.scalar();
    if (typeof value === 'number') values[index] = value;
    else if (typeof value === 'boolean' && kind === 'bool') values[index] = Number(value);
    else if (typeof value === 'bigint' && Number.isFinite(Number(value))) values[index] = Number(value);
    else if (value === null && nullIsNaN && kind === 'float') values[index] = Number.NaN;
    else failElement(dtype, value, index);
  });
  try {
    return dtype === 'float64' ? values : fromArray(values, dtype).data;
  } catch (error) {
    // The value that does not fit came from outside, not from the caller.
    if (error instanceof TensorwireError && error.code === 'INVALID_ARGUMENT') fail('BAD_DATA', error.message);
    throw error;
  }
}

/** Reads the array at the position of `json`. With `nullIsNaN`, a null among floats is NaN, as MLServer writes it. */
export function readData(
  json: BodyJson,
  dtype: ElementType,
  shape: number[],
  nullIsNaN: boolean,
): Tensor | StringTensor {
  if (dtype === 'bytes') {
    const data: Uint8Array[] = [];
    eachElement(json, shape, () => {
      json.count(1);
      data.push(encodeUtf8(json.wellFormedString()));
    });
    return { shape, data };
  }
  const isLong = dtype === 'int64' || dtype === 'uint64';
  const data = isLong ? readLongs(json, dtype, shape) : readNumbers(json, dtype, shape, nullIsNaN);
  return { dtype, shape, data } as Tensor;
}

/** Text is built in runs of this many elements, so that it meets our limit before the engine's. */
const RUN_LENGTH = 2 ** 16;

const floatText = (value: number): string => (Object.is(value, -0) ? '-0.0' : `${value}`);

/** JSON.stringify is several times as quick as `join`, so it writes every run whose values it keeps exact. */
function runText(run: TypedArray, { kind }: DTypeInfo): string {
  const values = new Array<number | boolean>(run.length);
  for (let i = 0; i < run.length; i++) {
    const value = Number(run[i]);
    if (kind !== 'float' && !Number.isSafeInteger(value)) return run.join(',');
    if (!Number.isFinite(value) || Object.is(value, -0)) return Array.from(run as Float64Array, floatText).join(',');
    values[i] = kind === 'bool' ? value !== 0 : value;
  }
  return JSON.stringify(values).slice(1, -1);
}

/** The elements as a flat JSON array. NaN and the infinities are bare words, as Python writes them. */
export function numbersText(source: Source): string {
  const info = dtypeInfo(source.dtype);
  if (isSmallFloat(info)) {
    fail('UNSUPPORTED', `${datatypeOf(info.name)} has no JSON form; use binary data, or cast() it to float32`);
  }
  checkLimit('headerBytes', 2 * elementCount(source.shape), 'the least length of its JSON');
  const { data } = asTensor(source);
  let text = '';
  for (let start = 0; start < data.length; start += RUN_LENGTH) {
    text += (text && ',') + runText(data.subarray(start, start + RUN_LENGTH), info);
    checkLimit('headerBytes', text.length, 'the length of its JSON');
  }
  return `[${text}]`;
}

/** The elements of a BYTES tensor as a flat JSON array. */
export function stringsText(elements: readonly Uint8Array[]): string {
  let byteLength = 0;
  for (const { length } of elements) byteLength += length;
  checkLimit('headerBytes', byteLength, 'the length of its JSON');
  const itemText = (bytes: Uint8Array, index: number): string => {
    try {
      return JSON.stringify(decodeUtf8(bytes, 'an element'));
    } catch (cause) {
      return fail('UNSUPPORTED', `element ${index} is not UTF-8, so it has no JSON form; use binary data`, cause);
    }
  };
  return `[${elements.map(itemText).join(',')}]`;
}
