import type { RecordBatchWriter } from '../../arrow-ipc/record-batch.js';
import type { ArrowField, FieldType } from '../../arrow-ipc/schema.js';
import type { PartWriter } from '../../io/part-writer.js';
import { checkLimit } from '../../limits.js';
import { Tag } from './tags.js';

/** All the values of one tag. For containers, `values` says where each one ends in the inner unions. */
interface Child {
  readonly tag: number;
  readonly values: unknown[];
  /** The items of a list, tuple or set; or the keys and the values of a dict. */
  readonly inner: readonly Union[];
}

const SCALAR_TYPES = new Map<number, FieldType>([
  [Tag.none, { type: 'null' }],
  [Tag.bool, { type: 'bool' }],
  [Tag.int, { type: 'int', dtype: 'int64' }],
  [Tag.bytes, { type: 'binary' }],
  [Tag.str, { type: 'string' }],
  [Tag.float, { type: 'float', dtype: 'float64' }],
  [Tag.ndarray, { type: 'int', dtype: 'int32' }],
]);

function childField({ tag, inner }: Child): ArrowField {
  const { type, dtype }: FieldType = SCALAR_TYPES.get(tag) ?? { type: 'list' };
  let children: ArrowField[];
  if (tag !== Tag.dict) children = inner.map((union) => union.field('item'));
  else children = [{ name: 'item', type: 'struct', children: [inner[0].field('keys'), inner[1].field('vals')] }];
  return { name: String(tag), type, dtype, children };
}

function writeBits(body: PartWriter, values: readonly unknown[]): void {
  for (let start = 0; start < values.length; start += 8) {
    let byte = 0;
    for (let bit = 0; bit < 8; bit++) if (values[start + bit]) byte |= 1 << bit;
    body.u8(byte);
  }
}

function writeBinary(batch: RecordBatchWriter, values: readonly (string | Uint8Array)[]): void {
  const { body } = batch;
  const offsets = body.skip((values.length + 1) * 4);
  batch.endBuffer();
  const start = body.length;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (typeof value === 'string') body.text(value);
    else body.bytes(value);
    body.patch(offsets + (i + 1) * 4, body.length - start);
  }
}

function writeChild(batch: RecordBatchWriter, { tag, values, inner }: Child): void {
  const { body } = batch;
  batch.node(values.length, tag === Tag.none ? values.length : 0);
  if (tag === Tag.none) return;
  // The validity buffer is empty.
  batch.endBuffer();
  if (tag === Tag.bool) writeBits(body, values);
  else if (tag === Tag.bytes || tag === Tag.str) writeBinary(batch, values as (string | Uint8Array)[]);
  else if (tag === Tag.int) for (const value of values) body.i64(value as number | bigint);
  else if (tag === Tag.float) for (const value of values) body.f64(value as number);
  else {
    if (inner.length > 0) body.i32(0);
    for (const value of values) body.i32(value as number);
  }
  batch.endBuffer();
  if (tag === Tag.dict) {
    batch.node(inner[0].length);
    batch.endBuffer();
  }
  for (const union of inner) union.write(batch);
}

/** A dense union being filled. As in pyarrow, child 0 stands for None and the others come in order of first use. */
export class Union {
  readonly #depth: number;
  readonly #children: Child[] = [{ tag: Tag.none, values: [], inner: [] }];
  readonly #codes: number[] = [];

  /** `depth` is its level in the schema. */
  constructor(depth: number) {
    checkLimit('arrowDepth', depth + 1, 'the depth of the Arrow schema for this value');
    this.#depth = depth;
  }

  get length(): number {
    return this.#codes.length;
  }

  add(tag: number, value: unknown): void {
    this.#next(tag).values.push(value);
  }

  /** Adds a container, and returns the unions to which the caller must then add its `size` items. */
  addContainer(tag: number, size: number): readonly Union[] {
    const { values, inner } = this.#next(tag);
    values.push(inner[0].length + size);
    return inner;
  }

  field(name: string): ArrowField {
    return { name, type: 'dense_union', dtype: undefined, children: this.#children.map(childField) };
  }

  /** Text that is the same for two unions exactly when their schemas are. */
  signature(): string {
    let text = '';
    for (const { tag, inner } of this.#children) {
      text += String.fromCharCode(tag);
      for (const union of inner) text += union.signature();
    }
    return `${text}.`;
  }

  write(batch: RecordBatchWriter): void {
    batch.node(this.length);
    for (const code of this.#codes) batch.body.u8(code);
    batch.endBuffer();
    const used = this.#children.map(() => 0);
    for (const code of this.#codes) batch.body.i32(used[code]++);
    batch.endBuffer();
    for (const child of this.#children) writeChild(batch, child);
  }

  #next(tag: number): Child {
    let code = 0;
    while (code < this.#children.length && this.#children[code].tag !== tag) code++;
    this.#children[code] ??= { tag, values: [], inner: this.#innerFor(tag) };
    this.#codes.push(code);
    return this.#children[code];
  }

  #innerFor(tag: number): Union[] {
    if (tag === Tag.dict) return [new Union(this.#depth + 3), new Union(this.#depth + 3)];
    return SCALAR_TYPES.has(tag) ? [] : [new Union(this.#depth + 2)];
  }
}
