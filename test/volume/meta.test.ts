import { decode as decodeMsgpack, ExtData, encode as encodeMsgpack } from '@msgpack/msgpack';
import { encodeEnvelope, pyTuple } from 'tensorwire/formats';
import { memoryVolume, readObject, statObject, writeObject } from 'tensorwire/volume';
import { describe, expect, test } from 'vitest';
import { xxh3 } from '../../src/kernel/checksum.js';
import { LIMITS } from '../../src/limits.js';
import { encodeDTypePickle, encodePickle } from '../../src/pickle/index.js';
import { encodeComplete } from '../../src/volume/meta-file.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { bytes, counting, referenceSlice, rewrite, volumeOf, watched } from './support.js';

const VALUE = counting([4, 3]);
const statOf = async (meta) => statObject(await volumeOf({ '.meta': meta, '0,0.dat': encodeEnvelope(VALUE) }));

/** A `.meta` as MaxFrame writes one. */
function foreignMeta({ dtype, ...values }, plain = {}) {
  const pickled = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, encodePickle(value)]));
  if (dtype) pickled.dtype = encodeDTypePickle(dtype);
  return encodeMsgpack({ ...pickled, ...plain, '.pickled_keys': Object.keys(pickled) });
}

describe("the caller's entries", () => {
  test('come back as they went in', async () => {
    const meta = {
      ...{
        step: 7,
        big: 2 ** 53 - 1,
        huge: 1e300,
        low: -(2 ** 40),
        rate: 0.1,
        zero: -0,
        on: true,
        none: null,
        '': '',
        10: 'ten',
      },
      text: `\ufeff${'é'.repeat(300)}`,
      nested: JSON.parse('{"a":[1,[2.5,null],{}],"__proto__":{"shape":[1],"dtype":"x","data":[]}}'),
    };
    const volume = memoryVolume();
    await writeObject(volume, VALUE, { meta: { ...meta, absent: undefined } });
    expect((await statObject(volume)).meta).toEqual(meta);
    expect(decodeMsgpack((await volume.read('.meta')).bytes)).toMatchObject({
      step: 7,
      rate: 0.1,
      on: true,
      none: null,
    });
  });

  test.each(
    [
      [1],
      null,
      { shape: 1 },
      { order: 1 },
      { '.x': 1 },
      { a: Number.NaN },
      { a: 1n },
      { a: '\ud800' },
      { '\ud800': 1 },
    ].map((meta) => [meta]),
  )('refuse %o before the old object is touched', async (meta) => {
    const volume = memoryVolume();
    await writeObject(volume, VALUE);
    await expect(writeObject(volume, 1, { meta, overwrite: true })).rejects.toThrow(refusal('INVALID_ARGUMENT'));
    expect(await readObject(volume)).toEqual(VALUE);
  });

  test('that are too many are refused before the old object is touched, wherever the limit falls', async () => {
    const outcomes = new Set();
    for (const spare of [6, 9, 16]) {
      const meta = Object.fromEntries(Array.from({ length: LIMITS.metaValues / 2 - spare }, (_, i) => [`k${i}`, i]));
      const volume = memoryVolume();
      await writeObject(volume, VALUE);
      outcomes.add(
        await writeObject(volume, VALUE, { meta, overwrite: true }).then(
          () => 'stored',
          (error) => error.code,
        ),
      );
      expect(await readObject(volume)).toEqual(VALUE);
    }
    expect([...outcomes]).toEqual(['LIMIT_EXCEEDED', 'stored']);
  });
});

