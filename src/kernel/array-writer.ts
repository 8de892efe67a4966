import { DTYPES, type DTypeInfo, type TypedArray } from '../tensor/dtype.js';
import { bytesOf, lengthOf } from '../tensor/raw.js';
import type { KernelInstance } from './instance.js';
import { copyIntoShared, setArray } from './move.js';

/** From here on, the quicker ways into shared memory repay their calls. */
const LONG_SHARED_ITEMS = 512;

/** Copies typed arrays into a buffer through one whole-buffer view per dtype, since a new view costs 40 ns. */
export class ArrayWriter {
  readonly bytes: Uint8Array;
  readonly words: Uint32Array;
  /** The instance whose memory the buffer is, if any. */
  readonly instance: KernelInstance | undefined;
  readonly #arrays = new Array<TypedArray | undefined>(DTYPES.length);

  /** `bytes` is all of a buffer, whose length is a multiple of 8. */
  constructor(bytes: Uint8Array, instance?: KernelInstance) {
    this.bytes = bytes;
    this.words = new Uint32Array(bytes.buffer);
    this.instance = instance;
  }

  /** The whole buffer as the dtype's own kind of array. */
  arrayOf({ code, array }: DTypeInfo): TypedArray {
    this.#arrays[code] ??= new array(this.bytes.buffer);
    return this.#arrays[code];
  }

  /** Copies `data`, which is the dtype's own kind of array, to `byteOffset` of the buffer. */
  put(info: DTypeInfo, data: TypedArray, byteOffset: number): void {
    const { instance } = this;
    if (instance?.shared && lengthOf(data) >= LONG_SHARED_ITEMS)
      copyIntoShared(instance, bytesOf({ data }), byteOffset);
    else setArray.call(this.arrayOf(info), data, byteOffset >>> info.itemShift);
  }
}
