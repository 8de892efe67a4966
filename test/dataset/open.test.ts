import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { encode } from 'tensorwire';
import { openDataset } from 'tensorwire/dataset';
import { encodePyarrow } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { encodePickle } from '../../src/pickle/index.js';
import { refusal } from '../support/errors.js';
import { manifest, tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { datasetFile, opened, rawFile, utf8 } from './support.js';

const FIXTURES = fileURLToPath(new URL('../fixtures', import.meta.url));
const byIndex = (dataset) => Array.from({ length: dataset.length }, (_, index) => dataset.get(index));

test.each(manifest(join(FIXTURES, 'golden/lmdb'), 'lmdb'))("Python's $path", ({ file, expected }) => {
  const dataset = opened(file.replace('/data.mdb', ''));
  expect({ $dict: Array.from(dataset.keys(), (key) => [key, tagged(dataset.get(key))]) }).toEqual(expected);
  const byKey = new Map(expected.$dict);
  expect(dataset.length).toBe(byKey.get('__len__'));
  expect(byIndex(dataset).map(tagged)).toEqual(byKey.get('__keys__').map((_, index) => byKey.get(String(index))));
  dataset.checkIndex();
});

describe('frozen files', () => {
  const boxes = { dtype: 'float32', shape: [1, 2], data: Float32Array.of(0.5, 2) };
  const image = new Uint8Array(3000).fill(7);

  test.each(['pyarrow', 'pickle'])('%s', (values) => {
    const dataset = opened(join(FIXTURES, `frozen/lmdb/${values}.lmdb`));
    expect([...dataset.keys()]).toEqual(['0', '__keys__', '__len__', 'named']);
    expect(byIndex(dataset).map((record) => Object.fromEntries(record))).toEqual([
      { img: image, boxes, id: 2n ** 53n + 1n, cat: 1, sents: ['左'] },
      { size: [3, 4] },
    ]);
  });

  test('native', () => {
    const dataset = opened(join(FIXTURES, 'frozen/lmdb/native.lmdb'));
    const [first, second] = byIndex(dataset);
    expect(first.toObject()).toEqual({ img: { dtype: 'uint8', shape: [3000], data: image }, boxes });
    expect([first.meta, second.meta]).toEqual([{ id: '9007199254740993', cat: 1, sents: ['左'] }, { size: [3, 4] }]);
    expect(Buffer.from(dataset.getRaw('0')).toString()).toContain(
      '"__python__":{"record":"dict","fields":["img","boxes","id","cat","sents"],"types":{"img":"bytes","id":"int","cat":"float"}}',
    );
  });
});

test("each value's encoding is recognised from its bytes", async () => {
  const dataset = opened(
    await rawFile([
      ['blob', encodePyarrow([1, 'a'])],
      ['message', encode({ x: Int8Array.of(5) }, { meta: 3 }).copyBytes()],
      ['pickle', encodePickle([2, 'b'])],
      ['jpeg', Uint8Array.of(0xff, 0xd8, 0xff, 0xe0)],
      ['minus ones', new Uint8Array(64).fill(255)],
      ['cut', encodePickle([2, 'b']).subarray(0, 5)],
    ]),
  );
  expect([dataset.get('blob'), dataset.get('pickle')]).toEqual([
    [1, 'a'],
    [2, 'b'],
  ]);
  expect([dataset.get('message').tensor('x').data, dataset.get('message').meta]).toEqual([Int8Array.of(5), 3]);
  for (const key of ['jpeg', 'minus ones']) expect(() => dataset.get(key)).toThrow(refusal('UNSUPPORTED', /getRaw/));
  expect(dataset.getRaw('jpeg')).toEqual(Uint8Array.of(0xff, 0xd8, 0xff, 0xe0));
  expect(() => dataset.get('cut')).toThrow(refusal('UNSUPPORTED', /^key "cut": .* a whole pickle/));
});

describe('the order of records', () => {
  const withKeys = async (keys, index = {}) =>
    opened(await rawFile([...keys.map((key) => [key, encodePickle(key)]), ...Object.entries(index)]));

  test('is that of __keys__, in bytes, text or numbers, with or without __len__', async () => {
    const dataset = await withKeys(['7', 'a', 'b', 'unlisted'], { __keys__: encodePickle(['b', 7, utf8('a')]) });
    expect(byIndex(dataset)).toEqual(['b', '7', 'a']);
    expect(dataset.keyOf(1)).toBe('7');
  });

  test('without __keys__ is key order, or number order for keys that count from 0', async () => {
    expect(byIndex(await withKeys(['b', '10', '2'], { __len__: encodePickle(99) }))).toEqual(['10', '2', 'b']);
    const numbers = Array.from({ length: 12 }, (_, i) => String(i));
    expect(byIndex(await withKeys(numbers))).toEqual(numbers);
    expect(byIndex(await withKeys(numbers.slice(1)))).toEqual(numbers.slice(1).sort());
  });

  test('passes over a __keys__ in an unknown encoding', async () => {
    expect(byIndex(await withKeys(['b', 'a'], { __keys__: 'b,a', __len__: '2' }))).toEqual(['a', 'b']);
  });

  test.each([
    [{ __keys__: encodePickle(['a']), __len__: encodePickle(5) }, /lists 1 records, but __len__ is 5/],
    [{ __keys__: encodePickle(4) }, /expected a list/],
    [{ __keys__: encodePickle([null]) }, /expected keys in __keys__, found null/],
  ])('a bad index is refused, and keys still work: %#', async (index, message) => {
    const dataset = await withKeys(['a'], index);
    expect(() => dataset.get(0)).toThrow(refusal('BAD_DATA', message));
    expect(dataset.get('a')).toBe('a');
  });

  test('a listed key that is gone is named', async () => {
    const dataset = await withKeys(['a'], { __keys__: encodePickle(['a', 'b']) });
    expect(() => dataset.get(1)).toThrow(refusal('NOT_FOUND', /no key "b"/));
    expect(() => dataset.checkIndex()).toThrow(refusal('BAD_DATA', /record 1 is missing/));
  });
});

test('every key has a text that leads back to it', async () => {
  const keys = [utf8('\ufeffé😀'), Uint8Array.of(0, 0xff, 0x41), Uint8Array.of(0xed, 0xb2, 0x80), utf8('\u{10080}')];
  const dataset = opened(await rawFile(keys.map((key) => [key, key])));
  expect([...dataset.keys()]).toEqual(['\0\udcffA', '\udced\udcb2\udc80', '\ufeffé😀', '\u{10080}']);
  expect(Array.from(dataset.keys(), (key) => dataset.getRaw(key))).toEqual([keys[1], keys[2], keys[0], keys[3]]);
  expect([dataset.has(keys[1]), dataset.has('x')]).toEqual([true, false]);
});

test('results are independent of each other and of the dataset, unless they share `into`', async () => {
  const dataset = opened(
    await datasetFile([Uint8Array.of(1), new Uint8Array(5000).fill(2), new Uint8Array(5000)], 'pickle'),
  );
  dataset.get(0).fill(9);
  expect(dataset.get(0)).toEqual(Uint8Array.of(1));
  const into = new Uint8Array(6000);
  const [kept, lent, unfit] = [undefined, into, into.subarray(0, 99)].map((into) => dataset.get(1, { into }));
  expect(lent).toEqual(kept);
  dataset.get(2, { into });
  expect(() => dataset.get(0, { into: [] })).toThrow(refusal('INVALID_ARGUMENT', /into/));
  dataset.close();
  expect([kept[0], lent[0], unfit[0]]).toEqual([2, 0, 2]);
});

test('wrong calls', async () => {
  const dataset = opened(pathToFileURL(await datasetFile([1, 2])));
  for (const index of [-1, 2, 0.5, Number.NaN]) {
    expect(() => dataset.get(index)).toThrow(refusal('INVALID_ARGUMENT', /below 2/));
  }
  expect(() => dataset.getRaw(0)).toThrow(refusal('INVALID_ARGUMENT', /text or bytes/));
  dataset[Symbol.dispose]();
  for (const use of [() => dataset.get(0), () => dataset.getRaw('0'), () => [...dataset.keys()]]) {
    expect(use).toThrow(refusal('CLOSED'));
  }
});

test('paths that hold no dataset', () => {
  const folder = tempFolder();
  expect(() => openDataset(join(folder, 'none'))).toThrow(refusal('NOT_FOUND', /none/));
  expect(() => openDataset(folder)).toThrow(refusal('NOT_FOUND', /data\.mdb/));
  expect(() => openDataset(undefined)).toThrow(refusal('INVALID_ARGUMENT'));
  writeFileSync(join(folder, 'text'), 'text '.repeat(20));
  expect(() => openDataset(join(folder, 'text'))).toThrow(refusal('BAD_DATA', /text": not an LMDB file/));
  mkdirSync(join(folder, 'data.mdb'));
  expect(() => openDataset(folder)).toThrow(refusal('INVALID_ARGUMENT', /is a folder/));
});
