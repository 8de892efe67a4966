// Finds and walks the entries of an LMDB file's main database.
import { copyOf, startsWith, viewOf } from '../../bytes.js';
import { fail } from '../../errors.js';
import type { SyncSource } from '../../sync-source.js';
import { type Header, readHeader } from './header.js';
import {
  damaged,
  getU64,
  META_PAGES,
  overflowPagesFor,
  PAGE_AT,
  PAGE_HEADER_BYTES,
  PAGE_NUMBER_BYTES,
  type Tree,
  truncated,
} from './layout.js';
import { checkPageHeader, type Entry, Page } from './page.js';

const CACHE_BYTES = 32 * 2 ** 20;

/** What a walk has met so far. */
interface Walk {
  tree: Tree;
  /** Whether to check the overflow pages too, which takes a read for each large value. */
  checksValues: boolean;
  /** One bit a page. A page that is reached twice could make a small file take for ever. */
  seen: Uint8Array;
  counts: Pick<Tree, 'branchPages' | 'leafPages' | 'overflowPages' | 'entries'>;
}

/** Reads an LMDB file through a source of bytes, and checks each page that it uses. */
export class LmdbReader {
  readonly header: Header;
  readonly #source: SyncSource;
  readonly #pagesInFile: number;
  readonly #cache = new Map<number, Page>();
  readonly #transactionNow = new Uint8Array(8);

  constructor(source: SyncSource) {
    this.#source = source;
    this.header = readHeader(source);
    const { lastPage, pageSize } = this.header;
    this.#pagesInFile = Math.floor(source.size / pageSize);
    if (lastPage >= this.#pagesInFile && !this.#lacksOnlyFreePages()) truncated((lastPage + 1) * pageSize, source.size);
  }

  /** The entry under a key, by a search of the tree. */
  find(key: Uint8Array): Entry | undefined {
    const { depth, root } = this.header.main;
    if (depth === 0) return undefined;
    let page = this.#cachedPage(root, depth === 1);
    for (let level = 2; level <= depth; level++) page = this.#cachedPage(page.child(page.search(key)), level === depth);
    const index = page.search(key);
    return index >= 0 && page.compare(index, key) === 0 ? page.entry(index) : undefined;
  }

  /** Every entry in key order, with every check of the structure. The totals are checked after the last. */
  entries(): Generator<Entry, void> {
    return this.#walk(this.header.main, true);
  }

  /** The same entries, from the tree's own pages alone. It is for their keys; `read` checks a value's pages. */
  keyEntries(): Generator<Entry, void> {
    return this.#walk(this.header.main, false);
  }

  /** The value: what the source gave, or a copy, and never a view on a cached page. */
  read({ value, size, isDatabase }: Entry, into?: Uint8Array): Uint8Array {
    if (isDatabase) fail('UNSUPPORTED', 'it is a named database; only the main database can be read');
    if (typeof value !== 'number') return copyOf(value);
    return this.#readOverflow(value, size, size, into).subarray(PAGE_HEADER_BYTES);
  }

  /**
   * A writer reuses our pages no sooner than its third transaction, and its second overwrites our meta page.
   * So bytes are sound if that page is unchanged after they were read.
   */
  #readPages(first: number, length: number, into?: Uint8Array): Uint8Array {
    const { pageSize, transactionAt, transactionBytes } = this.header;
    const bytes = this.#source.read(first * pageSize, length, into);
    if (!startsWith(this.#source.read(transactionAt, 8, this.#transactionNow), transactionBytes)) {
      fail('CHANGED', 'another process wrote to the LMDB file while it was open; open it again');
    }
    return bytes;
  }

  #checkRange(first: number, count: number): void {
    const { lastPage, pageSize } = this.header;
    if (first < META_PAGES || first + count - 1 > lastPage) {
      damaged(`it points to ${count} pages from page ${first}; expected pages from ${META_PAGES} to ${lastPage}`);
    }
    if (first + count > this.#pagesInFile) truncated((lastPage + 1) * pageSize, this.#source.size);
  }

  #readPage(number: number, isLeaf: boolean, isSorted: boolean): Page {
    this.#checkRange(number, 1);
    return new Page(this.#readPages(number, this.header.pageSize), number, isLeaf, isSorted);
  }

  #cachedPage(number: number, isLeaf: boolean): Page {
    let page = this.#cache.get(number);
    if (page?.isLeaf !== isLeaf) {
      page = this.#readPage(number, isLeaf, true);
      // Records are read in random order or once each, so a cleverer policy would gain nothing.
      if (this.#cache.size * this.header.pageSize >= CACHE_BYTES) this.#cache.clear();
      this.#cache.set(number, page);
    }
    return page;
  }

  /** The page header and the first `length` bytes of a value. */
  #readOverflow(first: number, size: number, length: number, into?: Uint8Array): Uint8Array {
    const needed = overflowPagesFor(size, this.header.pageSize);
    this.#checkRange(first, needed);
    const bytes = this.#readPages(first, PAGE_HEADER_BYTES + length, into);
    const view = viewOf(bytes);
    checkPageHeader(view, first, 'overflow');
    // A value that replaced a longer one keeps its pages.
    const count = view.getUint32(PAGE_AT.pageCount, true);
    if (count < needed) damaged(`a value of ${size} bytes at page ${first} needs ${needed} pages, and has ${count}`);
    this.#checkRange(first, count);
    return bytes;
  }

