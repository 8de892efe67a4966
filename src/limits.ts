import { fail } from './errors.js';
import { MAX_ELEMENTS, MAX_MESSAGE_BYTES, MAX_RANK } from './format-limits.js';

/** Every cap on input. docs/limits.md lists the same numbers. */
export const LIMITS = {
  /** Arrow's `binary` type counts bytes in a signed 32-bit integer. */
  messageBytes: MAX_MESSAGE_BYTES,
  rank: MAX_RANK,
  /** The product of a shape's lengths other than zero. */
  elements: MAX_ELEMENTS,
  /** Tensors in a batch, and names in a batch. */
  tensors: 2 ** 20,
  /** An offset table with its names and meta, or the header of any other format. */
  headerBytes: 100_000_000,
  /** Depth of `meta` and of Python values. */
  nesting: 100,
  /** What the compressed parts of one file may grow to, unless `maxBytes` says otherwise. */
  inflatedBytes: 2 ** 31 - 1,
  /** What the payload of one compressed message may expand to, unless `maxExpandedBytes` says otherwise. */
  expandedBytes: 2 ** 30,
  /** The height or width of an image, before and after a resize. It is JPEG's own cap. */
  imageSide: 65_535,
  /** Levels of an Arrow schema. It is pyarrow's own cap: a list in a serialized value takes two, and a dict three. */
  arrowDepth: 64,
  /** Decimal digits of an int stored as text, whose parsing takes more than linear time. Python has the same cap. */
  intDigits: 4300,
  /** Records in a dataset that is being written. Their keys stay in memory, in a Set, which V8 caps at 2^24. */
  datasetRecords: 16_000_000,
  /** Characters of one record in an annotation file. */
  annotationLength: 2 ** 24,
  /** The two's-complement size of one Python int. */
  integerBytes: 2 ** 16,
  /** Values in one pickle, pyarrow blob or Arrow file, each weighed by its memory: see formats/value-tally.ts. */
  decodedValues: 2 ** 24,
  /** Commas and opening brackets in JSON that is parsed whole, which is about its number of values. */
  jsonValues: 2 ** 22,
  /** Entries in a pickle's memo. */
  pickleMemo: 2 ** 24,
  /** With every shared reference written out, a pickled value may be this many times the size of its input… */
  pickleGrowthRatio: 32,
  /** …and this many bytes more. Each value counts as 8 bytes, plus its text or data. */
  pickleGrowthBytes: 2 ** 26,
  /** Values in a column that `toColumns` makes, since Arrow's lists count them in a signed 32-bit integer. */
  arrowValues: 2 ** 31 - 1,
  /** Text in Arrow columns and npy files that opening one file reads. Each string counts as 32 bytes and its own. */
  textBytes: 2 ** 26,
  /** Files that one index of sharded weights names. */
  shards: 4096,
  /** Chunks of one object on a volume. */
  chunks: 2 ** 20,
  /** msgpack values in an object's `.meta`, keys included. A pickled entry counts as one. */
  metaValues: 2 ** 16,
  /** Parts of one multipart upload. It is S3's own cap. */
  uploadParts: 10_000,
  /** What is downloaded and thrown away to reach a range, where a server ignores Range. */
  ignoredRangeBytes: 2 ** 26,
} as const;

export type Limit = keyof typeof LIMITS;

/** Refuses `actual` when it is past a limit. `subject` says what was counted. */
export function checkLimit(limit: Limit, actual: number, subject: string): void {
  if (actual > LIMITS[limit]) {
    fail('LIMIT_EXCEEDED', `${subject} is ${actual}, past the ${limit} limit of ${LIMITS[limit]}`);
  }
}
