// Where the pickle and the storages lie in the two layouts of a torch.save file. It knows bytes and no I/O.
// The zip has one folder, with the pickle in `data.pkl` and each storage in `data/KEY`.
import { ByteReader } from '../../byte-reader.js';
import { fail, quote } from '../../errors.js';
import { checkLimit } from '../../limits.js';
import { type Call, mismatch, type Pickled, sequenceOf } from '../../pickle/graph.js';
import { parsePickle } from '../../pickle/parse.js';
import { readLegacyStart, type StorageId, storageIdOf } from '../../pickle/torch-storage.js';
import { STORED, type ZipMember } from '../zip.js';

/** Names the file in errors. */
export const SUBJECT = 'the torch.save file';
/** The size of the count before each storage of the legacy layout. */
export const COUNT_BYTES = 8;

/** The member that makes a zip a torch.save file. */
export const findPickle = (members: readonly ZipMember[]): ZipMember | undefined =>
  members.find(({ name }) => /^[^/]*\/data\.pkl$/.test(name));

/** The members of a zip that matter. */
export interface ZipLayout {
  pickle: ZipMember;
  byteOrder: ZipMember | undefined;
  storageOf(id: StorageId): ZipMember;
}

/** The storage with an id's key, which must have the size that the id states. */
function storageIn<T extends { byteLength: number }>(found: T | undefined, { key, byteLength }: StorageId): T {
  if (!found) fail('BAD_DATA', `${SUBJECT} lacks the storage ${quote(key)}`);
  if (found.byteLength === byteLength) return found;
  return fail('BAD_DATA', `expected ${byteLength} bytes in the storage ${quote(key)}, found ${found.byteLength}`);
}

/** Sorts the members of a zip. torch stores them, but it also loads a file that another tool has deflated. */
export function zipLayout(members: readonly ZipMember[]): ZipLayout {
  const pickle = findPickle(members) ?? fail('UNSUPPORTED', 'the zip has no data.pkl, so torch.save did not write it');
  const folder = pickle.name.slice(0, -'data.pkl'.length);
  const byName = new Map<string, ZipMember>();
  let inflatedBytes = 0;
  for (const member of members) {
    const { name, method, byteLength } = member;
    if (byName.has(name)) fail('BAD_DATA', `the zip has the member ${quote(name)} twice`);
    if (member !== pickle && findPickle([member])) fail('UNSUPPORTED', 'the zip holds several torch.save files');
    if (method !== STORED) inflatedBytes += byteLength;
    byName.set(name, member);
  }
  if (byName.has(`${folder}constants.pkl`)) {
    fail('UNSUPPORTED', 'it is a TorchScript program; load it with torch.jit.load, and torch.save its state_dict()');
  }
  checkLimit('inflatedBytes', inflatedBytes, 'the size of the deflated members');
  checkLimit('messageBytes', pickle.byteLength, 'the size of data.pkl');
  return {
    pickle,
    byteOrder: byName.get(`${folder}byteorder`),
    storageOf: (id) => storageIn(byName.get(`${folder}data/${id.key}`), id),
  };
}

/** Reads the member `byteorder`. Files from before torch 2.1 have none, and are little-endian. */
export function isBigEndian(byteOrder: Uint8Array | undefined): boolean {
  const text = byteOrder ? String.fromCharCode(...byteOrder.subarray(0, 16)) : 'little';
  if (text !== 'little' && text !== 'big') fail('BAD_DATA', `expected the byteorder little or big; got ${quote(text)}`);
  return text === 'big';
}

/** A storage of the legacy layout. Its count lies just before `byteOffset`. */
export interface LegacyStorage {
  count: number;
  byteOffset: number;
  byteLength: number;
}

/** What the pickles of the legacy layout say. */
export interface LegacyLayout {
  root: Pickled;
  /** The size of the whole file. */
  byteLength: number;
  storageOf(id: StorageId): LegacyStorage;
}

/** Reads the legacy layout from the start of a file. It is TRUNCATED if `start` ends within the pickles. */
export function legacyLayout(start: Uint8Array, exact = false): LegacyLayout {
  const reader = new ByteReader(start, SUBJECT);
  readLegacyStart(reader);
  // Only its id gives the size of a storage, and the id may lie within an object that is not read.
  const persistentIds: Call[] = [];
  const root = parsePickle(reader, exact, undefined, { count: 0, persistentIds });
  const ids = new Map(persistentIds.flatMap((call) => storageIdOf(call) ?? []).map((id) => [id.key, id]));
  const storages = new Map<string, LegacyStorage>();
  const keys = sequenceOf(parsePickle(reader), 'the keys of the storages');
  let end = reader.position;
  for (const key of keys) {
    const id = typeof key === 'string' && !storages.has(key) ? ids.get(key) : undefined;
    if (!id) return mismatch("a storage's key", 'one that the pickle uses, and be listed once', key);
    storages.set(id.key, { count: id.count, byteOffset: end + COUNT_BYTES, byteLength: id.byteLength });
    end += COUNT_BYTES + id.byteLength;
  }
  return { root, byteLength: end, storageOf: (id) => storageIn(storages.get(id.key), id) };
}

/** The storages must fill the rest of the file. */
export function checkLegacyLength({ byteLength }: LegacyLayout, fileLength: number): void {
  if (byteLength === fileLength) return;
  const code = fileLength < byteLength ? 'TRUNCATED' : 'BAD_DATA';
  fail(code, `the last storage ends at offset ${byteLength}, but ${SUBJECT} has ${fileLength} bytes`);
}
