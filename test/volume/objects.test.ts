import { cast, contiguous, encode, permute, stack } from 'tensorwire';
import { decodeEnvelope } from 'tensorwire/formats';
import { memoryVolume, readObject, statObject, writeObject } from 'tensorwire/volume';
import { describe, expect, test } from 'vitest';
import { chunkShapeOf } from '../../src/io/grid.js';
import { LIMITS } from '../../src/limits.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { bytes, counting, listedVolume, randomSlices, referenceSlice, watched } from './support.js';

async function stored(value, options = {}) {
  const volume = listedVolume();
  await writeObject(volume, value, options);
  return volume;
}

async function* rowBlocks(value, nextLength) {
  for (let row = 0; row === 0 || row < value.shape[0]; ) {
    const length = nextLength();
    yield referenceSlice(value, [[row, row + length]]);
    row += length;
  }
}

describe('random slices of random grids', () => {
  test.each([1, 2, 3, 4])('equal a plain reference (seed %i)', async (seed) => {
    const random = seeded(seed);
    for (let round = 0; round < 60; round++) {
      const shape = random.shape(4, 8).map((length) => (round % 8 ? length + 1 : length));
      const value = random.tensor(undefined, shape);
      const chunks = shape.map(() => random.pick([null, 2, 3, 4, 5, 100, shape.length < 3 ? 1 : 6]));
      const inBlocks = round % 2 === 1 && typeof chunks[0] === 'number';
      const volume = await stored(inBlocks ? rowBlocks(value, () => random.int(0, 7)) : value, { chunks });
      expect(tagged(await readObject(volume))).toEqual(tagged(value));
      for (const checksum of ['auto', 'auto', 'require', 'skip']) {
        const slices = randomSlices(random, shape);
        const from = random.pick([volume, watched(volume, () => {})]);
        const context = JSON.stringify({ shape, chunks, slices, checksum });
        expect(tagged(await readObject(from, { slices, checksum })), context).toEqual(
          tagged(referenceSlice(value, slices)),
        );
      }
    }
  });

  test('equal it too where the gaps are wide enough to leave out', async () => {
    const random = seeded(5);
    const value = counting([12, 40, 300]);
    for (const chunks of [undefined, [8, 30, null]]) {
      const volume = await stored(value, { chunks });
      for (let round = 0; round < 15; round++) {
        const slices = randomSlices(random, value.shape);
        expect(tagged(await readObject(volume, { slices })), JSON.stringify(slices)).toEqual(
          tagged(referenceSlice(value, slices)),
        );
      }
    }
  });
});

describe('the layout', () => {
  test.each([
    [[], undefined, ['0,0.dat']],
    [[5], undefined, ['0,0.dat']],
    [[2, 3, 4], [2, 9, null], ['0,0.dat']],
    [[0, 2 ** 40], undefined, ['0,0.dat']],
    [[5], [2], ['0.dat', '1.dat', '2.dat']],
    [
      [2, 1, 3],
      [1, 1, 2],
      ['0,0,0.dat', '0,0,1.dat', '1,0,0.dat', '1,0,1.dat'],
    ],
  ])('of shape %j in chunks of %j is %j', async (shape, chunks, names) => {
    const volume = await stored(counting(shape), { chunks });
    expect([...volume.names].sort()).toEqual(['.meta', ...names]);
    expect(await readObject(volume)).toEqual(counting(shape));
  });

  test('has an ordinary envelope for each chunk, also where their pickles differ in length', async () => {
    const value = counting([70_001]);
    const volume = await stored(value, { chunks: [70_000] });
    expect(decodeEnvelope((await volume.read('1.dat')).bytes)).toEqual(counting([1], 70_000));
  });

  test.each([
    [
      [1000, 1000],
      [1000, 1000],
    ],
    [
      [2 ** 18, 1024],
      [2048, 1024],
    ],
    [[2 ** 28], [2 ** 21]],
    [
      [64, 2048, 2048],
      [10, 2048, 2048],
    ],
    [
      [4, 8192, 8192],
      [1, 256, 8192],
    ],
  ])('of float32%j has chunks of %j by default', (shape, chunks) => {
    expect(chunkShapeOf({ dtype: 'float32', shape }, undefined)).toEqual(chunks);
  });

  test.each([[[2]], [[2, 2, 2]], [[0, 2]], [[1.5, 2]], [[undefined, 2]], [2]])(
    'refuses chunks of %j',
    async (chunks) => {
      await expect(stored(counting([4, 4]), { chunks })).rejects.toThrow(refusal('INVALID_ARGUMENT', /chunks/));
    },
  );

  test('takes as many chunks as the limit, and no more', async () => {
    const repeated = (length) => ({ data: bytes(1), shape: [length], strides: [0] });
    const stopAtFirstChunk = watched(memoryVolume(), (_, name) => name === '0.dat' && Promise.reject('reached'));
    await expect(writeObject(stopAtFirstChunk, repeated(LIMITS.chunks), { chunks: [1] })).rejects.toBe('reached');
    await expect(stored(repeated(LIMITS.chunks + 1), { chunks: [1] })).rejects.toThrow(
      refusal('LIMIT_EXCEEDED', /chunks limit/),
    );
  });
});

