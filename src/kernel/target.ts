import type { DTypeInfo, TypedArray } from '../tensor/dtype.js';
import type { Affine, CastStep } from '../tensor/region.js';
import { instanceOf, type KernelInstance, scratchInstance } from './instance.js';

/** What a table of factors holds: `extent` factors from `first` on, each `repeat` times, over and over. */
export interface FactorTable {
  instance: KernelInstance;
  affine: Affine;
  first: number;
  extent: number;
  repeat: number;
  cycles: number;
}

/** The bytes of a C-order tensor that is being written. */
export class Target {
  readonly bytes: Uint8Array;
  readonly byteOffset: number;
  /** Bytes in one element. */
  readonly size: number;
  /** Array items in one element. */
  readonly lanes: number;
  readonly shape: readonly number[];
  /** The instance that the bytes lie in, if any. */
  readonly home: KernelInstance | undefined;
  /** The same bytes as the dtype's own array, where they are aligned. A whole source then needs no view of its own. */
  readonly items: TypedArray | undefined;
  /** The table of factors that an earlier tile left in scratch space. */
  factors: FactorTable | undefined = undefined;

  constructor(bytes: Uint8Array, info: DTypeInfo, shape: readonly number[], items?: TypedArray) {
    const { buffer, byteOffset } = bytes;
    const itemBytes = 1 << info.itemShift;
    this.bytes = bytes;
    this.byteOffset = byteOffset;
    this.size = info.size;
    this.lanes = info.lanes;
    this.shape = shape;
    this.home = instanceOf(buffer);
    const isAligned = byteOffset % itemBytes === 0;
    this.items = items ?? (isAligned ? new info.array(buffer, byteOffset, bytes.length / itemBytes) : undefined);
  }

  /** The instance that does the work for a source in `buffer`. Copying out of shared memory is slow, so that is left. */
  instanceFor(buffer: ArrayBufferLike): KernelInstance {
    if (this.home) return this.home;
    const own = instanceOf(buffer);
    return own && !own.shared ? own : scratchInstance();
  }
}

/** How the axes of a source map onto a target, and the casts on the way there, first to last. */
export interface Place {
  readonly target: Target;
  /** In elements. */
  readonly strides: readonly number[];
  readonly steps: readonly CastStep[];
}
