// Batches that shrink, for the tests of compressed messages.
import { DTYPES, seeded } from './random.js';

/** A tensor whose bytes are small numbers, and differ by their place in an element. */
export function lowEntropy(random, dtype, shape) {
  const [array, size] = DTYPES[dtype];
  const raw = random.bytes(shape.reduce((count, length) => count * length, size));
  const data = raw.map((byte, at) => (dtype === 'bool' ? byte & 1 : (byte & 3) + 4 * (at % size)));
  return { dtype, shape, data: new array(data.buffer) };
}

/** An RGB image that is noise along a row, and changes little from one row to the next. */
export function smoothImage(random, height, width) {
  const data = random.bytes(height * width * 3);
  for (let at = width * 3; at < data.length; at++) data[at] = data[at - width * 3] + random.int(-1, 1);
  return { dtype: 'uint8', shape: [height, width, 3], data };
}

/** Tensors of any dtype that shrink, mixed with noise and with small and empty ones. */
export function mixedBatch(random, longest = 700) {
  const any = () => {
    const [dtype, length] = [random.pick(Object.keys(DTYPES)), random.int(100, longest)];
    return random.pick([
      () => lowEntropy(random, dtype, [length, random.int(1, 3)]),
      () => lowEntropy(random, dtype, [length]),
      () => smoothImage(random, 16 + (length >> 6), random.int(6, 20)),
      () => random.tensor(dtype, [length]),
      () => random.tensor(dtype),
    ])();
  };
  return new Map([
    ['one', any()],
    ['list', Array.from({ length: random.int(0, 4) }, any)],
    ['last', any()],
  ]);
}

/** What the frozen messages of version 2 hold: every coding, and a tensor of two segments. */
export function frozenEntries() {
  const random = seeded(2);
  return [
    ['weights', lowEntropy(random, 'bfloat16', [10, 30])],
    ['noise', random.tensor('float32', [33])],
    ['photo', smoothImage(random, 40, 9)],
    ['more', [lowEntropy(random, 'complex64', [150]), random.tensor('int8', [0, 3])]],
    ['mask', { dtype: 'int64', shape: [33_000], data: new BigInt64Array(33_000).fill(1n, 100, 32_900) }],
  ];
}

/** Names to the dtype, shape and bytes of each tensor, which compare quickly and tell NaNs apart. */
export function contentsOf(batch) {
  const hex = ({ dtype, shape, data }) => [
    dtype,
    shape,
    Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString('hex'),
  ];
  return Array.from(batch, ([name, value]) => [name, Array.isArray(value) ? value.map(hex) : hex(value)]);
}

/** The version of the offset table of a message, or of the first batch of a stream. */
export const versionOf = (bytes) => bytes[436];
