import { REACHED } from './rings.js';

const ballast = new WeakMap<ArrayBufferLike, ArrayBuffer>();

/**
 * Makes the collector feel the shared memory of a channel that has ended. V8 does not count it, so a program with a
 * channel for each job would pile up gigabytes. It does count an ordinary buffer, which is never touched and dies with it.
 */
export function addBallast(words: Int32Array): void {
  try {
    ballast.set(words.buffer, new ArrayBuffer(Atomics.load(words, REACHED)));
  } catch {
    // A runtime that is short of memory collects without it.
  }
}
