import { encodeUtf8, newBytes } from '../bytes.js';
import { PartWriter } from '../io/part-writer.js';
import { checkLimit } from '../limits.js';
import { Op } from './opcodes.js';
import { ValueTally, Weight } from './value-tally.js';

/** The text that is written with a length of one byte. */
const SHORT_ASCII = /^[^\x80-\uffff]{0,255}$/;
/** The opcode and the length that precede a bytearray's contents. */
const BYTEARRAY_PREFIX_BYTES = 9;
const TUPLE_OPCODES = [Op.TUPLE, Op.TUPLE1, Op.TUPLE2, Op.TUPLE3, Op.EMPTY_TUPLE];

/** Pickle's floats are big-endian, unlike all else that it writes. */
const floatBytes = /* @__PURE__ */ new Uint8Array(8);
const floatView = /* @__PURE__ */ new DataView(floatBytes.buffer);

/** Writes opcodes. It counts as the reader does, and so writes nothing that is past the reader's caps. */
export class PickleWriter {
  readonly #out = new PartWriter();
  readonly #tally = new ValueTally('the pickle');
  readonly #globals: string[] = [];
  readonly #protocol: 2 | 5;

  /** Under protocol 2, `bytes` and `bytearray` are not to be used. */
  constructor(protocol: 2 | 5 = 5) {
    this.#protocol = protocol;
    this.#out.u8(Op.PROTO);
    this.#out.u8(protocol);
  }

  /** An opcode that leaves nothing new on the stack. */
  opcode(opcode: number): void {
    this.#out.u8(opcode);
  }

  /** An opcode that pushes a value or a mark, with an operand of `width` bytes. */
  push(opcode: number, operand = 0, width: 0 | 1 | 2 | 4 | 8 = 0): void {
    const out = this.#out;
    this.#tally.add(Weight.scalar);
    out.u8(opcode);
    if (width === 1) out.u8(operand);
    else if (width === 2) out.u16(operand);
    else if (width === 4) out.i32(operand);
    else if (width === 8) out.i64(operand);
  }

  /** An opcode that pushes a container, a global or the result of a call. */
  pushObject(opcode: number): void {
    const isSequence = opcode === Op.EMPTY_LIST || TUPLE_OPCODES.includes(opcode);
    this.#tally.add((isSequence ? Weight.sequence : Weight.object) - Weight.scalar);
    this.push(opcode);
  }

  int(value: number | bigint): void {
    if (typeof value === 'bigint' || value !== (value | 0)) this.#wideInt(BigInt(value));
    else if (value < 0 || value > 0xffff) this.push(Op.BININT, value, 4);
    else if (value > 0xff) this.push(Op.BININT2, value, 2);
    else this.push(Op.BININT1, value, 1);
  }

  #wideInt(value: bigint): void {
    const magnitude = (value < 0n ? ~value : value).toString(16);
    // The sign needs one more bit, which a leading digit under 8 leaves free.
    const length = Math.ceil((magnitude.length + (magnitude[0] >= '8' ? 1 : 0)) / 2);
    checkLimit('integerBytes', length, 'the size of an int');
    const digits = BigInt.asUintN(length * 8, value).toString(16);
    const hex = digits.padStart(length * 2, '0');
    if (length <= 0xff) this.push(Op.LONG1, length, 1);
    else this.push(Op.LONG4, length, 4);
    for (let at = hex.length; at > 0; at -= 2) this.#out.u8(Number.parseInt(hex.slice(at - 2, at), 16));
  }

  float(value: number): void {
    this.push(Op.BINFLOAT);
    floatView.setFloat64(0, value);
    this.#out.bytes(floatBytes);
  }

  text(value: string): void {
    if (this.#protocol === 5 && SHORT_ASCII.test(value)) {
      this.push(Op.SHORT_BINUNICODE, value.length, 1);
      this.#out.text(value);
      return;
    }
    const bytes = encodeUtf8(value);
    this.push(Op.BINUNICODE, bytes.length, 4);
    this.#out.bytes(bytes);
  }

  /** The text that has a character for each byte. */
  latin1(value: Uint8Array): void {
    const utf8 = newBytes(value.reduce((length, byte) => length + (byte >> 7), value.length));
    checkLimit('messageBytes', utf8.length, 'the size of bytes as text');
    let at = 0;
    for (const byte of value) {
      if (byte >= 0x80) utf8[at++] = 0xc0 | (byte >> 6);
      utf8[at++] = byte >= 0x80 ? byte & 0xbf : byte;
    }
    this.push(Op.BINUNICODE, utf8.length, 4);
    this.#out.bytes(utf8);
  }

  bytes(value: Uint8Array, weight: number = Weight.bytes): void {
    this.#tally.add(weight - Weight.scalar);
    if (value.length <= 0xff) this.push(Op.SHORT_BINBYTES, value.length, 1);
    else if (value.length <= 0xffffffff) this.push(Op.BINBYTES, value.length, 4);
    else this.push(Op.BINBYTES8, value.length, 8);
    this.#out.bytes(value);
  }

  /** A bytearray whose contents start on a multiple of `alignment`, by way of values that are pushed and popped. */
  bytearray(value: Uint8Array, alignment: number): void {
    for (;;) {
      const over = (this.#out.length + BYTEARRAY_PREFIX_BYTES) % alignment;
      if (over === 0) break;
      if (over % 2 === 1) this.int(0);
      else this.push(Op.NONE);
      this.opcode(Op.POP);
    }
    this.#tally.add(Weight.bytes - Weight.scalar);
    this.push(Op.BYTEARRAY8, value.length, 8);
    this.#out.bytes(value);
  }

  /** Python imports a global each time it is named, so it goes in the memo. There are only a few. */
  global(module: string, name: string): void {
    const key = `${module}.${name}`;
    const index = this.#globals.indexOf(key);
    if (index >= 0) {
      this.push(Op.BINGET, index, 1);
      return;
    }
    if (this.#protocol === 2) {
      this.pushObject(Op.GLOBAL);
      this.#out.text(`${module}\n${name}\n`);
      this.opcode(Op.BINPUT);
      this.#out.u8(this.#globals.length);
    } else {
      this.text(module);
      this.text(name);
      this.pushObject(Op.STACK_GLOBAL);
      this.opcode(Op.MEMOIZE);
    }
    this.#globals.push(key);
  }

  shape(lengths: readonly number[]): void {
    this.push(Op.MARK);
    for (const length of lengths) this.int(length);
    this.pushObject(Op.TUPLE);
  }

  /** Ends the pickle. The parts are to be written in order; large bytes are among them as they were given. */
  finish(): Uint8Array[] {
    this.opcode(Op.STOP);
    return this.#out.finish();
  }
}
