// The three encodings of a dataset's values. docs/format.md has the layout of native ones.

import { startsWith } from '../bytes.js';
import { encode } from '../codec/codec.js';
import type { Parts } from '../codec/message.js';
import { partsOf } from '../codec/parts.js';
import { readParts } from '../codec/read-parts.js';
import { fail, oneOf, quote, TensorwireError } from '../errors.js';
import { pyarrowParts, readPyarrow } from '../formats/pyarrow/index.js';
import { looksLikePyarrow } from '../formats/signatures.js';
import { readTorch } from '../formats/torch/decode.js';
import { looksLikeArrowStream, looksLikePickle, looksLikeTorch } from '../known-formats.js';
import { LIMITS } from '../limits.js';
import { decodePickle, pickleParts } from '../pickle/index.js';
import { Op } from '../pickle/opcodes.js';
import type { PyInput, PyValue } from '../pickle/python-value.js';
import { type BytesToText, Weight } from '../pickle/value-tally.js';
import { tensorMap } from '../tensor/fixed-map.js';
import type { TensorMap } from '../tensor/tensor-map.js';
import { isJsonObject, isTensorMap, joinRecord, metaFields, splitRecord } from './fields.js';

/** The encodings that a writer offers. The first is the default. */
export const ENCODINGS = ['pyarrow', 'pickle', 'native'] as const;
export type ValueEncoding = (typeof ENCODINGS)[number];
/** What a reader may be told that the records are. `'raw'` is plain bytes. */
export const READ_ENCODINGS = [...ENCODINGS, 'raw'] as const;
export type ReadEncoding = (typeof READ_ENCODINGS)[number];

/** What a value may turn out to be. `torch.save` values are read and copied, but no writer offers them. */
export type FoundEncoding = ValueEncoding | 'torch';

/** The member of a native value's `meta` that says how to rebuild the Python value. */
export const SHAPE_KEY = '__python__';
const USE_RAW = "if the values are plain bytes, read them with getRaw, encoding: 'raw' or --encoding raw";

interface ValueOptions {
  /** The default is what the bytes look like. */
  encoding?: ReadEncoding;
  exact?: boolean;
  lenient?: boolean;
  toText?: BytesToText;
}

/** The encoding that a value's first bytes suggest. Plain bytes may start in the same way. */
export function encodingOfHead(bytes: Uint8Array): ValueEncoding | undefined {
  // First, because a blob starts with a count, which may look like the start of a pickle.
  if (looksLikePyarrow(bytes)) return 'pyarrow';
  if (looksLikePickle(bytes)) return 'pickle';
  // A schema's length is a multiple of 8 and is not negative, which tells it from raw data such as int32 -1s.
  return looksLikeArrowStream(bytes) && bytes[4] % 8 === 0 && bytes[7] === 0 ? 'native' : undefined;
}

/** The encoding of a value, or undefined for plain bytes. */
export function encodingOf(bytes: Uint8Array): FoundEncoding | undefined {
  if (looksLikeTorch(bytes)) return 'torch';
  const encoding = encodingOfHead(bytes);
  if (encoding !== 'pickle') return encoding;
  // About one in 20,000 runs of random bytes starts as a pickle does, so it takes a second sign.
  const isFramed = bytes[2] === Op.FRAME && startsWith(bytes, [0, 0, 0, 0], 7);
  return bytes.at(-1) === Op.STOP || isFramed ? encoding : undefined;
}

/** A native value as a record. With `exact`, one that was made from a Python value comes back as that value. */
export function nativeRecord(parts: Parts): TensorMap;
export function nativeRecord(parts: Parts, exact: boolean): PyInput | TensorMap;
export function nativeRecord({ table, payload }: Parts, exact = false): PyInput | TensorMap {
  const tensors = readParts(table, payload, { maxExpandedBytes: LIMITS.messageBytes });
  if (!isJsonObject(tensors.meta) || !Object.hasOwn(tensors.meta, SHAPE_KEY)) return tensors;
  const { [SHAPE_KEY]: layout, ...meta } = tensors.meta;
  return exact ? joinRecord({ tensors, meta }, layout) : tensorMap(tensors, meta);
}

