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

/** The constructor of a typed array. */
export interface ArrayClass {
  new (length: number): TypedArray;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): TypedArray;
  readonly BYTES_PER_ELEMENT: number;
  readonly name: string;
}

/** All that is known of a dtype. A library's name is undefined where that library lacks the dtype. */
export interface DTypeInfo {
  readonly name: DType;
  /** Its number in the offset table and in the kernels. Permanent. */
  readonly code: number;
  readonly array: ArrayClass;
  readonly arrayName: string;
  readonly kind: 'bool' | 'uint' | 'int' | 'float' | 'complex';
  /** Bytes in one element. */
  readonly size: number;
  /** Array items in one element: 2 for complex, else 1. */
  readonly lanes: number;
  /** From bytes to array items. */
  readonly itemShift: number;
  /** numpy's type code without the byte order, such as `f4`. */
  readonly numpy: string | undefined;
  /** torch's typed storage class, such as `FloatStorage`. The dtype itself is always `torch.<name>`. */
  readonly torchStorage: string | undefined;
  /** Arrow's type, whose width and sign follow from `size` and `kind`. */
  readonly arrow: 'bool' | 'int' | 'float' | undefined;
  readonly safetensors: string | undefined;
}

type Row = readonly [
  array: ArrayClass,
  kind: DTypeInfo['kind'],
  numpy: string | undefined,
  torchStorage: string | undefined,
  arrow: DTypeInfo['arrow'],
  safetensors: string | undefined,
];

/** One row per dtype. A row's position is its code, so a new one goes last. */
const ROWS: Record<DType, Row> = {
  bool: [Uint8Array, 'bool', 'b1', 'BoolStorage', 'bool', 'BOOL'],
  uint8: [Uint8Array, 'uint', 'u1', 'ByteStorage', 'int', 'U8'],
  uint16: [Uint16Array, 'uint', 'u2', undefined, 'int', 'U16'],
  uint32: [Uint32Array, 'uint', 'u4', undefined, 'int', 'U32'],
  uint64: [BigUint64Array, 'uint', 'u8', undefined, 'int', 'U64'],
  int8: [Int8Array, 'int', 'i1', 'CharStorage', 'int', 'I8'],
  int16: [Int16Array, 'int', 'i2', 'ShortStorage', 'int', 'I16'],
  int32: [Int32Array, 'int', 'i4', 'IntStorage', 'int', 'I32'],
  int64: [BigInt64Array, 'int', 'i8', 'LongStorage', 'int', 'I64'],
  float8_e4m3fn: [Uint8Array, 'float', undefined, undefined, undefined, 'F8_E4M3'],
  float8_e5m2: [Uint8Array, 'float', undefined, undefined, undefined, 'F8_E5M2'],
  float16: [Uint16Array, 'float', 'f2', 'HalfStorage', 'float', 'F16'],
  bfloat16: [Uint16Array, 'float', undefined, 'BFloat16Storage', undefined, 'BF16'],
  float32: [Float32Array, 'float', 'f4', 'FloatStorage', 'float', 'F32'],
  float64: [Float64Array, 'float', 'f8', 'DoubleStorage', 'float', 'F64'],
  complex64: [Float32Array, 'complex', 'c8', 'ComplexFloatStorage', undefined, 'C64'],
  complex128: [Float64Array, 'complex', 'c16', 'ComplexDoubleStorage', undefined, undefined],
};

function describeRow([name, row]: [string, Row], code: number): DTypeInfo {
  const [array, kind, numpy, torchStorage, arrow, safetensors] = row;
  const lanes = kind === 'complex' ? 2 : 1;
  const itemBytes = array.BYTES_PER_ELEMENT;
  const layout = { array, arrayName: array.name, size: itemBytes * lanes, lanes, itemShift: Math.log2(itemBytes) | 0 };
  return { name: name as DType, code, kind, ...layout, numpy, torchStorage, arrow, safetensors };
}

/** Every dtype, indexed by its code. */
export const DTYPES: readonly DTypeInfo[] = /* @__PURE__ */ (() => Object.entries(ROWS).map(describeRow))();

// Looking a global up costs more than a constant does.
const Floats = Float32Array;
const Longs = BigInt64Array;
const Octets = Uint8Array;

/** Makes the dtype's own array on a buffer. */
export function arrayOn({ array }: DTypeInfo, buffer: ArrayBufferLike, byteOffset: number, items: number): TypedArray {
  // Naming the constructor saves a third of the time, so the commonest are spelled out.
  if (array === Floats) return new Floats(buffer, byteOffset, items);
  if (array === Longs) return new Longs(buffer, byteOffset, items);
  if (array === Octets) return new Octets(buffer, byteOffset, items);
  return new array(buffer, byteOffset, items);
}

const BY_NAME = /* @__PURE__ */ (() => new Map<unknown, DTypeInfo>(DTYPES.map((info) => [info.name, info])))();

/** The dtype of that name, if there is one. */
export function findDType(name: unknown): DTypeInfo | undefined {
  return BY_NAME.get(name);
}

/** Whether a value is the name of a dtype. */
export function isDType(name: unknown): name is DType {
  return BY_NAME.has(name);
}

/** The dtype of that name. Any other value is refused with a list of the names. */
export function dtypeInfo(name: unknown): DTypeInfo {
  const info = BY_NAME.get(name);
  if (info) return info;
  const known = [...BY_NAME.keys()].join(', ');
  return fail('INVALID_ARGUMENT', `unknown dtype ${describeValue(name)}; expected one of ${known}`);
}

/** The dtype that another library calls `name`, if there is one. */
export function dtypeNamed(library: 'numpy' | 'torchStorage' | 'safetensors', name: unknown): DType | undefined {
  return name === undefined ? undefined : DTYPES.find((info) => info[library] === name)?.name;
}

/** Whether a dtype is a float that JavaScript has no array for, so that its data is raw bits. */
export function isSmallFloat({ kind, size }: DTypeInfo): boolean {
  return kind === 'float' && size < 4;
}
