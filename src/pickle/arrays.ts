// What numpy's and torch's ways of pickling have in common.
import { newBytes } from '../bytes.js';
import { fail } from '../errors.js';
import type { StoredTensor } from '../io/stored-tensor.js';
import { checkLimit } from '../limits.js';
import { checkShape } from '../tensor/shape.js';
import type { Budget } from './budget.js';
import { Call, countOf, globalName, isCallOf, mismatch, type Pickled, sequenceOf } from './graph.js';

/** How the elements of a pickled array lie in its data. */
export type ArrayLayout = Pick<StoredTensor, 'dtype' | 'shape' | 'strides' | 'bigEndian'>;

/** Field by field, because a spread with further fields takes longer than all the rest of reading an array. */
export function placed(layout: ArrayLayout, byteOffset: number, byteLength: number): StoredTensor {
  const { dtype, shape, strides, bigEndian } = layout;
  return { dtype, shape, strides, bigEndian, byteOffset, byteLength };
}

/** One whole number for each axis. */
export function axisCounts(node: Pickled | undefined, subject: string): number[] {
  const items = sequenceOf(node, subject);
  checkLimit('rank', items.length, 'the number of axes');
  return items.map((item) => countOf(item, `each item of ${subject}`));
}

/** A pickled tuple or list of lengths as a checked shape. */
export function shapeOf(node: Pickled | undefined): number[] {
  return checkShape(axisCounts(node, 'a shape'), 'BAD_DATA');
}

function latin1Bytes(text: string): Uint8Array {
  const bytes = newBytes(text.length);
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code > 0xff) fail('BAD_DATA', `text that stands for bytes has the code ${code} at index ${i}, past 255`);
    bytes[i] = code;
  }
  return bytes;
}

/** Bytes within the pickle, as any protocol spells them: a view where they are stored as they are. */
export function inBandBytes(node: Pickled | undefined, budget: Budget): Uint8Array {
  let inner = node;
  if (inner instanceof Call && /^builtins\.byte(s|array)$/.test(globalName(inner.callee) ?? '')) {
    if (inner.args.length === 0) return new Uint8Array(0);
    inner = inner.args[0];
  }
  if (isCallOf(inner, '_codecs.encode') && inner.args[1] === 'latin1') inner = inner.args[0];
  if (!(inner instanceof Uint8Array) && typeof inner !== 'string') return mismatch('pickled data', 'bytes', inner);
  budget.spend(inner.length);
  return typeof inner === 'string' ? latin1Bytes(inner) : inner;
}
