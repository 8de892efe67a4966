// Shares out the room of one WASM memory, such as a slab of the pool, in blocks of one message each.
import { ArrayWriter } from './array-writer.js';
import type { KernelInstance } from './instance.js';
import { SCRATCH_END } from './memory-map.js';

/** Blocks start on a cache line, which also gives a message the alignment that its format asks for. */
const BLOCK_ALIGNMENT = 64;
/** Free blocks of the request's own size class that are tried before a larger class is split. */
const TRIES_IN_CLASS = 8;

const sizeClass = (size: number): number => 31 - Math.clz32(size);

/** A range of an arena. Blocks tile the arena in address order; the free ones are also listed by size class. */
export class Block {
  readonly arena: Arena;
  start: number;
  size: number;
  isFree = false;
  before: Block | undefined = undefined;
  after: Block | undefined = undefined;
  newerFree: Block | undefined = undefined;
  olderFree: Block | undefined = undefined;

  constructor(arena: Arena, start: number, size: number) {
    this.arena = arena;
    this.start = start;
    this.size = size;
  }

  /** Call it once: the object may then stand for another range. */
  release(): void {
    this.arena.give(this);
  }
}

/** Hands out the room of one instance in constant time, the most recently released bytes first, as they are warm. */
export class Arena {
  readonly instance: KernelInstance;
  readonly writer: ArrayWriter;
  readonly capacity: number;
  usedBytes = 0;
  /** Called once, at the next release. */
  onNextRelease: (() => void) | undefined = undefined;
  /** The last block released, kept whole, since the next batch of a pipeline tends to have the same size. */
  #spare: Block | undefined = undefined;
  readonly #newestFree = new Array<Block | undefined>(32).fill(undefined);
  /** Bit n is set when class n has a free block. */
  #classes = 0;

  constructor(instance: KernelInstance, capacity: number, start = SCRATCH_END) {
    this.instance = instance;
    this.writer = new ArrayWriter(instance.bytes, instance);
    this.capacity = capacity;
    this.#list(new Block(this, start, capacity));
  }

  take(byteLength: number): Block | undefined {
    const size = ((byteLength + BLOCK_ALIGNMENT - 1) & -BLOCK_ALIGNMENT) >>> 0;
    let block = this.#spare;
    this.#spare = undefined;
    if (block?.size !== size) {
      if (block) this.#merge(block);
      block = this.#find(size);
      if (!block) return undefined;
      this.#unlist(block);
      if (block.size > size) this.#split(block, size);
    }
    this.usedBytes += size;
    return block;
  }

  give(block: Block): void {
    this.usedBytes -= block.size;
    if (this.#spare) this.#merge(this.#spare);
    this.#spare = block;
    const notify = this.onNextRelease;
    if (!notify) return;
    this.onNextRelease = undefined;
    notify();
  }

  #find(size: number): Block | undefined {
    const own = sizeClass(size);
    let block = this.#newestFree[own];
    for (let tries = 0; block && tries < TRIES_IN_CLASS; tries++, block = block.olderFree) {
      if (block.size >= size) return block;
    }
    const larger = own < 31 ? this.#classes & (-2 << own) : 0;
    return larger === 0 ? undefined : this.#newestFree[sizeClass(larger & -larger)];
  }

  #split(block: Block, size: number): void {
    const rest = new Block(this, block.start + size, block.size - size);
    rest.before = block;
    rest.after = block.after;
    if (block.after) block.after.before = rest;
    block.after = rest;
    block.size = size;
    this.#list(rest);
  }

  #merge(block: Block): void {
    const { before, after } = block;
    if (after?.isFree) {
      this.#unlist(after);
      block.size += after.size;
      block.after = after.after;
      if (after.after) after.after.before = block;
    }
    if (before?.isFree) {
      this.#unlist(before);
      block.start = before.start;
      block.size += before.size;
      block.before = before.before;
      if (before.before) before.before.after = block;
    }
    this.#list(block);
  }

  #list(block: Block): void {
    const own = sizeClass(block.size);
    const older = this.#newestFree[own];
    block.isFree = true;
    block.newerFree = undefined;
    block.olderFree = older;
    if (older) older.newerFree = block;
    this.#newestFree[own] = block;
    this.#classes |= 1 << own;
  }

  #unlist(block: Block): void {
    const { newerFree, olderFree } = block;
    const own = sizeClass(block.size);
    block.isFree = false;
    block.newerFree = undefined;
    block.olderFree = undefined;
    if (olderFree) olderFree.newerFree = newerFree;
    if (newerFree) newerFree.olderFree = olderFree;
    else {
      this.#newestFree[own] = olderFree;
      if (!olderFree) this.#classes &= ~(1 << own);
    }
  }
}
