// The pickle stack machine, which here only records what a pickle asks for.
// https://github.com/python/cpython/blob/main/Lib/pickletools.py documents each opcode.

import type { ByteReader } from '../byte-reader.js';
import { fail } from '../errors.js';
import { refuseFormat } from '../io/refuse-format.js';
import { Call, Container, describeNode, Global, OutOfBand, PERSISTENT_ID, type Pickled } from './graph.js';
import { Op } from './opcodes.js';
import { readDecimal, readInteger, readLine, readText, readTextOrBytes } from './operands.js';
import { PyFloat } from './python-value.js';
import { PickleStack } from './stack.js';
import { type BytesToText, Weight } from './value-tally.js';

/** The memo lets a few bytes repeat a long text, and no name that has a meaning here comes near this length. */
const NAME_LENGTH = 100;

/** Gathers what a pickle takes from outside itself. */
interface Outside {
  /** Of the out-of-band buffers. */
  count: number;
  persistentIds?: Call[];
}

const hex = (byte: number): string => `0x${byte.toString(16).padStart(2, '0')}`;

function readProtocol(reader: ByteReader): void {
  const first = reader.u8();
  if (first !== Op.PROTO) fail('BAD_DATA', `a pickle of protocol 2 to 5 starts with 0x80; got ${hex(first)}`);
  const protocol = reader.u8();
  if (protocol < 2 || protocol > 5) fail('UNSUPPORTED', `expected pickle protocol 2 to 5; got ${protocol}`);
}

function pushBytes(stack: PickleStack, value: Uint8Array | string, toText: BytesToText | undefined): void {
  if (typeof value === 'string') stack.push(value);
  else if (toText) stack.push(toText(value));
  else stack.push(value, Weight.bytes);
}

function pushGlobal(stack: PickleStack, module: string, name: string): void {
  // joblib puts each array's bytes between the opcodes, so what follows would look damaged.
  if (name === 'NumpyArrayWrapper' && module.endsWith('joblib.numpy_pickle')) refuseFormat('a joblib file');
  stack.pushObject(new Global(`${module.slice(0, NAME_LENGTH)}.${name.slice(0, NAME_LENGTH)}`));
}

function pushCall(stack: PickleStack): void {
  const args = stack.pop();
  if (!(args instanceof Container) || args.kind !== 'tuple') {
    stack.broken(`has ${describeNode(args)} in place of a tuple of arguments`);
  }
  stack.pushObject(new Call(stack.pop(), args.items));
}

/** The opcodes that plain data does not need. */
function runObjectOpcode(opcode: number, reader: ByteReader, stack: PickleStack, outside: Outside): void {
  switch (opcode) {
    case Op.GLOBAL:
      pushGlobal(stack, readLine(reader), readLine(reader));
      break;
    case Op.STACK_GLOBAL: {
      const [module, name] = stack.take(2);
      if (typeof module !== 'string' || typeof name !== 'string') stack.broken('names a global with other than text');
      pushGlobal(stack, module, name);
      break;
    }
    case Op.REDUCE:
    case Op.NEWOBJ:
      pushCall(stack);
      break;
    case Op.NEWOBJ_EX: {
      const [callee, ...args] = stack.take(3);
      stack.pushObject(new Call(callee, args));
      break;
    }
    case Op.BINPERSID: {
      const id = new Call(PERSISTENT_ID, stack.take(1));
      stack.pushObject(id);
      outside.persistentIds?.push(id);
      break;
    }
    case Op.BUILD: {
      const state = stack.pop();
      const target = stack.top();
      if (!(target instanceof Call)) stack.broken(`sets the state of ${describeNode(target)}`);
      target.state = state;
      break;
    }
    case Op.POP:
      stack.pop();
      break;
    case Op.POP_MARK:
      stack.takeToMark();
      break;
    default:
      stack.broken(`has the opcode ${hex(opcode)}, which data of protocols 2 to 5 does not use`);
  }
}

