// The pickle stack machine, which here only records what a pickle asks for.
// https://github.com/python/cpython/blob/main/Lib/pickletools.py documents each opcode.
import type { ByteReader } from '../../byte-reader.js';
import { fail } from '../../errors.js';
import { PyFloat } from '../python-value.js';
import { Call, Container, describeNode, Global, OutOfBand, PERSISTENT_ID, type Pickled } from './graph.js';
import * as op from './opcodes.js';
import { readDecimal, readInteger, readLine, readText, readTextOrBytes } from './operands.js';
import { PickleStack } from './stack.js';

const hex = (byte: number): string => `0x${byte.toString(16).padStart(2, '0')}`;

function readProtocol(reader: ByteReader): void {
  const first = reader.u8();
  if (first !== op.PROTO) fail('BAD_DATA', `a pickle of protocol 2 to 5 starts with 0x80; got ${hex(first)}`);
  const protocol = reader.u8();
  if (protocol < 2 || protocol > 5) fail('UNSUPPORTED', `expected pickle protocol 2 to 5; got ${protocol}`);
}

function pushCall(stack: PickleStack): void {
  const args = stack.pop();
  if (!(args instanceof Container) || args.kind !== 'tuple') {
    stack.broken(`has ${describeNode(args)} in place of a tuple of arguments`);
  }
  stack.pushObject(new Call(stack.pop(), args.items));
}

/** The opcodes that plain data does not need. */
function runObjectOpcode(opcode: number, reader: ByteReader, stack: PickleStack): void {
  switch (opcode) {
    case op.GLOBAL:
      stack.push(new Global(`${readLine(reader)}.${readLine(reader)}`));
      break;
    case op.STACK_GLOBAL: {
      const [module, name] = stack.take(2);
      if (typeof module !== 'string' || typeof name !== 'string') stack.broken('names a global with other than text');
      // The memo lets a few bytes repeat a long text, and no real name is long.
      stack.push(new Global(`${module.slice(0, 200)}.${name.slice(0, 200)}`));
      break;
    }
    case op.REDUCE:
    case op.NEWOBJ:
      pushCall(stack);
      break;
    case op.NEWOBJ_EX: {
      const [callee, ...args] = stack.take(3);
      stack.pushObject(new Call(callee, args));
      break;
    }
    case op.BINPERSID:
      stack.pushObject(new Call(PERSISTENT_ID, stack.take(1)));
      break;
    case op.BUILD: {
      const state = stack.pop();
      const target = stack.top();
      if (!(target instanceof Call)) stack.broken(`sets the state of ${describeNode(target)}`);
      target.state = state;
      break;
    }
    case op.POP:
      stack.pop();
      break;
    case op.POP_MARK:
      stack.takeToMark();
      break;
    default:
      stack.broken(`has the opcode ${hex(opcode)}, which data of protocols 2 to 5 does not use`);
  }
}

/** Reads one pickle and leaves the reader after its STOP. With `exact`, floats come as PyFloat. */
export function parsePickle(reader: ByteReader, exact = false): Pickled {
  readProtocol(reader);
  const stack = new PickleStack(reader);
  let bufferCount = 0;
  for (;;) {
    const opcode = reader.u8();
    switch (opcode) {
      case op.MEMOIZE:
        stack.remember();
        break;
      case op.SHORT_BINUNICODE:
        stack.push(readText(reader, reader.u8()));
        break;
      case op.SHORT_BINBYTES:
        stack.push(reader.take(reader.u8()));
        break;
      case op.BININT1:
        stack.push(reader.u8());
        break;
      case op.BININT2:
        stack.push(reader.u16());
        break;
      case op.BININT:
        stack.push(reader.i32());
        break;
      case op.BINFLOAT: {
        const value = reader.view.getFloat64(reader.skip(8));
        stack.push(exact ? new PyFloat(value) : value);
        break;
      }
      case op.BINGET:
        stack.recall(reader.u8());
        break;
      case op.LONG_BINGET:
        stack.recall(reader.u32());
        break;
      case op.BINPUT:
        stack.remember(reader.u8());
        break;
      case op.LONG_BINPUT:
        stack.remember(reader.u32());
        break;
      case op.NONE:
        stack.push(null);
        break;
      case op.NEWTRUE:
      case op.NEWFALSE:
        stack.push(opcode === op.NEWTRUE);
        break;
      case op.LONG1:
      case op.LONG4:
        stack.push(readInteger(reader, opcode === op.LONG1 ? reader.u8() : reader.i32()));
        break;
      case op.INT:
        stack.push(readDecimal(reader));
        break;
      case op.BINUNICODE:
      case op.BINUNICODE8:
        stack.push(readText(reader, opcode === op.BINUNICODE ? reader.u32() : reader.u64()));
        break;
      case op.SHORT_BINSTRING:
      case op.BINSTRING:
        stack.push(readTextOrBytes(reader, opcode === op.BINSTRING ? reader.i32() : reader.u8()));
        break;
      case op.BINBYTES:
      case op.BINBYTES8:
      case op.BYTEARRAY8:
        stack.push(reader.take(opcode === op.BINBYTES ? reader.u32() : reader.u64()));
        break;
      case op.NEXT_BUFFER:
        stack.push(new OutOfBand(bufferCount++));
        break;
      case op.READONLY_BUFFER:
        stack.top();
        break;
      case op.MARK:
        stack.mark();
        break;
      case op.EMPTY_TUPLE:
        stack.pushObject(new Container('tuple', []));
        break;
      case op.TUPLE1:
      case op.TUPLE2:
      case op.TUPLE3:
        stack.pushObject(new Container('tuple', stack.take(opcode - op.TUPLE1 + 1)));
        break;
      case op.TUPLE:
      case op.FROZENSET:
        stack.pushObject(new Container(opcode === op.TUPLE ? 'tuple' : 'set', stack.takeToMark()));
        break;
      case op.EMPTY_LIST:
        stack.pushObject(new Container('list', []));
        break;
      case op.EMPTY_DICT:
        stack.pushObject(new Container('dict', []));
        break;
      case op.EMPTY_SET:
        stack.pushObject(new Container('set', []));
        break;
      case op.APPEND:
      case op.APPENDS:
        stack.fill('list', opcode === op.APPEND ? stack.take(1) : stack.takeToMark());
        break;
      case op.SETITEM:
      case op.SETITEMS:
        stack.fill('dict', opcode === op.SETITEM ? stack.take(2) : stack.takeToMark());
        break;
      case op.ADDITEMS:
        stack.fill('set', stack.takeToMark());
        break;
      case op.FRAME:
        // Only a hint for readers of files.
        reader.skip(8);
        break;
      case op.STOP:
        return stack.pop();
      default:
        runObjectOpcode(opcode, reader, stack);
    }
  }
}
