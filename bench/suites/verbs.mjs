// Each verb beside the loop that a user would write in its place, at a few hundred elements and at millions.
// Both take turns over several inputs. A loop makes a fresh array. A recipe is built, encoded and released. Beside
// that stand `contiguous`, which makes a fresh array as the loop does, and the loop with its result encoded.
import assert from 'node:assert/strict';
import {
  cast,
  concat,
  contiguous,
  encode,
  fromArray,
  fromBytes,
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
} from '../../dist/index.js';
import { race, speedup } from '../measure.mjs';

const QUICK = { rounds: 9, sampleMs: 8, warmupMs: 200 };

const floats = (length, seed) =>
  new Float32Array(length).map((_, i) => (((i * 7919 + seed * 31) % 2401) - 1200) / 1024);
const matrixOf = (rows, columns, seed) => tensor(floats(rows * columns, seed), [rows, columns]);
const tokenRows = (count, least, most, seed) =>
  Array.from({ length: count }, (_, i) =>
    new BigInt64Array(least + ((i * 7919 + seed * 31) % (most - least + 1))).fill(BigInt(i)),
  );

function longestOf(rows) {
  let longest = 0;
  for (const row of rows) longest = Math.max(longest, row.length);
  return longest;
}

function nestLoop({ data, shape: [rows, columns] }) {
  const nested = new Array(rows);
  for (let y = 0; y < rows; y++) {
    const row = new Array(columns);
    for (let x = 0; x < columns; x++) row[x] = data[y * columns + x];
    nested[y] = row;
  }
  return nested;
}

