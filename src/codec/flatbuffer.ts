import { decodeUtf8, viewOf } from '../bytes.js';
import { fail } from '../errors.js';
import { checkLimit } from '../limits.js';

/**
 * One table of a FlatBuffer, with every read checked against the buffer.
 * A table starts with the distance back to its vtable, which lists where each field lies; 0 means the default.
 * https://flatbuffers.dev/internals/
 */
export class FlatTable {
  readonly #view: DataView;
  readonly #start: number;
  readonly #vtable: number;
  readonly #slotCount: number;

  private constructor(view: DataView, start: number) {
    this.#view = view;
    this.#start = start;
    this.#vtable = start - view.getInt32(this.#within(start, 4), true);
    const vtableBytes = view.getUint16(this.#within(this.#vtable, 4), true);
    // A vtable is made of 16-bit entries. Readers disagree on whether half of one counts.
    if (vtableBytes % 2) fail('BAD_DATA', `an Arrow header has a vtable of ${vtableBytes} bytes, which must be even`);
    this.#within(this.#vtable, vtableBytes);
    this.#slotCount = (vtableBytes - 4) >> 1;
  }

  static root(bytes: Uint8Array): FlatTable {
    if (bytes.length < 4) fail('BAD_DATA', `an Arrow header cannot be ${bytes.length} bytes long`);
    const view = viewOf(bytes);
    return new FlatTable(view, view.getUint32(0, true));
  }

  u8(slot: number, fallback = 0): number {
    const at = this.#field(slot, 1);
    return at ? this.#view.getUint8(at) : fallback;
  }

  i16(slot: number, fallback = 0): number {
    const at = this.#field(slot, 2);
    return at ? this.#view.getInt16(at, true) : fallback;
  }

  i32(slot: number, fallback = 0): number {
    const at = this.#field(slot, 4);
    return at ? this.#view.getInt32(at, true) : fallback;
  }

  /** Rounded past 2^53, where it fails any check against real bytes all the same. */
  i64(slot: number): number {
    const at = this.#field(slot, 8);
    return at ? this.#i64At(at) : 0;
  }

  table(slot: number): FlatTable | undefined {
    const at = this.#field(slot, 4);
    return at ? new FlatTable(this.#view, this.#follow(at)) : undefined;
  }

  tables(slot: number): FlatTable[] {
    const { start, length } = this.#vector(slot, 4);
    checkLimit('tensors', length, 'the number of fields');
    const tables: FlatTable[] = [];
    for (let i = 0; i < length; i++) tables.push(new FlatTable(this.#view, this.#follow(start + i * 4)));
    return tables;
  }

  /** A view on the bytes of a string, which some writers fill with other than text. */
  bytes(slot: number): Uint8Array {
    const { start, length } = this.#vector(slot, 1);
    return new Uint8Array(this.#view.buffer, this.#view.byteOffset + start, length);
  }

  string(slot: number): string {
    return decodeUtf8(this.bytes(slot), 'a name in an Arrow header');
  }

  i32s(slot: number): number[] {
    const { start, length } = this.#vector(slot, 4);
    return Array.from({ length }, (_, i) => this.#view.getInt32(start + i * 4, true));
  }

  /** A vector of 64-bit integers, or of structs made of `perItem` of them, laid flat. */
  i64s(slot: number, perItem = 1): number[] {
    const { start, length } = this.#vector(slot, 8 * perItem);
    const values: number[] = [];
    for (let i = 0; i < length * perItem; i++) values.push(this.#i64At(start + i * 8));
    return values;
  }

  #i64At(at: number): number {
    const low = this.#view.getUint32(at, true);
    const high = this.#view.getInt32(at + 4, true);
    // Without the product, small values stay integers in the engine, which index faster.
    return high ? low + high * 2 ** 32 : low;
  }

  #within(at: number, length: number): number {
    const size = this.#view.byteLength;
    if (at >= 0 && at + length <= size) return at;
    return fail('BAD_DATA', `an Arrow header of ${size} bytes points to ${length} bytes at offset ${at}`);
  }

  #field(slot: number, length: number): number {
    const offset = slot < this.#slotCount ? this.#view.getUint16(this.#vtable + 4 + slot * 2, true) : 0;
    return offset && this.#within(this.#start + offset, length);
  }

  #follow(at: number): number {
    return at + this.#view.getUint32(at, true);
  }

  #vector(slot: number, itemBytes: number): { start: number; length: number } {
    const at = this.#field(slot, 4);
    if (!at) return { start: 0, length: 0 };
    const head = this.#within(this.#follow(at), 4);
    const length = this.#view.getUint32(head, true);
    return { start: this.#within(head + 4, length * itemBytes), length };
  }
}
