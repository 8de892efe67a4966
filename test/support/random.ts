export const DTYPES = {
  bool: [Uint8Array, 1],
  uint8: [Uint8Array, 1],
  uint16: [Uint16Array, 2],
  uint32: [Uint32Array, 4],
  uint64: [BigUint64Array, 8],
  int8: [Int8Array, 1],
  int16: [Int16Array, 2],
  int32: [Int32Array, 4],
  int64: [BigInt64Array, 8],
  float8_e4m3fn: [Uint8Array, 1],
  float8_e5m2: [Uint8Array, 1],
  float16: [Uint16Array, 2],
  bfloat16: [Uint16Array, 2],
  float32: [Float32Array, 4],
  float64: [Float64Array, 8],
  complex64: [Float32Array, 8],
  complex128: [Float64Array, 16],
};

/** A seeded source of test values (xorshift32). */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  const word = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return state >>> 0;
  };
  /** From `least` to `most`, both included. */
  const int = (least, most) => least + Math.floor((word() / 2 ** 32) * (most - least + 1));
  const pick = (items) => items[int(0, items.length - 1)];
  const bytes = (length) => {
    const result = new Uint8Array(length);
    for (let i = 0; i < length; i++) result[i] = word() >>> 24;
    return result;
  };
  const shape = (maxRank = 4, maxLength = 5) => Array.from({ length: int(0, maxRank) }, () => int(0, maxLength));
  /** Random bits, so floats include NaNs: compare bytes. */
  const tensor = (dtype = pick(Object.keys(DTYPES)), lengths = shape()) => {
    const [array, size] = DTYPES[dtype];
    const raw = bytes(lengths.reduce((count, length) => count * length, size));
    return { dtype, shape: lengths, data: new array((dtype === 'bool' ? raw.map((byte) => byte & 1) : raw).buffer) };
  };
  return { word, int, pick, bytes, shape, tensor };
}
