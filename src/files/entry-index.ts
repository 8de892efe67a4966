import { fail } from '../errors.js';
import { type Entry, entryAt, type Opened } from './model.js';

/** Finds a file's entries by number. A file that must be walked is walked once, and no further than is asked. */
export class EntryIndex {
  readonly #opened: Opened;
  readonly #found: Entry[] = [];
  #walk: AsyncIterator<Entry> | undefined;
  #isWhole = false;
  /** Callers take turns at the walk. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(opened: Opened) {
    this.#opened = opened;
  }

  /** How many the walk has reached, which after a failure is how many lie before the damage. */
  get reached(): number {
    return this.#found.length;
  }

  async count(): Promise<number> {
    return this.#opened.count ?? this.#walkTo(Number.POSITIVE_INFINITY);
  }

  /** Undefined past the end. */
  async find(index: number): Promise<Entry | undefined> {
    const { count } = this.#opened;
    if (count !== undefined) return index < count ? entryAt(this.#opened, index) : undefined;
    if (index >= this.#found.length) await this.#walkTo(index);
    return this.#found[index];
  }

  async at(index: number): Promise<Entry> {
    return (await this.find(index)) ?? fail('NOT_FOUND', `it has no ${this.#opened.unit ?? 'batch'} ${index}`);
  }

  #walkTo(index: number): Promise<number> {
    const found = this.#found;
    const walked = this.#turn.then(async () => {
      while (found.length <= index && !this.#isWhole) {
        this.#walk ??= this.#opened.entries(found.length)[Symbol.asyncIterator]();
        const next = await this.#walk.next();
        if (next.done) this.#isWhole = true;
        else found.push(next.value);
      }
      return found.length;
    });
    // A walk that failed is over, and must not pass for one that reached the end.
    this.#turn = walked.catch(() => (this.#walk = undefined));
    return walked;
  }
}