describe('msgpack', () => {
  test('of every type is walked, and what JSON cannot hold is left out', async () => {
    const kept = { ints: [1, -1, 200, -100, 300, -300, 70_000, -70_000, 2 ** 40, -(2 ** 40)], float: 0.5, no: false };
    const sized = [40, 300, 70_000];
    Object.assign(kept, { text: sized.map((length) => 'x'.repeat(length)), list: Array(20).fill({ a: [] }) });
    const dropped = {
      bins: sized.map((length) => new Uint8Array(length)),
      exts: [1, 2, 4, 8, 16, ...sized].map((length) => new ExtData(1, new Uint8Array(length))),
      nan: Number.NaN,
    };
    const pickles = {
      set: new Set([1]),
      keyed: new Map([[1, 2]]),
      array: counting([1]),
      wide: 2n ** 60n,
      scalar: counting([], 5),
    };
    expect((await statOf(foreignMeta(pickles, { ...kept, ...dropped }))).meta).toEqual({ ...kept, scalar: 5 });
  });

  test.each([
    ['nothing', [], 'TRUNCATED'],
    ['a list', [0x90], 'BAD_DATA'],
    ['bytes after the map', [0x80, 0], 'BAD_DATA'],
    ['a map with one key twice', [0x82, 0xa0, 1, 0xa0, 2], 'BAD_DATA'],
    ['the unused marker', [0x81, 0xc1], 'BAD_DATA'],
    ['a list as a key', [0x81, 0x90, 0], 'BAD_DATA'],
    ['a huge list', [0x81, 0xa0, 0xdd, 255, 255, 255, 255], 'LIMIT_EXCEEDED'],
    ['nested lists that each claim much', [0x81, 0xa0, ...Array(50).fill([0xdc, 255, 0]).flat()], 'LIMIT_EXCEEDED'],
    ['huge text', [0x81, 0xdb, 255, 255, 255, 255], 'TRUNCATED'],
  ])('that is %s is refused', async (_, file, code) => {
    await expect(statOf(bytes(...file))).rejects.toThrow(refusal(code, /^\.meta: /));
  });

  test('may have as many values, and be as deep, as the limits', async () => {
    const wide = (count) => encodeMsgpack({ a: Array(count - 3).fill(0) });
    const deep = (depth) => bytes(0x81, 0xa0, ...Array(depth - 1).fill(0x91), 0);
    expect((await statOf(wide(LIMITS.metaValues))).meta.a).toHaveLength(LIMITS.metaValues - 3);
    await expect(statOf(wide(LIMITS.metaValues + 1))).rejects.toThrow(refusal('LIMIT_EXCEEDED', /metaValues/));
    expect((await statOf(deep(LIMITS.nesting))).meta[''].flat(LIMITS.nesting)).toEqual([0]);
    await expect(statOf(deep(LIMITS.nesting + 1))).rejects.toThrow(refusal('LIMIT_EXCEEDED', /nesting/));
  });
});

test('the .meta of as many chunks as the limit opens', async () => {
  const layout = { dtype: 'uint8', shape: [300 * LIMITS.chunks], nsplits: [Array(LIMITS.chunks).fill(300)] };
  const record = { headBytes: 128, checksums: new Uint8Array(8 * LIMITS.chunks) };
  expect((await statOf(encodeComplete(new Uint8Array(16), { layout, ...record }, {}))).nsplits[0]).toHaveLength(
    LIMITS.chunks,
  );
});

