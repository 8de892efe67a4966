import { checkLimit, LIMITS } from '../limits.js';

/** What each kind of value takes of V8's heap, in units of about 64 bytes. A byte or two of input can ask for any. */
export const Weight = { scalar: 1, bytes: 2, sequence: 3, object: 5 } as const;

/** What each string or list counts toward the textBytes limit, beside its contents. */
export const TEXT_VALUE_BYTES = 32;

/** A tensor, with its shape. */
export const tensorWeight = (rank: number): number => Weight.object + (rank >> 2);

/** Bounds the memory of one decoded result. Writers count alike, so that they write nothing that a reader refuses. */
export class ValueTally {
  total = 0;
  readonly #subject: string;

  constructor(subject: string) {
    this.#subject = subject;
  }

  add(weight: number): void {
    this.total += weight;
    if (this.total > LIMITS.decodedValues) {
      checkLimit('decodedValues', this.total, `the weighted number of values in ${this.#subject}`);
    }
  }
}

/** Turns bytes into text as they are read. A list of keys then takes half the memory, and may be twice as long. */
export type BytesToText = (bytes: Uint8Array) => string;
