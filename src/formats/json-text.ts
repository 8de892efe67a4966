// Parses JSON as Python does. `JSON.parse` would turn 1.0 into 1, round an id beyond 2^53, move keys such as "2" to the
// front and hide a key that occurs twice. It also cannot start in the middle of a text, or stop at a limit.
import { Char } from '../codec/json-chars.js';
import { fail, quote } from '../errors.js';
import { checkLimit } from '../limits.js';
import { PyFloat } from '../pickle/python-value.js';

export type JsonValue = null | boolean | number | bigint | string | PyFloat | JsonValue[] | Map<string, JsonValue>;

/** Thrown when the text stops inside a value and more may come. */
export const NEEDS_MORE_TEXT = Symbol('needs more text');

const NUMBER = /-?(?:0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?/y;
/** Anything but a control character, a quote or a backslash. */
const PLAIN_TEXT = /[ !#-[\]-\uffff]*/y;
/** Python's writer makes the last three, though JSON has no such words. */
const WORDS: readonly (readonly [string, JsonValue])[] = [
  ['null', null],
  ['true', true],
  ['false', false],
  ['NaN', new PyFloat(Number.NaN)],
  ['Infinity', new PyFloat(Number.POSITIVE_INFINITY)],
  ['-Infinity', new PyFloat(Number.NEGATIVE_INFINITY)],
];
const LONGEST_WORD = 9;
/** A float64 holds every whole number of this many digits. */
const EXACT_DIGITS = 15;

/** The usual causes of a syntax error, by the text at which it is noticed. */
const HINTS: readonly (readonly [RegExp, string])[] = [
  [/^(\/[/*]|#)/, 'JSON has no comments'],
  [/^['‘’“”]/, 'JSON puts text in straight double quotes'],
  [/^(None|True|False)\b/, 'this is how Python prints a value; write the file with json.dump'],
  [/^```/, 'remove the Markdown fence around the JSON'],
  [/^\0/, 'the file has zero bytes, so it is damaged, is not text, or is UTF-32; save it as UTF-8'],
];

/** Gives back the text of an integer, unless it is too long to parse. */
export function checkDigits(text: string): string {
  checkLimit('intDigits', text.replace('-', '').length, 'the length of an integer');
  return text;
}

/** A window on a long text, and a position in it. */
export class JsonText {
  text: string;
  position = 0;
  /** Whether `text` reaches the end of the file. */
  isComplete: boolean;
  /** Whether NaN and Infinity count as values. */
  protected allowsNaN: boolean;
  #linesDropped = 0;
  #columnsDropped = 0;
  readonly #subject: string | undefined;

  /** A whole text, which `subject` names in errors, must be strict JSON. Without one, text comes through `advance`. */
  constructor(text?: string, subject?: string) {
    this.text = text ?? '';
    this.isComplete = text !== undefined;
    this.#subject = subject;
    this.allowsNaN = !subject;
  }

  /** Drops what lies before `position`, and appends `more`. */
  advance(more: string): void {
    const { line, column } = this.#lineAndColumn();
    this.#linesDropped = line - 1;
    this.#columnsDropped = column - 1;
    this.text = this.text.slice(this.position) + more;
    this.position = 0;
  }

  /** The next character that is not white space, or nothing at the end of the window. */
  peek(): string | undefined {
    let char = this.text[this.position];
    while (char === ' ' || char === '\n' || char === '\r' || char === '\t') char = this.text[++this.position];
    return char;
  }

  take(char: string): boolean {
    const found = this.peek() === char;
    if (found) this.position++;
    return found;
  }

  /** Passes what follows a member, and says whether another member comes. */
  takeSeparator(close: string): boolean {
    if (this.take(close)) return false;
    if (!this.take(',')) this.refuse(`"," or "${close}"`);
    return true;
  }

  /** Calls `visit` at each item of an array. It must consume the item. */
  items(visit: () => void): void {
    if (!this.take('[')) this.refuse('"["');
    if (this.take(']')) return;
    do visit();
    while (this.takeSeparator(']'));
  }

  /** Calls `visit` with each name of an object, in order. It must consume the value. */
  members(visit: (name: string) => void): void {
    if (!this.take('{')) this.refuse('"{"');
    if (this.take('}')) return;
    do {
      const name = this.string('a name in double quotes');
      if (!this.take(':')) this.refuse('":"');
      visit(name);
    } while (this.takeSeparator('}'));
  }

  value(depth = 1): JsonValue {
    const first = this.peek();
    if (first !== '[' && first !== '{') return first === '"' ? this.string() : this.#scalar();
    checkLimit('nesting', depth, 'the depth of a value');
    const value = first === '[' ? ([] as JsonValue[]) : new Map<string, JsonValue>();
    if (Array.isArray(value)) this.items(() => value.push(this.value(depth + 1)));
    else this.members((name) => value.set(name, this.value(depth + 1)));
    return value;
  }

  /** Checks and passes over one value, in memory that does not grow with it. */
  skip(depth = 1): void {
    const first = this.peek();
    if (first !== '[' && first !== '{') this.value();
    else {
      checkLimit('nesting', depth, 'the depth of a value');
      this[first === '[' ? 'items' : 'members'](() => this.skip(depth + 1));
    }
  }

  /** Past 2^53 the number is rounded, and so still fails any check against real bytes. */
  wholeNumber(): number {
    const isDigit = /\d/.test(this.peek() ?? '');
    const start = this.position;
    const value = isDigit ? this.#scalar() : undefined;
    if (typeof value !== 'object' && value !== undefined && this.position - start <= 20) return Number(value);
    this.position = start;
    return this.refuse('a whole number');
  }

  refuse(expected: string): never {
    const found = this.text.slice(this.position, this.position + 2 * LONGEST_WORD);
    if (found.length < 2 * LONGEST_WORD && !this.isComplete) throw NEEDS_MORE_TEXT;
    const problem = `${this.#subject ? `${this.#subject}, ` : ''}${this.place()}: expected ${expected}`;
    if (found === '' && this.#subject) fail('BAD_DATA', `${problem}, found the end`);
    if (found === '') fail('TRUNCATED', `${problem}, found the end of the file`);
    const hint =
      /^[\]}]/.test(found) && this.text.slice(0, this.position).trimEnd().endsWith(',')
        ? 'JSON allows no comma after the last item'
        : HINTS.find(([start]) => start.test(found))?.[1];
    return fail('BAD_DATA', `${problem}, found ${quote(found)}${hint ? `; ${hint}` : ''}`);
  }

  place(): string {
    const { line, column } = this.#lineAndColumn();
    return `line ${line}, column ${column}`;
  }

  #lineAndColumn(): { line: number; column: number } {
    let line = this.#linesDropped + 1;
    let lineStart = -this.#columnsDropped;
    for (let at = this.text.indexOf('\n'); at >= 0 && at < this.position; at = this.text.indexOf('\n', at + 1)) {
      line++;
      lineStart = at + 1;
    }
    return { line, column: this.position - lineStart + 1 };
  }

  #plainEnd(start: number): number {
    PLAIN_TEXT.lastIndex = Math.min(start, this.text.length);
    PLAIN_TEXT.test(this.text);
    return PLAIN_TEXT.lastIndex;
  }

  string(expected = 'a string'): string {
    if (this.peek() !== '"') this.refuse(expected);
    const { text, position: start } = this;
    let end = this.#plainEnd(start + 1);
    const hasEscapes = text.charCodeAt(end) === Char.backslash;
    while (text.charCodeAt(end) === Char.backslash) end = this.#plainEnd(end + 2);
    if (text.charCodeAt(end) !== Char.quote) {
      this.position = end;
      this.refuse('a closing quote (a tab or line break in text must be escaped)');
    }
    try {
      const value: string = hasEscapes ? JSON.parse(text.slice(start, end + 1)) : text.slice(start + 1, end);
      this.position = end + 1;
      return value;
    } catch {
      return this.refuse('text with valid escapes (a backslash is written \\\\)');
    }
  }

  /** Reads a whole number of few digits and no sign, if one is next. It is much quicker than `NUMBER`. */
  #shortInteger(): number | undefined {
    const { text, position } = this;
    const last = Math.min(position + EXACT_DIGITS, text.length - (this.isComplete ? 1 : LONGEST_WORD));
    let value = 0;
    for (let at = position; at <= last; at++) {
      const code = text.charCodeAt(at);
      if (at > position && (code === Char.comma || code === Char.closeBracket || code === Char.closeBrace)) {
        this.position = at;
        return value;
      }
      if (code < Char.zero || code > Char.zero + 9 || (at > position && value === 0)) break;
      value = value * 10 + (code - Char.zero);
    }
    return undefined;
  }

  #scalar(): JsonValue {
    const integer = this.#shortInteger();
    if (integer !== undefined) return integer;
    NUMBER.lastIndex = this.position;
    const match = NUMBER.exec(this.text);
    const end = match ? NUMBER.lastIndex : this.position;
    if (end + LONGEST_WORD > this.text.length && !this.isComplete) throw NEEDS_MORE_TEXT;
    if (!match) {
      const words = this.allowsNaN ? WORDS : WORDS.slice(0, 3);
      const [word, value] = words.find(([word]) => this.text.startsWith(word, end)) ?? this.refuse('a value');
      this.position += word.length;
      return value;
    }
    const [token, fraction, exponent] = match;
    this.position = end;
    if (fraction || exponent) return new PyFloat(Number(token));
    // Adding zero makes "-0" the int 0.
    if (Number.isSafeInteger(Number(token))) return Number(token) + 0;
    return BigInt(checkDigits(token));
  }
}
