import { fail, quote } from '../errors.js';
import { checkLimit } from '../limits.js';

const SCALAR = /true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const WHOLE_NUMBER = /^\d+$/;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/**
 * Walks JSON text under the caller's direction. `JSON.parse` would not do for a header: it moves keys such as "2" to
 * the front, hides a key that occurs twice, and builds whatever the text describes before anything can be checked.
 */
export class JsonCursor {
  readonly #text: string;
  readonly #subject: string;
  #position = 0;

  constructor(text: string, subject: string) {
    this.#text = text;
    this.#subject = subject;
  }

  /** Calls `visit` with each key of an object, in order. It must consume the value. */
  members(visit: (key: string) => void): void {
    const seen = new Set<string>();
    this.#sequence('{', '}', () => {
      const key = this.string();
      if (seen.has(key)) fail('BAD_DATA', `${this.#subject} has the key ${quote(key)} twice`);
      seen.add(key);
      this.#expect(':');
      visit(key);
    });
  }

  /** Calls `visit` at each item of an array. It must consume the item. */
  items(visit: () => void): void {
    this.#sequence('[', ']', visit);
  }

  string(): string {
    const text = this.#text;
    if (this.#peek() !== '"') this.#refuse('a string');
    let end = this.#position + 1;
    while (end < text.length && text.charCodeAt(end) !== QUOTE) end += text.charCodeAt(end) === BACKSLASH ? 2 : 1;
    let value: string | undefined;
    try {
      value = JSON.parse(text.slice(this.#position, end + 1));
    } catch {
      // Refused below, with the position.
    }
    if (!value?.isWellFormed()) return this.#refuse('a well-formed string');
    this.#position = end + 1;
    return value;
  }

  /** Past 2^53 the number is rounded, and so still fails any check against real bytes. */
  wholeNumber(): number {
    const token = this.#scalar();
    if (!WHOLE_NUMBER.test(token) || token.length > 20) this.#refuse('a whole number');
    this.#position += token.length;
    return Number(token);
  }

  /** Consumes `null`, if that is what comes next. */
  takeNull(): boolean {
    const found = this.#scalar() === 'null';
    if (found) this.#position += 4;
    return found;
  }

  /** Checks and passes over one value of any kind. */
  skip(depth = 1): void {
    const first = this.#peek();
    if (first === '{' || first === '[') {
      checkLimit('nesting', depth, `the depth of a value in ${this.#subject}`);
      if (first === '{') this.members(() => this.skip(depth + 1));
      else this.items(() => this.skip(depth + 1));
    } else if (first === '"') this.string();
    else {
      const { length } = this.#scalar() || this.#refuse('a value');
      this.#position += length;
    }
  }

  end(): void {
    if (this.#peek() !== undefined) this.#refuse('the end');
  }

  #sequence(open: string, close: string, visit: () => void): void {
    this.#expect(open);
    if (this.#take(close)) return;
    do visit();
    while (this.#take(','));
    this.#expect(close);
  }

  #peek(): string | undefined {
    let char = this.#text[this.#position];
    while (char === ' ' || char === '\n' || char === '\t' || char === '\r') char = this.#text[++this.#position];
    return char;
  }

  #scalar(): string {
    this.#peek();
    SCALAR.lastIndex = this.#position;
    return SCALAR.exec(this.#text)?.[0] ?? '';
  }

  #take(char: string): boolean {
    const found = this.#peek() === char;
    if (found) this.#position++;
    return found;
  }

  #expect(char: string): void {
    if (!this.#take(char)) this.#refuse(quote(char));
  }

  #refuse(expected: string): never {
    const found = this.#text.slice(this.#position, this.#position + 20);
    const at = `at character ${this.#position}`;
    return fail('BAD_DATA', `${this.#subject}: expected ${expected} ${at}, found ${found ? quote(found) : 'the end'}`);
  }
}
