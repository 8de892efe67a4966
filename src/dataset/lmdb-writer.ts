// Writes a new LMDB file in one pass: large values as they come, then the tree, then the meta pages.
import type { FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import { fail, quote } from '../errors.js';
import { pacer } from '../io/pace.js';
import { totalLength } from '../io/source.js';
import { checkLimit } from '../limits.js';
import { writeAtomically } from '../node/atomic.js';
import { ioError } from '../node/io-error.js';
import { Appender } from './appender.js';
import { byteString, keyToText } from './key-text.js';
import { buildTree, fitsInLeaf, MAX_KEY_BYTES, overflowHeader, type SortedEntries } from './lmdb/builder.js';
import { writeHeader } from './lmdb/header.js';
import { META_PAGES, overflowPagesFor, PAGE_HEADER_BYTES } from './lmdb/layout.js';
import { dataFileOf } from './location.js';
import { Spill } from './spill.js';
import { writeExactly } from './sync-file.js';

export interface LmdbOptions {
  overwrite?: boolean;
  signal?: AbortSignal;
  /** LMDB takes it from the file, so 4096 serves every machine. */
  pageSize?: number;
}

/** Takes keys and values in any order, and builds the tree at `finish`. */
export class LmdbWriter {
  readonly #handle: FileHandle;
  readonly #path: string;
  readonly #pageSize: number;
  readonly #zeros: Uint8Array;
  readonly #file: Appender;
  readonly #spill: Spill;
  readonly #pace: () => Promise<void>;
  /** From each key, as a byte string, to its place in the two arrays. */
  readonly #places = new Map<string, number>();
  readonly #sizes: number[] = [];
  /** An offset in the spill, or an overflow page. */
  readonly #locations: number[] = [];
  #failure: unknown;

  constructor(handle: FileHandle, path: string, { pageSize = 4096, signal }: LmdbOptions) {
    this.#handle = handle;
    this.#path = path;
    this.#pageSize = pageSize;
    this.#zeros = new Uint8Array(pageSize);
    this.#file = new Appender(handle);
    for (let i = 0; i < META_PAGES; i++) this.#file.append(this.#zeros);
    this.#spill = new Spill(dirname(path));
    this.#pace = pacer(signal);
  }

  /** One character a byte, in the order of `put`. */
  keys(): IterableIterator<string> {
    return this.#places.keys();
  }

  /**
   * Copies a pair at once. A pair that is refused throws, and changes nothing. The promise paces the caller to the
   * disk; once it rejects, the file is lost.
   */
  put(key: Uint8Array, parts: readonly Uint8Array[]): Promise<void> {
    if (key.length === 0 || key.length > MAX_KEY_BYTES) {
      fail('INVALID_ARGUMENT', `a key has 1 to ${MAX_KEY_BYTES} bytes; ${quote(keyToText(key))} has ${key.length}`);
    }
    const name = byteString(key);
    if (this.#places.has(name)) fail('ALREADY_EXISTS', `the dataset already has the key ${quote(keyToText(key))}`);
    const size = totalLength(parts);
    checkLimit('messageBytes', size, 'the size of a value');
    // Beside the records there may be __keys__ and __len__.
    checkLimit('datasetRecords', this.#places.size - 1, 'the number of records');
    return this.#store(name, parts, size);
  }

  async finish(): Promise<void> {
    if (this.#failure) throw this.#failure;
    const firstPage = this.#nextPage;
    const pages = buildTree(this.#sorted(), firstPage, this.#pageSize);
    let step = pages.next();
    for (; !step.done; step = pages.next()) {
      this.#file.append(step.value);
      await this.#file.ready();
      await this.#pace();
    }
    await this.#file.flush();
    const tree = step.value && { ...step.value, overflowPages: firstPage - META_PAGES };
    writeExactly(this.#handle.fd, writeHeader(tree, this.#nextPage, this.#pageSize), 0);
  }

  async close(): Promise<void> {
    this.#failure ??= new Error('the file is closed');
    await this.#file.close();
    this.#spill.close();
  }

  get #nextPage(): number {
    return this.#file.offset / this.#pageSize;
  }

  async #store(name: string, parts: readonly Uint8Array[], size: number): Promise<void> {
    if (this.#failure) throw this.#failure;
    try {
      const isInline = fitsInLeaf(name.length, size, this.#pageSize);
      this.#locations.push(isInline ? this.#spill.add(parts, size) : this.#appendOverflow(parts, size));
      this.#places.set(name, this.#sizes.push(size) - 1);
      await this.#file.ready();
    } catch (error) {
      this.#failure = ioError(error, this.#path);
      throw this.#failure;
    }
    await this.#pace();
  }

  #appendOverflow(parts: readonly Uint8Array[], size: number): number {
    const first = this.#nextPage;
    const count = overflowPagesFor(size, this.#pageSize);
    this.#file.append(overflowHeader(first, count));
    for (const part of parts) this.#file.append(part);
    this.#file.append(this.#zeros.subarray(0, count * this.#pageSize - PAGE_HEADER_BYTES - size));
    return first;
  }

  #sorted(): SortedEntries {
    const keys = [...this.#places.keys()].sort();
    const places = keys.map((key) => this.#places.get(key) as number);
    return {
      count: keys.length,
      key: (rank) => keys[rank],
      size: (rank) => this.#sizes[places[rank]],
      copyValue: (rank, target) => this.#spill.copy(this.#locations[places[rank]], target),
      overflowPage: (rank) => this.#locations[places[rank]],
    };
  }
}

/** Makes an LMDB file of the pairs that `fill` puts, in any order. It appears only when it is complete and synced. */
export async function writeLmdb(
  path: string | URL,
  options: LmdbOptions,
  fill: (lmdb: LmdbWriter) => Promise<void>,
): Promise<void> {
  const dataFile = dataFileOf(path);
  const { overwrite, signal } = options;
  signal?.throwIfAborted();
  await writeAtomically(dataFile, { overwrite }, async (handle) => {
    const lmdb = new LmdbWriter(handle, dataFile, options);
    try {
      await fill(lmdb);
      await lmdb.finish();
    } finally {
      await lmdb.close();
    }
  });
}
