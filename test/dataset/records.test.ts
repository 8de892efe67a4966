// Which entries of a file are records, in what order, and in what encoding.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { encode } from 'tensorwire';
import { createDataset, folderToLmdb, loadBatches, openDataset } from 'tensorwire/dataset';
import { encodePyarrow } from 'tensorwire/formats';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { encodePickle } from '../../src/pickle/index.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tempFolder } from '../support/temp.js';
import { shared } from '../support/tools.js';
import { annotation, datasetFile, inputFolder, opened, rawFile, utf8 } from './support.js';

const keysOf = (dataset) => Array.from({ length: dataset.length }, (_, index) => dataset.keyOf(index));
const numbers = (count, first = 0) => Array.from({ length: count }, (_, i) => String(first + i));
const records = (keys) => keys.map((key) => [key, encodePickle(key)]);
const sha256 = (view) => createHash('sha256').update(view).digest('hex');

describe('a key named length', () => {
  test.each([
    ['text', '12'],
    ['padded text', '00012\n'],
    ['a pickled number', encodePickle(12)],
    ['pickled text', encodePickle('12')],
    ['a pyarrow blob', encodePyarrow(12)],
  ])('is no record where it is the count of the others, as %s', async (_, count) => {
    const dataset = opened(await rawFile([...records(numbers(12)), ['length', count]]));
    expect(keysOf(dataset)).toEqual(numbers(12));
    expect([...dataset.keys()]).toEqual([...numbers(12).sort(), 'length']);
    expect(dataset.has('length')).toBe(true);
  });

  test('puts numbers that do not start at 0 in their order', async () => {
    expect(keysOf(opened(await rawFile([...records(numbers(101, 1)), ['length', '101']])))).toEqual(numbers(101, 1));
  });

  test.each([
    ['another number', '3'],
    ['no number', encodePickle([2])],
    ['a damaged pickle', Uint8Array.of(0x80, 2, 0x2e)],
    ['long', '2'.padStart(5000, '0')],
  ])('is a record where it is %s', async (_, value) => {
    expect(keysOf(opened(await rawFile([...records(['a', 'b']), ['length', value]])))).toEqual(['a', 'b', 'length']);
  });

  test('is a record where __keys__ lists it', async () => {
    const path = join(tempFolder(), 'data.lmdb');
    const writer = await createDataset(path);
    await writer.add(1, 'length');
    await writer.add('other');
    await writer.finish();
    expect(keysOf(opened(path))).toEqual(['length', '1']);
  });
});

describe('a named database', () => {
  /** Its entry is a node with the flag 2, four bytes before the key, and 48 bytes that describe a tree. */
  async function withDatabases(pairs, names) {
    const path = await rawFile([...pairs, ...names.map((name) => [name, new Uint8Array(48)])]);
    const bytes = readFileSync(path);
    for (const name of names) bytes[bytes.indexOf(name) - 4] = 2;
    writeFileSync(path, bytes);
    return path;
  }

  test('is no record, and is not counted by length', async () => {
    const dataset = opened(await withDatabases([...records(numbers(11)), ['length', '11']], ['!images', 'labels']));
    expect(keysOf(dataset)).toEqual(numbers(11));
    expect([...dataset.keys()]).toContain('labels');
    expect(dataset.has('labels')).toBe(false);
    expect(() => dataset.get('labels')).toThrow(refusal('UNSUPPORTED', /named database/));
  });

  test('is named on opening where there is nothing else', async () => {
    const two = await withDatabases([], ['images', 'labels']);
    expect(() => openDataset(two)).toThrow(refusal('UNSUPPORTED', /only named databases \("images", "labels"\)/));
    const many = await withDatabases([], numbers(20, 1000));
    expect(() => openDataset(many)).toThrow(refusal('UNSUPPORTED', /"1007", …\)/));
  });
});

