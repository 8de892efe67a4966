import { alignUp } from '../bytes.js';
import { fail } from '../errors.js';
import type { KernelInstance } from '../kernel/instance.js';
import { checkLimit, LIMITS } from '../limits.js';
import { DTYPES, type DTypeInfo, findDType, type TypedArray } from '../tensor/dtype.js';
import type { LooseTensor } from '../tensor/foreign.js';
import { arrayNameOf, bareDType, lengthOf } from '../tensor/raw.js';
import { elementCount } from '../tensor/shape.js';
import {
  DIMS_WORD,
  HEAD_WORDS,
  LONE,
  META_BYTES_WORD,
  NAME_BYTES_WORD,
  NAMES_WORD,
  payloadAt,
  RECORD_WORDS,
  TABLE_AT,
  TENSOR_ALIGNMENT,
  TENSORS_WORD,
} from './layout.js';
import { MetaWriter } from './meta-writer.js';
import { TableBuffer } from './table-buffer.js';

/** A builder that grew past this is not kept for the next batch. */
const KEPT_BYTES = 2 ** 22;
/** Below this a tensor's size stays within 32-bit arithmetic. */
const PLAIN_ITEMS = 2 ** 27;

/** A builder is kept for each of this many kinds of batch. Reusing its names saves 15% of a tiny round trip. */
const KEPT_BUILDERS = 8;
const idle: (TableBuilder | undefined)[] = [];
let nextSlot = 0;

function sameNames(first: readonly string[], second: readonly string[]): boolean {
  if (first.length !== second.length) return false;
  for (let place = 0; place < first.length; place++) if (first[place] !== second[place]) return false;
  return true;
}

/**
 * Writes the part of an offset table that only the caller's objects can tell: dtypes, shapes, names and meta.
 * The kernels add the offsets in `layIn`.
 */
export class TableBuilder {
  tableBytes = 0;
  tensorCount = 0;
  /** The size of the tensors so far, each padded to the next. It is enough to size the message. */
  paddedBytes = 0;
  /** How many tensors were added. */
  added = 0;
  #nextDim = 0;
  readonly #out = new TableBuffer();
  readonly #meta = new MetaWriter(this.#out);
  readonly #slot: number;
  #names: readonly string[] = [];
  /** Where the buffer has the entries for those names, or -1, and where their text ends. */
  #entriesWord = -1;
  #namesEnd = 0;

  private constructor(slot: number) {
    this.#slot = slot;
  }

