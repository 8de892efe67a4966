// One branch or leaf page. Its nodes are checked once, so that its accessors need no checks.
import { viewOf } from '../../bytes.js';
import {
  damaged,
  getU64,
  NODE_AT,
  NODE_FLAG,
  NODE_HEADER_BYTES,
  PAGE_AT,
  PAGE_HEADER_BYTES,
  PAGE_KIND,
  PAGE_NUMBER_BYTES,
} from './layout.js';

/** A key, and where its value is. */
export interface Entry {
  /** A view on the page. */
  key: Uint8Array;
  size: number;
  /** The value as a view on the page, or the number of the overflow page that it starts on. */
  value: Uint8Array | number;
  /** The key names a database of its own, and has no value. */
  isDatabase: boolean;
}

/** Refuses a page whose header gives another number or kind. */
export function checkPageHeader(view: DataView, number: number, kind: keyof typeof PAGE_KIND): void {
  const flags = view.getUint16(PAGE_AT.kind, true);
  if (getU64(view, 0) !== number || flags !== PAGE_KIND[kind]) {
    damaged(`expected ${kind} page ${number}, found a page numbered ${getU64(view, 0)} with flags ${flags}`);
  }
}

/** A checked page of the tree, with a binary search over its keys. */
export class Page {
  readonly count: number;
  readonly isLeaf: boolean;
  readonly #bytes: Uint8Array;
  readonly #view: DataView;

  /** `isSorted` is false for the free tree, whose keys are little-endian numbers. */
  constructor(bytes: Uint8Array, number: number, isLeaf: boolean, isSorted: boolean) {
    this.isLeaf = isLeaf;
    this.#bytes = bytes;
    this.#view = viewOf(bytes);
    checkPageHeader(this.#view, number, isLeaf ? 'leaf' : 'branch');
    const lower = this.#view.getUint16(PAGE_AT.lower, true);
    const upper = this.#view.getUint16(PAGE_AT.upper, true);
    if (lower <= PAGE_HEADER_BYTES || lower % 2 !== 0 || lower > upper || upper > bytes.length) {
      damaged(`page ${number} has its free space from ${lower} to ${upper}, of ${bytes.length} bytes`);
    }
    this.count = (lower - PAGE_HEADER_BYTES) / 2;
    this.#checkNodes(number, upper);
    if (isSorted) this.#checkOrder(number);
  }

  /** The first node whose key counts. */
  get firstKeyed(): number {
    return this.isLeaf ? 0 : 1;
  }

  /** A view on the page. */
  key(index: number): Uint8Array {
    const at = this.#nodeAt(index);
    return this.#bytes.subarray(at + NODE_HEADER_BYTES, at + NODE_HEADER_BYTES + this.#keySize(at));
  }

  /** Negative, zero or positive as the key of a node lies before, at or after `key`, or that part of it. */
  compare(index: number, key: Uint8Array, start = 0, length = key.length): number {
    const bytes = this.#bytes;
    const at = this.#nodeAt(index);
    const ownLength = this.#keySize(at);
    for (let i = 0, shared = Math.min(ownLength, length); i < shared; i++) {
      const difference = bytes[at + NODE_HEADER_BYTES + i] - key[start + i];
      if (difference !== 0) return difference;
    }
    return ownLength - length;
  }

  /** The last node whose key is not after `key`. Failing that, 0 in a branch and -1 in a leaf. */
  search(key: Uint8Array): number {
    let low = this.firstKeyed;
    for (let high = this.count; low < high; ) {
      const middle = (low + high) >>> 1;
      if (this.compare(middle, key) <= 0) low = middle + 1;
      else high = middle;
    }
    return low - 1;
  }

  child(index: number): number {
    const at = this.#nodeAt(index);
    return this.#view.getUint32(at, true) + this.#view.getUint16(at + 4, true) * 2 ** 32;
  }

  entry(index: number): Entry {
    const at = this.#nodeAt(index);
    const size = this.#view.getUint32(at, true);
    const flags = this.#view.getUint16(at + NODE_AT.flags, true);
    const valueAt = at + NODE_HEADER_BYTES + this.#keySize(at);
    const value =
      flags === NODE_FLAG.overflow ? getU64(this.#view, valueAt) : this.#bytes.subarray(valueAt, valueAt + size);
    return { key: this.key(index), size, value, isDatabase: flags === NODE_FLAG.database };
  }

  #nodeAt(index: number): number {
    return this.#view.getUint16(PAGE_HEADER_BYTES + 2 * index, true);
  }

  #keySize(nodeAt: number): number {
    return this.#view.getUint16(nodeAt + NODE_AT.keySize, true);
  }

  #checkNodes(number: number, upper: number): void {
    const pageSize = this.#bytes.length;
    let room = pageSize - upper;
    for (let index = 0; index < this.count; index++) {
      const at = this.#nodeAt(index);
      if (at < upper || at % 2 !== 0 || at + NODE_HEADER_BYTES > pageSize) {
        damaged(`node ${index} of page ${number} is at byte ${at}; expected an even one from ${upper} to ${pageSize}`);
      }
      let size = NODE_HEADER_BYTES + this.#keySize(at);
      if (this.isLeaf) {
        const flags = this.#view.getUint16(at + NODE_AT.flags, true);
        if (flags > NODE_FLAG.database) damaged(`node ${index} of page ${number} has the unknown flags ${flags}`);
        size += flags === NODE_FLAG.overflow ? PAGE_NUMBER_BYTES : this.#view.getUint32(at, true);
      }
      const most = Math.min(room, pageSize - at);
      if (size > most) damaged(`node ${index} of page ${number} has ${size} bytes; expected at most ${most}`);
      room -= size;
    }
  }

  #checkOrder(number: number): void {
    for (let index = this.firstKeyed + 1; index < this.count; index++) {
      const at = this.#nodeAt(index);
      const order = this.compare(index - 1, this.#bytes, at + NODE_HEADER_BYTES, this.#keySize(at));
      if (order >= 0) damaged(`key ${index} of page ${number} is out of order`);
    }
  }
}
