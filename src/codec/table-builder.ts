import { alignUp, encodeUtf8 } from '../bytes.js';
import { checkLimit, LIMITS } from '../limits.js';
import { type DTypeInfo, findDType } from '../tensor/dtype.js';
import { plainData } from '../tensor/input.js';
import { elementCount } from '../tensor/shape.js';
import type { Tensor } from '../tensor/types.js';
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
/** Below this a tensor's size stays within 32-bit arithmetic. */
const PLAIN_ITEMS = 2 ** 27;

let idle: TableBuilder | undefined;

/**
 * An offset table being written, with what only the caller's objects can tell: names, dtypes and shapes. The kernels
 * add the offsets. It lies outside WASM memory, because the size of the message is known only at its end.
 */
export class TableBuilder {
  words = new Uint32Array(FIRST_WORDS);
  #bytes = new Uint8Array(this.words.buffer);
  tableBytes = 0;
  tensorCount = 0;
  #paddedBytes = 0;
  #nextRecord = 0;
  #nextDim = 0;

  /** Takes the idle draft away, so that an input's getter may itself encode. */
  static open(values: readonly unknown[]): TableBuilder {
    let tensorCount = 0;
    for (const value of values) tensorCount += Array.isArray(value) ? value.length : 1;
    checkLimit('tensors', values.length, 'the number of names');
    checkLimit('tensors', tensorCount, 'the number of tensors');
    const draft = idle ?? new TableBuilder();
    idle = undefined;
    draft.#paddedBytes = 0;
    draft.tensorCount = tensorCount;
    draft.#nextRecord = HEAD_WORDS;
    draft.#nextDim = HEAD_WORDS + tensorCount * RECORD_WORDS;
    return draft;
  }

  close(): void {
    if (this.words.length <= KEPT_WORDS) idle = this;
  }

  /** Adds the next tensor, whose shape is checked. */
  add(info: DTypeInfo, shape: readonly number[]): void {
    this.#reserve((this.#nextDim + shape.length * 2) * 4);
    for (const length of shape) {
      this.words[this.#nextDim++] = length;
      this.words[this.#nextDim++] = length / 2 ** 32;
    }
    this.words[this.#nextRecord + 3] = info.code | (shape.length << 16);
    this.#nextRecord += RECORD_WORDS;
    this.#paddedBytes += alignUp(elementCount(shape) * info.size, TENSOR_ALIGNMENT);
  }

  /**
   * Adds inputs from `start` on for as long as they are well-formed plain Tensors of one dtype, and returns how many
   * it took. Their data goes to `fills` from `filled` on. This is the hot loop of a long list: it allocates nothing.
   */
  addPlainRun(inputs: readonly unknown[], start: number, end: number, fills: unknown[], filled: number): number {
    const info = findDType((inputs[start] as Partial<Tensor> | undefined)?.dtype);
    if (!info) return 0;
    const { name, arrayName, code, lanes, itemShift } = info;
    const { words } = this;
    const wordCount = words.length;
    let record = this.#nextRecord;
    let dim = this.#nextDim;
    let paddedBytes = 0;
    let index = start;
    run: for (; index < end; index++) {
      const input = inputs[index];
      const data = plainData(input, name, arrayName);
      if (data === undefined) break;
      const { shape } = input as Tensor;
      const rank = shape.length;
      if (rank > LIMITS.rank || dim + rank * 2 > wordCount) break;
      let items = lanes;
      for (let axis = 0; axis < rank; axis++) {
        const length = shape[axis];
        if (typeof length !== 'number' || (length & 0x7fff_ffff) !== length) break run;
        words[dim + axis * 2] = length;
        words[dim + axis * 2 + 1] = 0;
        items *= length;
      }
      if (items !== data.length || items === 0 || items >= PLAIN_ITEMS) break;
      words[record + 3] = code | (rank << 16);
      record += RECORD_WORDS;
      dim += rank * 2;
      paddedBytes += ((items << itemShift) + TENSOR_ALIGNMENT - 1) & -TENSOR_ALIGNMENT;
      fills[filled + index - start] = data;
    }
    this.#nextRecord = record;
    this.#nextDim = dim;
    this.#paddedBytes += paddedBytes;
    return index - start;
  }

  /** Ends the table once every tensor is added, and returns the size of the message. */
  finish(names: readonly string[], values: readonly unknown[], meta: unknown): number {
    const entriesAt = this.#nextDim;
    const namesAt = (entriesAt + names.length * 2) * 4;
    this.#reserve(namesAt);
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
    const total = messageBytes(this.tableBytes, this.#paddedBytes);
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
    this.#reserve(at + encoded.length);
    this.#bytes.set(encoded, at);
    return at + encoded.length;
  }

  #reserve(byteLength: number): void {
    if (byteLength <= this.#bytes.length) return;
    checkLimit('headerBytes', byteLength, 'the size of the offset table');
    const words = new Uint32Array(Math.ceil(Math.min(byteLength * 2, LIMITS.headerBytes) / 4));
    words.set(this.words);
    this.words = words;
    this.#bytes = new Uint8Array(words.buffer);
  }
}
