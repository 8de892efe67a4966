import { Weight } from '../../pickle/value-tally.js';

/**
 * What a union's child holds. Its name is this number in decimal; before pyarrow 1.0 the name was one lower.
 * `long` is Python 2's int, and the last three hold an index into what follows the stream.
 */
export const Tag = {
  none: 0,
  bool: 1,
  int: 2,
  long: 3,
  bytes: 4,
  str: 5,
  float16: 6,
  float32: 7,
  float: 8,
  datetime: 9,
  list: 10,
  dict: 11,
  tuple: 12,
  set: 13,
  tensor: 14,
  ndarray: 15,
  buffer: 16,
} as const;

/** What a value of this tag weighs beyond a scalar. */
export function extraWeight(tag: number): number {
  if (tag === Tag.list || tag === Tag.tuple) return Weight.sequence - Weight.scalar;
  if (tag === Tag.bytes) return Weight.bytes - Weight.scalar;
  return tag > Tag.list ? Weight.object - Weight.scalar : 0;
}

/** A blob starts with four 32-bit counts: tensors, sparse tensors, ndarrays and buffers. */
export const COUNTS_BYTES = 16;
/** Where the third of them lies. */
export const NDARRAY_COUNT_AT = 8;

/** Any other type is a dict of `data` and this key, whose value names the type. */
export const TYPE_KEY = '_pytype_';
