// Reads an annotation file record by record, in memory that does not grow with the file.
import { startsWith } from '../bytes.js';
import { fail } from '../errors.js';
import type { SyncSource } from '../io/sync-source.js';
import { LIMITS } from '../limits.js';
import { JsonText, type JsonValue, NEEDS_MORE_TEXT } from './json-text.js';

const CHUNK_BYTES = 2 ** 20;
/** More than the parser ever looks past the end of a value. */
const LOOKAHEAD = 32;
const SAVE_AS = 'save it as UTF-8';
/** Files that are given by mistake, or that TextDecoder cannot read. */
const OTHER_FILES: readonly (readonly [readonly number[], string])[] = [
  [[0xff, 0xfe, 0, 0], `it is UTF-32; ${SAVE_AS}`],
  [[0, 0], `it is UTF-32, or starts with zero bytes; ${SAVE_AS}`],
  [[0x5b, 0, 0, 0], `it is UTF-32; ${SAVE_AS}`],
  [[0x7b, 0, 0, 0], `it is UTF-32; ${SAVE_AS}`],
  [[0x1f, 0x8b], 'it is compressed with gzip; unpack it first'],
  [[0x50, 0x4b, 3, 4], 'it is a zip archive; unpack it first'],
  [[0x80], 'it is a pickle; expected JSON'],
];

/** Without a byte order mark, the zero half of the first character tells, as that is always ASCII. */
function encodingOfText(start: Uint8Array): string {
  const other = OTHER_FILES.find(([prefix]) => startsWith(start, prefix));
  if (other) fail('UNSUPPORTED', other[1]);
  if (startsWith(start, [0xfe, 0xff]) || start[0] === 0) return 'UTF-16BE';
  return startsWith(start, [0xff, 0xfe]) || start[1] === 0 ? 'UTF-16LE' : 'UTF-8';
}

class AnnotationText extends JsonText {
  readonly #source: SyncSource;
  readonly #chunkBytes: number;
  readonly #encoding: string;
  readonly #decoder: TextDecoder;
  #offset = 0;

  constructor(source: SyncSource, chunkBytes: number) {
    super();
    this.#source = source;
    this.#chunkBytes = chunkBytes;
    this.#encoding = encodingOfText(source.read(0, Math.min(source.size, 4)));
    this.#decoder = new TextDecoder(this.#encoding, { fatal: true });
  }

  /** The next character that is not white space, or nothing at the end of the file. */
  next(): string | undefined {
    while (this.peek() === undefined && !this.isComplete) this.#load();
    return this.peek();
  }

  /** Runs `parse` from the same place over ever more text, until it has enough. */
  whole<T>(parse: () => T): T {
    this.next();
    for (;;) {
      const start = this.position;
      try {
        const result = parse();
        checkRecordLength(this.position - start);
        return result;
      } catch (error) {
        if (error !== NEEDS_MORE_TEXT) throw error;
        checkRecordLength(this.text.length - start - LOOKAHEAD);
        this.position = start;
        this.#load();
      }
    }
  }

  /** The next value. One that goes on past the text in hand is measured first, since building it takes far more memory. */
  record(): JsonValue {
    let tries = 0;
    return this.whole(() => {
      if (tries++ > 0) {
        const start = this.position;
        this.skip();
        checkRecordLength(this.position - start);
        this.position = start;
      }
      return this.value();
    });
  }

  #load(): void {
    const { size } = this.#source;
    // Growing by what is already held keeps the retries of a long record linear.
    const length = Math.min(size - this.#offset, Math.max(this.#chunkBytes, this.text.length - this.position));
    const bytes = this.#source.read(this.#offset, length);
    this.#offset += length;
    this.isComplete = this.#offset === size;
    try {
      this.advance(this.#decoder.decode(bytes, { stream: !this.isComplete }));
    } catch (cause) {
      this.#refuseEncoding(bytes, cause);
    }
  }

  #refuseEncoding(bytes: Uint8Array, cause: unknown): never {
    // The first character may have begun in the chunk before.
    const lenient = new TextDecoder(this.#encoding).decode(bytes).replace(/^\ufffd+/, '');
    this.advance(lenient.split('\ufffd', 1)[0]);
    this.position = this.text.length;
    return fail('BAD_DATA', `${this.place()}: the text is not valid ${this.#encoding}; ${SAVE_AS}`, cause);
  }
}

function checkRecordLength(length: number): void {
  if (length <= LIMITS.annotationLength) return;
  const limit = `the annotationLength limit of ${LIMITS.annotationLength} characters`;
  fail('LIMIT_EXCEEDED', `a record is longer than ${limit}; expected an array of records, or one record a line`);
}

/** The items of a JSON array, or the lines of a JSON Lines file. */
export function* readAnnotations(source: SyncSource, chunkBytes = CHUNK_BYTES): Generator<JsonValue, void> {
  const json = new AnnotationText(source, chunkBytes);
  const first = json.next();
  if (first === undefined) fail('TRUNCATED', 'it is empty; a file with no records holds []');
  if (first === '{') {
    while (json.next() !== undefined) yield json.record();
    return;
  }
  json.whole(() => json.take('[') || json.refuse('a JSON array of records, or one JSON object a line'));
  for (let isMore = !json.whole(() => json.take(']')); isMore; isMore = json.whole(() => json.takeSeparator(']'))) {
    yield json.record();
  }
  if (json.next() !== undefined) json.whole(() => json.refuse('the end of the file after the array'));
}