  /** Takes away the idle builder that last had these names, or else the next in turn, so that a getter may encode. */
  static #take(names: readonly string[]): TableBuilder {
    for (let slot = 0; slot < idle.length; slot++) {
      const builder = idle[slot];
      if (builder === undefined || !sameNames(builder.#names, names)) continue;
      idle[slot] = undefined;
      return builder;
    }
    const builder = idle[nextSlot] ?? new TableBuilder(nextSlot);
    idle[nextSlot] = undefined;
    nextSlot = (nextSlot + 1) % KEPT_BUILDERS;
    builder.#names = names;
    builder.#entriesWord = -1;
    return builder;
  }

  /** Starts a table for these names, with their tensors and lists. */
  static open(names: readonly string[], values: readonly unknown[]): TableBuilder {
    let tensorCount = 0;
    for (let place = 0; place < values.length; place++) {
      const value = values[place];
      tensorCount += Array.isArray(value) ? value.length : 1;
    }
    if (values.length > LIMITS.tensors) checkLimit('tensors', values.length, 'the number of names');
    if (tensorCount > LIMITS.tensors) checkLimit('tensors', tensorCount, 'the number of tensors');
    const builder = TableBuilder.#take(names);
    builder.tensorCount = tensorCount;
    builder.paddedBytes = 0;
    builder.added = 0;
    builder.#nextDim = HEAD_WORDS + tensorCount * RECORD_WORDS;
    return builder;
  }

  /** Offers the builder to the next batch. */
  close(): void {
    if (this.#out.capacity <= KEPT_BYTES) idle[this.#slot] = this;
  }

  /** Adds the next tensor, whose shape has been checked. */
  add(info: DTypeInfo, shape: readonly number[]): void {
    // `addDense` may have written dims over the entries before it gave up on this tensor.
    this.#entriesWord = -1;
    this.#out.reserve((this.#nextDim + shape.length * 2) * 4);
    const { words } = this.#out;
    for (const length of shape) {
      words[this.#nextDim++] = length;
      words[this.#nextDim++] = length / 2 ** 32;
    }
    words[HEAD_WORDS + this.added++ * RECORD_WORDS + 3] = info.code | (shape.length << 16);
    this.paddedBytes += alignUp(elementCount(shape) * info.size, TENSOR_ALIGNMENT);
  }

  /**
   * Adds inputs from `start` on for as long as they are bare typed arrays or well-formed Tensors with some elements,
   * and gives the index of the first that is not. Each one's data goes to its place in `sources`. It allocates nothing.
   */
  addDense(inputs: readonly unknown[], start: number, sources: unknown[]): number {
    const { words, capacity } = this.#out;
    let { added } = this;
    let dim = this.#nextDim;
    let paddedBytes = 0;
    let index = start;
    run: for (; index < inputs.length && (dim + 2) * 4 <= capacity; index++) {
      const input = inputs[index] as (LooseTensor & { stride?: unknown }) | null | undefined;
      const kindWord = HEAD_WORDS + added * RECORD_WORDS + 3;
      // The dtype that this place had last time is the first guess.
      let info: DTypeInfo | undefined = DTYPES[words[kindWord] & 15];
      let data = input as unknown as TypedArray;
      let rank = 1;
      let items: number;
      if (ArrayBuffer.isView(input as unknown)) {
        info = bareDType(data);
        if (info === undefined) break;
        items = lengthOf(data);
        words[dim] = items;
        words[dim + 1] = 0;
      } else {
        if (input === null || input === undefined || Array.isArray(input)) break;
        // The shape comes first, since the `data` of another library's tensor may be a getter that throws.
        const { shape, dtype } = input;
        if (!Array.isArray(shape) || input.strides !== undefined || input.stride !== undefined) break;
        if (input.offset !== undefined || input.fortranOrder !== undefined) break;
        data = input.data as TypedArray;
        if (dtype !== info.name) info = dtype === undefined ? bareDType(data) : findDType(dtype);
        rank = shape.length;
        if (info === undefined || info.arrayName !== arrayNameOf(data)) break;
        if (rank > LIMITS.rank || (dim + rank * 2) * 4 > capacity) break;
        items = info.lanes;
        for (let axis = 0; axis < rank; axis++) {
          const length = shape[axis];
          if (typeof length !== 'number' || (length & 0x7fff_ffff) !== length) break run;
          words[dim + axis * 2] = length;
          words[dim + axis * 2 + 1] = 0;
          items *= length;
        }
        if (items !== lengthOf(data)) break;
      }
      if (items === 0 || items >= PLAIN_ITEMS) break;
      words[kindWord] = info.code | (rank << 16);
      sources[added++] = data;
      dim += rank * 2;
      paddedBytes += ((items << info.itemShift) + TENSOR_ALIGNMENT - 1) & -TENSOR_ALIGNMENT;
    }
    this.added = added;
    this.#nextDim = dim;
    this.paddedBytes += paddedBytes;
    return index;
  }

  /** Ends the table once every tensor is added. */
  finish(values: readonly unknown[], meta: unknown): void {
    if (this.added !== this.tensorCount) fail('INVALID_ARGUMENT', 'a list changed its length while it was encoded');
    const out = this.#out;
    const entriesWord = this.#nextDim;
    const namesAt = (entriesWord + values.length * 2) * 4;
    if (entriesWord !== this.#entriesWord) this.#writeNames(entriesWord, namesAt);
    const end = this.#namesEnd;
    for (let place = 0; place < values.length; place++) {
      const value = values[place];
      out.words[entriesWord + place * 2 + 1] = Array.isArray(value) ? value.length : LONE;
    }
    this.tableBytes = meta === undefined ? end : this.#meta.write(meta, end);
    const { words } = out;
    words[NAMES_WORD] = values.length;
    words[TENSORS_WORD] = this.tensorCount;
    words[DIMS_WORD] = (entriesWord - HEAD_WORDS - this.tensorCount * RECORD_WORDS) >> 1;
    words[NAME_BYTES_WORD] = end - namesAt;
    words[META_BYTES_WORD] = this.tableBytes - end;
  }

  /**
   * Copies the table to the message at `messagePtr`, has the kernels give each tensor its offset, and gives the size of
   * the payload. With `zeroGaps` they also zero the gaps between the tensors. The table's padding is left dirty.
   */
  layIn(instance: KernelInstance, messagePtr: number, zeroGaps: boolean): number {
    const payloadStart = payloadAt(this.tableBytes);
    instance.bytes.set(this.#out.firstBytes(payloadStart - TABLE_AT), messagePtr + TABLE_AT);
    return instance.kernels.layTable(messagePtr + TABLE_AT, zeroGaps ? messagePtr + payloadStart : 0);
  }

  #writeNames(entriesWord: number, namesAt: number): void {
    const out = this.#out;
    let end = namesAt;
    for (let place = 0; place < this.#names.length; place++) {
      const start = end;
      end = out.writeText(this.#names[place], start);
      out.words[entriesWord + place * 2] = end - start;
    }
    out.reserve(end);
    this.#entriesWord = entriesWord;
    this.#namesEnd = end;
  }
}
