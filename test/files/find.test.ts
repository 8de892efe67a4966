// Searching and shrinking tensors, against plain loops.
import { tensor } from 'tensorwire';
import { expect, test } from 'vitest';
import { findNext } from '../../src/files/find.js';
import { held } from '../../src/files/lazy-tensor.js';
import { shrink } from '../../src/files/shrink.js';
import { seeded } from '../support/random.js';

test('finds the next and the previous match in a list, and wraps round', async () => {
  const random = seeded(3);
  for (let round = 0; round < 300; round++) {
    const value = () => random.pick([0, 0, 0, 0, 1, Number.NaN, 1 / 0, -1 / 0]);
    const list = Array.from({ length: random.int(1, 3) }, (_, member) => {
      const rows = random.int(member ? 0 : 1, 2);
      return tensor(Float32Array.from({ length: 3 * rows }, value), [rows, 3]);
    });
    const all = list.flatMap(({ data }, member) =>
      Array.from(data, (each, i) => [Math.abs(each), { member, index: [Math.floor(i / 3), i % 3] }]),
    );
    const [from, step, sought] = [
      random.int(0, all.length - 1),
      random.pick([1, -1]),
      random.pick([1, Number.NaN, 1 / 0]),
    ];
    const inTurn = all.map((_, i) => all[(from + step * (i + 1) + all.length) % all.length]);
    const expected = inTurn.find(([each]) => Object.is(each, sought))?.[1];
    expect(await findNext(list.map(held), sought, all[from][1], step)).toEqual(expected);
  }
});

test('searches across runs, and tells apart integers that are one number', async () => {
  const data = new BigInt64Array(2 ** 20 + 9).fill(2n ** 60n);
  for (const at of [3, 2 ** 20 + 5]) data[at] += 1n;
  const find = async (at, step) =>
    (await findNext([held(tensor(data))], 2n ** 60n + 1n, { member: 0, index: [at] }, step)).index;
  expect([await find(3, 1), await find(2 ** 20 + 5, -1)]).toEqual([[2 ** 20 + 5], [3]]);
});

test('each dot is the mean of its block, unless a value in it is bad', async () => {
  const random = seeded(4);
  for (let round = 0; round < 60; round++) {
    const [rows, columns] = [random.int(8, 30), random.int(8, 30)];
    const [shape, index, offsetOf] = random.pick([
      [[2, rows, columns], [1, 0, 0], (y, x) => (rows + y) * columns + x],
      [[rows, columns, 3], [0, 0, 2], (y, x) => (y * columns + x) * 3 + 2],
      [[3, rows, columns], [2, 0, 0], (y, x) => (2 * rows + y) * columns + x],
    ]);
    const data = Float32Array.from({ length: shape[0] * shape[1] * shape[2] }, () =>
      random.int(0, 30) ? random.int(0, 9) : random.pick([Number.NaN, 1 / 0, -1 / 0]),
    );
    const [top, left] = [random.int(0, 3), random.int(0, 3)];
    const box = { top, left, height: random.int(1, rows - top), width: random.int(1, columns - left) };
    const dots = await shrink(held(tensor(data, shape)), index, box, { width: 7, height: 5 });
    const blocks = Array.from(dots.values, () => []);
    for (let y = 0; y < box.height; y++) {
      for (let x = 0; x < box.width; x++) {
        const dot = Math.floor(y / dots.rowsEach) * dots.width + Math.floor(x / dots.columnsEach);
        blocks[dot].push(data[offsetOf(top + y, left + x)]);
      }
    }
    const expected = blocks.map((block) => {
      if (block.includes(Number.NaN)) return Number.NaN;
      return (
        [1 / 0, -1 / 0].find((end) => block.includes(end)) ??
        expect.closeTo(block.reduce((a, b) => a + b) / block.length, 9)
      );
    });
    expect([dots.width <= 7, dots.height <= 5, [...dots.values]]).toEqual([true, true, expected]);
  }
});

test('keeps an outlier of a row that is longer than a run', async () => {
  const data = new Uint8Array(3 * 2 ** 19).map((_, i) => i % 2);
  data[2 ** 20 + 1] = 200;
  const box = { top: 0, left: 0, height: 1, width: data.length };
  const { values, outliers } = await shrink(held(tensor(data)), [0], box, { width: 4, height: 4 });
  expect([[...values], outliers]).toEqual([[expect.closeTo(0.5), expect.closeTo(0.5), 200, expect.closeTo(0.5)], [2]]);
});
