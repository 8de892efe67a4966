// What a pickle describes, before any of it has a meaning. Names are text and calls are records: nothing is run.
import { fail, quote } from '../errors.js';
import type { PyFloat } from './python-value.js';
import { Weight } from './value-tally.js';

export type ContainerKind = 'list' | 'tuple' | 'set' | 'dict';

/** A list, tuple, set or dict, whose items have not been built into values. */
export class Container {
  readonly kind: ContainerKind;
  /** A dict's keys and values alternate. */
  items: Pickled[];
  /** Set once it is fetched from the memo, which is the only way for it to be reached twice. */
  shared = false;

  constructor(kind: ContainerKind, items: Pickled[]) {
    this.kind = kind;
    this.items = items;
  }
}

/** A class, function or constant, as `module.name`. Renamed modules (Python 2 to 3, numpy 1 to 2) get one spelling. */
export class Global {
  readonly name: string;

  constructor(name: string) {
    this.name = name.replace(/^numpy\._core\./, 'numpy.core.').replace(/^__builtin__\./, 'builtins.');
  }
}

/** An object that Python would make by calling `callee`, and then fill and give a state. */
export class Call {
  readonly callee: Pickled;
  readonly args: readonly Pickled[];
  contents: Container | undefined = undefined;
  state: Pickled | undefined = undefined;
  shared = false;

  constructor(callee: Pickled, args: readonly Pickled[]) {
    this.callee = callee;
    this.args = args;
  }
}

/** Stands for a buffer that travels beside the pickle. */
export class OutOfBand {
  readonly index: number;

  constructor(index: number) {
    this.index = index;
  }
}

export type Pickled =
  null | boolean | number | bigint | string | PyFloat | Uint8Array | Container | Global | Call | OutOfBand;

type Part = Pickled | undefined;

/** The callee of a persistent id, which is recorded as a call with the id as its argument. */
export const PERSISTENT_ID = /* @__PURE__ */ new Global('a persistent id');

/** What a node adds to the tally of decoded values. */
export function weightOf(node: Container | Call | Global): number {
  return node instanceof Container && (node.kind === 'list' || node.kind === 'tuple') ? Weight.sequence : Weight.object;
}

/** The dotted name of a node that is a class or a function. */
export function globalName(node: Part): string | undefined {
  return node instanceof Global ? node.name : undefined;
}

/** Whether a node is a call of the class or function of that name. */
export function isCallOf(node: Part, name: string): node is Call {
  return node instanceof Call && globalName(node.callee) === name;
}

function className(call: Call): string | undefined {
  const { callee } = call;
  // copyreg's helpers take the real class as their first argument.
  if (callee instanceof Global) {
    const inner = /^copy_?reg\./.test(callee.name) ? call.args[0] : undefined;
    return inner instanceof Global ? inner.name : callee.name;
  }
  // torch's legacy layout gives a module's class second in a persistent id.
  if (callee instanceof Call && callee.callee === PERSISTENT_ID && callee.args[0] instanceof Container) {
    return globalName(callee.args[0].items[1]);
  }
  // cloudpickle writes out a class that has no module, giving its name second.
  return callee instanceof Call && typeof callee.args[1] === 'string' ? callee.args[1] : undefined;
}

/** Names a node for the "got …" half of a message. */
export function describeNode(node: Part): string {
  if (node === undefined) return 'nothing';
  if (node === null) return 'None';
  if (typeof node === 'string') return quote(node);
  if (typeof node === 'bigint') return 'a very large int';
  if (typeof node !== 'object') return String(node);
  if (node instanceof Global) return quote(node.name);
  if (node instanceof Container) return `a ${node.kind}`;
  if (node instanceof Call) return `an object made by ${quote(className(node) ?? 'an unnamed class')}`;
  return node instanceof Uint8Array || node instanceof OutOfBand ? 'bytes' : 'a float';
}

/** Throws the error for a node that is not what its place calls for. */
export function mismatch(subject: string, expected: string, node: Part): never {
  return fail('BAD_DATA', `${subject} must be ${expected}; got ${describeNode(node)}`);
}

/** The items of a tuple, a list or a torch.Size. */
export function sequenceOf(node: Part, subject: string, length?: number): readonly Pickled[] {
  const plain = isCallOf(node, 'torch.Size') ? node.args[0] : node;
  if (!(plain instanceof Container) || (plain.kind !== 'tuple' && plain.kind !== 'list')) {
    return mismatch(subject, 'a tuple or a list', node);
  }
  if (length !== undefined && plain.items.length !== length) {
    fail('BAD_DATA', `${subject} must have ${length} items; got ${plain.items.length}`);
  }
  return plain.items;
}

/** The keys and values, in turn, of a dict or of an object that was filled like one. */
export function entriesOf(node: Part, subject: string): readonly Pickled[] {
  const plain = node instanceof Call ? node.contents : node;
  return plain instanceof Container && plain.kind === 'dict' ? plain.items : mismatch(subject, 'a dict', node);
}

/** As in Python, the last of equal keys wins. */
export function lookUp(entries: readonly Pickled[], key: string): Part {
  for (let at = entries.length - 2; at >= 0; at -= 2) if (entries[at] === key) return entries[at + 1];
  return undefined;
}

/** A node that must be a whole number of 0 or more. */
export function countOf(node: Part, subject: string): number {
  return Number.isSafeInteger(node) && (node as number) >= 0
    ? (node as number)
    : mismatch(subject, 'a whole number of 0 or more', node);
}
