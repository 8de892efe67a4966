import { describeValue, fail } from '../errors.js';

/** The array that holds each dtype. Small floats are raw bits, and complex numbers are interleaved. */
export interface DataOf {
  bool: Uint8Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  float8_e4m3fn: Uint8Array;
  float8_e5m2: Uint8Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  float32: Float32Array;
  float64: Float64Array;
  complex64: Float32Array;
  complex128: Float64Array;
}

export type DType = keyof DataOf;
export type TypedArray = DataOf[DType];

export interface ArrayClass {
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
  readonly name: string;
}

export interface DTypeInfo {
  readonly name: DType;
  /** Its number in the offset table and in the kernels. Permanent. */
  readonly code: number;
  readonly array: ArrayClass;
  readonly arrayName: string;
  /** Bytes in one element. */
  readonly size: number;
  /** Array items in one element: 2 for complex, else 1. */
  readonly lanes: number;
  /** From bytes to array items. */
  readonly itemShift: number;
}

const ARRAYS: Record<DType, ArrayClass> = {
  bool: Uint8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  float8_e4m3fn: Uint8Array,
  float8_e5m2: Uint8Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

/** Indexed by code. */
export const DTYPES: readonly DTypeInfo[] = Object.entries(ARRAYS).map(([name, array], code) => {
  const lanes = name.startsWith('complex') ? 2 : 1;
  const itemBytes = array.BYTES_PER_ELEMENT;
  return {
    name: name as DType,
    code,
    array,
    arrayName: array.name,
    size: itemBytes * lanes,
    lanes,
    itemShift: Math.log2(itemBytes) | 0,
  };
});

// Looking a global up costs more than a constant does.
const [Floats, Longs, Octets] = [Float32Array, BigInt64Array, Uint8Array];

export function arrayOn({ array }: DTypeInfo, buffer: ArrayBufferLike, byteOffset: number, items: number): TypedArray {
  // Naming the constructor saves a third of the time, so the commonest are spelled out.
  if (array === Floats) return new Floats(buffer, byteOffset, items);
  if (array === Longs) return new Longs(buffer, byteOffset, items);
  if (array === Octets) return new Octets(buffer, byteOffset, items);
  return new array(buffer, byteOffset, items);
}

const BY_NAME = new Map<unknown, DTypeInfo>(DTYPES.map((info) => [info.name, info]));

export function findDType(name: unknown): DTypeInfo | undefined {
  return BY_NAME.get(name);
}

export function isDType(name: unknown): name is DType {
  return BY_NAME.has(name);
}

export function dtypeInfo(name: unknown): DTypeInfo {
  const info = BY_NAME.get(name);
  if (info) return info;
  const known = [...BY_NAME.keys()].join(', ');
  return fail('INVALID_ARGUMENT', `unknown dtype ${describeValue(name)}; expected one of ${known}`);
}
