/** The dtypes, by their codes in the offset table. */
export const enum Type {
  Bool,
  Uint8,
  Uint16,
  Uint32,
  Uint64,
  Int8,
  Int16,
  Int32,
  Int64,
  E4M3,
  E5M2,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
}

export const enum Overflow {
  Error,
  Clamp,
  Wrap,
}

/** Added to an Overflow, it makes a cast to an integer round to nearest, with ties to even, instead of truncating. */
export const ROUND_NEAREST = 4;

/** What a cast gives when every value fits. Otherwise it gives the index of one that does not. */
export const ALL_FIT: isize = -1;

const SIZES = memory.data<u8>([1, 1, 2, 4, 8, 1, 2, 4, 8, 1, 1, 2, 2, 4, 8, 8, 16]);

/** Bytes in one element. */
@inline
export function bytesOf(type: Type): usize {
  return load<u8>(SIZES + type);
}

@inline
export function isInteger(type: Type): bool {
  return type >= Type.Uint8 && type <= Type.Int64;
}

@inline
export function isSmallFloat(type: Type): bool {
  return type >= Type.E4M3 && type <= Type.BFloat16;
}

/** Whether the type has values that float32 lacks. */
@inline
export function isWide(type: Type): bool {
  return bytesOf(type) >= 4 && type != Type.Float32;
}

export function leastOf(type: Type): i64 {
  return type >= Type.Int8 ? (<i64>-1) << (8 * <i64>bytesOf(type) - 1) : 0;
}

export function mostOf(type: Type): u64 {
  return type >= Type.Int8 ? ~leastOf(type) : <u64>-1 >> (64 - 8 * <u64>bytesOf(type));
}
