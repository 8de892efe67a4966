import { SHORT_TEXT } from '../bytes.js';
import { describeValue, fail, quote } from '../errors.js';
import { checkLimit, LIMITS } from '../limits.js';
import { isPlainObject } from '../tensor/batch-input.js';
import { Char } from './json-chars.js';
import type { TableBuffer } from './table-buffer.js';

/**
 * Checks `meta` and writes it as JSON bytes in one pass. The text parses back to an equal value, where JSON.stringify
 * would turn NaN into null and a Map into {}. Each method writes at `at` and gives the end.
 */
export class MetaWriter {
  readonly #out: TableBuffer;
  /** The keys and indices that lead to the value in hand, for an error. Those past its depth are stale. */
  readonly #path: (string | number)[] = [''];
  #valueCount = 0;

  constructor(out: TableBuffer) {
    this.#out = out;
  }

  write(meta: unknown, at: number): number {
    this.#valueCount = 0;
    const end = this.#value(meta, at, 0);
    this.#out.reserve(end);
    return end;
  }

  #value(value: unknown, at: number, depth: number): number {
    if (typeof value === 'string') return this.#string(value, at);
    if (Number.isFinite(value) || typeof value === 'boolean' || value === null) {
      return this.#out.writeText(Object.is(value, -0) ? '-0.0' : `${value}`, at);
    }
    if (Array.isArray(value)) return this.#array(value, at, depth);
    if (typeof value === 'object' && isPlainObject(value)) return this.#object(value, at, depth);
    const place = this.#path.slice(0, depth).map((step) => `[${typeof step === 'string' ? quote(step) : step}]`);
    return fail('INVALID_ARGUMENT', `meta${place.join('')} is ${describeValue(value)}, which JSON would change`);
  }

  #array(items: unknown[], at: number, depth: number): number {
    let end = this.#open(Char.openBracket, at, depth);
    for (let index = 0; index < items.length; index++) {
      if (index > 0) end = this.#countedMark(Char.comma, end);
      this.#path[depth] = index;
      end = this.#value(items[index], end, depth + 1);
    }
    return this.#mark(Char.closeBracket, end);
  }

  #object(members: Record<string, unknown>, at: number, depth: number): number {
    let end = this.#open(Char.openBrace, at, depth);
    for (const key in members) {
      // biome-ignore lint/suspicious/noPrototypeBuiltins: in a for-in loop the engine makes only this form free.
      const item = Object.prototype.hasOwnProperty.call(members, key) ? members[key] : undefined;
      if (item === undefined) continue;
      if (end > at + 1) end = this.#countedMark(Char.comma, end);
      this.#path[depth] = key;
      end = this.#value(item, this.#mark(Char.colon, this.#string(key, end)), depth + 1);
    }
    return this.#mark(Char.closeBrace, end);
  }

  #string(text: string, at: number): number {
    const out = this.#out;
    const { length } = text;
    if (length > SHORT_TEXT) return out.writeText(JSON.stringify(text), at);
    out.reserve(at);
    const { bytes } = out;
    for (let i = 0; i < length; i++) {
      const code = text.charCodeAt(i);
      if (code < 0x20 || code > 0x7f || code === Char.quote || code === Char.backslash) {
        return out.writeText(JSON.stringify(text), at);
      }
      bytes[at + 1 + i] = code;
    }
    bytes[at] = Char.quote;
    bytes[at + 1 + length] = Char.quote;
    return at + length + 2;
  }

  #open(bracket: number, at: number, depth: number): number {
    if (depth >= LIMITS.nesting) checkLimit('nesting', depth + 1, 'the depth of meta');
    return this.#countedMark(bracket, at);
  }

  /** Commas and opening brackets count as values, as they do for the reader. */
  #countedMark(code: number, at: number): number {
    if (++this.#valueCount > LIMITS.jsonValues) checkLimit('jsonValues', this.#valueCount, 'the number of values');
    return this.#mark(code, at);
  }

  #mark(code: number, at: number): number {
    this.#out.reserve(at);
    this.#out.bytes[at] = code;
    return at + 1;
  }
}