/** Each is given the rows and columns of its result. It has a `recipe`, or else `ours`, which gives a result itself. */
const VERBS = {
  'fromArray float32': (rows, columns) => ({
    input: (seed) => nestLoop(matrixOf(rows, columns, seed)),
    ours: (nested) => fromArray(nested, 'float32').data,
    loop(nested) {
      const out = new Float32Array(nested.length * nested[0].length);
      for (let y = 0, at = 0; y < nested.length; y++) {
        for (let x = 0, row = nested[y]; x < row.length; x++) out[at++] = row[x];
      }
      return out;
    },
  }),
  'fromArray int64': (rows, columns) => ({
    input: (seed) =>
      nestLoop({ data: Int32Array.from(floats(rows * columns, seed), (x) => x * 9999), shape: [rows, columns] }),
    ours: (nested) => fromArray(nested, 'int64').data,
    loop(nested) {
      const out = new BigInt64Array(nested.length * nested[0].length);
      for (let y = 0, at = 0; y < nested.length; y++) {
        for (let x = 0, row = nested[y]; x < row.length; x++) out[at++] = BigInt(row[x]);
      }
      return out;
    },
  }),
  toArray: (rows, columns) => ({
    input: (seed) => matrixOf(rows, columns, seed),
    ours: (t) => toArray(t),
    loop: nestLoop,
  }),
  fromBytes: (rows, columns) => ({
    input: (seed) => new Uint8Array(floats(rows * columns, seed).buffer),
    ours: (bytes) => fromBytes(bytes, [rows, columns], 'float32').data,
    loop(bytes) {
      const view = new DataView(bytes.buffer, bytes.byteOffset);
      const out = new Float32Array(bytes.length / 4);
      for (let i = 0; i < out.length; i++) out[i] = view.getFloat32(4 * i, true);
      return out;
    },
  }),
  unstack: (rows, columns) => ({
    input: (seed) => matrixOf(rows, columns, seed),
    ours: (t) => unstack(t),
    loop({ dtype, data }) {
      const parts = [];
      for (let y = 0; y < rows; y++)
        parts.push({ dtype, shape: [columns], data: data.subarray(y * columns, (y + 1) * columns) });
      return parts;
    },
  }),
  'reshape of a transpose': (rows, columns) => ({
    input: (seed) => matrixOf(rows, columns, seed),
    recipe: (t) => reshape(permute(t, [1, 0]), [-1]),
    loop({ data }) {
      const out = new Float32Array(data.length);
      for (let x = 0, at = 0; x < columns; x++) for (let y = 0; y < rows; y++) out[at++] = data[y * columns + x];
      return out;
    },
  }),
  'concat of rows': (rows, columns) => ({
    input: (seed) => [0, 1, 2, 3].map((i) => matrixOf(rows / 4, columns, seed + i)),
    recipe: (list) => concat(list),
    loop(list) {
      const out = new Float32Array(list.reduce((sum, { data }) => sum + data.length, 0));
      for (let i = 0, at = 0; i < list.length; at += list[i++].data.length) out.set(list[i].data, at);
      return out;
    },
  }),
  'concat of columns': (rows, columns) => ({
    input: (seed) => [0, 1].map((i) => matrixOf(rows, columns / 2, seed + i)),
    recipe: (list) => concat(list, { axis: 1 }),
    loop(list) {
      const out = new Float32Array(rows * columns);
      for (let y = 0, at = 0, width = columns / 2; y < rows; y++) {
        for (const { data } of list) {
          out.set(data.subarray(y * width, (y + 1) * width), at);
          at += width;
        }
      }
      return out;
    },
  }),
  'take of rows': (rows, columns) => ({
    input: (seed) => [
      matrixOf(2 * rows, columns, seed),
      Array.from({ length: rows }, (_, i) => (i * 7919 + seed) % (2 * rows)),
    ],
    recipe: ([t, indices]) => take(t, indices),
    loop([{ data }, indices]) {
      const out = new Float32Array(indices.length * columns);
      for (let i = 0; i < indices.length; i++)
        out.set(data.subarray(indices[i] * columns, (indices[i] + 1) * columns), i * columns);
      return out;
    },
  }),
  'take of single values': (rows, columns, count = rows * columns) => ({
    input: (seed) => [floats(count, seed), new Int32Array(count).map((_, i) => (i * 7919 + seed) % count)],
    recipe: ([data, indices]) => take(data, indices),
    loop([data, indices]) {
      const out = new Float32Array(indices.length);
      for (let i = 0; i < indices.length; i++) out[i] = data[indices[i]];
      return out;
    },
  }),
  pad: (rows, columns) => ({
    input: (seed) => matrixOf(rows - 2, columns - 4, seed),
    recipe: (t) =>
      pad(
        t,
        [
          [1, 1],
          [2, 2],
        ],
        { value: -1 },
      ),
    loop({ data, shape: [height, width] }) {
      const out = new Float32Array(rows * columns).fill(-1);
      for (let y = 0; y < height; y++) out.set(data.subarray(y * width, (y + 1) * width), (y + 1) * columns + 2);
      return out;
    },
  }),
  'stack padded on the left': (rows, columns) => ({
    input: (seed) => tokenRows(rows, columns / 4, columns, seed),
    recipe: (list) => stack(list, { pad: 0, side: 'left' }),
    loop(list) {
      const longest = longestOf(list);
      const out = new BigInt64Array(list.length * longest);
      for (let i = 0; i < list.length; i++) out.set(list[i], (i + 1) * longest - list[i].length);
      return out;
    },
  }),
  padMask: (rows, columns) => ({
    input: (seed) => tokenRows(rows, columns / 4, columns, seed),
    recipe: (list) => padMask(list),
    loop(list) {
      const longest = longestOf(list);
      const out = new BigInt64Array(list.length * longest);
      for (let i = 0; i < list.length; i++) out.fill(1n, i * longest, i * longest + list[i].length);
      return out;
    },
  }),
  'cast rounded to int8': (rows, columns) => ({
    input: (seed) => floats(rows * columns, seed),
    recipe: (data) => cast(data, 'int8', { scale: 127, round: 'nearest', overflow: 'clamp' }),
    loop(data) {
      const out = new Int8Array(data.length);
      // Adding and taking away 1.5 × 2^52 rounds ties to even, in less time than Math.round.
      for (let i = 0; i < data.length; i++)
        out[i] = Math.max(-128, Math.min(127, data[i] * 127 + 3 * 2 ** 51 - 3 * 2 ** 51));
      return out;
    },
  }),
};

