import { createCodec, decode, encodeBytes } from 'tensorwire';
import { expect, test } from 'vitest';
import { DTYPES, seeded } from '../support/random.js';
import { build, NUMBERS, randomRecipe } from './random-recipes.js';
import { firstDifference, forEachIndex, MEMORIES, written } from './reference.js';
import { castValues, valuesOf } from './reference-cast.js';

const positionOf = (index, shape) => index.reduce((sum, i, axis) => sum * shape[axis] + i, 0);

/** The values of a composition, worked out a verb and an element at a time. */
function follow(node) {
  const { verb, dtype, shape, axis, options } = node;
  const number = dtype.includes('float') ? Number : BigInt;
  if (verb === 'tensor') return node.values.map(number);
  const inputs = node.of.map(follow);
  if (verb === 'reshape' || verb === 'bands') return inputs[0];
  if (verb === 'cast') return castValues(node.of[0].dtype, shape, inputs[0], dtype, options);
  const read = (index, n = 0) => {
    const lengths = node.of[n].shape;
    return index.every((i, each) => i >= 0 && i < lengths[each]) ? inputs[n][positionOf(index, lengths)] : undefined;
  };
  const fromEnd = (i, each) => (i < 0 ? i + node.of[0].shape[each] : i);
  const member = ([n, ...index]) => {
    const gap = (each) => (options.side === 'left' ? shape[each + 1] - node.of[n].shape[each] : 0);
    const shifted = index.map((i, each) => i - gap(each));
    return read(shifted, n);
  };
  const valueAt = {
    permute: (index) => read(index.map((_, each) => index[node.axes.indexOf(each)])),
    slice: (index) => read(node.slices.map(([start, , step], each) => fromEnd(start, each) + index[each] * step)),
    unstack: (index) => read(index.toSpliced(axis, 0, node.index)),
    pad: (index) => read(index.map((i, each) => i - node.widths[each][0])) ?? number(9),
    stack: (index) => member(index) ?? number(7),
    mask: (index) => number(member(index) === undefined ? 0 : 1),
    take(index) {
      const rank = node.indexShape.length;
      const picked = node.indices[positionOf(index.slice(axis, axis + rank), node.indexShape)];
      return read(index.toSpliced(axis, rank, fromEnd(picked, axis)));
    },
    concat(index) {
      let [n, i] = [0, index[axis]];
      while (i >= node.of[n].shape[axis]) i -= node.of[n++].shape[axis];
      return read(index.with(axis, i), n);
    },
  }[verb];
  const values = [];
  forEachIndex(shape, (index) => values.push(valueAt(index)));
  return values;
}

const CODECS = [createCodec(), createCodec({ shared: true })];

const RUNS = Number(process.env.COMPOSITIONS ?? 1200);

test.each([
  [
    'small',
    RUNS,
    5,
    (random) => Array.from({ length: random.int(0, 3) }, () => random.pick([0, 1, 2, 2, 3, 3, 4, 4, 6, 6])),
  ],
  [
    'of several tiles',
    RUNS / 40,
    3,
    (random) =>
      random.pick([
        [130, 200],
        [3, 9000],
        [4, 60, 90],
      ]),
  ],
])('the verbs compose in any order: %s', (_, runs, deepest, shapeOf) => {
  for (let seed = 0; seed < runs; seed++) {
    const random = seeded(seed);
    const node = randomRecipe(random, random.pick(NUMBERS), shapeOf(random), random.int(1, deepest));
    const { dtype, shape } = node;
    const [input, values] = [build(node), follow(node)];
    expect([input.dtype, input.shape], `seed ${seed}`).toEqual([dtype, shape]);
    for (const memory of MEMORIES) {
      const actual = valuesOf({ dtype, data: new DTYPES[dtype][0](written(input, memory, seed % 5 ? 0 : 1).buffer) });
      const wrong = values.findIndex((value, i) => !Object.is(value, actual[i]));
      expect(wrong, `seed ${seed} in ${memory}`).toBe(-1);
    }
    // In a message the tensor has neighbours, and does not start the memory that it is written to.
    const batch = { before: Uint8Array.of(1, 2, 3), input, after: Uint8Array.of(4) };
    const message = seed % 3 ? CODECS[seed % 2].encode(batch) : decode(encodeBytes(batch));
    const expected = [batch.before, written(input), batch.after];
    const differences = [...message.values()].map(({ data }, i) => firstDifference(data, expected[i]));
    expect(differences, `seed ${seed} in a message`).toEqual([-1, -1, -1]);
    message.release();
  }
});
