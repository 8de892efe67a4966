import { alignUp, encodeUtf8 } from '../bytes.js';
import { checkLimit, LIMITS } from '../limits.js';
import { DTYPES, type DTypeInfo, findDType, type TypedArray } from '../tensor/dtype.js';
import type { LooseTensor } from '../tensor/foreign.js';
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

let idle: Draft | undefined;

/**
 * An offset table being written, with what only the caller's objects can tell: names, dtypes and shapes. The kernels
 * add the offsets. It lies outside WASM memory, because the size of the message is known only at its end.
 */
export class Draft {
  words = new Uint32Array(FIRST_WORDS);
  #bytes = new Uint8Array(this.words.buffer);
  tableBytes = 0;
  tensorCount = 0;
  #paddedBytes = 0;
  #lastInfo: DTypeInfo = DTYPES[0];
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
    const at = this.#reserveDims(shape.length);
    shape.forEach((length, axis) => {
      this.words[at + axis * 2] = length;
      this.words[at + axis * 2 + 1] = length / 2 ** 32;
    });
    this.#commit(info, shape.length, alignUp(elementCount(shape) * info.size, TENSOR_ALIGNMENT));
  }

  /** Adds a well-formed plain Tensor that has elements, without allocating, and returns its data. Else adds nothing. */
  addPlain(input: unknown): TypedArray | undefined {
    const dtype = (input as LooseTensor | undefined)?.dtype;
    if (dtype !== this.#lastInfo.name) this.#lastInfo = findDType(dtype) ?? this.#lastInfo;
    const info = this.#lastInfo;
    const data = plainData(input, info);
    if (data === undefined) return undefined;
    const { shape } = input as Tensor;
    const rank = shape.length;
    if (rank > LIMITS.rank) return undefined;
    let at = this.#reserveDims(rank);
    const { words } = this;
    let count = info.lanes;
    for (let axis = 0; axis < rank; axis++) {
      const length = shape[axis];
      if (typeof length !== 'number' || (length & 0x7fff_ffff) !== length) return undefined;
      words[at++] = length;
      words[at++] = 0;
      count *= length;
    }
    if (count !== data.length || count === 0 || count >= PLAIN_ITEMS) return undefined;
    this.#commit(info, rank, ((count << info.itemShift) + TENSOR_ALIGNMENT - 1) & -TENSOR_ALIGNMENT);
    return data;
  }

  #reserveDims(rank: number): number {
    const at = this.#nextDim;
    if (at + rank * 2 > this.words.length) this.#grow((at + rank * 2) * 4);
    return at;
  }

  #commit(info: DTypeInfo, rank: number, paddedBytes: number): void {
    this.words[this.#nextRecord + 3] = info.code | (rank << 16);
    this.#nextRecord += RECORD_WORDS;
    this.#nextDim += rank * 2;
    this.#paddedBytes += paddedBytes;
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
