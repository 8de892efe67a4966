// The two meta pages, which say where the trees are.
import { viewOf } from '../../bytes.js';
import { fail } from '../../errors.js';
import type { SyncSource } from '../../sync-source.js';
import {
  damaged,
  getU64,
  MAGIC,
  META_AT,
  META_PAGES,
  PAGE_AT,
  PAGE_KIND,
  setU64,
  TREE_AT,
  type Tree,
  truncated,
  VERSION,
} from './layout.js';

export interface Header {
  pageSize: number;
  lastPage: number;
  /** Where and how the file stores the number of its last transaction. */
  transactionAt: number;
  transactionBytes: Uint8Array;
  main: Tree;
  free: Tree;
}

/** The magic follows the page header, whose length tells the variants of the format apart. */
const MAGIC_AT = { version1: META_AT.magic, later: 24, narrow: 12 } as const;
const VERSION_ORIGINS: Record<number, string> = {
  2: ' (as the npm lmdb package writes)',
  3: ' (as LMDB 1.0 writes; py-lmdb writes version 1 with lib_version=0)',
};
const SIGNATURE_BYTES = 32;
const PAGE_SIZES = [512, 1024, 2048, 4096, 8192, 16384, 32768, 65536];
/** LMDB's own cursors hold no more levels. */
const MAX_DEPTH = 32;
const MAIN_TREE_FLAGS = { MDB_REVERSEKEY: 2, MDB_DUPSORT: 4, MDB_INTEGERKEY: 8 };
/** MDB_NOSUBDIR and MDB_INTEGERKEY. */
const FREE_TREE_FLAGS = 0x4008;

function findMagic(view: DataView): { at: number; littleEndian: boolean } | undefined {
  for (const at of Object.values(MAGIC_AT)) {
    if (at + 4 > view.byteLength) continue;
    for (const littleEndian of [true, false])
      if (view.getUint32(at, littleEndian) === MAGIC) return { at, littleEndian };
  }
  return undefined;
}

/** Whether a file's first 32 bytes are LMDB's. Also true for unsupported variants, so that opening can name them. */
export function looksLikeLmdb(firstBytes: Uint8Array): boolean {
  const view = viewOf(firstBytes);
  return findMagic(view) !== undefined && view.getUint32(0) === 0;
}

function checkVariant(source: SyncSource): void {
  if (source.size < SIGNATURE_BYTES) truncated(META_PAGES * PAGE_SIZES[0], source.size);
  const view = viewOf(source.read(0, SIGNATURE_BYTES));
  const magic = findMagic(view);
  if (!magic) fail('BAD_DATA', `not an LMDB file: expected the magic 0xbeefc0de at byte ${META_AT.magic}`);
  const cure = 'copy it with mdb_dump from the LMDB that wrote it and mdb_load from a 64-bit LMDB 0.9';
  if (!magic.littleEndian) fail('UNSUPPORTED', `the LMDB file is from a big-endian machine; ${cure}`);
  if (magic.at === MAGIC_AT.narrow) fail('UNSUPPORTED', `the LMDB file is from a 32-bit machine; ${cure}`);
  // Later versions keep flags in the upper half.
  const version = view.getUint16(magic.at + 4, true);
  if (version !== VERSION) {
    const origin = VERSION_ORIGINS[version] ?? '';
    fail('UNSUPPORTED', `the LMDB file has format version ${version}${origin}; expected version ${VERSION}; ${cure}`);
  }
}

function readMeta(source: SyncSource, offset: number): DataView {
  if (offset + META_AT.end > source.size) truncated(offset + META_AT.end, source.size);
  const view = viewOf(source.read(offset, META_AT.end));
  const isMeta =
    view.getUint16(PAGE_AT.kind, true) === PAGE_KIND.meta &&
    view.getUint32(META_AT.magic, true) === MAGIC &&
    view.getUint32(META_AT.version, true) === VERSION;
  if (!isMeta) damaged(`expected a meta page at byte ${offset}`);
  return view;
}

