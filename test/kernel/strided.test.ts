import { contiguous, permute, slice, tensor } from 'tensorwire';
import { describe, expect, test, vi } from 'vitest';
import { asTensor } from '../../src/kernel/as-tensor.js';
import { SCRATCH_END } from '../../src/kernel/memory-map.js';
import { writeBox } from '../../src/kernel/write-box.js';
import { resolveInput } from '../../src/tensor/input.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { firstDifference, flatten, INSTANCES, MEMORIES, movedTo, written } from './reference.js';

const WIDTHS = ['uint8', 'float16', 'float32', 'int64', 'complex128'];

/** Axes in any order, each with a step that may be negative or zero, and perhaps a gap after it. */
function randomView(random, shape) {
  const strides = shape.map(() => 0);
  const order = shape.map((_, axis) => [random.word(), axis]).sort((a, b) => a[0] - b[0]);
  let reach = 1;
  let offset = 0;
  for (const [, axis] of order) {
    const step = reach > 100_000 ? 1 : random.pick([1, 1, 1, 1, 1, -1, -1, 2, -3, 0]);
    strides[axis] = reach * step;
    const span = Math.max(0, shape[axis] - 1) * Math.abs(strides[axis]);
    if (step < 0) offset += span;
    reach += span + random.pick([0, 0, 0, 0, 1, 5, 300]);
  }
  return { ...random.tensor(random.pick(WIDTHS), [reach]), shape, strides, offset };
}

function expectFlattened(view, expected, sourceMemory, targetMemory, misalignment = 0) {
  const actual = written({ ...view, data: movedTo(sourceMemory, view.data) }, targetMemory, misalignment);
  const { dtype, shape, strides } = view;
  const label = JSON.stringify({ dtype, shape, strides, sourceMemory, targetMemory, misalignment });
  expect(firstDifference(actual, expected.data), label).toBe(-1);
}

describe('random strided views match a plain loop', () => {
  const lengths = [1, 2, 3, 4, 5, 8, 15, 16, 17, 33, 70];
  test.each([
    ['small', 1500, (random) => random.shape(6, 4)],
    ['around the vector sizes', 900, (random) => random.shape(3).map(() => random.pick(lengths))],
    ['of several tiles', 12, (random) => [random.int(1, 3), random.int(200, 300), random.int(200, 300)]],
  ])('%s', (_, runs, shapeOf) => {
    const random = seeded(runs);
    for (let run = 0; run < runs; run++) {
      const view = randomView(random, shapeOf(random));
      const expected = flatten(view);
      for (const target of MEMORIES) expectFlattened(view, expected, random.pick(MEMORIES), target, random.int(0, 9));
    }
  });
});

describe.each(WIDTHS)('layouts of %s that have a kernel of their own', (dtype) => {
  const all = [null, null];
  const back = [null, null, -1];
  test.each([
    ['a transpose', [67, 131], (t) => permute(t, [1, 0])],
    ['a transpose of lines that collide', [20, 1024], (t) => permute(t, [1, 0])],
    ['a quarter turn', [40, 50], (t) => permute(slice(t, [back, back]), [1, 0])],
    ['2 channels split', [9, 37, 2], (t) => permute(t, [2, 0, 1])],
    ['3 channels split', [9, 37, 3], (t) => permute(t, [2, 0, 1])],
    ['3 of 4 channels split', [9, 37, 4], (t) => permute(slice(t, [all, all, [0, 3]]), [2, 0, 1])],
    ['3 channels joined', [3, 9, 37], (t) => permute(t, [1, 2, 0])],
    ['4 channels joined and mirrored', [4, 9, 37], (t) => permute(slice(t, [back, all, back]), [1, 2, 0])],
    ['a channel dropped', [9, 37, 4], (t) => slice(t, [all, all, [0, 3]])],
    ['channels reversed', [9, 37, 3], (t) => slice(t, [all, all, back])],
    ['a mirror image', [9, 37, 3], (t) => slice(t, [all, back])],
    ['a column', [500, 301], (t) => slice(t, [all, [7, 8]])],
    ['long rows', [5, 3000], (t) => slice(t, [back, [1, 2999]])],
    ['one value repeated', [1], (t) => ({ ...t, shape: [200, 101], strides: [0, 0], offset: 0 })],
    ['sliding windows', [400], (t) => ({ ...t, shape: [100, 100], strides: [3, 1], offset: 0 })],
  ])('%s', (_, shape, viewOf) => {
    const view = viewOf(seeded(1).tensor(dtype, shape));
    const expected = flatten(view);
    for (const source of MEMORIES) for (const target of MEMORIES) expectFlattened(view, expected, source, target);
  });
});

test('a view of rank 64 is flattened', () => {
  const shape = Array.from({ length: 64 }, (_, axis) => (axis % 5 === 0 ? 2 : 1));
  const view = permute(
    seeded(2).tensor('int16', shape),
    shape.map((_, axis) => 63 - axis),
  );
  expect(contiguous(view)).toEqual(flatten(view));
});

test('Fortran strides give C-order values under the same shape', () => {
  const fortran = { data: Int32Array.of(1, 4, 2, 5, 3, 6), shape: [2, 3], strides: [1, 2] };
  expect(contiguous(fortran)).toEqual(tensor(Int32Array.of(1, 2, 3, 4, 5, 6), [2, 3]));
});

test('contiguous always copies, and takes no neighbour of a subarray', () => {
  const data = Float32Array.of(9, 1, 2, 9).subarray(1, 3);
  expect(new Float32Array(contiguous(data).data.buffer)).toEqual(Float32Array.of(1, 2));
});

test('asTensor copies only what is not in C order', () => {
  const matrix = tensor(Uint8Array.of(1, 2, 3, 4), [2, 2]);
  expect(asTensor(slice(matrix, [[1, 2]])).data.buffer).toBe(matrix.data.buffer);
  expect(asTensor(permute(matrix, [1, 0])).data).toEqual(Uint8Array.of(1, 3, 2, 4));
});

test('writeBox fills its box and nothing else', () => {
  const target = tensor(new Int16Array(12).fill(-1), [3, 4]);
  const box = resolveInput(permute(tensor(Int16Array.of(1, 2, 3, 4), [2, 2]), [1, 0]));
  writeBox(target, [1, 2], box);
  expect([...target.data]).toEqual([-1, -1, -1, -1, -1, -1, 1, 3, -1, -1, 2, 4]);
  expect(() => writeBox(target, [2, 2], box)).toThrow(refusal('INVALID_ARGUMENT', /at \[2, 2] does not fit/));
});

test.each([
  ["with Node's fill", process.versions],
  ['without it', {}],
])('copyIntoShared is right at every pair of alignments, %s', async (_, versions) => {
  const spy = vi.spyOn(process, 'versions', 'get').mockReturnValue(versions);
  vi.resetModules();
  const { copyIntoShared } = await import('../../src/kernel/move.js').finally(() => spy.mockRestore());
  const bytes = seeded(3).bytes(40_000);
  for (const [memory, machine] of Object.entries(INSTANCES)) {
    for (let pair = 0; pair < 64; pair++) {
      const source = movedTo(pair % 3 ? 'heap' : memory, bytes).subarray(pair >> 3);
      const ptr = SCRATCH_END + (pair & 7);
      machine.bytes.fill(0, ptr, ptr + source.length + 1);
      copyIntoShared(machine, source, ptr);
      expect(firstDifference(machine.bytes.subarray(ptr, ptr + source.length), source)).toBe(-1);
      expect(machine.bytes[ptr + source.length]).toBe(0);
    }
  }
});
