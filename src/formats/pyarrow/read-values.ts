// Turns a blob's nested unions into values. Each array must be read in order with nothing read twice, as pyarrow
// writes it, so time and memory are linear in the blob's size.

import type { IpcMessage } from '../../arrow-ipc/messages.js';
import { decodeUtf8, readAscii, viewOf } from '../../bytes.js';
import { mustCopy } from '../../codec/copy-mode.js';
import { checkSpans, IpcKind } from '../../codec/ipc.js';
import { fail } from '../../errors.js';
import type { PickleOptions } from '../../pickle/decode.js';
import { PyFloat, PyTuple, type PyValue, unreadFor } from '../../pickle/python-value.js';
import { ValueTally } from '../../pickle/value-tally.js';
import { formatShape } from '../../tensor/shape.js';
import type { Attachments } from './attachments.js';
import { isTensor, restoreCustom } from './custom-types.js';
import { type BlobSchema, type Column, UNION } from './schema.js';
import { Tag, TYPE_KEY } from './tags.js';

const KEYS_KEPT = 64;
const LONGEST_KEY_KEPT = 64;

function halfToNumber(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

function isAsciiOf(text: string, bytes: Uint8Array, start: number, length: number): boolean {
  if (text.length !== length) return false;
  for (let i = 0; i < length; i++) if (bytes[start + i] > 0x7f || bytes[start + i] !== text.charCodeAt(i)) return false;
  return true;
}

function readText(bytes: Uint8Array, start: number, length: number): string {
  return (
    readAscii(bytes, start, length) ??
    decodeUtf8(new Uint8Array(bytes.buffer, bytes.byteOffset + start, length), 'a string in the pyarrow blob')
  );
}

/** The options of the pickle reader that apply to a blob too. */
export type ReadOptions = Pick<PickleOptions, 'copy' | 'exact' | 'lenient' | 'toText'>;

/** Reads the one value of a blob's record batch. */
export class ValueReader {
  readonly #body: Uint8Array;
  readonly #view: DataView;
  /** For each array its length and its null count. Once those are checked, the count's place holds how many are read. */
  readonly #nodes: number[];
  readonly #spans: number[];
  readonly #schema: BlobSchema;
  readonly #options: ReadOptions;
  readonly #attachments: Attachments;

  constructor(schema: BlobSchema, { kind, table, body }: IpcMessage, attachments: Attachments, options: ReadOptions) {
    this.#body = body;
    this.#view = viewOf(body);
    // Slots: length, nodes, buffers, compression.
    this.#nodes = table.i64s(1, 2);
    this.#spans = table.i64s(2, 2);
    this.#schema = schema;
    this.#options = options;
    this.#attachments = attachments;
    const fits = this.#nodes.length === schema.nodeCount * 2 && this.#spans.length === schema.bufferCount * 2;
    if (kind !== IpcKind.recordBatch || !fits || this.#nodes[0] !== 1 || table.table(3)) {
      const layout = `${schema.nodeCount} arrays in ${schema.bufferCount} uncompressed buffers`;
      fail('BAD_DATA', `the pyarrow blob's schema calls for a record batch of one row with ${layout}`);
    }
    checkSpans(this.#spans, body.length);
    let weight = 0;
    for (const column of schema.columns) {
      this.#checkColumn(column);
      if (column.tag !== Tag.bytes || !options.toText)
        weight += Math.max(this.#nodes[column.node * 2], 0) * column.weight;
    }
    new ValueTally('the pyarrow blob').add(weight);
  }

  #checkColumn({ tag, node, buffer, width }: Column): void {
    const length = this.#nodes[node * 2];
    const hasNulls = this.#nodes[node * 2 + 1] !== 0;
    const hasEndOffset = length > 0 && (tag === Tag.bytes || tag === Tag.str || (tag >= Tag.list && tag <= Tag.set));
    this.#nodes[node * 2 + 1] = 0;
    this.#checkBuffer(buffer, (hasEndOffset ? length + 1 : length) * width);
    if (tag === UNION) this.#checkBuffer(buffer - 1, length);
    if (tag === UNION && this.#schema.legacy) {
      // Without nulls, whatever the validity buffer holds means nothing.
      if (hasNulls) this.#checkBuffer(buffer - 2, length / 8);
      else this.#spans[(buffer - 2) * 2 + 1] = 0;
    } else if (hasNulls) fail('BAD_DATA', `array ${node} of the pyarrow blob has nulls`);
  }

  #checkBuffer(buffer: number, byteLength: number): void {
    const found = this.#spans[buffer * 2 + 1];
    if (found >= byteLength) return;
    fail('BAD_DATA', `buffer ${buffer} of the pyarrow blob needs ${Math.ceil(byteLength)} bytes, but has ${found}`);
  }

  /** The blob's value. Damage often leaves part of an array unread, so that is refused too. */
  read(): PyValue {
    const value = this.#item(this.#schema.columns[0], 0);
    for (const { node } of this.#schema.columns) {
      const left = this.#nodes[node * 2] - this.#nodes[node * 2 + 1];
      if (left !== 0) fail('BAD_DATA', `array ${node} of the pyarrow blob has ${left} values that nothing uses`);
    }
    const { tensors, ndarrays, buffers } = this.#attachments;
    if (tensors.some(Boolean) || ndarrays.some(Boolean) || buffers.some(Boolean)) {
      fail('BAD_DATA', 'the pyarrow blob has an array or a buffer that nothing uses');
    }
    return value;
  }

  #item(union: Column, index: number): PyValue {
    const spans = this.#spans;
    const place = union.buffer * 2;
    this.#take(union, index);
    if (this.#schema.legacy && spans[place - 3] > 0 && !this.#bit(spans[place - 4], index)) return null;
    const code = this.#body[spans[place - 2] + index];
    if (code >= union.children.length) fail('BAD_DATA', `array ${union.node} of the pyarrow blob has no child ${code}`);
    const child = union.children[code];
    return child.tag === Tag.none ? null : this.#value(child, this.#view.getInt32(spans[place] + index * 4, true));
  }

  #take({ node }: Column, index: number): void {
    const next = this.#nodes[node * 2 + 1]++;
    if (index === next && index < this.#nodes[node * 2]) return;
    const expected = `${next} of its ${this.#nodes[node * 2]} values are used`;
    fail('BAD_DATA', `value ${index} of array ${node} of the pyarrow blob is asked for, where ${expected}`);
  }

  #value(column: Column, index: number): PyValue {
    this.#take(column, index);
    const view = this.#view;
    const start = this.#spans[column.buffer * 2];
    switch (column.tag) {
      case Tag.bool:
        return this.#bit(start, index);
      case Tag.int:
      case Tag.long: {
        const at = start + index * 8;
        const near = view.getUint32(at, true) + view.getInt32(at + 4, true) * 2 ** 32;
        return Number.isSafeInteger(near) ? near : view.getBigInt64(at, true);
      }
      case Tag.float16:
        return this.#float(halfToNumber(view.getUint16(start + index * 2, true)));
      case Tag.float32:
        return this.#float(view.getFloat32(start + index * 4, true));
      case Tag.float:
        return this.#float(view.getFloat64(start + index * 8, true));
      case Tag.tensor:
        return this.#attached('tensors', start + index * 4);
      case Tag.ndarray:
        return this.#attached('ndarrays', start + index * 4);
      case Tag.buffer:
        return this.#attached('buffers', start + index * 4);
    }
    const from = view.getInt32(start + index * 4, true);
    const to = view.getInt32(start + index * 4 + 4, true);
    if (from < 0 || to < from) fail('BAD_DATA', `a value in the pyarrow blob runs from ${from} to ${to}`);
    if (column.tag === Tag.bytes || column.tag === Tag.str) return this.#binary(column, index, from, to);
    return column.tag === Tag.dict ? this.#dict(column, from, to) : this.#sequence(column, from, to);
  }

  #float(value: number): PyValue {
    return this.#options.exact ? (new PyFloat(value) as unknown as PyValue) : value;
  }

  #binary({ tag, buffer, recentKeys }: Column, index: number, from: number, to: number): PyValue {
    this.#checkBuffer(buffer + 1, to);
    const body = this.#body;
    const start = this.#spans[(buffer + 1) * 2] + from;
    const length = to - from;
    if (tag === Tag.bytes) {
      const bytes = new Uint8Array(body.buffer, body.byteOffset + start, length);
      return this.#options.toText?.(bytes) ?? bytes;
    }
    if (!recentKeys || index >= KEYS_KEPT || length > LONGEST_KEY_KEPT) return readText(body, start, length);
    // Records repeat their keys, and one that was a key before has its hash ready: a small record reads 8% faster.
    recentKeys[index] ??= '';
    if (!isAsciiOf(recentKeys[index], body, start, length)) recentKeys[index] = readText(body, start, length);
    return recentKeys[index];
  }

  #sequence({ tag, children }: Column, from: number, to: number): PyValue {
    const items: PyValue[] = [];
    for (let i = from; i < to; i++) items.push(this.#item(children[0], i));
    if (tag === Tag.set) return new Set(items);
    return tag === Tag.tuple && this.#options.exact ? (new PyTuple(items) as unknown as PyValue) : items;
  }

  #dict({ children }: Column, from: number, to: number): PyValue {
    const dict = new Map<PyValue, PyValue>();
    for (let i = from; i < to; i++) dict.set(this.#item(children[0], i), this.#item(children[1], i));
    if (!dict.has(TYPE_KEY)) return dict;
    try {
      return this.#checkView(restoreCustom(dict));
    } catch (error) {
      if (!this.#options.lenient) throw error;
      return unreadFor(error) as unknown as PyValue;
    }
  }

  #attached(kind: keyof Attachments, at: number): PyValue {
    const stock = this.#attachments[kind];
    const index = this.#view.getInt32(at, true);
    const value = stock[index] ?? fail('BAD_DATA', `item ${index} of the blob's ${kind} is used or absent`);
    stock[index] = undefined;
    return this.#checkView(value);
  }

  #checkView(value: PyValue): PyValue {
    if (this.#options.copy !== 'never' || !isTensor(value)) return value;
    if (value.data.length === 0 || value.data.buffer === this.#body.buffer) return value;
    const array = value.dtype + formatShape(value.shape);
    mustCopy(this.#options.copy, array, 'is unaligned, big-endian or in Fortran order');
    return value;
  }

  #bit(start: number, index: number): boolean {
    return ((this.#body[start + (index >>> 3)] >> (index & 7)) & 1) === 1;
  }
}
