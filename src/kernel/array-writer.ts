import { DTYPES, type DTypeInfo, type TypedArray } from '../tensor/dtype.js';
import { bytesOf, lengthOf } from '../tensor/raw.js';
import type { KernelInstance } from './instance.js';
import { copyIntoShared, setArray } from './move.js';

/** From here on, the quicker ways into shared memory repay their calls. */
const LONG_SHARED_ITEMS = 512;

/** Copies typed arrays into a buffer through one whole-buffer view per dtype, since a new view costs 40 ns. */
export class ArrayWriter {
  readonly buffer: ArrayBufferLike;
  readonly words: Uint32Array;
  readonly #shared: KernelInstance | undefined;
  readonly #arrays = new Array<TypedArray | undefined>(DTYPES.length);

  /** The buffer's length is a multiple of 8. */
  constructor(buffer: ArrayBufferLike, instance?: KernelInstance) {
    this.buffer = buffer;
    this.words = new Uint32Array(buffer);
    this.#shared = instance?.shared ? instance : undefined;
  }

  /** Copies `data`, which is the dtype's own kind of array, to `byteOffset` of the buffer. */
  put(info: DTypeInfo, data: TypedArray, byteOffset: number): void {
    if (this.#shared && lengthOf(data) >= LONG_SHARED_ITEMS)
      copyIntoShared(this.#shared, bytesOf({ data }), byteOffset);
    else {
      this.#arrays[info.code] ??= new info.array(this.buffer);
      setArray.call(this.#arrays[info.code] as TypedArray, data, byteOffset >>> info.itemShift);
    }
  }
}
