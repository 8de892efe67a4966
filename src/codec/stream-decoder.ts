import { newBytes, startsWith, u32At } from '../bytes.js';
import { fail, wholeNumber, withContext } from '../errors.js';
import type { Allocator } from '../kernel/pool.js';
import { checkLimit, LIMITS } from '../limits.js';
import type { Batch, Lease } from './batch.js';
import type { ChecksumMode } from './checksums.js';
import { poolOf, type WithCodec } from './codec.js';
import { decodeIn, decodeRow } from './decode.js';
import { type CheckedOptions, checkDecodeOptions } from './decode-options.js';
import { frameFor, frameMessage, takeBlock } from './frame.js';
import { parseIpcHeader } from './ipc.js';
import { BODY_AT, END_MARKER, messageBytes, PAYLOAD_BYTES_FIELD, SCHEMA_BYTES, TABLE_BYTES_FIELD } from './layout.js';
import { type Columns, checkMessageStart, checkSchema, locateRows, rowParts } from './message.js';

export interface DecodeStreamOptions extends WithCodec {
  /** The largest header or body to accept. A longer one is refused before any memory is set aside for it. */
  maxBytes?: number;
  /** The most that the tensors of one compressed batch may expand to: 1 GiB by default. */
  maxExpandedBytes?: number;
  checksum?: ChecksumMode;
  signal?: AbortSignal;
}

/** The names in DecodeStreamOptions. */
export const STREAM_OPTIONS = ['maxBytes', 'checksum', 'codec', 'signal', 'maxExpandedBytes'] as const;

const PREFIX_BYTES = 8;
const OWN_HEADER_AT = SCHEMA_BYTES + PREFIX_BYTES;
const OWN_HEADER_BYTES = BODY_AT - OWN_HEADER_AT;

/** Bytes to be filled before the parser goes on, or a finished batch. */
type Steps<T = void> = Generator<Uint8Array | Batch, T, void>;

/** Parses Arrow streams laid end to end. It says where the next bytes belong, so that a file can be read to there. */
export class StreamDecoder {
  readonly #allocator: Allocator;
  readonly #maxBytes: number;
  readonly #decoding: CheckedOptions;
  readonly #prefix = new Uint8Array(PREFIX_BYTES);
  readonly #ownHeader = new Uint8Array(OWN_HEADER_BYTES);
  readonly #steps: Steps;
  #target: Uint8Array;
  #filled = 0;
  #position = 0;
  #endMarkerEnd = -1;
  #batchCount = 0;

  constructor(options: DecodeStreamOptions) {
    this.#allocator = poolOf(options.codec);
    this.#maxBytes = wholeNumber('maxBytes', options.maxBytes ?? LIMITS.messageBytes);
    this.#decoding = checkDecodeOptions({ ...options, copy: 'auto' });
    this.#steps = this.#readStreams();
    this.#target = this.#steps.next().value as Uint8Array;
  }

  /** How many bytes the parser waits for. Never 0. */
  get wantedBytes(): number {
    return this.#target.length - this.#filled;
  }

  /** Where those bytes go. Report them with `advance`. */
  get wanted(): Uint8Array {
    return this.#target.subarray(this.#filled);
  }

  /** Counts `count` bytes that were put at the start of `wanted`, and yields the batches that they complete. */
  *advance(count: number): Generator<Batch> {
    this.#filled += count;
    this.#position += count;
    while (this.#filled === this.#target.length) {
      const step = this.#nextStep();
      if (step instanceof Uint8Array) {
        this.#target = step;
        this.#filled = 0;
      } else {
        this.#batchCount++;
        yield step;
      }
    }
  }

  /** Copies a chunk in, and yields the batches that it completes. */
  *push(chunk: Uint8Array): Generator<Batch> {
    for (let at = 0; at < chunk.length; ) {
      const count = Math.min(chunk.length - at, this.wantedBytes);
      this.#target.set(count === chunk.length ? chunk : chunk.subarray(at, at + count), this.#filled);
      at += count;
      yield* this.advance(count);
    }
  }

