// A zip archive with one npy file for each name, stored or deflated.

import { type Bytes, concatBytes, encodeUtf8 } from '../bytes.js';
import { mustCopy } from '../codec/copy-mode.js';
import { describeValue, fail, quote, wholeNumber, withContext } from '../errors.js';
import { type CopyOptions, checkNoMeta, copyMode, loneSources, readStored } from '../io/stored-tensor.js';
import { asTensor } from '../kernel/as-tensor.js';
import { LIMITS } from '../limits.js';
import { warnUnknownOptions } from '../options.js';
import { tensorLabel } from '../tensor/batch-input.js';
import { tensorMap } from '../tensor/fixed-map.js';
import { bytesOf } from '../tensor/raw.js';
import { placesOf, type TensorMap } from '../tensor/tensor-map.js';
import type { BatchInput, Tensor } from '../tensor/types.js';
import { decodeFile } from './decode-file.js';
import { npyHead, parseNpyHead } from './npy.js';
import { memberContent, STORED, type ZipMember, zipMembers } from './zip.js';
import { ZipWriter } from './zip-writer.js';

const SUFFIX = '.npy';
const MAX_NAME_BYTES = 0xffff;
const NAMES_IN_ERROR = 8;

export interface DecodeNpzOptions extends CopyOptions {
  /** The members to read, in the order wanted. The others are left alone, so they may be of any kind. */
  names?: readonly string[];
  /** The most bytes to inflate, over all members. */
  maxBytes?: number;
}

const stemOf = (name: string): string => (name.endsWith(SUFFIX) ? name.slice(0, -SUFFIX.length) : name);

/** The members by the names that numpy gives them. Folders hold nothing, and are left out. */
export function npzMembers(members: readonly ZipMember[]): Map<string, ZipMember> {
  const files = members.filter(({ name, byteLength }) => byteLength > 0 || !name.endsWith('/'));
  const places = placesOf(files.map(({ name }) => stemOf(name)));
  return new Map([...places].map(([name, place]) => [name, files[place]]));
}

function listNames(members: Map<string, ZipMember>): string {
  const names = [...members.keys()].slice(0, NAMES_IN_ERROR).map(quote).join(', ') || 'none';
  return members.size > NAMES_IN_ERROR ? `${names} and ${members.size - NAMES_IN_ERROR} more` : names;
}

function pickMembers(members: Map<string, ZipMember>, names: unknown): [string, ZipMember][] {
  if (names === undefined) return [...members];
  if (!Array.isArray(names)) fail('INVALID_ARGUMENT', `names must be an array; got ${describeValue(names)}`);
  return [...new Set(names)].map((name) => [
    name,
    members.get(name) ?? fail('NOT_FOUND', `no member is ${describeValue(name)}; the names are ${listNames(members)}`),
  ]);
}

function readNpz(file: Uint8Array, options: DecodeNpzOptions): TensorMap {
  const copy = copyMode(options.copy);
  const maxBytes = wholeNumber('maxBytes', options.maxBytes ?? LIMITS.inflatedBytes);
  const members = npzMembers(zipMembers(file));
  const picked = pickMembers(members, options.names);
  const inflated = picked.reduce((sum, [, { method, byteLength }]) => sum + (method === STORED ? 0 : byteLength), 0);
  if (inflated > maxBytes) {
    fail('LIMIT_EXCEEDED', `the npz inflates to ${inflated} bytes, past the maxBytes limit of ${maxBytes}`);
  }
  return tensorMap(
    picked.map(([name, member]) => {
      try {
        const stored = member.method === STORED;
        if (!stored) mustCopy(copy, 'it', 'is compressed');
        const content = memberContent(file.subarray(member.headerOffset, member.endOffset), member);
        return [name, readStored(content, parseNpyHead(content, content.length), stored ? copy : 'auto')];
      } catch (error) {
        const others = members.size > 1 ? ` (the names option picks from ${listNames(members)})` : '';
        throw withContext(error, `member ${quote(name)}${others}`);
      }
    }),
  );
}

/**
 * Reads the arrays of an npz file in archive order, each checked against its CRC. A stored array is a view on `bytes`
 * where `decodeNpy` would give one; a deflated array is new.
 *
 * @example
 * const images = decodeNpz(await readFile('mnist.npz'), { names: ['x_train'] }).tensor('x_train');
 */
export function decodeNpz(bytes: Bytes, options: DecodeNpzOptions = {}): TensorMap {
  const checked = warnUnknownOptions('decodeNpz', options, ['copy', 'names', 'maxBytes']);
  return decodeFile(bytes, ['a zip archive'], (file) => readNpz(file, checked));
}

/** Refuses a name that numpy would not find again. */
export function checkNpzName(name: string): void {
  // Python's zipfile cuts a name at its first NUL.
  if (name.includes('\0')) fail('UNSUPPORTED', 'a name in an npz cannot have a NUL character');
  const { length } = encodeUtf8(name + SUFFIX);
  if (length > MAX_NAME_BYTES) fail('UNSUPPORTED', `a zip name has at most ${MAX_NAME_BYTES} bytes; got ${length}`);
}

/** Writes an npz a member at a time. Each call returns the next parts of the file, which may be views on the tensor. */
export class NpzWriter {
  readonly #compress: boolean;
  readonly #names = new Set<string>();
  readonly #zip = new ZipWriter();

  constructor(compress: boolean) {
    this.#compress = compress;
  }

  add(name: string, tensor: Tensor): Uint8Array[] {
    checkNpzName(name);
    const filename = name + SUFFIX;
    // numpy also finds a member by its file's name, and so would give "a" when asked for "a.npy".
    const twin = [filename, stemOf(name)].find((other) => this.#names.has(other));
    if (twin !== undefined) fail('UNSUPPORTED', `numpy cannot tell its name from ${quote(twin)}`);
    this.#names.add(name);
    const content = [npyHead(tensor), bytesOf(tensor)];
    return this.#zip.member(filename, this.#compress)(content, true);
  }

  finish(): Uint8Array[] {
    return this.#zip.finish();
  }
}

export interface EncodeNpzOptions {
  /** Deflate each member, as `numpy.savez_compressed` does. */
  compress?: boolean;
}

/**
 * An npz file in a new buffer, with names in order. A batch that has `meta` is refused.
 *
 * @example
 * await writeFile('batch.npz', encodeNpz({ ids: Int32Array.of(1, 2, 3) }, { compress: true }));
 */
export function encodeNpz(input: BatchInput, options: EncodeNpzOptions = {}): Uint8Array<ArrayBuffer> {
  checkNoMeta(input, 'npz');
  const sources = loneSources(input, 'npz');
  const writer = new NpzWriter(Boolean(warnUnknownOptions('encodeNpz', options, ['compress']).compress));
  const parts = sources.flatMap(([name, source]) => {
    try {
      return writer.add(name, asTensor(source));
    } catch (error) {
      throw withContext(error, tensorLabel(name));
    }
  });
  return concatBytes([...parts, ...writer.finish()]);
}
