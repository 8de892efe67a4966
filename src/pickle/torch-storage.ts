// torch's storages, which hold the bytes of tensors. A pickle names one by a persistent id. The legacy layout of
// `torch.save` is five pickles (magic, version, platform, value, keys), then an i64 count and the elements for each key.
import { ByteReader } from '../byte-reader.js';
import { fail } from '../errors.js';
import { type DType, dtypeInfo, dtypeNamed } from '../tensor/dtype.js';
import { inBandBytes } from './arrays.js';
import type { Budget } from './budget.js';
import {
  Call,
  Container,
  countOf,
  describeNode,
  entriesOf,
  globalName,
  isCallOf,
  lookUp,
  mismatch,
  PERSISTENT_ID,
  type Pickled,
  sequenceOf,
} from './graph.js';
import { parsePickle } from './parse.js';

const LEGACY_MAGIC = 0x1950a86a20f9469cfc6cn;
const LEGACY_VERSION = 1001;
/** The five pickles of a lone storage take some 250 bytes. Each has caps of its own, so long ones would add up. */
const STORAGE_HEAD_BYTES = 4096;

/** The storages of quantised tensors are not read, but the legacy layout must step over them. */
const QUANTISED: Readonly<Record<string, DType>> = {
  QInt8Storage: 'int8',
  QUInt8Storage: 'uint8',
  QInt32Storage: 'int32',
  QUInt4x2Storage: 'uint8',
  QUInt2x4Storage: 'uint8',
};

/** What a persistent id says of a storage. */
export interface StorageId {
  key: string;
  /** An untyped storage counts bytes. */
  dtype: DType;
  /** The class of a quantised storage, whose `dtype` gives only the size of an element. */
  quantised?: string;
  count: number;
  byteLength: number;
  /** Before torch 1.0, an id could stand for a part of a storage, which starts at this byte. */
  byteOffset: number;
}

function storageKindOf(node: Pickled | undefined): Pick<StorageId, 'dtype' | 'quantised'> {
  const name = /^torch\.(?:cuda\.|storage\.)?_?(\w+Storage)$/.exec(globalName(node) ?? '')?.[1] ?? '';
  if (Object.hasOwn(QUANTISED, name)) return { dtype: QUANTISED[name], quantised: name };
  const dtype = name === 'UntypedStorage' ? 'uint8' : dtypeNamed('torchStorage', name);
  return { dtype: dtype ?? fail('UNSUPPORTED', `the storage ${describeNode(node)} has no counterpart here`) };
}

/** The storage that a node names, if it is a persistent id of one. The device does not change the bytes. */
export function storageIdOf(node: Pickled | undefined): StorageId | undefined {
  if (!(node instanceof Call) || node.callee !== PERSISTENT_ID || !(node.args[0] instanceof Container))
    return undefined;
  const [tag, kind, key, , stated, part = null] = sequenceOf(node.args[0], 'a persistent id');
  if (tag !== 'storage') return undefined;
  if (typeof key !== 'string') return mismatch("a storage's key", 'text', key);
  const { dtype, quantised } = storageKindOf(kind);
  const { size } = dtypeInfo(dtype);
  const count = countOf(stated, "a storage's length");
  const offset = part === null ? 0 : countOf(sequenceOf(part, 'a part of a storage', 3)[1], "a storage's offset");
  return { key, dtype, quantised, count, byteLength: count * size, byteOffset: offset * size };
}

/** Reads the three pickles that the legacy layout starts with. */
export function readLegacyStart(reader: ByteReader): void {
  if (parsePickle(reader) !== LEGACY_MAGIC || parsePickle(reader) !== LEGACY_VERSION) {
    fail('BAD_DATA', `${reader.subject} must start with torch's magic number and version ${LEGACY_VERSION}`);
  }
  if (lookUp(entriesOf(parsePickle(reader), "a storage's platform"), 'little_endian') !== true) {
    fail('UNSUPPORTED', `${reader.subject} was not written on a little-endian machine`);
  }
}

/** Reads the count that precedes a storage's elements in the legacy layout. */
export function checkStoredCount(reader: ByteReader, stated: number): void {
  const count = reader.u64();
  if (count !== stated) mismatch("a storage's stated length", `the ${count} that precedes its data`, stated);
}

/** A storage that plain `pickle.dumps` wrote: the legacy layout of that storage alone, as bytes within the pickle. */
export function inBandStorage(node: Pickled | undefined, budget: Budget): { id: StorageId; bytes: Uint8Array } {
  if (!isCallOf(node, 'torch.storage._load_from_bytes')) return mismatch("a tensor's storage", 'in the pickle', node);
  const blob = inBandBytes(node.args[0], budget);
  const reader = new ByteReader(blob.subarray(0, STORAGE_HEAD_BYTES), 'the torch storage');
  readLegacyStart(reader);
  const value = parsePickle(reader);
  const id = storageIdOf(value) ?? mismatch('a storage', 'a persistent id', value);
  parsePickle(reader);
  checkStoredCount(reader, id.count);
  return { id, bytes: new ByteReader(blob, reader.subject, reader.position).take(id.byteLength) };
}
