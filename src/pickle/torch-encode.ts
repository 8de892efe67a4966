// The pickle of a torch.save file. It keeps to the opcodes and globals that `torch.load` allows with `weights_only`.
import { fail } from '../errors.js';
import type { Described } from '../io/stored-tensor.js';
import { dtypeInfo } from '../tensor/dtype.js';
import { byteLengthOf } from '../tensor/raw.js';
import { cStrides, elementCount } from '../tensor/shape.js';
import { ValueWriter } from './encode.js';
import { Op } from './opcodes.js';
import { classifyPy, type PyInput } from './python-value.js';
import { PickleWriter } from './writer.js';

/** The ints that take at most 255 bytes, which is all that torch's reader takes. */
const INT_BITS = 255 * 8;

/** Gives the tensor that a value is, if it is one. */
export type TensorOf<T> = (value: unknown) => T | undefined;

class TorchValueWriter<T extends Described> extends ValueWriter {
  /** Each tensor with the key of its storage. */
  readonly keys = new Map<T, number>();
  readonly #found = new Map<unknown, T>();
  readonly #tensorOf: TensorOf<T>;

  constructor(tensorOf: TensorOf<T>) {
    super(new PickleWriter(2));
    this.#tensorOf = tensorOf;
  }

  override write(input: unknown, hashable: boolean): void {
    const tensor = this.#found.get(input) ?? this.#tensorOf(input);
    const sorted = tensor ? undefined : classifyPy(input);
    if (hashable && (tensor || sorted?.kind === 'set')) {
      fail('UNSUPPORTED', `in a torch.save file, a ${tensor ? 'tensor' : 'set'} cannot be a dict key or a set member`);
    }
    if (typeof input === 'bigint' && BigInt.asIntN(INT_BITS, input) !== input) {
      fail('UNSUPPORTED', `torch.load takes no int of more than ${INT_BITS} bits`);
    }
    if (tensor) {
      this.#found.set(input, tensor);
      this.#tensor(tensor);
    } else if (sorted?.kind === 'bytes') this.#bytes(sorted.value);
    else if (sorted?.kind === 'set') this.#set(sorted.items);
    else super.write(input, hashable);
  }

  #call(module: string, name: string, writeArguments: () => void): void {
    const { writer } = this;
    writer.global(module, name);
    writer.push(Op.MARK);
    writeArguments();
    writer.pushObject(Op.TUPLE);
    writer.pushObject(Op.REDUCE);
  }

  /** Protocol 2 has no opcode for bytes or for sets. */
  #bytes(bytes: Uint8Array): void {
    this.#call('_codecs', 'encode', () => {
      this.writer.latin1(bytes);
      this.writer.text('latin1');
    });
  }

  #set(members: readonly unknown[]): void {
    this.#call('builtins', 'set', () => {
      this.items(members, true);
      this.writer.pushObject(Op.TUPLE);
    });
  }

  /** As torch does, it gives a dtype that has no storage class an untyped storage. */
  #tensor(tensor: T): void {
    const { writer, keys } = this;
    const { dtype, shape } = tensor;
    const { torchStorage } = dtypeInfo(dtype);
    if (!keys.has(tensor)) keys.set(tensor, keys.size);
    this.#call('torch._utils', torchStorage ? '_rebuild_tensor_v2' : '_rebuild_tensor_v3', () => {
      writer.push(Op.MARK);
      writer.text('storage');
      if (torchStorage) writer.global('torch', torchStorage);
      else writer.global('torch.storage', 'UntypedStorage');
      writer.text(String(keys.get(tensor)));
      writer.text('cpu');
      writer.int(torchStorage ? elementCount(shape) : byteLengthOf(tensor));
      writer.pushObject(Op.TUPLE);
      writer.pushObject(Op.BINPERSID);
      writer.int(0);
      writer.shape(shape);
      writer.shape(cStrides(shape.map((length) => length || 1)));
      writer.push(Op.NEWFALSE);
      this.#call('collections', 'OrderedDict', () => {});
      if (!torchStorage) writer.global('torch', dtype);
    });
  }
}

/** The pickle in parts, and the tensors whose storages it names "0", "1", … A tensor that occurs twice has one. */
export function torchPickle<T extends Described>(
  value: PyInput,
  tensorOf: TensorOf<T>,
): { parts: Uint8Array[]; tensors: T[] } {
  const values = new TorchValueWriter(tensorOf);
  return { parts: values.pickle(value), tensors: [...values.keys.keys()] };
}
