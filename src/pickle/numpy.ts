// numpy's arrays, scalars and dtypes, as its versions 1 and 2 pickle them.
import { fail, quote } from '../errors.js';
import { type DType, isDType } from '../tensor/dtype.js';
import { byteLengthOf } from '../tensor/raw.js';
import { cStrides, formatShape, fortranStrides } from '../tensor/shape.js';
import { type ArrayLayout, axisCounts, shapeOf } from './arrays.js';
import { Call, describeNode, globalName, isCallOf, mismatch, type Pickled, sequenceOf } from './graph.js';
import { parseNumpyDType } from './numpy-dtype.js';

/** What a call says of an array, whatever its dtype. */
export interface PickledArray {
  dtype: Pickled | undefined;
  shape: number[];
  strides: number[];
  data: Pickled | undefined;
  /** Whether the data may go on after the last element. */
  padded?: boolean;
}

/** An array of numbers. */
export interface NumpyArray extends Pick<PickledArray, 'data' | 'padded'> {
  layout: ArrayLayout;
}

/** The byte order of a dtype, and its code or its class. */
function dtypeParts(node: Pickled | undefined): { order: string; kind: Pickled | undefined } {
  if (!isCallOf(node, 'numpy.dtype')) return { order: '', kind: node };
  const order = node.state === undefined ? '' : sequenceOf(node.state, 'the state of a dtype')[1];
  if (typeof order !== 'string' || !/^[<>|]?$/.test(order)) return mismatch('a byte order', '<, > or |', order);
  return { order, kind: node.args[0] };
}

/** The type string of a dtype, such as `<U5`, or an empty one where a class stands for it. */
export function numpyDescrOf(node: Pickled | undefined): string {
  const { order, kind } = dtypeParts(node);
  return typeof kind === 'string' ? order + kind : '';
}

/** A dtype object, or what numpy takes in place of one: a string such as `<f4`, or a type of ml_dtypes. */
export function numpyDTypeOf(node: Pickled | undefined): { dtype: DType; bigEndian: boolean } {
  const { order, kind } = dtypeParts(node);
  if (typeof kind === 'string') return parseNumpyDType(order + kind);
  if (kind instanceof Call) fail('UNSUPPORTED', `the dtype, ${describeNode(kind)}, has no counterpart here`);
  const name = globalName(kind) ?? mismatch('a dtype', 'a numpy.dtype', node);
  const dtype = name.slice('ml_dtypes.'.length);
  if (name.startsWith('ml_dtypes.') && isDType(dtype)) return { dtype, bigEndian: order === '>' };
  return fail('UNSUPPORTED', `the dtype ${quote(name)} has no counterpart here`);
}

function dense(dtype: Pickled | undefined, shape: number[], data: Pickled | undefined, fortran = false): PickledArray {
  return { dtype, shape, strides: fortran ? fortranStrides(shape) : cStrides(shape), data };
}

function fromBuffer([data, dtype, shape, order, axes]: readonly Pickled[]): PickledArray {
  if (order !== 'C' && order !== 'F' && order !== 'K') mismatch("an array's order", 'C, F or K', order);
  const stored = dense(dtype, shapeOf(shape), data, order === 'F');
  if (order !== 'K') return stored;
  const sources = axisCounts(axes, 'the order of axes');
  if (sources.length !== stored.shape.length || !stored.shape.every((_, axis) => sources.includes(axis))) {
    fail('BAD_DATA', `${formatShape(sources)} is not an order of ${stored.shape.length} axes`);
  }
  const pick = (values: number[]): number[] => sources.map((axis) => values[axis]);
  return { dtype, shape: pick(stored.shape), strides: pick(stored.strides), data };
}

function reconstructed({ args, state }: Call): PickledArray {
  if (globalName(args[0]) !== 'numpy.ndarray') {
    fail('UNSUPPORTED', `the pickle holds an array of the class ${describeNode(args[0])}, which is not plain data`);
  }
  const [, shape, dtype, fortran, data] = sequenceOf(state, 'the state of an array', 5);
  return dense(dtype, shapeOf(shape), data, fortran === true || fortran === 1);
}

/** The array or scalar that a call makes, if it makes one. */
export function pickledArrayOf(call: Call): PickledArray | undefined {
  const { args } = call;
  switch (globalName(call.callee)) {
    case 'numpy.core.numeric._frombuffer':
      return fromBuffer(args);
    case 'numpy.core.multiarray._reconstruct':
      return reconstructed(call);
    case 'numpy.core.multiarray.scalar':
      return dense(args[0], [], args[1]);
    case 'numpy.ndarray': {
      if (args.length !== 3 || call.state !== undefined) return undefined;
      const shape = shapeOf(args[0]);
      return { dtype: args[1], shape, strides: cStrides(shape), data: args[2], padded: true };
    }
    default:
      return undefined;
  }
}

/** The array as one of numbers. Any other dtype is refused. */
export function numericArray({ dtype: node, shape, strides, data, padded }: PickledArray): NumpyArray {
  const { dtype, bigEndian } = numpyDTypeOf(node);
  return { layout: { dtype, shape, strides, bigEndian }, data, padded };
}

/** The size of an array's elements, once it is known that data of `dataBytes` holds them. */
export function checkedByteLength({ layout, padded }: NumpyArray, dataBytes: number): number {
  const byteLength = byteLengthOf(layout);
  if (dataBytes < byteLength || (dataBytes > byteLength && !padded)) {
    const array = `${layout.dtype}${formatShape(layout.shape)}`;
    fail('BAD_DATA', `the array ${array} takes ${byteLength} bytes, but its data has ${dataBytes}`);
  }
  return byteLength;
}