describe('our entries', () => {
  const resealed = (change) => (file) => {
    const map = decodeMsgpack(file);
    change(map, map['.tensorwire']);
    const changed = encodeMsgpack(map);
    new DataView(changed.buffer).setBigUint64(changed.length - 8, xxh3(changed.subarray(0, -8)), true);
    return changed;
  };

  test.each([
    ['a later version', (_, own) => Object.assign(own, { version: 3 }), 'UNSUPPORTED'],
    ['the staged version and nothing staged', (_, own) => Object.assign(own, { version: 2 }), 'BAD_DATA'],
    ['no version', (_, own) => delete own.version, 'BAD_DATA'],
    ['too few checksums', (_, own) => Object.assign(own, { checksums: new Uint8Array(8) }), 'BAD_DATA'],
    ['a negative head', (_, own) => Object.assign(own, { headBytes: -1 }), 'BAD_DATA'],
    ['a huge head', (_, own) => Object.assign(own, { headBytes: 2 ** 40 }), 'LIMIT_EXCEEDED'],
    ['a mark with no grid', (_, own) => Object.assign(own, { complete: false }), 'BAD_DATA'],
    ['another shape', (map) => Object.assign(map, { shape: encodePickle([5, 3]) }), 'BAD_DATA'],
    ['no dtype', (map) => delete map.dtype, 'BAD_DATA'],
  ])('with %s are refused', async (_, change, code) => {
    const volume = memoryVolume();
    await writeObject(volume, VALUE, { chunks: [2, 2] });
    await rewrite(volume, '.meta', resealed(change));
    await expect(readObject(volume)).rejects.toThrow(refusal(code, /^\.meta: /));
  });

  test('give a value or a typed error under random damage that keeps their checksum right', async () => {
    const random = seeded(1);
    const volume = memoryVolume();
    await writeObject(volume, VALUE, { chunks: [2, 2], meta: { a: [1, { b: 'c' }] } });
    const { bytes: good } = await volume.read('.meta');
    for (let round = 0; round < 800; round++) {
      const file = good.slice();
      file.set(random.bytes(random.int(1, 2)), random.int(0, file.length - 10));
      new DataView(file.buffer).setBigUint64(file.length - 8, xxh3(file.subarray(0, -8)), true);
      await volume.write('.meta', [file], { overwrite: true });
      await Promise.all(
        [statObject, readObject].map((read) =>
          read(volume).catch((error) => expect(error.name).toBe('TensorwireError')),
        ),
      );
    }
  });
});