describe('values', () => {
  test('that are views or recipes are cut without being built whole', async () => {
    const recipe = cast(stack([0, 50].map((first) => permute(counting([3, 5], first), [1, 0]))), 'float32', {
      scale: 2,
    });
    expect(await readObject(await stored(recipe, { chunks: [1, 2, 2] }))).toEqual(contiguous(recipe));
  });

  test('are tensors whenever chunks is given', async () => {
    expect(await readObject(await stored(bytes(1, 2, 3)))).toEqual(bytes(1, 2, 3));
    expect(await readObject(await stored(bytes(1, 2, 3), { chunks: [2] }))).toEqual({
      dtype: 'uint8',
      shape: [3],
      data: bytes(1, 2, 3),
    });
    await expect(stored('text', { chunks: [2] })).rejects.toThrow(refusal('INVALID_ARGUMENT'));
  });

  test('take { data, shape } for a tensor, unless it has other entries or is a Map', async () => {
    const parts = { data: bytes(1, 2, 3, 4), shape: [2, 2] };
    expect(await readObject(await stored(parts))).toEqual({ dtype: 'uint8', ...parts });
    expect((await readObject(await stored({ ...parts, strides: [1, 2] }))).data).toEqual(bytes(1, 3, 2, 4));
    for (const dict of [
      { ...parts, label: 'cat' },
      { ...parts, shape: 'round' },
      { data: [1], shape: [1] },
    ]) {
      expect(await readObject(await stored(dict))).toEqual(new Map(Object.entries(dict)));
    }
    const map = new Map(Object.entries(parts));
    expect(await readObject(await stored(map))).toEqual(map);
  });

  test('leave the old object alone when the first chunk is refused', async () => {
    const volume = await stored('old');
    const tooLarge = cast(Float32Array.of(300), 'int8');
    await expect(writeObject(volume, tooLarge, { overwrite: true })).rejects.toThrow(refusal('CAST_OVERFLOW'));
    expect(await readObject(volume)).toBe('old');
  });

  test('keep 64-bit integers exact', async () => {
    const data = BigInt64Array.of(2n ** 53n + 1n, -(2n ** 63n));
    expect((await readObject(await stored(data, { chunks: [1] }))).data).toEqual(data);
  });

  test.each([
    [null, null],
    [
      { w: counting([2]), tags: ['a', 1.5] },
      new Map<string, unknown>([
        ['w', counting([2])],
        ['tags', ['a', 1.5]],
      ]),
    ],
    [encode({ w: counting([2]) }), new Map([['w', counting([2])]])],
  ])('of any other kind are one envelope (%#)', async (value, expected) => {
    const volume = await stored(value, { meta: { step: 1 } });
    expect([...volume.names]).toEqual(['.meta', '0,0.dat']);
    expect(await readObject(volume)).toEqual(expected);
    expect(await readObject(volume, { checksum: 'skip' })).toEqual(expected);
    expect(await statObject(volume)).toEqual({ meta: { step: 1 }, checksums: true });
    await expect(readObject(volume, { slices: [] })).rejects.toThrow(refusal('INVALID_ARGUMENT', /not a tensor/));
  });

  test('and volumes that are not what they should be are refused', async () => {
    await expect(readObject('folder')).rejects.toThrow(refusal('INVALID_ARGUMENT', /Volume/));
    const volume = await stored(counting([2]));
    await expect(readObject(volume, { slices: [null, null] })).rejects.toThrow(refusal('INVALID_ARGUMENT', /slices/));
    await expect(readObject(volume, { checksum: true })).rejects.toThrow(refusal('INVALID_ARGUMENT', /checksum/));
    await expect(writeObject(volume, new Date(), { overwrite: true })).rejects.toThrow(refusal('INVALID_ARGUMENT'));
    expect(await readObject(volume)).toEqual(counting([2]));
  });
});

