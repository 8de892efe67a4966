// Gives a parsed pickle its meaning. The calls that stand for plain data are known by name; any other is refused.

import { ByteReader } from '../byte-reader.js';
import { copyOf } from '../bytes.js';
import { type CopyMode, mustCopy } from '../codec/copy-mode.js';
import { fail, TensorwireError } from '../errors.js';
import { type CopyOptions, copyMode, readStored, type StoredTensor } from '../io/stored-tensor.js';
import { explainFailure } from '../known-formats.js';
import { checkLimit, LIMITS } from '../limits.js';
import type { DType } from '../tensor/dtype.js';
import { cStrides, elementCount } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
import { inBandBytes, placed } from './arrays.js';
import { Budget, VALUE_BYTES } from './budget.js';
import { containerOf } from './containers.js';
import { Call, Container, describeNode, globalName, OutOfBand, type Pickled, sequenceOf, weightOf } from './graph.js';
import {
  checkedByteLength,
  numericArray,
  numpyDescrOf,
  numpyDTypeOf,
  type PickledArray,
  pickledArrayOf,
} from './numpy.js';
import { isTextDType, nestedList, textArray } from './numpy-text.js';
import { Op } from './opcodes.js';
import { parsePickle } from './parse.js';
import { PyFloat, type PyInput, PyTuple, PyUnread, type PyValue, unreadFor } from './python-value.js';
import { isTorchModule, torchTensorOf } from './torch.js';
import type { StorageId } from './torch-storage.js';
import { type BytesToText, tensorWeight, ValueTally, Weight } from './value-tally.js';

export interface PickleOptions extends CopyOptions {
  /** The out-of-band buffers of protocol 5, in order. */
  buffers?: readonly Uint8Array[];
  /** Gives floats as PyFloat and tuples as PyTuple, so that encoding the result keeps Python's types. */
  exact?: boolean;
  /** Gives a PyUnread for what is not plain data, and nested lists for numpy's arrays of strings or objects. */
  lenient?: boolean;
  /** Lets zeros follow the pickle. */
  padded?: boolean;
  toText?: BytesToText;
  /** For pickles that come from one file, and so may grow only so much between them. */
  budget?: Budget;
  /** Gives a torch tensor whose storage lies beside the pickle, in a torch.save file. */
  fromStorage?(id: StorageId, stored: StoredTensor): PyInput;
}

/** A shared node's value, with what each further reference to it adds. */
interface Built {
  value: PyInput;
  bytes: number;
  weight: number;
  levels: number;
}

const notPlain = (node: Pickled): string =>
  `the pickle holds ${describeNode(node)}, which is not plain data; no pickled code is run` +
  (isTorchModule(node) ? ", so save the model's state_dict()" : '');

class ValueBuilder {
  readonly #pickle: Uint8Array;
  readonly #buffers: readonly Uint8Array[];
  readonly #exact: boolean;
  readonly #lenient: boolean;
  readonly #copy: CopyMode;
  readonly #budget: Budget;
  readonly #fromStorage: PickleOptions['fromStorage'];
  /** Counts the result with its shared references written out, as whoever walks it will meet it. */
  readonly #tally = new ValueTally('the pickle');
  /** Holds `undefined` for a node that is still being built. */
  #shared: Map<Container | Call, Built | undefined> | undefined;
  #depth = 0;
  #deepest = 0;

  constructor(pickle: Uint8Array, options: PickleOptions) {
    const { buffers = [], exact = false, lenient = false, copy, budget } = options;
    this.#fromStorage = options.fromStorage;
    this.#pickle = pickle;
    this.#buffers = buffers;
    this.#exact = exact;
    this.#lenient = lenient;
    this.#copy = copyMode(copy);
    this.#budget = budget ?? new Budget(buffers.reduce((sum, buffer) => sum + buffer.length, pickle.length));
  }

  build(node: Pickled): PyInput {
    if (typeof node === 'string' || node instanceof Uint8Array) {
      this.#budget.spend(VALUE_BYTES + node.length);
      return typeof node === 'string' ? node : this.#kept(node);
    }
    this.#budget.spend(typeof node === 'bigint' ? VALUE_BYTES + node.toString(16).length / 2 : VALUE_BYTES);
    if (typeof node !== 'object' || node === null) return node;
    if (node instanceof Container || node instanceof Call) return node.shared ? this.#once(node) : this.#object(node);
    if (node instanceof OutOfBand) return this.#kept(this.#bytes(node));
    return node instanceof PyFloat ? node : this.#unread(notPlain(node));
  }