describe("another writer's object", () => {
  const NAN = Number.NaN;
  const halves = () => ({
    '0,0.dat': encodeEnvelope(referenceSlice(VALUE, [[0, 1]])),
    '1,0.dat': encodeEnvelope(referenceSlice(VALUE, [[1, 4]])),
  });
  const SPLIT = { dtype: 'int32', shape: pyTuple([4, 3]), nsplits: [[1, 3], [NAN]] };

  test.each([
    ['no .meta', undefined, true],
    ['an empty one', bytes(0x80), true],
    ['nsplits of NaN', foreignMeta({ dtype: 'int32', shape: [4, 3], nsplits: [[NAN]] }), false],
    ['a shape of NaN', foreignMeta({ dtype: 'int32', shape: [NAN, 3], nsplits: [[NAN]] }), true],
  ])('in one file, with %s, opens', async (_, meta, needsChunk) => {
    const volume = await volumeOf({ ...(meta && { '.meta': meta }), '0,0.dat': encodeEnvelope(VALUE) });
    const names = new Set();
    const info = await statObject(watched(volume, (_verb, name) => names.add(name)));
    expect(info).toEqual({ dtype: 'int32', shape: [4, 3], nsplits: [[4], [3]], meta: {}, checksums: false });
    expect(names.has('0,0.dat')).toBe(needsChunk);
    expect(await readObject(volume, { slices: [[1, 3]] })).toEqual(counting([2, 3], 3));
    await expect(readObject(volume, { checksum: 'require' })).rejects.toThrow(refusal('CHECKSUM_MISMATCH', /has none/));
  });

  test('whose array lies inside the pickle is read whole, and then sliced', async () => {
    const pickle = encodePickle(VALUE);
    const header = encodeMsgpack([pickle.length]);
    const volume = await volumeOf({ '0,0.dat': [bytes(header.length, 0, 0, 0), header, pickle] });
    for (const slices of [
      [],
      [[null, null, -3]],
      [
        [3, 1, -1],
        [0, 3, 2],
      ],
    ]) {
      expect(await readObject(volume, { slices })).toEqual(referenceSlice(VALUE, slices));
    }
  });

  test.each([[[3]], [[5000]]])('of shape %j with bytes after its envelope is refused', async (shape) => {
    const envelope = encodeEnvelope(counting(shape));
    for (const more of [[bytes(0)], envelope]) {
      const volume = await volumeOf({ '0,0.dat': [...envelope, ...more] });
      await expect(readObject(volume, { slices: [[0, 1]] })).rejects.toThrow(refusal('BAD_DATA', /expected a file of/));
    }
  });

  test.each(['shape', 'dtype', 'tags'])('with bytes after the pickle of %s in .meta is refused', async (name) => {
    const entries = decodeMsgpack(foreignMeta({ dtype: 'int32', shape: [4, 3], tags: ['a'] }));
    const changed = encodeMsgpack({ ...entries, [name]: bytes(...entries[name], ...encodePickle(1)) });
    await expect(statOf(changed)).rejects.toThrow(refusal('BAD_DATA', /^\.meta: /));
  });

  test('in one file named by its index opens, and can be replaced', async () => {
    const volume = await volumeOf({
      '.meta': foreignMeta({ nsplits: [[NAN]] }),
      '0.dat': encodeEnvelope(counting([5])),
    });
    expect(await readObject(volume)).toEqual(counting([5]));
    await writeObject(volume, 1, { overwrite: true });
    expect([...volume.names]).toEqual(['.meta', '0,0.dat']);
  });

  test('that is no tensor opens, and one that is cut short or missing does not', async () => {
    const value = ['x'.repeat(5000), counting([2])];
    const volume = await volumeOf({ '.meta': foreignMeta({ nsplits: [[NAN]] }), '0,0.dat': encodeEnvelope(value) });
    expect([await readObject(volume), await statObject(volume)]).toEqual([value, { meta: {}, checksums: false }]);
    await rewrite(volume, '0,0.dat', () => Buffer.concat(encodeEnvelope(counting([5000]))).subarray(0, -1));
    await expect(readObject(volume, { slices: [[0, 1]] })).rejects.toThrow(refusal('TRUNCATED', /"0,0.dat"/));
    await volume.delete('0,0.dat');
    await expect(readObject(volume)).rejects.toThrow(refusal('NOT_FOUND', /"0,0.dat"/));
  });

  test.each([SPLIT, { ...SPLIT, shape: [4, NAN] }, { nsplits: SPLIT.nsplits }])(
    'in chunks opens (%#)',
    async (entries) => {
      const volume = await volumeOf({ '.meta': foreignMeta(entries), ...halves() });
      expect(await statObject(volume)).toMatchObject({ dtype: 'int32', shape: [4, 3], nsplits: [[1, 3], [3]] });
      const slices = [
        [null, null, -2],
        [1, 3],
      ];
      expect(await readObject(volume, { slices })).toEqual(referenceSlice(VALUE, slices));
      expect(await readObject(volume)).toEqual(VALUE);
    },
  );

  test.each([
    [{ dtype: 'float32' }, 'BAD_DATA', /chunk "0,0.dat": expected float32\[1, 3\], found int32\[1, 3\]/],
    [{ nsplits: [[2, 2], [3]] }, 'BAD_DATA', /expected int32\[2, 3\], found int32\[1, 3\]/],
    [{ shape: [5, 3] }, 'BAD_DATA', /add up to \[4, 3\]/],
    [{ nsplits: [[NAN, NAN], [3]] }, 'UNSUPPORTED', /axis 0/],
    [{ nsplits: [[1, -3], [3]] }, 'BAD_DATA', /nsplits/],
    [{ nsplits: [4, 3] }, 'BAD_DATA', /nsplits/],
    [{ nsplits: 'x' }, 'BAD_DATA', /nsplits/],
    [{ nsplits: [[1, 3], []], shape: null }, 'BAD_DATA', /nsplits/],
    [{ nsplits: Array(21).fill([1, 1]) }, 'LIMIT_EXCEEDED', /chunks/],
  ])('in chunks, with %j, is refused', async (entries, code, message) => {
    const volume = await volumeOf({ '.meta': foreignMeta({ ...SPLIT, ...entries }), ...halves() });
    await expect(readObject(volume)).rejects.toThrow(refusal(code, message));
  });
});
