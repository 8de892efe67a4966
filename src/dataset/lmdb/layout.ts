// LMDB's data file, version 1, as a 64-bit little-endian machine writes it. The structures are those of
// https://git.openldap.org/openldap/openldap/-/blob/LMDB_0.9.33/libraries/liblmdb/mdb.c
//
//   page      u64 number, u16 0, u16 kind, u16 lower, u16 upper; u16 node offsets in key order up to `lower`;
//             nodes from `upper` to the end
//   leaf      node: u32 value size, u16 flags, u16 key size, key, then the value or the u64 number of an overflow page
//   branch    node: u48 child page, u16 key size, key. The first key is not used
//   overflow  a page header with a u32 page count in place of lower and upper, then the value, with no further headers
//   meta      pages 0 and 1: a page header, u32 magic, u32 version, u64 0, u64 map size, the free tree, the main tree,
//             u64 last page, u64 transaction
//   tree      u32 pad (the page size, in the free tree), u16 flags, u16 depth, then u64 branch pages, leaf pages,
//             overflow pages, entries and root (all ones when empty)
import { fail } from '../../errors.js';

/** What every meta page has after its header, and then the version of the format. */
export const MAGIC = 0xbeefc0de;
export const VERSION = 1;
/** The pages before the first of any tree. */
export const META_PAGES = 2;
/** The sizes of the parts that are drawn above. */
export const PAGE_HEADER_BYTES = 16;
export const NODE_HEADER_BYTES = 8;
export const PAGE_NUMBER_BYTES = 8;

/** The values of a page's kind. */
export const PAGE_KIND = { branch: 1, leaf: 2, overflow: 4, meta: 8 } as const;
/** Offsets within a page's header. */
export const PAGE_AT = { kind: 10, lower: 12, upper: 14, pageCount: 12 } as const;
/** Offsets within a node. */
export const NODE_AT = { flags: 4, keySize: 6 } as const;
/** The values of a leaf node's flags. */
export const NODE_FLAG = { overflow: 1, database: 2 } as const;
/** Offsets within a meta page. */
export const META_AT = {
  magic: 16,
  version: 20,
  mapSize: 32,
  free: 40,
  main: 88,
  lastPage: 136,
  transaction: 144,
  end: 152,
} as const;
/** Offsets within a tree's description. */
export const TREE_AT = { flags: 4, depth: 6, branchPages: 8, leafPages: 16, overflowPages: 24, entries: 32, root: 40 };

export interface Tree {
  depth: number;
  branchPages: number;
  leafPages: number;
  overflowPages: number;
  entries: number;
  /** Has no meaning when `depth` is 0. */
  root: number;
}

/** Reads a 64-bit count. Past 2^53 the result is rounded, and so still fails any check against a real file. */
export function getU64(view: DataView, at: number): number {
  return view.getUint32(at, true) + view.getUint32(at + 4, true) * 2 ** 32;
}

/** Writes a 64-bit count. */
export function setU64(view: DataView, at: number, value: number): void {
  view.setUint32(at, value % 2 ** 32, true);
  view.setUint32(at + 4, Math.floor(value / 2 ** 32), true);
}

/** The pages that a large value takes, with its header. */
export function overflowPagesFor(valueBytes: number, pageSize: number): number {
  return Math.ceil((PAGE_HEADER_BYTES + valueBytes) / pageSize);
}

/** Throws the error for a file that breaks the format's rules. */
export function damaged(problem: string): never {
  return fail('BAD_DATA', `the LMDB file is damaged: ${problem}`);
}

/** Throws the error for a file that ends too early. */
export function truncated(expected: number, found: number): never {
  return fail('TRUNCATED', `the LMDB file is truncated: expected at least ${expected} bytes, found ${found}`);
}