  #unread(reason: string): PyUnread {
    if (!this.#lenient) fail('UNSUPPORTED', reason);
    this.#tally.add(Weight.object);
    return new PyUnread(reason);
  }

  #reach(depth: number): void {
    if (depth > LIMITS.nesting) checkLimit('nesting', depth, 'the depth of the pickled value');
    if (depth > this.#deepest) this.#deepest = depth;
  }

  #once(node: Container | Call): PyInput {
    this.#shared ??= new Map();
    const built = this.#shared.get(node);
    if (built) {
      this.#budget.spend(built.bytes);
      this.#tally.add(built.weight);
      this.#reach(this.#depth + built.levels);
      return built.value;
    }
    if (this.#shared.has(node)) return this.#unread(`the pickle holds ${describeNode(node)} that contains itself`);
    this.#shared.set(node, undefined);
    const spentBefore = this.#budget.spentBytes;
    const weightBefore = this.#tally.total;
    const deepestBefore = this.#deepest;
    this.#deepest = this.#depth;
    const value = this.#object(node);
    const levels = this.#deepest - this.#depth;
    const weight = this.#tally.total - weightBefore;
    this.#shared.set(node, { value, bytes: this.#budget.spentBytes - spentBefore, weight, levels });
    this.#reach(deepestBefore);
    return value;
  }

