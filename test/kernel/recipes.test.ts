import { cast, contiguous, permute, slice, stack, tensor } from 'tensorwire';
import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/limits.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { countOf, firstDifference, forEachIndex, MEMORIES, written } from './reference.js';

describe.each([3, 4])('images of %i channels are normalised in one pass', (channels) => {
  const options = { scale: [0.017, 0.0175, 0.0174], bias: [-2.1, -2, -1.8] };
  const images = [1, 2].map((seed) => seeded(seed).tensor('uint8', [101, 97, channels]));
  const batch = slice(stack(images), [null, null, null, [0, 3]]);

  test.each([
    ['NCHW', [0, 3, 1, 2]],
    ['NHWC', [0, 1, 2, 3]],
  ])('to %s', (_, axes) => {
    const recipe = cast(permute(batch, axes), 'float32', { ...options, axis: axes.indexOf(3) });
    const expected = new Float32Array(countOf(recipe.shape));
    forEachIndex(recipe.shape, (index, position) => {
      const [n, y, x, c] = [0, 1, 2, 3].map((axis) => index[axes.indexOf(axis)]);
      const scaled = Math.fround(images[n].data[(y * 97 + x) * channels + c] * Math.fround(options.scale[c]));
      expected[position] = scaled + Math.fround(options.bias[c]);
    });
    for (const memory of MEMORIES) expect(firstDifference(written(recipe, memory), expected)).toBe(-1);
  });
});

describe('slice has the meaning of numpy', () => {
  const digits = Uint8Array.of(0, 1, 2, 3, 4);
  test.each([
    [
      [1, 3],
      [1, 2],
    ],
    [
      [-2, null],
      [3, 4],
    ],
    [
      [null, -3],
      [0, 1],
    ],
    [
      [-99, 99, 2],
      [0, 2, 4],
    ],
    [
      [null, null, -1],
      [4, 3, 2, 1, 0],
    ],
    [
      [99, -99, -3],
      [4, 1],
    ],
    [
      [3, 0, -1],
      [3, 2, 1],
    ],
    [[3, -1, -1], []],
    [[4, 2], []],
    [[2, 5, 2 ** 53], [2]],
    [null, [0, 1, 2, 3, 4]],
  ])('%j', (range, expected) => {
    expect([...contiguous(slice(digits, [range])).data]).toEqual(expected);
  });

  test.each([[[[0, 1, 0]]], [[[0.5, 1]]], [[[1]]], [[3]], [[[0, 1, 1, 1]]], [[null, null]], ['0:1']])(
    '%j is refused',
    (slices) => expect(() => slice(digits, slices)).toThrow(refusal('INVALID_ARGUMENT', /slice/)),
  );
});

test('views share their data, and take negative axes', () => {
  const matrix = tensor(Uint8Array.of(1, 2, 3, 4, 5, 6), [2, 3]);
  const view = slice(permute(matrix, [-1, 0]), [[1, null]]);
  expect(view).toEqual({ dtype: 'uint8', shape: [2, 2], data: matrix.data, strides: [1, 3], offset: 1 });
  expect(view.data).toBe(matrix.data);
});

test.each([[[0, 0]], [[0]], [[0, 2]], [[0, 0.5]], [undefined]])('permute by %j is refused', (axes) => {
  expect(() => permute(tensor(new Uint8Array(6), [2, 3]), axes)).toThrow(refusal('INVALID_ARGUMENT', /ax[ie]s/));
});

describe('stack', () => {
  const padded = (dtype, pad) => {
    const members = [0, 1].map((length) => seeded(0).tensor(dtype, [length]));
    return contiguous(slice(stack(members, { pad }), [[0, 1]]));
  };

  test('tells members of one length but different shapes apart', () => {
    const shapes = [
      [1, 2],
      [1, 2],
      [1, 2],
      [2, 1],
      [2, 1],
      [1, 2],
    ];
    const members = shapes.map((shape, i) => tensor(Int8Array.of(i, -i), shape));
    const expected = [0, 0, 9, 9, 1, -1, 9, 9, 2, -2, 9, 9, 3, 9, -3, 9, 4, 9, -4, 9, 5, -5, 9, 9];
    expect([...contiguous(stack(members, { pad: 9 })).data]).toEqual(expected);
    const short = { ...members[0], data: new Int8Array(1) };
    expect(() => stack([members[0], members[1], short])).toThrow(refusal('INVALID_ARGUMENT', /^member 2/));
  });

  test('pads token rows at their ends', () => {
    const { shape, data } = contiguous(stack([BigInt64Array.of(1n), BigInt64Array.of(2n, 3n, 4n)], { pad: -100 }));
    expect([shape, [...data]]).toEqual([
      [2, 3],
      [1n, -100n, -100n, 2n, 3n, 4n],
    ]);
  });

  test.each([
    ['bool', true, [1]],
    ['uint64', 2n ** 64n - 1n, [2n ** 64n - 1n]],
    ['int16', -5n, [-5]],
    ['float16', -1 / 0, [0xfc00]],
    ['float32', Number.NaN, [Number.NaN]],
    ['complex128', 2, [2, 0]],
  ])('pads %s with %s', (dtype, pad, expected) => expect([...padded(dtype, pad).data]).toEqual(expected));

  test.each([
    ['uint8', -1],
    ['bool', 2],
    ['int32', 0.5],
    ['int64', 2n ** 63n],
    ['float32', '0'],
  ])('refuses to pad %s with %s', (dtype, pad) => {
    expect(() => padded(dtype, pad)).toThrow(
      refusal('INVALID_ARGUMENT', new RegExp(`pad must be a value of ${dtype}`)),
    );
  });

  test.each([
    [
      [new Int8Array(2), new Int8Array(2), new Int8Array(3)],
      undefined,
      /member 2 .* int8\[3], .* int8\[2]; give { pad }/,
    ],
    [[new Int8Array(2), new Uint8Array(2)], 0, /member 1 .* uint8\[2]/],
    [[new Int8Array(1), tensor(new Int8Array(1), [])], 0, /member 1 .* int8\[]/],
    [[new Int8Array(1), 'text'], 0, /^member 1 of the stack: /],
    [[], 0, /an empty one/],
    [new Int8Array(1), 0, /an Int8Array/],
  ])('names what it cannot join (%#)', (list, pad, message) => {
    expect(() => stack(list, { pad })).toThrow(refusal('INVALID_ARGUMENT', message));
  });
});

test('a recipe reads its sources when it runs, and refuses one that is gone by then', () => {
  const data = Uint8Array.of(1, 2);
  const recipe = stack([data]);
  data[0] = 9;
  expect([...contiguous(recipe).data]).toEqual([9, 2]);
  structuredClone(data.buffer, { transfer: [data.buffer] });
  expect(() => contiguous(recipe)).toThrow(refusal('INVALID_ARGUMENT', /transferred/));
});

test('recipes nest up to the limits of depth and rank', () => {
  let recipe = Uint8Array.of(0);
  for (let depth = 0; depth < LIMITS.nesting; depth++) recipe = cast(recipe, 'uint8', { bias: 1 });
  expect([...contiguous(recipe).data]).toEqual([LIMITS.nesting]);
  expect(() => cast(recipe, 'int8')).toThrow(refusal('LIMIT_EXCEEDED', /nesting/));
  const deep = stack([tensor(Uint8Array.of(1), Array(LIMITS.rank - 1).fill(1))]);
  expect(() => stack([deep])).toThrow(refusal('LIMIT_EXCEEDED', /rank/));
});