function readTree(meta: DataView, at: number, lastPage: number, pageSize: number): Tree {
  const tree: Tree = {
    depth: meta.getUint16(at + TREE_AT.depth, true),
    branchPages: getU64(meta, at + TREE_AT.branchPages),
    leafPages: getU64(meta, at + TREE_AT.leafPages),
    overflowPages: getU64(meta, at + TREE_AT.overflowPages),
    entries: getU64(meta, at + TREE_AT.entries),
    root: getU64(meta, at + TREE_AT.root),
  };
  const { depth, entries, leafPages } = tree;
  const pages = tree.branchPages + leafPages + tree.overflowPages;
  if (depth > MAX_DEPTH || (depth === 0) !== (entries === 0) || pages > lastPage || entries > leafPages * pageSize) {
    damaged(`its meta page claims ${entries} entries in ${pages} of ${lastPage + 1} pages, at a depth of ${depth}`);
  }
  return tree;
}

/** Reads and checks the meta page of the last transaction. */
export function readHeader(source: SyncSource): Header {
  checkVariant(source);
  const first = readMeta(source, 0);
  const pageSize = first.getUint32(META_AT.free, true);
  if (!PAGE_SIZES.includes(pageSize)) {
    damaged(`expected a page size that is a power of two from 512 to 65536, found ${pageSize}`);
  }
  const second = readMeta(source, pageSize);
  const meta = getU64(second, META_AT.transaction) > getU64(first, META_AT.transaction) ? second : first;
  for (const [name, flag] of Object.entries(MAIN_TREE_FLAGS)) {
    if (meta.getUint16(META_AT.main + TREE_AT.flags, true) & flag) {
      fail('UNSUPPORTED', `the LMDB file uses ${name}; expected one value a key, in bytewise key order`);
    }
  }
  const lastPage = getU64(meta, META_AT.lastPage);
  return {
    pageSize,
    lastPage,
    transactionAt: (meta === second ? pageSize : 0) + META_AT.transaction,
    transactionBytes: new Uint8Array(meta.buffer, meta.byteOffset + META_AT.transaction, 8),
    main: readTree(meta, META_AT.main, lastPage, pageSize),
    free: readTree(meta, META_AT.free, lastPage, pageSize),
  };
}

function writeTree(meta: DataView, at: number, tree: Tree | undefined): void {
  meta.setBigInt64(at + TREE_AT.root, -1n);
  if (!tree) return;
  meta.setUint16(at + TREE_AT.depth, tree.depth, true);
  for (const field of ['branchPages', 'leafPages', 'overflowPages', 'entries', 'root'] as const) {
    setU64(meta, at + TREE_AT[field], tree[field]);
  }
}

/** Both meta pages of a new file, which has no free pages. An empty file has no main tree. */
export function writeHeader(main: Tree | undefined, pageCount: number, pageSize: number): Uint8Array {
  const pages = new Uint8Array(META_PAGES * pageSize);
  for (let number = 0; number < META_PAGES; number++) {
    const meta = viewOf(pages.subarray(number * pageSize));
    setU64(meta, 0, number);
    meta.setUint16(PAGE_AT.kind, PAGE_KIND.meta, true);
    meta.setUint32(META_AT.magic, MAGIC, true);
    meta.setUint32(META_AT.version, VERSION, true);
    setU64(meta, META_AT.mapSize, pageCount * pageSize);
    meta.setUint32(META_AT.free, pageSize, true);
    meta.setUint16(META_AT.free + TREE_AT.flags, FREE_TREE_FLAGS, true);
    writeTree(meta, META_AT.free, undefined);
    writeTree(meta, META_AT.main, main);
    setU64(meta, META_AT.lastPage, pageCount - 1);
    setU64(meta, META_AT.transaction, number);
  }
  return pages;
}
