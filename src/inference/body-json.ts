// Reads the JSON of a body, with exact 64-bit integers and with the NaN and Infinity that Python clients write.
import { decodeUtf8 } from '../bytes.js';
import { fail, quote } from '../errors.js';
import { JsonText } from '../formats/json-text.js';
import { checkLimit } from '../limits.js';

/** A JSON value, where an integer past 2^53 is a bigint. */
export type ParameterValue =
  null | boolean | number | bigint | string | readonly ParameterValue[] | { readonly [key: string]: ParameterValue };

/** The `parameters` of a message or a tensor, as they were read. */
export type ParameterValues = Readonly<Record<string, ParameterValue>>;

const SUBJECT = 'the JSON of the body';

/** The JSON of one body. It counts the objects that are made from that body, since a few bytes can make each. */
export class BodyJson extends JsonText {
  #valueCount = 0;

  constructor(bytes: Uint8Array) {
    checkLimit('headerBytes', bytes.length, `the length of ${SUBJECT}`);
    super(decodeUtf8(bytes, SUBJECT), SUBJECT);
    this.allowsNaN = true;
  }

  count(values: number): void {
    this.#valueCount += values;
    checkLimit('jsonValues', this.#valueCount, 'the number of fields, parameters and strings');
  }

  /** As `members`, but a key that occurs twice is refused, since one of its values would be lost. */
  uniqueMembers(visit: (key: string) => void): void {
    const seen = new Set<string>();
    this.members((key) => {
      if (seen.has(key)) fail('BAD_DATA', `${SUBJECT} has the key ${quote(key)} twice in one object`);
      this.count(1);
      seen.add(key);
      visit(key);
    });
  }

  /** Visits the members that are not null, which is how some servers write a field that is absent. */
  fields(visit: (key: string) => void): void {
    this.uniqueMembers((key) => (this.peek() === 'n' ? this.skip() : visit(key)));
  }

  /** A string that UTF-8 can hold. */
  wellFormedString(): string {
    const text = this.string();
    return text.isWellFormed() ? text : fail('BAD_DATA', `${quote(text)} has a lone surrogate`);
  }

  /** A value that is no array and no object. */
  scalar(): null | boolean | number | bigint | string {
    const first = this.peek();
    if (first === '[' || first === '{') this.refuse('a single value');
    const value = this.value() as null | boolean | number | bigint | string | { value: number };
    if (value === 0 && first === '-') return -0;
    return typeof value === 'object' && value !== null ? value.value : value;
  }

  /** An object, with plain arrays and objects inside. */
  record(depth = 1): ParameterValues {
    const record: Record<string, ParameterValue> = {};
    this.uniqueMembers((key) => {
      const value = this.#plain(depth + 1);
      // Assigning would set the prototype for a key such as __proto__.
      if (key in record)
        Object.defineProperty(record, key, { value, enumerable: true, writable: true, configurable: true });
      else record[key] = value;
    });
    return record;
  }

  #plain(depth: number): ParameterValue {
    const first = this.peek();
    if (first !== '[' && first !== '{') return this.scalar();
    checkLimit('nesting', depth, 'the depth of a value');
    if (first === '{') return this.record(depth);
    const items: ParameterValue[] = [];
    this.items(() => {
      this.count(1);
      items.push(this.#plain(depth + 1));
    });
    return items;
  }

  end(): void {
    if (this.peek() !== undefined) this.refuse('the end');
  }
}
