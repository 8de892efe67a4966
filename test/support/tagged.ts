// The tagged JSON form in which the manifests and the Python helpers state expected values.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const sha256 = (view) =>
  createHash('sha256')
    .update(new Uint8Array(view.buffer, view.byteOffset, view.byteLength))
    .digest('hex');

const sortedSet = (items) => ({ $set: items.toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1)) });

function taggedNumber(value) {
  if (Number.isNaN(value)) return { $float: 'nan' };
  if (!Number.isFinite(value)) return { $float: value > 0 ? 'inf' : '-inf' };
  return Object.is(value, -0) ? { $float: '-0' } : value;
}

/** A decoded value in tagged form. Tensors become hashes, so that equality is bit for bit. */
export function tagged(value) {
  if (typeof value === 'number') return taggedNumber(value);
  if (typeof value === 'bigint') return { $bigint: String(value) };
  if (typeof value !== 'object' || value === null) return value;
  if (value instanceof Uint8Array) return { $bytes: { length: value.length, sha256: sha256(value) } };
  if (Array.isArray(value)) return value.map(tagged);
  if (value instanceof Set) return sortedSet([...value].map(tagged));
  if (ArrayBuffer.isView(value.data) && 'dtype' in value) {
    return { $tensor: { dtype: value.dtype, shape: [...value.shape], sha256: sha256(value.data) } };
  }
  const entries = Symbol.iterator in value ? [...value] : Object.entries(value);
  return { $dict: entries.map(tagged) };
}

/** A TensorMap as the manifests give a batch: every name has a list. */
export const taggedBatch = (map) => tagged(new Map([...map.keys()].map((name) => [name, map.list(name)])));

/** Parses tagged JSON, with sets in the order that `tagged` gives. */
export const parseTagged = (text) => JSON.parse(text, (_, value) => (value?.$set ? sortedSet(value.$set) : value));

/**
 * The entries of `folder`/manifest.json that have one of these formats, each with the full path as `file`.
 * An absent folder has none: `shared` has then named the tests as left out.
 */
export const manifest = (folder, ...formats) =>
  (existsSync(folder) ? parseTagged(readFileSync(join(folder, 'manifest.json'), 'utf8')) : [])
    .filter((entry) => formats.includes(entry.format))
    .map((entry) => ({ ...entry, file: join(folder, entry.path) }));
