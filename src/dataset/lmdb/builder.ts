// Builds a tree from the bottom up, out of entries that are already in key order.
import { viewOf } from '../../bytes.js';
import {
  NODE_AT,
  NODE_FLAG,
  NODE_HEADER_BYTES,
  PAGE_AT,
  PAGE_HEADER_BYTES,
  PAGE_KIND,
  PAGE_NUMBER_BYTES,
  setU64,
  type Tree,
} from './layout.js';

/** What LMDB is built for by default. */
export const MAX_KEY_BYTES = 511;

/** The entries of a tree, by their place in key order. */
export interface SortedEntries {
  readonly count: number;
  /** One character a byte. */
  key(place: number): string;
  size(place: number): number;
  /** For a value that `fitsInLeaf`. */
  copyValue(place: number, target: Uint8Array): void;
  /** For any other. */
  overflowPage(place: number): number;
}

interface Child {
  firstKey: string;
  number: number;
}

/** Whether a value stays in its leaf, by LMDB's rule that every page has room for two nodes and their offsets. */
export function fitsInLeaf(keyBytes: number, valueBytes: number, pageSize: number): boolean {
  return NODE_HEADER_BYTES + keyBytes + valueBytes <= (pageSize - PAGE_HEADER_BYTES) / 2 - 2;
}

/** The 16 bytes that stand before a large value. */
export function overflowHeader(number: number, pageCount: number): Uint8Array {
  const header = new Uint8Array(PAGE_HEADER_BYTES);
  const view = viewOf(header);
  setU64(view, 0, number);
  view.setUint16(PAGE_AT.kind, PAGE_KIND.overflow, true);
  view.setUint32(PAGE_AT.pageCount, pageCount, true);
  return header;
}

/** Fills one page at a time, in the same memory. */
class PageWriter {
  readonly bytes: Uint8Array;
  readonly view: DataView;
  #lower = 0;
  #upper = 0;

  constructor(pageSize: number) {
    this.bytes = new Uint8Array(pageSize);
    this.view = viewOf(this.bytes);
  }

  start(number: number, kind: number): void {
    this.bytes.fill(0);
    setU64(this.view, 0, number);
    this.view.setUint16(PAGE_AT.kind, kind, true);
    this.#lower = PAGE_HEADER_BYTES;
    this.#upper = this.bytes.length;
  }

  /** Adds a node with its key and returns where it starts, or returns nothing if the page is full. */
  addNode(key: string, valueBytes: number): number | undefined {
    const at = (this.#upper - NODE_HEADER_BYTES - key.length - valueBytes) & ~1;
    if (at < this.#lower + 2) return undefined;
    this.view.setUint16(this.#lower, at, true);
    this.#lower += 2;
    this.#upper = at;
    this.view.setUint16(PAGE_AT.lower, this.#lower, true);
    this.view.setUint16(PAGE_AT.upper, this.#upper, true);
    this.view.setUint16(at + NODE_AT.keySize, key.length, true);
    for (let i = 0; i < key.length; i++) this.bytes[at + NODE_HEADER_BYTES + i] = key.charCodeAt(i);
    return at;
  }
}

function addLeafNode(page: PageWriter, entries: SortedEntries, place: number): boolean {
  const key = entries.key(place);
  const size = entries.size(place);
  const isInline = fitsInLeaf(key.length, size, page.bytes.length);
  const at = page.addNode(key, isInline ? size : PAGE_NUMBER_BYTES);
  if (at === undefined) return false;
  page.view.setUint32(at, size, true);
  const valueAt = at + NODE_HEADER_BYTES + key.length;
  if (isInline) {
    entries.copyValue(place, page.bytes.subarray(valueAt, valueAt + size));
  } else {
    page.view.setUint16(at + NODE_AT.flags, NODE_FLAG.overflow, true);
    setU64(page.view, valueAt, entries.overflowPage(place));
  }
  return true;
}

function addBranchNode(page: PageWriter, key: string, child: number): boolean {
  const at = page.addNode(key, 0);
  if (at === undefined) return false;
  page.view.setUint32(at, child % 2 ** 32, true);
  page.view.setUint16(at + 4, Math.floor(child / 2 ** 32), true);
  return true;
}

/** Fills a branch page from `children[first]` on, and returns the place of the first child left over. */
function fillBranch(page: PageWriter, number: number, children: readonly Child[], first: number, end: number): number {
  page.start(number, PAGE_KIND.branch);
  let next = first;
  while (next < end && addBranchNode(page, next === first ? '' : children[next].firstKey, children[next].number))
    next++;
  // LMDB aborts on a branch with one child, so the last page must get two.
  return next === children.length - 1 && next < end ? fillBranch(page, number, children, first, next - 1) : next;
}

/**
 * Yields the pages of a tree, numbered from `firstPage` and each valid until the next is asked for.
 * Returns the tree, or nothing when there are no entries.
 */
export function* buildTree(
  entries: SortedEntries,
  firstPage: number,
  pageSize: number,
): Generator<Uint8Array, Omit<Tree, 'overflowPages'> | undefined> {
  if (entries.count === 0) return undefined;
  const page = new PageWriter(pageSize);
  let number = firstPage;
  let level: Child[] = [];
  for (let place = 0; place < entries.count; number++) {
    level.push({ firstKey: entries.key(place), number });
    page.start(number, PAGE_KIND.leaf);
    while (place < entries.count && addLeafNode(page, entries, place)) place++;
    yield page.bytes;
  }
  const leafPages = level.length;
  let depth = 1;
  for (; level.length > 1; depth++) {
    const children = level;
    level = [];
    for (let place = 0; place < children.length; number++) {
      level.push({ firstKey: children[place].firstKey, number });
      place = fillBranch(page, number, children, place, children.length);
      yield page.bytes;
    }
  }
  return { depth, leafPages, branchPages: number - firstPage - leafPages, entries: entries.count, root: number - 1 };
}
