import {
  cast,
  concat,
  contiguous,
  encode,
  encodeBytes,
  pad,
  padMask,
  permute,
  reshape,
  slice,
  stack,
  take,
  tensor,
  toArray,
  unstack,
} from 'tensorwire';
import { describe, expect, test, vi } from 'vitest';
import { pastLimit, refusal } from '../support/errors.js';
import { DTYPES, seeded } from '../support/random.js';
import { bytesOf, firstDifference, gather, MEMORIES, written } from './reference.js';

const invalid = (message) => refusal('INVALID_ARGUMENT', message);
const json = (input) =>
  JSON.stringify(toArray(input), (_, value) => (typeof value === 'bigint' ? Number(value) : value));
const matrix = () => tensor(Int8Array.of(1, 2, 3, 4, 5, 6), [2, 3]);
const rows = [Int8Array.of(1), Int8Array.of(2, 3)];

test('prompts are padded on either side and to a length, with their mask', () => {
  expect(json(stack(rows, { pad: 0, side: 'left', length: 3 }))).toBe('[[0,0,1],[0,2,3]]');
  expect(json(padMask(rows, { side: 'left', length: 3 }))).toBe('[[0,0,1],[0,1,1]]');
  expect(padMask(rows).dtype).toBe('int64');
  expect(json(padMask(rows, { dtype: 'bool' }))).toBe('[[true,false],[true,true]]');
});

test.each(['left', 'right'])('short and long rows are padded on the %s, in every kind of memory', (side) => {
  for (const longest of [3, 3000, 9000]) {
    const list = [longest, 0, 1, longest - 1].map((length) => Int32Array.from({ length }, (_, i) => i + 1));
    const padded = list.flatMap((row) => {
      const gap = new Array(longest - row.length).fill(-1);
      return side === 'left' ? [...gap, ...row] : [...row, ...gap];
    });
    for (const [skew, memory] of MEMORIES.entries()) {
      expect(firstDifference(written(stack(list, { pad: -1, side }), memory, skew), Int32Array.from(padded))).toBe(-1);
    }
  }
});

test('reshape is a view wherever strides allow', () => {
  const source = tensor(
    Int8Array.from({ length: 24 }, (_, i) => i),
    [2, 3, 4],
  );
  expect(reshape(source, Int32Array.of(-1, 4)).data).toBe(source.data);
  const halves = slice(source, [null, null, [0, 2]]);
  expect(reshape(halves, [3, 2, 2])).toMatchObject({ data: source.data, strides: [8, 4, 1] });
  expect(reshape(halves, [12]).data).toBeUndefined();
});

test('unstack gives each row only its own data, with no copy', () => {
  const source = matrix();
  const parts = unstack(source);
  expect(parts).toStrictEqual([tensor(Int8Array.of(1, 2, 3)), tensor(Int8Array.of(4, 5, 6))]);
  expect(parts[1].data.buffer).toBe(source.data.buffer);
  expect(() => unstack(tensor(new Int8Array(0), [2 ** 40, 0]))).toThrow(pastLimit('tensors'));
});

test('take has one index, a list of them, or a tensor of them', () => {
  expect(json(take(matrix(), -1))).toBe('[4,5,6]');
  expect(json(take(matrix(), [2n, 0], { axis: -1 }))).toBe('[[3,1],[6,4]]');
  expect(json(take(matrix(), padMask(rows)))).toBe('[[[4,5,6],[1,2,3]],[[4,5,6],[4,5,6]]]');
});

test('take copies an Int32Array of indices, and counts its negative ones from the end', () => {
  const indices = Int32Array.of(2, -1, 0, -4, 1, 3, -2);
  const taken = take(Int8Array.of(10, 11, 12, 13), indices);
  expect([...indices]).toEqual([2, -1, 0, -4, 1, 3, -2]);
  indices.fill(99);
  expect(toArray(taken)).toEqual([12, 13, 10, 10, 11, 13, 12]);
});

