import type { DTypeInfo, TypedArray } from '../tensor/dtype.js';
import type { Machine } from './machine.js';
import { copyIntoMachine } from './move.js';

/** One function for every kind of typed array, so that its call site stays monomorphic. */
export const setArray = Uint8Array.prototype.set as (this: TypedArray, source: TypedArray, offset: number) => void;

/** From here on, the quicker ways into shared memory repay their calls. */
const LARGE_SHARED_ITEMS = 512;

type Fill = (this: Uint8Array, pattern: Uint8Array, start: number, end: number) => void;

/** On shared memory `set` copies word by word, but Node's own `fill` is a memcpy. Imitations of it are loops. */
function nodeFill(): Fill | undefined {
  const host = globalThis as {
    Buffer?: { prototype: { fill: Fill } };
    process?: { versions?: Record<string, string> };
  };
  const versions = host.process?.versions;
  return versions?.v8 && !versions.deno && !versions.bun ? host.Buffer?.prototype.fill : undefined;
}

/** Copies typed arrays into a buffer through one whole-buffer view per dtype, since a new view costs 40 ns. */
export class Surface {
  readonly buffer: ArrayBufferLike;
  readonly words: Uint32Array;
  /** An array shorter than this is best copied with `set`. */
  readonly setBelowItems: number;
  readonly #machine: Machine | undefined;
  readonly #fill: Fill | undefined;
  readonly #arrays: (TypedArray | undefined)[] = new Array(17);

  /** The buffer's length is a multiple of 8. */
  constructor(buffer: ArrayBufferLike, machine?: Machine) {
    this.buffer = buffer;
    this.words = new Uint32Array(buffer);
    this.setBelowItems = machine?.shared ? LARGE_SHARED_ITEMS : 2 ** 31;
    this.#machine = machine;
    this.#fill = machine?.shared ? nodeFill() : undefined;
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
    if (data.length < this.setBelowItems) setArray.call(this.arrayOf(info), data, byteOffset >>> info.itemShift);
    else this.#putShared(this.#machine as Machine, data, byteOffset);
  }

  #putShared(machine: Machine, data: TypedArray, byteOffset: number): void {
    if (!this.#fill) copyIntoMachine(machine, data, byteOffset);
    else {
      const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
      this.#fill.call(machine.bytes, bytes, byteOffset, byteOffset + bytes.length);
    }
  }
}
