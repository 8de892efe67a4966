import type { DTypeInfo, TypedArray } from '../tensor/dtype.js';
import { arrayNameOf, bytesOf, lengthOf } from '../tensor/raw.js';
import type { KernelInstance } from './instance.js';
import { copyIntoInstance, NODE_FILL } from './move.js';

/** One function for every kind of typed array, so that its call site stays monomorphic. */
export const setArray = Uint8Array.prototype.set as (this: TypedArray, source: TypedArray, offset: number) => void;

export { arrayNameOf, lengthOf };

/** From here on, the quicker ways into shared memory repay their calls. */
const LONG_SHARED_ITEMS = 512;

/** Copies typed arrays into a buffer through one whole-buffer view per dtype, since a new view costs 40 ns. */
export class ArrayWriter {
  readonly buffer: ArrayBufferLike;
  readonly words: Uint32Array;
  readonly isShared: boolean;
  readonly #instance: KernelInstance | undefined;
  readonly #arrays: (TypedArray | undefined)[] = new Array(17);

  /** The buffer's length is a multiple of 8. */
  constructor(buffer: ArrayBufferLike, instance?: KernelInstance) {
    this.buffer = buffer;
    this.words = new Uint32Array(buffer);
    this.isShared = instance?.shared === true;
    this.#instance = instance;
  }

  /** The whole buffer as the dtype's own kind of array. */
  arrayOf(info: DTypeInfo): TypedArray {
    let array = this.#arrays[info.code];
    if (array === undefined) {
      array = new info.array(this.buffer);
      this.#arrays[info.code] = array;
    }
    return array;
  }

  /** Copies `data`, which is the dtype's own kind of array, to `byteOffset` of the buffer. */
  put(info: DTypeInfo, data: TypedArray, byteOffset: number): void {
    if (this.isShared && lengthOf(data) >= LONG_SHARED_ITEMS) this.#putShared(bytesOf({ data }), byteOffset);
    else setArray.call(this.arrayOf(info), data, byteOffset >>> info.itemShift);
  }

  #putShared(bytes: Uint8Array, byteOffset: number): void {
    const instance = this.#instance as KernelInstance;
    if (NODE_FILL) NODE_FILL.call(instance.bytes, bytes, byteOffset, byteOffset + bytes.length);
    else copyIntoInstance(instance, bytes, byteOffset);
  }
}