/** Reads one pickle and leaves the reader after its STOP. With `exact`, floats come as PyFloat. */
export function parsePickle(
  reader: ByteReader,
  exact = false,
  toText?: BytesToText,
  outside: Outside = { count: 0 },
): Pickled {
  readProtocol(reader);
  const stack = new PickleStack(reader);
  for (;;) {
    const opcode = reader.u8();
    switch (opcode) {
      case Op.MEMOIZE:
        stack.remember();
        break;
      case Op.SHORT_BINUNICODE:
        stack.push(readText(reader, reader.u8()));
        break;
      case Op.SHORT_BINBYTES:
        pushBytes(stack, reader.take(reader.u8()), toText);
        break;
      case Op.BININT1:
        stack.push(reader.u8());
        break;
      case Op.BININT2:
        stack.push(reader.u16());
        break;
      case Op.BININT:
        stack.push(reader.i32());
        break;
      case Op.BINFLOAT: {
        const value = reader.view.getFloat64(reader.skip(8));
        stack.push(exact ? new PyFloat(value) : value);
        break;
      }
      case Op.BINGET:
        stack.recall(reader.u8());
        break;
      case Op.LONG_BINGET:
        stack.recall(reader.u32());
        break;
      case Op.BINPUT:
        stack.remember(reader.u8());
        break;
      case Op.LONG_BINPUT:
        stack.remember(reader.u32());
        break;
      case Op.NONE:
        stack.push(null);
        break;
      case Op.NEWTRUE:
      case Op.NEWFALSE:
        stack.push(opcode === Op.NEWTRUE);
        break;
      case Op.LONG1:
      case Op.LONG4:
        stack.push(readInteger(reader, opcode === Op.LONG1 ? reader.u8() : reader.i32()));
        break;
      case Op.INT:
        stack.push(readDecimal(reader));
        break;
      case Op.BINUNICODE:
      case Op.BINUNICODE8:
        stack.push(readText(reader, opcode === Op.BINUNICODE ? reader.u32() : reader.u64()));
        break;
      case Op.SHORT_BINSTRING:
      case Op.BINSTRING:
        pushBytes(stack, readTextOrBytes(reader, opcode === Op.BINSTRING ? reader.i32() : reader.u8()), toText);
        break;
      case Op.BINBYTES:
      case Op.BINBYTES8:
      case Op.BYTEARRAY8:
        pushBytes(stack, reader.take(opcode === Op.BINBYTES ? reader.u32() : reader.u64()), toText);
        break;
      case Op.NEXT_BUFFER:
        stack.push(new OutOfBand(outside.count++));
        break;
      case Op.READONLY_BUFFER:
        stack.top();
        break;
      case Op.MARK:
        stack.mark();
        break;
      case Op.EMPTY_TUPLE:
        stack.pushObject(new Container('tuple', []));
        break;
      case Op.TUPLE1:
      case Op.TUPLE2:
      case Op.TUPLE3:
        stack.pushObject(new Container('tuple', stack.take(opcode - Op.TUPLE1 + 1)));
        break;
      case Op.TUPLE:
      case Op.FROZENSET:
        stack.pushObject(new Container(opcode === Op.TUPLE ? 'tuple' : 'set', stack.takeToMark()));
        break;
      case Op.EMPTY_LIST:
        stack.pushObject(new Container('list', []));
        break;
      case Op.EMPTY_DICT:
        stack.pushObject(new Container('dict', []));
        break;
      case Op.EMPTY_SET:
        stack.pushObject(new Container('set', []));
        break;
      case Op.APPEND:
      case Op.APPENDS:
        stack.fill('list', opcode === Op.APPEND ? stack.take(1) : stack.takeToMark());
        break;
      case Op.SETITEM:
      case Op.SETITEMS:
        stack.fill('dict', opcode === Op.SETITEM ? stack.take(2) : stack.takeToMark());
        break;
      case Op.ADDITEMS:
        stack.fill('set', stack.takeToMark());
        break;
      case Op.FRAME:
        // Only a hint for readers of files.
        reader.skip(8);
        break;
      case Op.STOP:
        return stack.result();
      default:
        runObjectOpcode(opcode, reader, stack, outside);
    }
  }
}
