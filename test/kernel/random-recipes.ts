// Seeded compositions of every verb, as JSON that both plain loops and numpy can follow.
import {
  cast,
  concat,
  fromArray,
  pad,
  padMask,
  permute,
  reshape,
  slice,
  stack,
  take,
  tensor,
  unstack,
} from 'tensorwire';
import { BoxRecipe } from '../../src/tensor/box-recipe.js';
import { countOf } from './reference.js';

export const NUMBERS = ['uint8', 'int16', 'int64', 'float16', 'float32', 'float64'];
const VERBS = [
  'cast',
  'permute',
  'slice',
  'stack',
  'mask',
  'concat',
  'pad',
  'take',
  'unstack',
  'bands',
  'reshape',
  'reshape',
];

const shuffled = (random, items) =>
  items
    .map((item) => [random.word(), item])
    .sort((a, b) => a[0] - b[0])
    .map(([, item]) => item);

function otherShape(random, shape) {
  const count = countOf(shape);
  const lengths = Array(random.int(count === 1 ? 0 : 1, 4)).fill(1);
  if (count === 0) return shuffled(random, [0, ...lengths.map(() => random.int(0, 3))]);
  for (let left = count, factor = 2; left > 1; ) {
    if (left % factor !== 0) factor++;
    else {
      lengths[random.int(0, lengths.length - 1)] *= factor;
      left /= factor;
    }
  }
  return lengths;
}

/** A composition of `depth` verbs that gives this dtype and shape. */
export function randomRecipe(random, dtype, shape, depth) {
  const inner = (innerShape, innerDType = dtype) => randomRecipe(random, innerDType, innerShape, depth - 1);
  const verb = depth === 0 ? 'tensor' : random.pick(VERBS);
  const node = { verb, dtype, shape };
  const axis = random.int(0, shape.length - 1);
  const hasAxes = shape.length > 0;
  if (verb === 'bands') return { ...node, of: [inner(shape)] };
  if (verb === 'reshape') return { ...node, of: [inner(otherShape(random, shape))] };
  if (verb === 'cast') {
    const factors = () => Array.from({ length: shape[axis] }, () => random.int(-8, 8) / 4);
    const perAxis = hasAxes ? [{ scale: factors(), bias: factors(), axis }] : [];
    const scaling = random.pick([{}, { scale: 0.5, bias: 1 }, ...perAxis, ...perAxis]);
    const options = { ...scaling, overflow: 'clamp', round: random.pick(['truncate', 'nearest']) };
    return { ...node, options, of: [inner(shape, random.pick(NUMBERS))] };
  }
  if (verb === 'permute') {
    const axes = shuffled(random, [...shape.keys()]);
    return { ...node, axes, of: [inner(shape.map((_, each) => shape[axes.indexOf(each)]))] };
  }
  if (verb === 'slice') {
    const cuts = shape.map((count) => {
      const step = count > 8 ? random.pick([1, -1]) : random.pick([1, 1, 2, -1, -2]);
      const [before, span] = [random.int(0, 2), count * Math.abs(step)];
      const range = step > 0 ? [before, before + span, step] : [-before - 1, -before - 1 - span, step];
      return { range, length: before + span + random.int(0, 1) };
    });
    return { ...node, slices: cuts.map(({ range }) => range), of: [inner(cuts.map(({ length }) => length))] };
  }
  if (verb === 'unstack' && shape.length < 5) {
    const [at, length] = [random.int(0, shape.length), random.int(1, 3)];
    return { ...node, axis: at, index: random.int(0, length - 1), of: [inner(shape.toSpliced(at, 0, length))] };
  }
  if (verb === 'take') {
    const at = random.int(0, shape.length);
    const indexShape = shape.slice(at, at + random.pick([1, 1, 1, 0, 2]));
    const length = random.int(1, 6);
    const indices = Array.from({ length: countOf(indexShape) }, () => random.int(-length, length - 1));
    return { ...node, axis: at, indices, indexShape, of: [inner(shape.toSpliced(at, indexShape.length, length))] };
  }
  if (verb === 'pad') {
    const widths = shape.map((length) => [0, 1].map(() => random.int(0, Math.min(3, length >> 1))));
    return { ...node, widths, of: [inner(shape.map((length, each) => length - widths[each][0] - widths[each][1]))] };
  }
  if (verb === 'concat' && hasAxes) {
    const cuts = [random.int(0, shape[axis]), random.int(0, shape[axis])].sort((a, b) => a - b);
    const lengths = [cuts[0], cuts[1] - cuts[0], shape[axis] - cuts[1]];
    return { ...node, axis, of: lengths.map((length) => inner(shape.with(axis, length))) };
  }
  if ((verb === 'stack' || verb === 'mask') && shape[0] > 0 && shape[0] < 7) {
    const slot = shape.slice(1);
    const length = slot.length > 0 && random.int(0, 1) ? slot[0] : undefined;
    const full = random.int(0, shape[0] - 1);
    const shorter = (most, isFull) => (isFull || random.int(0, 1) ? most : random.int(0, most));
    const of = Array.from({ length: shape[0] }, (_, i) =>
      inner(slot.map((most, each) => shorter(most, i === full && (each > 0 || length === undefined)))),
    );
    return { ...node, options: { side: random.pick(['left', 'right']), length }, of };
  }
  return { ...node, verb: 'tensor', values: Array.from({ length: countOf(shape) }, () => random.int(0, 255)) };
}

/** Gives its source back in bands of two rows, as a layer with kernels of its own would. */
class Bands extends BoxRecipe {
  produce(start, extents, emit) {
    const [source] = this.sources;
    if (start.length === 0) emit(source, []);
    for (let row = 0; row < extents[0]; row += 2) {
      const corner = start.with(0, start[0] + row);
      const ranges = corner.map((index, axis) => [index, index + (axis === 0 ? 2 : extents[axis])]);
      emit(slice(source, ranges), corner);
    }
  }
}

/** The composition, made with the library's verbs. */
export function build(node) {
  const { verb, dtype, shape, axis, options } = node;
  if (verb === 'tensor') return tensor(fromArray(node.values, dtype).data, shape, dtype);
  const inputs = node.of.map(build);
  const [input] = inputs;
  if (verb === 'bands') return new Bands(dtype, shape, [slice(input, [])]);
  if (verb === 'reshape') return reshape(input, shape[0] > 0 && !shape.includes(0) ? shape.with(0, -1) : shape);
  if (verb === 'cast') return cast(input, dtype, options);
  if (verb === 'permute') return permute(input, node.axes);
  if (verb === 'slice') return slice(input, node.slices);
  if (verb === 'unstack') return unstack(input, { axis })[node.index];
  if (verb === 'take') return take(input, tensor(Int32Array.from(node.indices), node.indexShape), { axis });
  if (verb === 'pad') return pad(input, node.widths, { value: 9 });
  if (verb === 'concat') return concat(inputs, { axis });
  return verb === 'stack' ? stack(inputs, { ...options, pad: 7 }) : padMask(inputs, { ...options, dtype });
}
