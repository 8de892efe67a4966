import { alignUp, encodeUtf8 } from '../bytes.js';
import { checkLimit, LIMITS } from '../limits.js';
import type { DTypeInfo } from '../tensor/dtype.js';
import {
  DIMS_WORD,
  HEAD_WORDS,
  LONE,
  META_BYTES_WORD,
  messageBytes,
  NAME_BYTES_WORD,
  NAMES_WORD,
  RECORD_WORDS,
  TENSOR_ALIGNMENT,
  TENSORS_WORD,
} from './layout.js';
import { stringifyMeta } from './meta.js';

const FIRST_WORDS = 1024;
/** A larger draft is not kept for the next batch. */
const KEPT_WORDS = 2 ** 20;

let idle: Draft | undefined;

/**
 * An offset table being written, with what only the caller's objects can tell: names, dtypes and shapes. The kernels
 * add the offsets. It lies outside WASM memory, because the size of the message is known only at its end.
 */
export class Draft {
  words = new Uint32Array(FIRST_WORDS);
  #bytes = new Uint8Array(this.words.buffer);
  tableBytes = 0;
  payloadBytes = 0;
  tensorCount = 0;
  #nextRecord = 0;
  #nextDim = 0;

  /** Takes the idle draft away, so that an input's getter may itself encode. */
  static open(values: readonly unknown[]): Draft {
    let tensorCount = 0;
    for (const value of values) tensorCount += Array.isArray(value) ? value.length : 1;
    checkLimit('tensors', values.length, 'the number of names');
    checkLimit('tensors', tensorCount, 'the number of tensors');
    const draft = idle ?? new Draft();
    idle = undefined;
    draft.payloadBytes = 0;
    draft.tensorCount = tensorCount;
    draft.#nextRecord = HEAD_WORDS;
    draft.#nextDim = HEAD_WORDS + tensorCount * RECORD_WORDS;
    return draft;
  }

  close(): void {
    if (this.words.length <= KEPT_WORDS) idle = this;
  }

  /** Adds the next tensor, whose shape is checked and has `count` elements. */
  add(info: DTypeInfo, shape: readonly number[], count: number): void {
    const rank = shape.length;
    let at = this.#nextDim;
    if (at + rank * 2 > this.words.length) this.#grow((at + rank * 2) * 4);
    const { words } = this;
    for (let axis = 0; axis < rank; axis++) {
      const length = shape[axis];
      words[at++] = length;
      words[at++] = length > 0xffff_ffff ? length / 2 ** 32 : 0;
    }
    words[this.#nextRecord + 3] = info.code | (rank << 16);
    this.#nextRecord += RECORD_WORDS;
    this.#nextDim = at;
    this.payloadBytes = alignUp(this.payloadBytes, TENSOR_ALIGNMENT) + count * info.size;
  }

  /** Ends the table once every tensor is added, and returns the size of the message. */
  finish(names: readonly string[], values: readonly unknown[], meta: unknown): number {
    const entriesAt = this.#nextDim;
    const namesAt = (entriesAt + names.length * 2) * 4;
    if (namesAt > this.#bytes.length) this.#grow(namesAt);
    let end = namesAt;
    for (let place = 0; place < names.length; place++) {
      const value = values[place];
      const start = end;
      end = this.#writeText(names[place], start);
      this.words[entriesAt + place * 2] = end - start;
      this.words[entriesAt + place * 2 + 1] = Array.isArray(value) ? value.length : LONE;
    }
    this.tableBytes = meta === undefined ? end : this.#writeText(stringifyMeta(meta), end);
    const { words } = this;
    words[NAMES_WORD] = names.length;
    words[TENSORS_WORD] = this.tensorCount;
    words[DIMS_WORD] = (entriesAt - this.#nextRecord) / 2;
    words[NAME_BYTES_WORD] = end - namesAt;
    words[META_BYTES_WORD] = this.tableBytes - end;
    const total = messageBytes(this.tableBytes, this.payloadBytes);
    checkLimit('messageBytes', total, 'the size of the message');
    return total;
  }

  /** Copies the table, in whole words, to `at` of `target`. */
  copyTo(target: Uint32Array, at: number): void {
    const { words } = this;
    const count = (this.tableBytes + 3) >>> 2;
    // Making a subarray costs about as much as copying this many words one by one.
    if (count > 96) target.set(words.subarray(0, count), at);
    else for (let i = NAMES_WORD; i < count; i++) target[at + i] = words[i];
  }

  /** Short ASCII, the common case, skips the encoder, whose call alone costs more than a tiny batch. */
  #writeText(text: string, at: number): number {
    if (text.length <= 64 && at + 64 <= this.#bytes.length) {
      const bytes = this.#bytes;
      let seen = 0;
      for (let i = 0; i < text.length; i++) {
        const unit = text.charCodeAt(i);
        bytes[at + i] = unit;
        seen |= unit;
      }
      if (seen < 0x80) return at + text.length;
    }
    const encoded = encodeUtf8(text);
    if (at + encoded.length > this.#bytes.length) this.#grow(at + encoded.length);
    this.#bytes.set(encoded, at);
    return at + encoded.length;
  }

  #grow(byteLength: number): void {
    checkLimit('headerBytes', byteLength, 'the size of the offset table');
    const words = new Uint32Array(Math.ceil(Math.min(byteLength * 2, LIMITS.headerBytes) / 4));
    words.set(this.words);
    this.words = words;
    this.#bytes = new Uint8Array(words.buffer);
  }
}
