import type { DTypeInfo, TypedArray } from '../tensor/dtype.js';

/** One function for every kind of typed array, so that its call site stays monomorphic. */
export const setArray = Uint8Array.prototype.set as (this: TypedArray, source: TypedArray, offset: number) => void;

/** Copies typed arrays into a buffer through one whole-buffer view per dtype, since a new view costs 40 ns. */
export class Surface {
  readonly buffer: ArrayBufferLike;
  readonly words: Uint32Array;
  readonly #arrays: (TypedArray | undefined)[] = new Array(17);

  /** The buffer's length is a multiple of 8. */
  constructor(buffer: ArrayBufferLike) {
    this.buffer = buffer;
    this.words = new Uint32Array(buffer);
  }

  arrayOf(info: DTypeInfo): TypedArray {
    let array = this.#arrays[info.code];
    if (array === undefined) {
      array = new info.array(this.buffer);
      this.#arrays[info.code] = array;
    }
    return array;
  }

  put(info: DTypeInfo, data: TypedArray, byteOffset: number): void {
    setArray.call(this.arrayOf(info), data, byteOffset >>> info.itemShift);
  }
}