  #object(node: Container | Call): PyInput {
    const container = node instanceof Container ? node : containerOf(node);
    if (!container) {
      try {
        return this.#data(node as Call);
      } catch (error) {
        return this.#unread(unreadFor(error).reason);
      }
    }
    // The items are paid for first: calls that share one list would each copy it before any item was reached.
    this.#tally.add(weightOf(container) - Weight.scalar + container.items.length);
    this.#reach(++this.#depth);
    const value = this.#collect(container);
    this.#depth--;
    return value;
  }

  #collect({ kind, items }: Container): PyInput {
    if (kind === 'dict') {
      const map = new Map<PyInput, PyInput>();
      for (let at = 0; at < items.length; at += 2) map.set(this.build(items[at]), this.build(items[at + 1]));
      return map;
    }
    // Most lists hold only numbers, text and bytes, and are then their own result.
    let values = items as PyInput[];
    for (let at = 0; at < items.length; at++) {
      const value = this.build(items[at]);
      if (Object.is(value, items[at])) continue;
      if (values === items) values = values.slice();
      values[at] = value;
    }
    if (kind === 'set') return new Set(values);
    return kind === 'tuple' && this.#exact ? new PyTuple(values) : values;
  }

  #data(call: Call): PyInput {
    const array = pickledArrayOf(call);
    if (array) return this.#array(array);
    if (/^(_codecs\.encode|builtins\.byte(s|array))$/.test(globalName(call.callee) ?? '')) {
      this.#tally.add(Weight.object);
      return this.#kept(this.#bytes(call));
    }
    const tensor = torchTensorOf(call, this.#budget);
    if (!tensor) return this.#unread(notPlain(call));
    const { id, bytes, stored } = tensor;
    if (bytes) return this.#tensor(bytes, stored, false);
    if (!this.#fromStorage) fail('BAD_DATA', "a tensor's storage is not in the pickle; open the whole torch.save file");
    this.#countTensor(stored);
    return this.#fromStorage(id, stored);
  }

  #array(pickled: PickledArray): PyInput {
    const descr = this.#lenient ? numpyDescrOf(pickled.dtype) : '';
    if (isTextDType(descr)) {
      // An empty string scalar has the dtype U0 and may have padding for data.
      const data = descr.endsWith('U0') ? new Uint8Array(0) : this.#kept(this.#bytes(pickled.data));
      return textArray(descr, pickled, data, this.#tally);
    }
    if (descr.startsWith('|O')) return this.#objectArray(pickled);
    const array = numericArray(pickled);
    const bytes = this.#bytes(array.data);
    const byteLength = checkedByteLength(array, bytes.length);
    if (byteLength < bytes.length && bytes.subarray(byteLength).some(Boolean)) {
      fail('BAD_DATA', `${bytes.length - byteLength} bytes that are not padding come after an array's last element`);
    }
    return this.#tensor(bytes, placed(array.layout, 0, byteLength), array.data instanceof OutOfBand);
  }

  /** numpy lists the objects in C order, whatever the array's own. */
  #objectArray({ shape, data }: PickledArray): PyInput {
    const items = sequenceOf(data, 'the objects of an array', elementCount(shape));
    const levels = Math.max(shape.length, 1);
    this.#depth += levels;
    this.#reach(this.#depth);
    const list = nestedList({ shape, strides: cStrides(shape) }, this.#tally, (place) => this.build(items[place]));
    this.#depth -= levels;
    return list;
  }

  #countTensor({ shape }: StoredTensor): void {
    this.#budget.spend(shape.length * VALUE_BYTES);
    this.#tally.add(tensorWeight(shape.length));
  }

  #tensor(bytes: Uint8Array, stored: StoredTensor, isOutOfBand: boolean): Tensor {
    this.#countTensor(stored);
    if (!isOutOfBand && stored.byteLength > 0 && bytes.buffer !== this.#pickle.buffer) {
      mustCopy(this.#copy, 'an array', 'is stored as text under protocol 2');
    }
    return readStored(bytes, stored, this.#copy);
  }

  #kept(bytes: Uint8Array): Uint8Array {
    if (this.#copy !== 'always') return bytes;
    this.#tally.add(Weight.object);
    return copyOf(bytes);
  }

  #bytes(node: Pickled | undefined): Uint8Array {
    if (!(node instanceof OutOfBand)) return inBandBytes(node, this.#budget);
    const buffer = outOfBand(node, this.#buffers);
    this.#budget.spend(buffer.length);
    return buffer;
  }
}

/** The buffer that a node stands for, or what is known of it. */
export function outOfBand<T>({ index }: OutOfBand, buffers: readonly T[]): T {
  if (index < buffers.length) return buffers[index];
  return fail('BAD_DATA', `the pickle takes at least ${index + 1} out-of-band buffers, but ${buffers.length} came`);
}

/** A pickle as inert records. It must fill `bytes` and take all of `bufferCount` out-of-band buffers. */
export function pickleGraph(bytes: Uint8Array, options: PickleOptions = {}, bufferCount = 0): Pickled {
  const reader = new ByteReader(bytes, 'the pickle');
  const taken = { count: 0 };
  const root = parsePickle(reader, options.exact, options.toText, taken);
  const { position, remaining } = reader;
  if (remaining > 0 && (!options.padded || bytes.subarray(position).some(Boolean))) {
    const cure = bytes[position] === Op.PROTO ? '; they look like another pickle, so dump the values as one list' : '';
    const message = `${remaining} bytes come after the pickle, which ends at offset ${position}${cure}`;
    throw explainFailure(new TensorwireError('BAD_DATA', message), bytes, 'a pickle');
  }
  if (taken.count < bufferCount) {
    fail('BAD_DATA', `the pickle takes ${taken.count} out-of-band buffers, but ${bufferCount} came`);
  }
  return root;
}

/** The plain data in the records that were parsed from `pickle`. */
export const buildValue = (root: Pickled, pickle: Uint8Array, options: PickleOptions): PyInput =>
  new ValueBuilder(pickle, options).build(root);

/**
 * The plain data in a pickle of protocol 2 to 5. Bytes, and arrays that are aligned, little-endian and in C order,
 * are views on the input. What Python holds twice is one object here too.
 */
export function decodePickle(bytes: Uint8Array, options?: PickleOptions & { exact?: false }): PyValue;
export function decodePickle(bytes: Uint8Array, options: PickleOptions): PyInput;
export function decodePickle(bytes: Uint8Array, options: PickleOptions = {}): PyInput {
  return new ValueBuilder(bytes, options).build(pickleGraph(bytes, options, options.buffers?.length));
}

/** The dtype in a pickle of a bare `numpy.dtype`, whatever its byte order. */
export function decodeDTypePickle(bytes: Uint8Array): DType {
  return numpyDTypeOf(pickleGraph(bytes)).dtype;
}
