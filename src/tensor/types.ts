import type { DataOf, DType, TypedArray } from './dtype.js';

/** A plain object in C order. Checking `dtype` narrows the type of `data`. */
export type Tensor<D extends DType = DType> = { [K in D]: { dtype: K; shape: number[]; data: DataOf[K] } }[D];

/** Another reading of the same data. `strides` and `offset` count elements. */
export interface TensorView<D extends DType = DType> {
  readonly dtype: D;
  readonly shape: readonly number[];
  readonly data: TypedArray;
  readonly strides: readonly number[];
  readonly offset: number;
}

declare const recipeBrand: unique symbol;

/** Work that is put off until it is encoded or made contiguous. It reads its sources then. */
export interface Recipe<D extends DType = DType> {
  readonly dtype: D;
  readonly shape: readonly number[];
  readonly [recipeBrand]: true;
}

type Lengths = ArrayLike<number>;

/** Our own loose form, and the tensor objects of other libraries, by structure. */
export type TensorLike =
  | { data: unknown; shape: Lengths; dtype?: unknown; strides?: Lengths; offset?: number }
  | { data: unknown; dims: Lengths; type: string }
  | { cpuData: unknown; dims: Lengths; type: string }
  | { data: ArrayBufferView; width: number; height: number; channels?: number };

/** Whatever is taken where a tensor goes in. A bare typed array is 1-D. */
export type TensorInput = ArrayBufferView | TensorView | Recipe | TensorLike;

/** Names, in order, to a tensor or a list of tensors. An array always means a list. */
export type BatchInput =
  | { readonly [name: string]: TensorInput | readonly TensorInput[] }
  | ReadonlyMap<string, TensorInput | readonly TensorInput[]>;

export type Json = null | boolean | number | string | readonly Json[] | { readonly [key: string]: Json | undefined };

/** A batch of type `T`. Use it as `T extends BatchOf<T>`, which unlike `BatchInput` also admits an interface. */
export type BatchOf<T> = BatchInput | (object & { readonly [K in keyof T]: TensorInput | readonly TensorInput[] });

/** The JSON in type `T`. Use it as `meta?: T & JsonOf<T>`, which unlike `Json` also admits an interface. */
export type JsonOf<T> = T extends Json | undefined
  ? T
  : T extends bigint | symbol | ((...args: never) => unknown)
    ? never
    : { readonly [K in keyof T]: JsonOf<T[K]> };

/** Options whose `meta` may also be typed by an interface. */
export type WithMeta<Options, M> = Omit<Options, 'meta'> & { meta?: Json | (M & JsonOf<M>) };
