import { checkLimit, LIMITS } from '../../limits.js';

/** Counts what a pickle puts on its stack, for the reader and the writer alike. */
export class PickleTally {
  #values = 0;
  #objects = 0;

  addValue(): void {
    if (++this.#values > LIMITS.pickleValues) {
      checkLimit('pickleValues', this.#values, 'the number of values in the pickle');
    }
  }

  /** For containers, calls and globals, which take far more memory than the byte or two that ask for them. */
  addObject(): void {
    if (++this.#objects > LIMITS.pickleObjects) {
      checkLimit('pickleObjects', this.#objects, 'the number of containers and objects in the pickle');
    }
  }
}