test.each(Object.keys(DTYPES))('take keeps every bit of %s', (dtype) => {
  const random = seeded(1);
  for (const width of [1, 5, 130]) {
    const source = random.tensor(dtype, [40, width]);
    const indices = Array.from({ length: 150 }, () => random.int(0, 39));
    const expected = gather(dtype, [150, width], ([i, j]) => [bytesOf(source.data), indices[i] * width + j]);
    for (const [skew, memory] of MEMORIES.entries()) {
      expect(firstDifference(written(take(source, indices), memory, skew), expected.data)).toBe(-1);
    }
  }
});

test.each(['float32', 'float64'])('cast rounds %s to the nearest, with ties to even', (dtype) => {
  const values = DTYPES[dtype][0].of(0.5, 1.5, 2.5, -0.5, -1.5, 0.6, -128.5, 127.4);
  expect(toArray(cast(values, 'int8', { round: 'nearest' }))).toEqual([0, 2, 2, 0, -2, 1, -128, 127]);
  const over = cast(values, 'int8', { round: 'nearest', bias: 0.25 });
  expect(() => contiguous(over)).toThrow(refusal('CAST_OVERFLOW', /index \[7]/));
});

test('a value that a slice leaves out cannot overflow, and one that stays is named by its final index', () => {
  const flat = reshape(cast(permute(tensor(Int16Array.of(1, 2, 300, 4), [2, 2]), [1, 0]), 'int8'), [4]);
  expect(toArray(slice(flat, [[0, null, 2]]))).toEqual([1, 2]);
  expect(() => contiguous(take(flat, [0, 0, 1]))).toThrow(refusal('CAST_OVERFLOW', /300 at index \[2]/));
});

test.each([encode, encodeBytes])(
  'in a message, a value that does not fit is named by its index in its own tensor (%#)',
  (run) => {
    const source = tensor(Int32Array.of(1, 2, 70_000, 4, 5, 6), [2, 3]);
    const refuses = (x, index) =>
      expect(() => run({ before: new Float32Array(100), x: cast(x, 'int16') })).toThrow(
        refusal('CAST_OVERFLOW', index),
      );
    refuses(source, /index \[0, 2]/);
    refuses(permute(source, [1, 0]), /index \[2, 0]/);
  },
);

describe('contiguous with into', () => {
  test("writes into the caller's array or Tensor, and nowhere else", () => {
    const room = new Int8Array(8).fill(9);
    const into = room.subarray(1, 7);
    expect(contiguous(permute(matrix(), [1, 0]), { into }).data).toBe(into);
    expect([...room]).toEqual([9, 1, 4, 2, 5, 3, 6, 9]);
    contiguous(matrix(), { into: tensor(into, [2, 3]) });
    expect([...room]).toEqual([9, 1, 2, 3, 4, 5, 6, 9]);
    const pixels = new Uint8ClampedArray(6);
    contiguous(cast(matrix(), 'uint8'), { into: pixels });
    expect([...pixels]).toEqual([1, 2, 3, 4, 5, 6]);
  });

  test('may overwrite its own source', () => {
    const source = matrix();
    contiguous(stack(unstack(source).reverse()), { into: source });
    expect([...source.data]).toEqual([4, 5, 6, 1, 2, 3]);
  });

  test.each([
    [new Int8Array(7)],
    [new Uint8Array(6)],
    [tensor(new Int8Array(6), [3, 2])],
    [stack(unstack(matrix()))],
    [null],
  ])('refuses what does not match (%#)', (into) =>
    expect(() => contiguous(matrix(), { into })).toThrow(invalid(/^into: /)),
  );
});