describe('row blocks', () => {
  test('may share one buffer, and are not taken far ahead of the writes', async () => {
    const block = counting([3, 2]);
    let [taken, written, lead] = [0, 0, 0];
    function* blocks() {
      for (; taken < 200; taken++) {
        block.data.set(counting([6], taken * 6).data);
        lead = Math.max(lead, taken - written);
        yield block;
      }
    }
    const volume = memoryVolume();
    const slow = watched(volume, async (_, name) => {
      await new Promise(setImmediate);
      if (name !== '.meta') written++;
    });
    const { shape } = await writeObject(slow, blocks(), { chunks: [3, null] });
    expect(shape).toEqual([600, 2]);
    expect(lead).toBeLessThan(20);
    expect(await readObject(volume)).toEqual(counting([600, 2]));
  });

  test('may come from a web stream, and are unsplit where they fit one chunk', async () => {
    const volume = await stored(ReadableStream.from([counting([2, 3]), counting([1, 3], 6)]));
    expect([[...volume.names], await readObject(volume)]).toEqual([['.meta', '0,0.dat'], counting([3, 3])]);
  });

  test.each([
    [[], undefined, /no row block/],
    [[counting([])], undefined, /row block 0: .*no axes/],
    [[counting([5, 2]), counting([1, 3])], [2, 2], /row block 1: expected int32\[any, 2\].*got int32\[1, 3\]/],
    [[counting([1]), bytes(1)], undefined, /row block 1: .*got uint8/],
    [[counting([1])], [null], /chunks\[0\]/],
  ])('are checked (%#)', async (blocks, chunks, message) => {
    await expect(stored(ReadableStream.from(blocks), { chunks })).rejects.toThrow(refusal('INVALID_ARGUMENT', message));
  });

  test('are closed when the write is refused, and not waited for after an abort', async () => {
    let closed = false;
    async function* endless() {
      try {
        for (;;) yield counting([1]);
      } finally {
        closed = true;
      }
    }
    await expect(writeObject(await stored(1), endless(), { chunks: [1] })).rejects.toThrow(refusal('ALREADY_EXISTS'));
    await expect.poll(() => closed).toBe(true);
    for (const rows of [1, 5]) {
      const controller = new AbortController();
      async function* stuck() {
        yield counting([rows]);
        await new Promise(() => controller.abort('enough'));
      }
      await expect(stored(stuck(), { chunks: [2], signal: controller.signal })).rejects.toBe('enough');
    }
  });
});

test('progress counts bytes up to the total', async () => {
  const reports = async (work) => {
    const seen = [];
    await work(({ done, total }) => seen.push(`${done}/${total}`));
    return seen;
  };
  const volume = memoryVolume();
  const write = (value, chunks) =>
    reports((onProgress) => writeObject(volume, value, { chunks, overwrite: true, onProgress }));
  const read = (slices) => reports((onProgress) => readObject(volume, { slices, onProgress }));
  expect(await write(counting([6]), [2])).toEqual(['8/24', '16/24', '24/24']);
  expect(await read([[1, 3]])).toEqual(['4/8', '8/8']);
  expect(
    await write(
      rowBlocks(counting([4]), () => 3),
      [2],
    ),
  ).toEqual(['8/undefined', '16/undefined', '16/16']);
  const [written] = await write('text');
  const { size } = await volume.read('0,0.dat');
  expect([written, ...(await read())]).toEqual([`${size}/${size}`, `${size}/${size}`]);
});