const FRAME_PIXELS = 640 * 640;
const FRAME_SCALE = Math.fround(1 / 255);
const frames = [0, 1].map(() => new Float32Array(3 * FRAME_PIXELS));

const SMALL_RECIPES = {
  '64 token rows padded and encoded': {
    target: 1.2,
    input: (seed) => tokenRows(64, 10, 120, seed),
    recipe: (list) => stack(list, { pad: 0 }),
    loop(list) {
      const longest = longestOf(list);
      const out = new BigInt64Array(list.length * longest);
      for (let i = 0; i < list.length; i++) out.set(list[i], i * longest);
      return out;
    },
  },
  '384 floats to int8': {
    input: (seed) => floats(384, seed),
    ours: (data) => contiguous(cast(data, 'int8', { scale: 127, overflow: 'clamp' })).data,
    loop(data) {
      const out = new Int8Array(data.length);
      for (let i = 0; i < data.length; i++) out[i] = Math.max(-128, Math.min(127, data[i] * 127));
      return out;
    },
  },
  "an RGBA frame to scaled CHW, into the caller's array": {
    target: 3,
    input: (seed) => ({
      width: 640,
      height: 640,
      data: new Uint8ClampedArray(4 * FRAME_PIXELS).map((_, i) => (i * 7 + seed) % 256),
    }),
    ours(image) {
      const planes = permute(slice(image, [null, null, [0, 3]]), [2, 0, 1]);
      return contiguous(cast(planes, 'float32', { scale: FRAME_SCALE }), { into: frames[0] }).data;
    },
    loop({ data }) {
      const out = frames[1];
      for (let i = 0; i < FRAME_PIXELS; i++) {
        out[i] = data[4 * i] * FRAME_SCALE;
        out[i + FRAME_PIXELS] = data[4 * i + 1] * FRAME_SCALE;
        out[i + 2 * FRAME_PIXELS] = data[4 * i + 2] * FRAME_SCALE;
      }
      return out;
    },
  },
};

async function measure(name, { input, recipe, ours, loop, target = 1 }, inputCount) {
  const inputs = Array.from({ length: inputCount }, (_, seed) => input(seed));
  const fresh = ours ?? ((each) => contiguous(recipe(each)).data);
  assert.deepEqual(fresh(inputs[1]), loop(inputs[1]), name);
  const kept = [];
  const inTurn = (run) => {
    let turn = 0;
    return () => {
      kept[0] = run(inputs[turn++ % inputCount]);
    };
  };
  const contenders = {
    tensorwire: inTurn(ours ?? ((each) => encode({ x: recipe(each) }).release())),
    'plain loop': inTurn(loop),
  };
  if (recipe) {
    contenders.contiguous = inTurn(fresh);
    contenders['loop, encoded'] = inTurn((each) => encode({ x: loop(each) }).release());
  }
  const micros = await race(contenders, QUICK);
  const ratios = [speedup('plain loop', micros['plain loop'], micros.tensorwire, target)];
  if (recipe) ratios.push(speedup('loop, encoded', micros['loop, encoded'], micros.tensorwire));
  return { name, micros, ratios };
}

export default async function* verbs({ wanted }) {
  const rows = [
    ...Object.entries(SMALL_RECIPES).map(([name, work]) => [`small recipe: ${name}`, work, 8]),
    ...Object.entries(VERBS).map(([name, at]) => [`512 elements: ${name}`, at(16, 32), 8]),
    ...Object.entries(VERBS).map(([name, at]) => [`2 million elements: ${name}`, at(4000, 500), 2]),
  ];
  for (const [name, ...rest] of rows) if (wanted(name)) yield await measure(name, ...rest);
}
