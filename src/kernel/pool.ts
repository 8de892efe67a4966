import { alignUp } from '../bytes.js';
import { Arena, type Block } from './arena.js';
import { KernelInstance } from './instance.js';

const MIB = 2 ** 20;
const SLAB_BYTES = 32 * MIB;
const SLAB_GRAIN = 65536;
/** A slab made for a large message holds this many, so that one can be filled while others are in use. */
const MESSAGES_PER_SLAB = 3;
const MAX_SLAB_BYTES = 2 ** 31 + MIB;
/** Chromium gives a page and all its workers 124 memories, and each thread also has a scratch instance. */
const MAX_SLABS = 4;
/** A refused memory costs the runtime a full collection, so it is not asked again at once. */
const RETRY_MS = 5000;

/** Where a message gets its bytes. No block means ordinary memory. */
export interface Allocator {
  take(byteLength: number): Block | undefined;
}

/** An allocator that has no blocks, so that every message gets a buffer of its own. */
export const ORDINARY_MEMORY: Allocator = { take: () => undefined };

export interface PoolStats {
  /** Live WASM memories, with those that only forgotten or long-kept batches hold. */
  slabs: number;
  /** Their room for messages; never past `maxPoolBytes`. */
  poolBytes: number;
  /** The part of it that unreleased batches hold. */
  usedBytes: number;
  /** Batches so far that were put in the pool. */
  pooled: number;
  /** Batches so far that went to ordinary memory, because the pool had no room. */
  unpooled: number;
}

/** What the pool knows of a slab without keeping it alive. */
interface Slab {
  capacity: number;
  /** Unset while the slab is left to the collector. */
  arena: Arena | undefined;
  /** The arena's figure when it was left. */
  usedBytes: number;
}

/**
 * A few fixed-size slabs within a budget. Nothing shows when a forgotten batch's views die, so its bytes are never
 * reused: a slab that such batches fill is left to the collector, and counts against the budget until it is gone.
 */
export class Pool implements Allocator {
  readonly #shared: boolean;
  readonly #maxBytes: number;
  #slabs: Slab[] = [];
  #pooled = 0;
  #unpooled = 0;
  #retryAt = 0;
  // Older workerd has none; there a slab that was left is never replaced.
  readonly #collected =
    typeof FinalizationRegistry === 'function'
      ? new FinalizationRegistry<Slab>((slab) => this.#forget(slab))
      : undefined;

  constructor(shared: boolean, maxBytes: number) {
    this.#shared = shared;
    this.#maxBytes = maxBytes;
  }

  take(byteLength: number): Block | undefined {
    const block = this.#takeFromSlabs(byteLength) ?? this.#addSlab(byteLength)?.take(byteLength);
    if (block) this.#pooled++;
    else this.#unpooled++;
    return block;
  }

  stats(): PoolStats {
    const stats = { slabs: 0, poolBytes: 0, usedBytes: 0, pooled: this.#pooled, unpooled: this.#unpooled };
    for (const slab of this.#slabs) {
      stats.slabs++;
      stats.poolBytes += slab.capacity;
      stats.usedBytes += (slab.arena ?? slab).usedBytes;
    }
    return stats;
  }

  #takeFromSlabs(byteLength: number): Block | undefined {
    const slabs = this.#slabs;
    for (let i = 0; i < slabs.length; i++) {
      const slab = slabs[i];
      const { arena } = slab;
      if (!arena) continue;
      const block = arena.take(byteLength);
      if (block) return block;
      if (arena.usedBytes * 3 > arena.capacity * 2) this.#leave(slab, arena);
    }
    return undefined;
  }

  #addSlab(byteLength: number): Arena | undefined {
    // A slab that is empty was too small, so a larger one takes its place.
    let busySlabs = 0;
    let budget = this.#maxBytes;
    for (const { arena, capacity } of this.#slabs) {
      if (arena?.usedBytes === 0) continue;
      busySlabs++;
      budget -= capacity;
    }
    const wanted = Math.max(Math.min(SLAB_BYTES, this.#maxBytes / MAX_SLABS), byteLength * MESSAGES_PER_SLAB);
    const capacity = Math.min(alignUp(wanted, SLAB_GRAIN), budget - (budget % 64), MAX_SLAB_BYTES);
    if (busySlabs === MAX_SLABS || capacity < byteLength || Date.now() < this.#retryAt) return undefined;

    let instance: KernelInstance;
    try {
      instance = new KernelInstance(capacity, this.#shared);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.#retryAt = Date.now() + RETRY_MS;
      return undefined;
    }
    const arena = new Arena(instance, capacity);
    this.#slabs = [...this.#slabs.filter((slab) => slab.arena?.usedBytes !== 0), { capacity, arena, usedBytes: 0 }];
    return arena;
  }

  /** Lets go of a full slab until one of its batches is released. */
  #leave(slab: Slab, arena: Arena): void {
    slab.arena = undefined;
    slab.usedBytes = arena.usedBytes;
    // The buffer, not the Memory: Bun collects the Memory while views on it live.
    this.#collected?.register(arena.instance.buffer, slab, slab);
    arena.onNextRelease = () => {
      this.#collected?.unregister(slab);
      slab.arena = arena;
    };
  }

  #forget(slab: Slab): void {
    this.#slabs = this.#slabs.filter((other) => other !== slab);
  }
}
