// What must hold of whatever a parser returns or throws.
import { DTYPES } from '../support/random.ts';

const LONGEST_MESSAGE = 4000;
/** Past this, a result is shared references written out, and the rest is more of the same. */
const MOST_VISITS = 100_000;

/** Makes a finding unless `condition` holds. */
export function demand(condition, problem) {
  if (!condition) throw new Error(`unsound result: ${problem}`);
}

function checkView(view, inputs) {
  for (const input of inputs) {
    if (view.buffer !== input.buffer || view.byteLength === 0) continue;
    const start = view.byteOffset - input.byteOffset;
    demand(start >= 0 && start + view.byteLength <= input.length, 'a view reaches outside the input');
  }
}

function checkTensor({ dtype, shape, data }, inputs) {
  demand(Object.hasOwn(DTYPES, dtype), 'an unknown dtype');
  const [array, size] = DTYPES[dtype];
  demand(data instanceof array, 'data of the wrong class');
  const isLength = (length) => Number.isSafeInteger(length) && length >= 0 && !Object.is(length, -0);
  demand(Array.isArray(shape) && shape.length <= 64 && shape.every(isLength), 'a bad shape');
  const byteLength = shape.reduce((product, length) => product * length, size);
  demand(byteLength === data.byteLength, 'the length of the data does not match the shape');
  checkView(data, inputs);
}

/** Checks every tensor and every run of bytes in a result. */
export function checkValue(result, inputs = []) {
  const waiting = [result];
  for (let visits = 0; waiting.length > 0 && visits < MOST_VISITS; visits++) {
    const value = waiting.pop();
    demand(value !== undefined && typeof value !== 'function', 'a hole');
    if (typeof value !== 'object' || value === null) continue;
    if (ArrayBuffer.isView(value)) checkView(value, inputs);
    else if (ArrayBuffer.isView(value.data)) checkTensor(value, inputs);
    else for (const item of Symbol.iterator in value ? value : Object.values(value)) waiting.push(item);
  }
}

/** Throws `error` again unless it is ours, blames the data, and is safe to print. */
export function checkRefusal(error) {
  if (error?.name !== 'TensorwireError' || error.code === 'INVALID_ARGUMENT') throw error;
  if (error.message.length > LONGEST_MESSAGE || /\p{Cc}/u.test(error.message)) {
    throw new Error(`a message that is not fit to print: ${JSON.stringify(error.message.slice(0, 300))}`);
  }
}

/** Runs one of several independent reads of an input, so that a refusal does not hide the others. */
export function attempt(read) {
  try {
    return read();
  } catch (error) {
    checkRefusal(error);
    return null;
  }
}

/** A `copy` option, which must never change a result. */
export const copyOption = (vary) => ({ copy: vary.pick(['auto', 'auto', 'auto', 'always', 'never']) });

/** For whatever decompresses: a small file may rightly grow to any size that the caller allows. */
export const MAX_BYTES = 2 ** 22;