function decodeAs(
  bytes: Uint8Array,
  encoding: ReadEncoding | FoundEncoding,
  { exact = false, lenient, toText }: ValueOptions,
): PyInput | TensorMap {
  if (encoding === 'raw') return bytes;
  if (encoding === 'torch') return readTorch(bytes, { exact, lenient });
  if (encoding === 'native') return nativeRecord(partsOf(bytes), exact);
  return encoding === 'pickle'
    ? decodePickle(bytes, { exact, lenient, toText })
    : readPyarrow(bytes, { exact, lenient, toText });
}

/**
 * Decodes one value. Bytes and tensors in the result may be views on `bytes`. With `exact`, floats and tuples are
 * marked, and a native value that was made from a Python value comes back as that value.
 */
export function decodeValue(bytes: Uint8Array): PyValue | TensorMap;
export function decodeValue(bytes: Uint8Array, options: ValueOptions): PyInput | TensorMap;
export function decodeValue(bytes: Uint8Array, options: ValueOptions = {}): PyInput | TensorMap {
  if (options.encoding) return decodeAs(bytes, options.encoding, options);
  const encoding =
    encodingOf(bytes) ??
    fail('UNSUPPORTED', `the value is not a pyarrow blob, a whole pickle or a native message; ${USE_RAW}`);
  try {
    return decodeAs(bytes, encoding, options);
  } catch (error) {
    if (!(error instanceof TensorwireError) || (error.code !== 'BAD_DATA' && error.code !== 'TRUNCATED')) throw error;
    return fail(error.code, `${error.message}; ${USE_RAW}`, error);
  }
}

/** Python's formats have no `meta`, so its members become fields. */
function asDict(record: TensorMap): PyInput {
  const meta = Object.entries(metaFields(record)).filter(([name]) => name !== SHAPE_KEY);
  const clash = meta.find(([name]) => record.has(name));
  if (clash) fail('UNSUPPORTED', `${quote(clash[0])} names both a tensor and a member of meta`);
  return new Map([...record, ...meta] as [string, PyInput][]);
}

function encodeNative(record: PyInput | TensorMap, compress: boolean | undefined): ReturnType<typeof encode> {
  if (isTensorMap(record)) return encode(record, { checksum: true, compress });
  const { tensors, meta, layout } = splitRecord(record);
  if (Object.hasOwn(meta, SHAPE_KEY)) fail('UNSUPPORTED', `a native record keeps the name ${SHAPE_KEY} for itself`);
  return encode(tensors, { meta: { ...meta, [SHAPE_KEY]: layout }, checksum: true, compress });
}

/** Checks the `values` option, whose default is `native` with `compress`: no other encoding can be compressed. */
export function chooseEncoding(values: ValueEncoding | undefined, compress: boolean | undefined): ValueEncoding {
  const encoding = oneOf('values', values ?? (compress ? 'native' : undefined), ENCODINGS);
  if (compress && encoding !== 'native') {
    fail('INVALID_ARGUMENT', `\`compress\` applies only to native records, and \`values\` is ${encoding}`);
  }
  return encoding;
}

/** The value under `__keys__`. Its bytes are read back as text, and weigh as little. */
export function keyListParts(keys: Uint8Array[], encoding: 'pyarrow' | 'pickle'): Uint8Array[] {
  return encoding === 'pickle' ? pickleParts(keys, undefined, Weight.scalar) : pyarrowParts(keys, Weight.scalar);
}

/** Calls `use` with the bytes of a record, in parts that are valid only during the call. */
export function encodeValue<T>(
  record: PyInput | TensorMap,
  encoding: ValueEncoding,
  use: (parts: readonly Uint8Array[]) => T,
  compress?: boolean,
): T {
  if (encoding !== 'native') {
    const value = isTensorMap(record) ? asDict(record) : record;
    return use(encoding === 'pickle' ? pickleParts(value) : pyarrowParts(value));
  }
  const batch = encodeNative(record, compress);
  try {
    return use([batch.bytes]);
  } finally {
    batch.release();
  }
}
