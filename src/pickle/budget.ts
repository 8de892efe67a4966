import { checkLimit, LIMITS } from '../limits.js';

/** What a value weighs apart from its text, bytes or items. */
export const VALUE_BYTES = 8;

/**
 * Bounds the size of a result written out in full. Two bytes of a pickle can repeat anything before them, so
 * without this a few hundred bytes could stand for more than anyone can print, compare or encode again.
 */
export class Budget {
  spentBytes = 0;
  readonly #earnedBytes: number;

  constructor(inputBytes: number) {
    this.#earnedBytes = inputBytes * LIMITS.pickleGrowthRatio;
  }

  /** Call it before the work or the allocation that it pays for. */
  spend(bytes: number): void {
    this.spentBytes += bytes;
    if (this.spentBytes - this.#earnedBytes <= LIMITS.pickleGrowthBytes) return;
    const subject = `with shared references written out, the size beyond ${LIMITS.pickleGrowthRatio} times the input`;
    checkLimit('pickleGrowthBytes', this.spentBytes - this.#earnedBytes, subject);
  }
}