  /** The input has ended: refuses unless it did so right after an end marker. */
  finish(): void {
    if (this.#position === this.#endMarkerEnd) return;
    if (this.#target === this.#prefix) checkMessageStart(this.#prefix.subarray(0, this.#filled), this.#position);
    const place = `the stream ends at byte ${this.#position}, after ${this.#batchCount} whole batches`;
    fail('TRUNCATED', `${place}; expected at least ${this.wantedBytes} bytes more, and an end marker`);
  }

  /** Gives back the memory of a batch that was under way. */
  close(): void {
    this.#steps.return();
  }

  #nextStep(): Uint8Array | Batch {
    try {
      return this.#steps.next().value as Uint8Array | Batch;
    } catch (error) {
      throw withContext(error, `batch ${this.#batchCount} of the stream`);
    }
  }

  *#readStreams(): Steps {
    for (;;) {
      const schema = yield* this.#readHeader();
      const columns = checkSchema(schema && parseIpcHeader(schema));
      const { payload, table } = columns;
      const ownColumns = payload.index === 0 && payload.offsetWidth === 4 && table.offsetWidth === 4;
      for (let next = yield* this.#readHeader(); next; next = yield* this.#readHeader()) {
        const tableBytes = u32At(next, TABLE_BYTES_FIELD - OWN_HEADER_AT);
        const payloadBytes = u32At(next, PAYLOAD_BYTES_FIELD - OWN_HEADER_AT);
        const isOwn =
          ownColumns &&
          next === this.#ownHeader &&
          messageBytes(tableBytes, payloadBytes) <= LIMITS.messageBytes &&
          startsWith(frameFor(tableBytes, payloadBytes), next, OWN_HEADER_AT);
        if (isOwn) yield* this.#readOwnBatch(tableBytes, payloadBytes);
        else yield* this.#readRows(columns, next);
      }
      this.#endMarkerEnd = this.#position;
    }
  }

  /** A message's FlatBuffer, or undefined for an end marker. */
  *#readHeader(): Steps<Uint8Array | undefined> {
    yield this.#prefix;
    if (u32At(this.#prefix, 0) !== 0xffff_ffff) checkMessageStart(this.#prefix, this.#position - PREFIX_BYTES);
    const length = u32At(this.#prefix, 4);
    if (length === 0) return undefined;
    this.#checkLength(length, 'header');
    checkLimit('headerBytes', length, 'the size of an Arrow header');
    const header = length === OWN_HEADER_BYTES ? this.#ownHeader : newBytes(length);
    yield header;
    return header;
  }

  /** The body goes straight to its place in a whole message. */
  *#readOwnBatch(tableBytes: number, payloadBytes: number): Steps {
    const bodyEnd = messageBytes(tableBytes, payloadBytes) - END_MARKER.length;
    this.#checkLength(bodyEnd - BODY_AT, 'body');
    const lease = takeBlock(this.#allocator, tableBytes, payloadBytes);
    const message = frameMessage(lease, tableBytes, payloadBytes);
    let held: Lease | undefined = lease;
    try {
      yield message.subarray(BODY_AT, bodyEnd);
      const batch = decodeIn(this.#allocator, message, this.#decoding, lease);
      held = undefined;
      yield batch;
    } finally {
      held?.release();
    }
  }

  /** Another writer's body waits in a block of its own, while each row is copied to a message. */
  *#readRows(columns: Columns, flatbuffer: Uint8Array): Steps {
    const header = parseIpcHeader(flatbuffer);
    const { bodyLength } = header;
    this.#checkLength(bodyLength, 'body');
    checkLimit('messageBytes', bodyLength, 'the size of a record batch');
    const rows = locateRows(columns, header);
    const block = bodyLength > 0 ? this.#allocator.take(bodyLength) : undefined;
    try {
      const body = block ? new Uint8Array(block.arena.instance.buffer, block.start, bodyLength) : newBytes(bodyLength);
      yield body;
      for (let row = 0; row < rows.rowCount; row++) {
        yield decodeRow(this.#allocator, rowParts(rows, body, row), { ...this.#decoding, copy: 'always' });
      }
    } finally {
      block?.release();
    }
  }

  #checkLength(length: number, part: string): void {
    if (length > this.#maxBytes)
      fail('LIMIT_EXCEEDED', `its ${part} is ${length} bytes, past maxBytes of ${this.#maxBytes}`);
  }
}