describe('the encoding of a value', () => {
  test('pixels that start as a pickle does are never decoded', async () => {
    const random = seeded(1);
    const pixels = numbers(300).map((key) => [
      key,
      Uint8Array.of(0x80, random.int(2, 5), 0x4e, 0x2e, ...random.bytes(9)),
    ]);
    const dataset = opened(await rawFile(pixels));
    for (const [key] of pixels) expect(() => dataset.get(key)).toThrow(/encoding: 'raw'/);
  });

  test.each([
    ['pickle', encodePickle([1])],
    ['pyarrow', encodePyarrow([1])],
    ['native', encode({ x: Int8Array.of(1) }).copyBytes()],
  ])('bytes after a %s value are refused', async (encoding, bytes) => {
    const path = await rawFile([
      ['text', Buffer.concat([bytes, utf8('and some more')])],
      ['twice', Buffer.concat([bytes, bytes])],
    ]);
    for (const options of [undefined, { encoding }]) {
      const dataset = opened(path, options);
      for (const key of ['text', 'twice']) expect(() => dataset.get(key)).toThrow(refusal(expect.any(String)));
    }
  });

  test('a framed pickle that is cut short is still a pickle, as is any __keys__', async () => {
    const framed = Buffer.from('8004950a000000000000008c0668656c', 'hex');
    const dataset = opened(await rawFile(Object.entries({ a: framed, __keys__: encodePickle(['a']).subarray(0, -1) })));
    expect(() => dataset.get('a')).toThrow(refusal('TRUNCATED'));
    expect(() => dataset.get(0)).toThrow(refusal('TRUNCATED', /__keys__/));
  });

  test('can be stated, which leaves the index as it is', async () => {
    const path = await datasetFile([null, 'b'], 'pickle');
    const raw = opened(path, { encoding: 'raw' });
    expect([raw.get(0), raw.get('__len__')]).toEqual([raw.getRaw('0'), 2]);
    for await (const batch of loadBatches(raw, { batchSize: 2 })) {
      expect(batch.list('value')[1].data).toEqual(raw.getRaw('1'));
    }
    expect(opened(path, { encoding: 'pickle' }).get(1)).toBe('b');
    expect(() => opened(path, { encoding: 'native' }).get(1)).toThrow(refusal(expect.any(String), /^key "1"/));
    expect(() => openDataset(path, { encoding: 'jpeg' })).toThrow(refusal('INVALID_ARGUMENT', /one of .* raw/));
  });
});

test.each(['length-text', 'length-pickled', 'named-database', 'raw-pixels'])("py-lmdb's %s", (name) => {
  const cases = JSON.parse(readFileSync(shared('cases', 'expected.json'), 'utf8'));
  const { file, keys, raw, tensors = [] } = cases.find((entry) => entry.file === `${name}.lmdb`);
  const dataset = opened(shared('cases', file));
  expect(keysOf(dataset)).toEqual(keys);
  for (const tensor of tensors) {
    const [key, field] = tensor.name.split('/');
    expect(sha256(dataset.get(Number(key)).get(field).data)).toBe(tensor.sha256);
  }
  for (const [key, digest] of Object.entries(raw ?? {})) {
    expect(() => dataset.get(key)).toThrow(refusal('UNSUPPORTED', /getRaw/));
    expect(sha256(opened(shared('cases', file), { encoding: 'raw' }).get(key))).toBe(digest);
  }
});

describe('options', () => {
  const created = async (options) => (await createDataset(join(tempFolder(), 'new.lmdb'), options)).abort();
  const withDataset = (use) => async (options) => use(opened(await datasetFile([1])), options);
  const CALLS = [
    ['openDataset', async (options) => opened(await datasetFile([1]), options), 'values', 'encoding'],
    ['createDataset', created, 'overwite', 'overwrite'],
    ['get', withDataset((dataset, options) => dataset.get(0, options)), 'inot', 'into'],
    ['getRaw', withDataset((dataset, options) => dataset.getRaw('0', options)), 'inot', 'into'],
    ['loadBatches', withDataset(loadBatches), 'batch_size', 'batchSize'],
    ['folderToLmdb', (options) => folderToLmdb({ ...inputFolder([annotation()]), ...options }), 'force', 'overwrite'],
  ];

  test.each(CALLS)('%s takes null, and warns once of an unknown name', async (name, call, wrong, right) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    for (const options of [null, { [wrong]: true }, { [wrong]: true }]) await call(options);
    expect(warn.mock.calls).toEqual([[`tensorwire: ${name} has no option "${wrong}"; did you mean "${right}"?`]]);
  });

  test.each([CALLS[1], CALLS[4], CALLS[5]])('%s refuses an AbortController as its signal', async (_, call) => {
    await expect(call({ signal: new AbortController() })).rejects.toThrow(refusal('INVALID_ARGUMENT', /AbortSignal/));
  });

  test('folderToLmdb refuses no options, and an onProgress that is no function', async () => {
    await expect(folderToLmdb(null)).rejects.toThrow(refusal('INVALID_ARGUMENT', /jsonDir/));
    await expect(CALLS[5][1]({ onProgress: true })).rejects.toThrow(refusal('INVALID_ARGUMENT', /onProgress/));
  });
});
