import { concatBytes } from '../bytes.js';
import { quote, TensorwireError, withContext } from '../errors.js';
import { asTensor } from '../kernel/as-tensor.js';
import { checkLimit, LIMITS } from '../limits.js';
import { type DType, dtypeInfo } from '../tensor/dtype.js';
import type { Source } from '../tensor/input.js';
import { bytesOf } from '../tensor/raw.js';
import { numpyDTypeString } from './numpy-dtype.js';
import { Op } from './opcodes.js';
import { classifyPy, classifyPyKey, type PyInput } from './python-value.js';
import { PickleWriter } from './writer.js';

const STEPS_IN_ERROR = 8;

/** What numpy takes as a dtype: a string, or for the floats that it lacks a type of ml_dtypes. */
function writeDTypeName(writer: PickleWriter, dtype: DType): void {
  const name = numpyDTypeString(dtype);
  if (name === undefined) writer.global('ml_dtypes', dtype);
  else writer.text(name);
}

function writeDType(writer: PickleWriter, dtype: DType): void {
  writer.global('numpy', 'dtype');
  writeDTypeName(writer, dtype);
  writer.pushObject(Op.TUPLE1);
  writer.pushObject(Op.REDUCE);
}

/** Walks a value and writes it. Tensors become numpy arrays. */
export class ValueWriter {
  protected readonly writer: PickleWriter;
  /** The key or index that is being written in each open container. After an error it says where. */
  readonly path: unknown[] = [];
  readonly #buffers: Uint8Array[] | undefined;
  readonly #bytesWeight: number | undefined;

  constructor(writer: PickleWriter, buffers?: Uint8Array[], bytesWeight?: number) {
    this.writer = writer;
    this.#buffers = buffers;
    this.#bytesWeight = bytesWeight;
  }

  /** The whole pickle, as parts to be written in order. An error says where in the value it arose. */
  pickle(value: PyInput): Uint8Array[] {
    try {
      this.write(value, false);
    } catch (error) {
      throw error instanceof TensorwireError && this.path.length > 0
        ? withContext(error, formatPath(this.path))
        : error;
    }
    return this.writer.finish();
  }

  write(input: unknown, hashable: boolean): void {
    const { writer } = this;
    const sorted = hashable ? classifyPyKey(input) : classifyPy(input);
    switch (sorted.kind) {
      case 'str':
        writer.text(sorted.value);
        break;
      case 'int':
        writer.int(sorted.value);
        break;
      case 'bytes':
        writer.bytes(sorted.value, this.#bytesWeight);
        break;
      case 'float':
        writer.float(sorted.value);
        break;
      case 'none':
        writer.push(Op.NONE);
        break;
      case 'bool':
        writer.push(sorted.value ? Op.NEWTRUE : Op.NEWFALSE);
        break;
      case 'tensor':
        if (hashable) this.#scalar(sorted.source);
        else this.#array(sorted.source);
        break;
      case 'dict':
        this.#dict(sorted.keys, sorted.values);
        break;
      case 'list':
        writer.pushObject(Op.EMPTY_LIST);
        this.items(sorted.items, false);
        writer.opcode(Op.APPENDS);
        break;
      case 'tuple':
        this.items(sorted.items, hashable);
        writer.pushObject(Op.TUPLE);
        break;
      case 'set':
        if (!hashable) writer.pushObject(Op.EMPTY_SET);
        this.items(sorted.items, true);
        if (hashable) writer.pushObject(Op.FROZENSET);
        else writer.opcode(Op.ADDITEMS);
    }
  }

  #open(): number {
    const level = this.path.length;
    if (level >= LIMITS.nesting) checkLimit('nesting', level + 1, 'the depth of the value, which may contain itself,');
    this.writer.push(Op.MARK);
    return this.path.push(0) - 1;
  }

  protected items(items: readonly unknown[], hashable: boolean): void {
    const level = this.#open();
    for (let index = 0; index < items.length; index++) {
      this.path[level] = index;
      this.write(items[index], hashable);
    }
    this.path.pop();
  }

  #dict(keys: readonly unknown[], values: readonly unknown[]): void {
    this.writer.pushObject(Op.EMPTY_DICT);
    const level = this.#open();
    for (let index = 0; index < keys.length; index++) {
      this.path[level] = keys[index];
      this.write(keys[index], true);
      this.write(values[index], false);
    }
    this.path.pop();
    this.writer.opcode(Op.SETITEMS);
  }

  /** By the public constructor: numpy's own helper is in a module that versions 1 and 2 name differently. */
  #array(source: Source): void {
    const { writer } = this;
    const bytes = bytesOf(asTensor(source));
    writer.global('numpy', 'ndarray');
    writer.shape(source.shape);
    writeDTypeName(writer, source.dtype);
    if (this.#buffers) {
      this.#buffers.push(bytes);
      writer.push(Op.NEXT_BUFFER);
    } else {
      writer.bytearray(bytes, dtypeInfo(source.dtype).array.BYTES_PER_ELEMENT);
    }
    writer.pushObject(Op.TUPLE3);
    writer.pushObject(Op.REDUCE);
  }

  /** A numpy scalar can be hashed, where a 0-d array cannot. */
  #scalar(source: Source): void {
    const { writer } = this;
    writer.global('numpy.core.multiarray', 'scalar');
    writeDType(writer, source.dtype);
    writer.bytes(bytesOf(asTensor(source)));
    writer.pushObject(Op.TUPLE2);
    writer.pushObject(Op.REDUCE);
  }
}

function formatPath(path: readonly unknown[]): string {
  const format = (step: unknown): string | number =>
    typeof step === 'string' ? quote(step) : typeof step === 'number' ? step : '…';
  const steps = path.slice(0, STEPS_IN_ERROR).map((step) => `[${format(step)}]`);
  return `value${steps.join('')}${path.length > STEPS_IN_ERROR ? '…' : ''}`;
}

/**
 * A pickle of protocol 5, as parts to be written in order. Large bytes and dense tensors are among them as views.
 * Tensors become numpy arrays. Given `buffers`, their bytes are added to it and stay out of band.
 * `bytesWeight` is for bytes that will be read back as text.
 */
export function pickleParts(value: PyInput, buffers?: Uint8Array[], bytesWeight?: number): Uint8Array[] {
  return new ValueWriter(new PickleWriter(), buffers, bytesWeight).pickle(value);
}

/**
 * Writes a pickle of protocol 5 that plain `pickle.loads` reads, in a new buffer. Tensors load as numpy arrays.
 *
 * @example
 * await writeFile('batch.pkl', encodePickle({ ids: Int32Array.of(1, 2, 3), split: 'train' }));
 */
export function encodePickle(value: PyInput): Uint8Array<ArrayBuffer> {
  return concatBytes(pickleParts(value));
}

/** A pickle of a bare `numpy.dtype`. */
export function encodeDTypePickle(dtype: DType): Uint8Array<ArrayBuffer> {
  const writer = new PickleWriter();
  writeDType(writer, dtype);
  return concatBytes(writer.finish());
}
