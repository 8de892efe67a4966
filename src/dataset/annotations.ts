// Reads an annotation file record by record, in memory that does not grow with the file.
import { fail } from '../errors.js';
import { JsonText, type JsonValue, NEEDS_MORE_TEXT } from '../formats/json-text.js';
import { LIMITS } from '../limits.js';
import type { SyncSource } from '../sync-source.js';

const CHUNK_BYTES = 2 ** 20;
/** More than the parser ever looks past the end of a value. */
const LOOKAHEAD = 32;
/** How UTF-32, gzip, zip and a pickle start, with a character for each byte. */
const OTHER_FILES = ['\xff\xfe\0\0', '\0\0', '[\0\0\0', '{\0\0\0', '\x1f\x8b', 'PK\x03\x04', '\x80'];

/**
 * The label to give TextDecoder. JSON starts with an ASCII character, so in UTF-16 its zero half, or else the byte
 * order mark, tells the order. docs/architecture.md says why no package does this.
 */
function encodingOfText(start: Uint8Array): string {
  if (OTHER_FILES.some((prefix) => String.fromCharCode(...start).startsWith(prefix))) {
    fail('UNSUPPORTED', 'it is compressed, a pickle or UTF-32; unpack it, or save the JSON as UTF-8');
  }
  const [first, second] = start;
  if (first === 0 || (first === 0xfe && second === 0xff)) return 'utf-16be';
  return second === 0 || (first === 0xff && second === 0xfe) ? 'utf-16le' : 'utf-8';
}

/** JSON text that loads the next part of its file when it needs more. */
class AnnotationText extends JsonText {
  readonly #source: SyncSource;
  readonly #chunkBytes: number;
  readonly #decoder: TextDecoder;
  #offset = 0;

  constructor(source: SyncSource, chunkBytes: number) {
    super();
    this.#source = source;
    this.#chunkBytes = chunkBytes;
    this.#decoder = new TextDecoder(encodingOfText(source.read(0, Math.min(source.size, 4))), { fatal: true });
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
      const problem = `bytes ${this.#offset - length} to ${this.#offset} are not valid ${this.#decoder.encoding.toUpperCase()}`;
      fail('BAD_DATA', `${problem}; save the JSON as UTF-8`, cause);
    }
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
