// The start of a sender's shared memory: counters, a ring of published batches and a ring of released ones.
// With them a batch crosses without a message; one is posted only to wake an end that has said it waits.
import { SCRATCH_END } from '../kernel/memory-map.js';

/** The most batches in shared memory at once, so that neither ring can overflow. */
export const RING_SLOTS = 16384;

// Positions in 32-bit words. What the two ends write lies on different cache lines.
const BASE = SCRATCH_END / 4;
export const PUBLISHED = BASE;
/** The end of the last block ever used, which is about how much of the memory is resident. */
export const REACHED = PUBLISHED + 1;
export const TAKEN = BASE + 32;
export const RELEASED = TAKEN + 1;
export const RECEIVER_WAITS = BASE + 64;
export const SENDER_WAITS = BASE + 96;
const ENTRIES = BASE + 128;
const ENTRY_WORDS = 5;
const RELEASES = ENTRIES + RING_SLOTS * ENTRY_WORDS;

export const RINGS_BYTES = (RELEASES + RING_SLOTS - BASE) * 4;

/** An entry is the batch's sequence number, its slot, its message's address and length, and its tag. */
export const entryAt = (count: number): number => ENTRIES + (count & (RING_SLOTS - 1)) * ENTRY_WORDS;

/** A release is the batch's slot. */
export const releaseAt = (count: number): number => RELEASES + (count & (RING_SLOTS - 1));

/** Whether the other end waits, which it then no longer does. */
export function claimWaiter(words: Int32Array, flag: number): boolean {
  return Atomics.load(words, flag) === 1 && Atomics.exchange(words, flag, 0) === 1;
}

const pressure = new WeakMap<ArrayBufferLike, ArrayBuffer>();

/**
 * Makes the collector count the shared memory of an end that is closed, by tying an untouched ordinary buffer to it.
 * V8 does not count shared memory, so a program with a channel for each job would pile up gigabytes.
 */
export function addMemoryPressure(words: Int32Array): void {
  try {
    pressure.set(words.buffer, new ArrayBuffer(Atomics.load(words, REACHED)));
  } catch {
    // A runtime that is short of memory collects without it.
  }
}
