// Turns a blob's nested unions into values, an array at a time from the leaves up. Every value is used at most once,
// so time and memory are linear in the blob's size.
import { decodeUtf8 } from '../../bytes.js';
import { fail, quote } from '../../errors.js';
import type { ArrayNode, RecordBatch } from '../ipc/record-batch.js';
import { PyFloat, PyTuple, type PyValue } from '../python-value.js';
import type { Attachments } from './attachments.js';
import { restoreCustom } from './custom-types.js';
import { Tag, TYPE_KEY } from './tags.js';

/** The Arrow type of each tag, by dtype where it has one. */
// biome-ignore format: a table
const TYPE_OF_TAG = [
  'null', 'bool', 'int64', 'int64', 'binary', 'string', 'float16', 'float32', 'float64', 'date',
  'list', 'list', 'list', 'list', 'int32', 'int32', 'int32',
];
const LAST_SPARSE_TAG = 20;
/** Up to this length, a loop over ASCII beats the fixed cost of TextDecoder, and V8 builds a flat string. */
const SHORT_TEXT = 12;

function halfToNumber(bits: number): number {
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

export interface ValueOptions {
  /** Written before pyarrow 1.0: tags are one lower, and None is a null of the union itself. */
  legacy: boolean;
  exact: boolean;
  attachments: Attachments;
}

export class ValueReader {
  readonly #body: Uint8Array;
  readonly #view: DataView;
  readonly #spans: readonly number[];
  readonly #options: ValueOptions;

  constructor({ body, spans }: RecordBatch, options: ValueOptions) {
    this.#body = body;
    this.#view = new DataView(body.buffer, body.byteOffset, body.length);
    this.#spans = spans;
    this.#options = options;
  }

  union(node: ArrayNode | undefined): PyValue[] {
    if (node?.field.type !== 'dense_union' || node.field.typeCodes) {
      fail('BAD_DATA', `a pyarrow value is a dense union with codes in order; got ${node?.field.type ?? 'nothing'}`);
    }
    const { length } = node;
    const first = this.#options.legacy ? 1 : 0;
    const validity = first && node.nullCount > 0 ? this.#buffer(node, 0, length / 8) : -1;
    const codes = this.#buffer(node, first, length);
    const offsets = this.#buffer(node, first + 1, length * 4);
    const children = node.children.map((child) => this.#child(child));
    const used = children.map(() => 0);
    const values: PyValue[] = [];
    for (let i = 0; i < length; i++) {
      const code = this.#body[codes + i];
      const child = validity >= 0 && !this.#bit(validity, i) ? null : children[code];
      if (child === null) {
        values.push(null);
        continue;
      }
      const offset = this.#view.getInt32(offsets + i * 4, true);
      if (child === undefined || offset < used[code] || offset >= child.length) {
        fail('BAD_DATA', `item ${i} of a pyarrow union is value ${offset} of child ${code}, which is used or absent`);
      }
      used[code] = offset + 1;
      values.push(child[offset]);
    }
    return values;
  }

  /** The values of one of a union's children, or null for the child that stands for None. */
  #child(node: ArrayNode): PyValue[] | null {
    const { name, type, dtype } = node.field;
    const tag = Number.parseInt(name, 10) + (this.#options.legacy ? 1 : 0);
    if (tag > Tag.buffer && tag <= LAST_SPARSE_TAG) fail('UNSUPPORTED', 'the pyarrow blob holds a sparse tensor');
    if (TYPE_OF_TAG[tag] !== (dtype ?? type)) {
      fail('BAD_DATA', `a pyarrow union has no child ${quote(name)} of the type ${dtype ?? type}`);
    }
    if (tag === Tag.none) return null;
    if (node.nullCount > 0) fail('BAD_DATA', `the child ${quote(name)} of a pyarrow union has nulls`);
    const view = this.#view;
    switch (tag) {
      case Tag.bool: {
        const bits = this.#buffer(node, 1, node.length / 8);
        return Array.from({ length: node.length }, (_, i) => this.#bit(bits, i));
      }
      case Tag.int:
      case Tag.long:
        return this.#fixed(node, 8, (at) => {
          const near = view.getUint32(at, true) + view.getInt32(at + 4, true) * 2 ** 32;
          return Number.isSafeInteger(near) ? near : view.getBigInt64(at, true);
        });
      case Tag.float16:
        return this.#fixed(node, 2, (at) => this.#float(halfToNumber(view.getUint16(at, true))));
      case Tag.float32:
        return this.#fixed(node, 4, (at) => this.#float(view.getFloat32(at, true)));
      case Tag.float:
        return this.#fixed(node, 8, (at) => this.#float(view.getFloat64(at, true)));
      case Tag.bytes:
      case Tag.str:
        return this.#binary(node, tag === Tag.str);
      case Tag.datetime:
        return fail('UNSUPPORTED', 'the Python type "datetime.datetime" is not plain data');
      case Tag.dict:
        return this.#dicts(node);
      case Tag.tensor:
        return this.#attached(node, 'tensors');
      case Tag.ndarray:
        return this.#attached(node, 'ndarrays');
      case Tag.buffer:
        return this.#attached(node, 'buffers');
      default:
        return this.#sequences(node, tag);
    }
  }

  #float(value: number): PyValue {
    return this.#options.exact ? (new PyFloat(value) as unknown as PyValue) : value;
  }

  #binary(node: ArrayNode, isText: boolean): PyValue[] {
    const data = this.#buffer(node, 2, 0);
    const { buffer, byteOffset } = this.#view;
    return this.#ranges(node, this.#spans[(node.firstBuffer + 2) * 2 + 1], (start, end) => {
      const short = isText && end - start <= SHORT_TEXT ? this.#ascii(data + start, data + end) : undefined;
      if (short !== undefined) return short;
      const bytes = new Uint8Array(buffer, byteOffset + data + start, end - start);
      return isText ? decodeUtf8(bytes, 'a string in the pyarrow blob') : bytes;
    });
  }

  #ascii(start: number, end: number): string | undefined {
    let text = '';
    for (let at = start; at < end; at++) {
      if (this.#body[at] > 0x7f) return undefined;
      text += String.fromCharCode(this.#body[at]);
    }
    return text;
  }

  #sequences(node: ArrayNode, tag: number): PyValue[] {
    const items = this.union(node.children[0]);
    return this.#ranges(node, items.length, (start, end) => {
      const part = items.slice(start, end);
      if (tag === Tag.set) return new Set(part);
      return tag === Tag.tuple && this.#options.exact ? (new PyTuple(part) as unknown as PyValue) : part;
    });
  }

  #dicts(node: ArrayNode): PyValue[] {
    const pairs: ArrayNode | undefined = node.children[0];
    if (pairs?.field.type !== 'struct') fail('BAD_DATA', 'a pyarrow dict is a list of structs, but this one is not');
    const keys = this.union(pairs.children[0]);
    const values = this.union(pairs.children[1]);
    return this.#ranges(node, Math.min(keys.length, values.length), (start, end) => {
      const dict = new Map<PyValue, PyValue>();
      for (let i = start; i < end; i++) dict.set(keys[i], values[i]);
      return dict.has(TYPE_KEY) ? restoreCustom(dict) : dict;
    });
  }

  #attached(node: ArrayNode, kind: keyof Attachments): PyValue[] {
    const stock = this.#options.attachments[kind];
    return this.#fixed(node, 4, (at) => {
      const index = this.#view.getInt32(at, true);
      const value = stock[index] ?? fail('BAD_DATA', `item ${index} of the blob's ${kind} is used or absent`);
      stock[index] = undefined;
      return value;
    });
  }

  #fixed(node: ArrayNode, width: number, read: (at: number) => PyValue): PyValue[] {
    const start = this.#buffer(node, 1, node.length * width);
    const values: PyValue[] = [];
    for (let i = 0; i < node.length; i++) values.push(read(start + i * width));
    return values;
  }

  /** Reads each value from its range of the `available` bytes or items. */
  #ranges(node: ArrayNode, available: number, read: (start: number, end: number) => PyValue): PyValue[] {
    const values: PyValue[] = [];
    const offsets = this.#buffer(node, 1, node.length && (node.length + 1) * 4);
    for (let i = 0; i < node.length; i++) {
      const start = this.#view.getInt32(offsets + i * 4, true);
      const end = this.#view.getInt32(offsets + i * 4 + 4, true);
      if (start < 0 || end < start || end > available) {
        fail('BAD_DATA', `a value in the pyarrow blob runs from ${start} to ${end} of ${available}`);
      }
      values.push(read(start, end));
    }
    return values;
  }

  #bit(start: number, index: number): boolean {
    return ((this.#body[start + (index >>> 3)] >> (index & 7)) & 1) === 1;
  }

  /** Where one of a node's buffers starts in the body, once it is known to hold `byteLength` bytes. */
  #buffer(node: ArrayNode, index: number, byteLength: number): number {
    const at = (node.firstBuffer + index) * 2;
    if (this.#spans[at + 1] >= byteLength) return this.#spans[at];
    const expected = `${node.length} values of the pyarrow blob take ${Math.ceil(byteLength)} bytes`;
    return fail('BAD_DATA', `${expected}, but their buffer has ${this.#spans[at + 1]}`);
  }
}