  *#walk(tree: Tree, checksValues: boolean): Generator<Entry, void> {
    const counts = { branchPages: 0, leafPages: 0, overflowPages: checksValues ? 0 : tree.overflowPages, entries: 0 };
    const seen = new Uint8Array(Math.ceil(this.#pagesInFile / 8));
    if (tree.depth > 0) yield* this.#walkPage({ tree, checksValues, seen, counts }, tree.root, 1);
    for (const field of ['entries', 'leafPages', 'branchPages', 'overflowPages'] as const) {
      if (counts[field] !== tree[field]) {
        damaged(`expected ${tree[field]} ${field.replace('Pages', ' pages')}, found ${counts[field]}`);
      }
    }
  }

  /** The keys of the page must lie from `low` up to, but not including, `high`. */
  *#walkPage(walk: Walk, number: number, level: number, low?: Uint8Array, high?: Uint8Array): Generator<Entry, void> {
    const isSorted = walk.tree === this.header.main;
    const page = this.#readPage(number, level === walk.tree.depth, isSorted);
    claimPages(walk, page.isLeaf ? 'leafPages' : 'branchPages', number, 1);
    const last = page.count - 1;
    if (isSorted && page.firstKeyed <= last) {
      if ((low && page.compare(page.firstKeyed, low) < 0) || (high && page.compare(last, high) >= 0)) {
        damaged(`page ${number} has keys outside the range that its parent gives it`);
      }
    }
    for (let index = 0; index <= last; index++) {
      if (page.isLeaf) {
        yield this.#claimEntry(walk, page.entry(index));
      } else {
        const from = index === 0 ? low : page.key(index);
        yield* this.#walkPage(walk, page.child(index), level + 1, from, index === last ? high : page.key(index + 1));
      }
    }
  }

  #claimEntry(walk: Walk, entry: Entry): Entry {
    walk.counts.entries++;
    if (walk.checksValues && typeof entry.value === 'number') {
      const count = viewOf(this.#readOverflow(entry.value, entry.size, 0)).getUint32(PAGE_AT.pageCount, true);
      claimPages(walk, 'overflowPages', entry.value, count);
    }
    return entry;
  }

  /** LMDB never writes a page that one transaction both takes and frees, so a whole file may end before its last page. */
  #lacksOnlyFreePages(): boolean {
    const missing = new Set<number>();
    for (const entry of this.#walk(this.header.free, true)) {
      // A count, then that many page numbers.
      const list = viewOf(this.read(entry));
      const count = list.byteLength < PAGE_NUMBER_BYTES ? 0 : getU64(list, 0);
      for (let i = 1; i <= count && (i + 1) * PAGE_NUMBER_BYTES <= list.byteLength; i++) {
        const number = getU64(list, i * PAGE_NUMBER_BYTES);
        if (number >= this.#pagesInFile && number <= this.header.lastPage) missing.add(number);
      }
    }
    return missing.size === this.header.lastPage + 1 - this.#pagesInFile;
  }
}

function claimPages({ seen, counts }: Walk, kind: keyof Walk['counts'], first: number, count: number): void {
  counts[kind] += count;
  for (let number = first; number < first + count; number++) {
    const at = Math.floor(number / 8);
    const bit = 1 << (number % 8);
    if (seen[at] & bit) damaged(`page ${number} is used twice`);
    seen[at] |= bit;
  }
}
