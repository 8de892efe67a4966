import { memoryVolume, readObject, writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { openBytes } from '../../src/io/byte-source.js';
import { readStoredPart } from '../../src/io/gather.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { counting, flipping, product, randomSlices, referenceSlice, rewrite, watched } from './support.js';

/** One slice for each row, laid end to end. */
function referenceRows(value, indices, slices = []) {
  const sliceAt = (first) => referenceSlice(value, [first, ...slices.slice(1)]);
  const empty = sliceAt([0, 0]);
  const rows = indices.map((index) => sliceAt([index, index + 1 || null]).data);
  const data = empty.data.constructor.from(rows.flatMap((row) => [...row]));
  return { ...empty, shape: empty.shape.with(0, indices.length), data };
}

test('random rows of random objects equal one slice for each', async () => {
  const random = seeded(5);
  for (let round = 0; round < 150; round++) {
    const shape = [random.int(1, 30), ...Array.from({ length: random.int(0, 2) }, () => random.int(0, 5))];
    const value = random.tensor(random.pick(['uint8', 'int16', 'int64', 'uint32']), shape);
    const volume = memoryVolume();
    await writeObject(volume, value, { chunks: shape.map((length) => (length ? random.int(1, length) : null)) });
    const indices = Array.from({ length: random.int(0, 40) }, () => random.int(-shape[0], shape[0] - 1));
    const slices = random.pick([[], randomSlices(random, shape).with(0, null)]);
    const checksum = random.pick(['auto', 'require', 'skip']);
    let last = { done: 0, total: 0 };
    const rows = await readObject(volume, { indices, slices, checksum, onProgress: (progress) => (last = progress) });
    expect(tagged(rows)).toEqual(tagged(referenceRows(value, indices, slices)));
    expect(last).toEqual({ done: rows.data.byteLength, total: rows.data.byteLength });
  }
});

test.each([
  ['Fortran order', true, false],
  ['big-endian', false, true],
])('rows of a tensor in %s', async (_, isFortran, bigEndian) => {
  const value = counting([5000, 3]);
  const strides = isFortran ? [1, 5000] : [3, 1];
  const file = new DataView(new ArrayBuffer(value.data.byteLength + 1));
  for (const at of value.data)
    file.setInt32(1 + 4 * (Math.floor(at / 3) * strides[0] + (at % 3) * strides[1]), at, !bigEndian);
  const stored = { ...value, strides, bigEndian, byteOffset: 1, byteLength: value.data.byteLength };
  const indices = [4999, 0, 1, 1, -2, 17];
  const { reader } = await openBytes(file);
  expect(await readStoredPart(reader, stored, { indices })).toEqual(referenceRows(value, indices));
});

test('near rows share a request, and far ones do not fetch what lies between', async () => {
  const [inner, shape] = [memoryVolume(), [4000, 256]];
  await writeObject(inner, counting(shape), { chunks: [1000, null] });
  let lengths = [];
  const volume = watched(inner, (_, name, { length }) => name !== '.meta' && lengths.push(length));
  await readObject(volume, { indices: Array.from({ length: 100 }, (_, at) => (at * 1237) % 4000) });
  expect(lengths.length).toBe(4);
  lengths = [];
  await readObject(volume, { indices: [900, 3, 5] });
  expect(lengths).toEqual([product([3, 256, 4]), product([256, 4])]);
});

test('a chunk whose every row is picked is verified', async () => {
  const volume = memoryVolume();
  await writeObject(volume, counting([4]), { chunks: [2] });
  await rewrite(volume, '1.dat', flipping(-1));
  await expect(readObject(volume, { indices: [3, 2] })).rejects.toThrow(refusal('CHECKSUM_MISMATCH'));
});

test('indices may be a typed array or a tensor, and are checked', async () => {
  const volume = memoryVolume();
  await writeObject(volume, counting([4]));
  for (const indices of [BigInt64Array.of(3n, 1n), { dtype: 'uint8', shape: [2], data: Uint8Array.of(3, 1) }]) {
    expect((await readObject(volume, { indices })).data).toEqual(Int32Array.of(3, 1));
  }
  for (const indices of [[4], [-5], [0.5], ['1'], null, 2, counting([1, 1])]) {
    await expect(readObject(volume, { indices })).rejects.toThrow(refusal('INVALID_ARGUMENT', /indices/));
  }
  await expect(readObject(volume, { indices: [0], slices: [[0, 1]] })).rejects.toThrow(/must be null/);
  for (const value of ['text', counting([])]) {
    await writeObject(volume, value, { overwrite: true });
    await expect(readObject(volume, { indices: [0] })).rejects.toThrow(refusal('INVALID_ARGUMENT', /rows/));
  }
});
