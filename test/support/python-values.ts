import { DTYPES } from './random.js';

export const NUMPY_DTYPES = Object.keys(DTYPES).filter((dtype) => !/bfloat|float8/.test(dtype));

export const toBase64 = (bytes) => Buffer.from(bytes).toString('base64');
/** In a buffer of its own, so that it is aligned. */
export const fromBase64 = (text) => new Uint8Array(Buffer.from(text, 'base64'));

/** A seeded Python value of any kind, in the form that decoders give. */
export function randomValue(random, dtypes = Object.keys(DTYPES), depth = 3) {
  const { int, pick, bytes, tensor } = random;
  const several = (make) => Array.from({ length: int(0, 5) }, make);
  const inner = () => randomValue(random, dtypes, depth - 1);
  const text = () => pick(['a', 'é', '☃', '😀', '\n']).repeat(pick([0, 1, 3, 48, 49, 255, 256]));
  const whole = () => pick([1, -1]) * 2 ** int(1, 52) + int(-1, 1);
  const key = () => pick([text, whole])();
  const leaves = [
    () => pick([null, true, false, Number.NaN, -0, Number.POSITIVE_INFINITY]),
    whole,
    () => BigInt(pick([1, -1])) * 2n ** BigInt(pick([54, 55, 63, 64, 2039, 2040])) + BigInt(int(-1, 1)),
    () => int(-1e6, 1e6) + 0.25,
    text,
    () => bytes(pick([0, 1, 255, 256, 5000])),
    () => tensor(pick(dtypes)),
  ];
  const containers = [
    () => several(inner),
    () => new Set(several(key)),
    () => new Map(several(() => [key(), inner()])),
  ];
  return pick(depth > 0 && int(0, 3) > 0 ? containers : leaves)();
}
