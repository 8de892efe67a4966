// numpy's arrays, scalars and dtypes, as its versions 1 and 2 pickle them.
import { fail, quote } from '../errors.js';
import { type DType, isDType } from '../tensor/dtype.js';
import { byteLengthOf } from '../tensor/raw.js';
import { cStrides, formatShape, fortranStrides } from '../tensor/shape.js';
import { type ArrayLayout, axisCounts, shapeOf } from './arrays.js';
import { type Call, describeNode, globalName, isCallOf, mismatch, type Pickled, sequenceOf } from './graph.js';
import { parseNumpyDType } from './numpy-dtype.js';

export interface NumpyArray {
  layout: ArrayLayout;
  data: Pickled | undefined;
  /** Whether the data may go on after the last element. */
  padded?: boolean;
}

/** A dtype object, or what numpy takes in place of one: a string such as `<f4`, or a type of ml_dtypes. */
export function numpyDTypeOf(node: Pickled | undefined): { dtype: DType; bigEndian: boolean } {
  let kind = node;
  let order: Pickled | undefined = '';
  if (isCallOf(node, 'numpy.dtype')) {
    kind = node.args[0];
    if (node.state !== undefined) order = sequenceOf(node.state, 'the state of a dtype')[1];
  }
  if (typeof order !== 'string' || !/^[<>|]?$/.test(order)) return mismatch('a byte order', '<, > or |', order);
  if (typeof kind === 'string') return parseNumpyDType(order + kind);
  const name = globalName(kind) ?? mismatch('a dtype', 'a numpy.dtype', node);
  const dtype = name.slice('ml_dtypes.'.length);
  if (name.startsWith('ml_dtypes.') && isDType(dtype)) return { dtype, bigEndian: order === '>' };
  return fail('UNSUPPORTED', `the dtype ${quote(name)} has no counterpart here`);
}

function denseLayout(node: Pickled | undefined, shape: number[], fortran = false): ArrayLayout {
  const { dtype, bigEndian } = numpyDTypeOf(node);
  return { dtype, shape, strides: fortran ? fortranStrides(shape) : cStrides(shape), bigEndian };
}

function fromBuffer([data, dtype, shape, order, axes]: readonly Pickled[]): NumpyArray {
  if (order !== 'C' && order !== 'F' && order !== 'K') mismatch("an array's order", 'C, F or K', order);
  const stored = denseLayout(dtype, shapeOf(shape), order === 'F');
  if (order !== 'K') return { layout: stored, data };
  const sources = axisCounts(axes, 'the order of axes');
  if (sources.length !== stored.shape.length || !stored.shape.every((_, axis) => sources.includes(axis))) {
    fail('BAD_DATA', `${formatShape(sources)} is not an order of ${stored.shape.length} axes`);
  }
  const pick = (values: number[]): number[] => sources.map((axis) => values[axis]);
  return { layout: { ...stored, shape: pick(stored.shape), strides: pick(stored.strides) }, data };
}

function reconstructed({ args, state }: Call): NumpyArray {
  if (globalName(args[0]) !== 'numpy.ndarray') {
    fail('UNSUPPORTED', `the pickle holds an array of the class ${describeNode(args[0])}, which is not plain data`);
  }
  const [, shape, dtype, fortran, data] = sequenceOf(state, 'the state of an array', 5);
  return { layout: denseLayout(dtype, shapeOf(shape), fortran === true || fortran === 1), data };
}

/** The array or scalar that a call makes, if it makes one. */
export function numpyArrayOf(call: Call): NumpyArray | undefined {
  const { args } = call;
  switch (globalName(call.callee)) {
    case 'numpy.core.numeric._frombuffer':
      return fromBuffer(args);
    case 'numpy.core.multiarray._reconstruct':
      return reconstructed(call);
    case 'numpy.core.multiarray.scalar':
      return { layout: denseLayout(args[0], []), data: args[1] };
    case 'numpy.ndarray':
      if (args.length !== 3 || call.state !== undefined) return undefined;
      return { layout: denseLayout(args[1], shapeOf(args[0])), data: args[2], padded: true };
    default:
      return undefined;
  }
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