test.each([
  [() => reshape(matrix(), [4, -1]), /6 elements of int8\[2, 3] do not fit the shape \[4, -1]/],
  [() => reshape(new Int8Array(0), [0, -1]), /do not fit the shape/],
  [() => reshape(matrix(), [-1, -1]), /only one length of a shape may be -1/],
  [() => reshape(matrix(), null), /a shape must be an array/],
  [() => unstack(matrix(), { axis: 2 }), /no axis 2/],
  [() => concat([]), /concat takes an array/],
  [() => concat([matrix(), permute(matrix(), [1, 0])]), /member 1 .* only along axis 0/],
  [() => concat(rows, { dim: 0 }), /concat has no option "dim"/],
  [() => concat(rows, 1), /concat takes its axis as { axis: 1 }/],
  [() => take(matrix(), [0, 2]), /indices\[1] is 2, .* length 2/],
  [() => take(matrix(), Int32Array.of(0, 1, 2)), /indices\[2] is 2, .* length 2/],
  [() => take(matrix(), Int32Array.of(0, 1, -3)), /indices\[2] is -3, .* length 2/],
  [() => take(matrix(), [2 ** 32]), /indices\[0] is 4294967296/],
  [() => take(new Int8Array(0), Int32Array.of(0)), /indices\[0] is 0, .* length 0/],
  [() => take(matrix(), ['0']), /indices\[0] is "0"/],
  [() => take(matrix(), Float32Array.of(0)), /^indices: expected integers/],
  [() => take(matrix(), [0], 1), /take takes its axis as { axis: 1 }/],
  [() => pad(matrix(), [[1, 1]]), /widths must have an entry for each axis/],
  [() => pad(matrix(), [1, 1]), /widths\[0] must be \[before, after]/],
  [() => pad(matrix(), [null, [-1, 0]]), /widths must be a whole number/],
  [() => pad(matrix(), [null, null], { value: 200 }), /value must be a value of int8/],
  [() => pad(matrix(), [null, null], 7), /pad takes its value as { value: 7 }/],
  [() => stack(rows, { pad: 0, length: 1 }), /member 1 .* has 2 along axis 0, but length is 1/],
  [() => stack([rows[0]], { length: 2 }), /give { pad }/],
  [() => stack([tensor(rows[0], [])], { length: 1 }), /no axes/],
  [() => padMask(rows, { side: 'start' }), /side must be one of right, left/],
  [() => padMask(rows, 8), /padMask takes its length as { length: 8 }/],
  [() => cast(matrix(), 'int8', { round: true }), /round must be one of/],
])('a bad argument is named (%#)', (call, message) => expect(call).toThrow(invalid(message)));

test('the released verbs warn once of an option that they do not know, and still run', () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  for (let i = 0; i < 2; i++) {
    expect(json(cast(rows[1], 'float32', { mean: 0.5 }))).toBe('[2,3]');
    stack([rows[0]], { padding: 0 });
    contiguous(rows[0], { out: rows[0] });
  }
  expect([[rows[0]]].map(stack).map(contiguous)).toHaveLength(1);
  expect(warn.mock.calls.flat()).toEqual([
    expect.stringMatching(/cast has no option "mean"; .*scale.*bias.*normalize\(\) of tensorwire\/image/),
    expect.stringMatching(/stack has no option "padding"; did you mean "pad"/),
    expect.stringMatching(/contiguous has no option "out"/),
  ]);
  warn.mockRestore();
});

test('stack warns of an axis given as numpy takes it, but not of the index that map passes', () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  expect([[rows[0]], [rows[1]]].map(stack)).toHaveLength(2);
  expect(warn).not.toHaveBeenCalled();
  expect(stack([rows[1]], 1).shape).toEqual([1, 2]);
  expect(warn.mock.calls.flat()).toEqual([expect.stringMatching(/stack takes no axis; .*permute\(\)/)]);
  warn.mockRestore();
});

test('take repeats the one element of a reshaped recipe that has no axes', () => {
  const scalar = reshape(cast(tensor(Int32Array.of(7), []), 'float32'), [1, 1]);
  const repeated = take(take(scalar, [0, 0]), [0, -1, 0], { axis: 1 });
  expect([...contiguous(repeated).data]).toEqual([7, 7, 7, 7, 7, 7]);
  const scaled = cast(repeated, 'uint8', { axis: 1, scale: [1, 2, 3] });
  expect([...contiguous(scaled).data]).toEqual([7, 14, 21, 7, 14, 21]);
});
