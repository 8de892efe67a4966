import { encode, tensor } from 'tensorwire';
import { readArrow } from 'tensorwire/arrow';
import { pyFloat, pyTuple } from 'tensorwire/formats';
import { expect, onTestFinished, test } from 'vitest';
import { writeLmdb } from '../../src/dataset/lmdb-writer.js';
import { openDataset } from '../../src/dataset/open.js';
import { decodeValue, encodingOf } from '../../src/dataset/values.js';
import { pyarrowParts } from '../../src/formats/pyarrow/index.js';
import { refuse, succeed, workspace } from '../support/cli-files.js';

/** Each key with its value's encoding and exact value. */
function contents(path) {
  const dataset = openDataset(path);
  onTestFinished(() => dataset.close());
  return Object.fromEntries(
    Array.from(dataset.keys(), (key) => {
      const bytes = Uint8Array.from(dataset.getRaw(key));
      return [key, encodingOf(bytes) ? [encodingOf(bytes), decodeValue(bytes, { exact: true })] : bytes];
    }),
  );
}

const ascii = (text) => Uint8Array.from(Buffer.from(text));
const record = (x) => new Map(Object.entries({ w: pyFloat(2), box: pyTuple([1, 2]), x: tensor(x) }));

async function oldDataset(path) {
  const values = { 0: record(Float64Array.of(1)), info: 'unlisted', __keys__: [ascii('0')], __len__: 1 };
  await writeLmdb(path, {}, async (lmdb) => {
    for (const [key, value] of Object.entries(values)) await lmdb.put(ascii(key), pyarrowParts(value));
    await lmdb.put(ascii('raw'), [ascii('as it is')]);
  });
  return path;
}

test.each([
  [[], 'pickle', 'pickle'],
  [['--values', 'native'], 'native', 'pickle'],
  [['--values', 'pyarrow'], 'pyarrow', 'pyarrow'],
])('with %j, every key of a dataset is rewritten', async (flags, encoding, indexEncoding) => {
  const { path } = workspace();
  const { stdout } = await succeed(['convert', await oldDataset(path('old')), path('new.lmdb'), ...flags]);
  expect(stdout).toMatch(/^Wrote 1 record /);
  expect(contents(path('new.lmdb'))).toStrictEqual({
    0: [encoding, record(Float64Array.of(1))],
    __keys__: [indexEncoding, [ascii('0')]],
    __len__: [indexEncoding, 1],
    info: [encoding, 'unlisted'],
    raw: ascii('as it is'),
  });
});

test('--only and --cast apply to each record, and --values alone implies a dataset', async () => {
  const { path } = workspace();
  const flags = ['--only', 'w,x', '--cast', 'float32', '--values', 'pickle'];
  await succeed(['convert', await oldDataset(path('old')), path('new'), ...flags]);
  const expected = record(Float32Array.of(1));
  expected.delete('box');
  expect(contents(path('new'))).toMatchObject({ 0: ['pickle', expected], info: ['pickle', 'unlisted'] });
});

test('native records keep their meta and lists', async () => {
  const { path, dataset } = workspace();
  const file = await dataset('old', [encode({ list: [Int8Array.of(1)] }, { meta: [7] })], { values: 'native' });
  await succeed(['convert', file, path('new.lmdb')]);
  const [batch] = readArrow((await succeed(['convert', path('new.lmdb'), '-', '--to', 'native'])).bytes);
  expect([batch.get('list'), batch.meta]).toEqual([[tensor(Int8Array.of(1))], [7]]);
});

test('a record that cannot be rewritten is named', async () => {
  const { path, dataset } = workspace();
  const file = await dataset('old', [{}, { w: tensor(new Uint16Array(1), [1], 'bfloat16') }], { values: 'pickle' });
  await refuse(['convert', file, path('new.lmdb'), '--values', 'pyarrow'], /old": record 1: .*bfloat16/);
});

test('keys are left behind only when that is asked for', async () => {
  const { path, dataset } = workspace();
  const named = await dataset('named', [{ n: 1 }], { keys: ['cat'] });
  await refuse(['convert', named, '-', '--to', 'native'], /record 0 has the key "cat".*--drop-meta/);
  await refuse(['convert', await oldDataset(path('old')), '-', '--to', 'native'], /2 keys beside its records/);
  const { bytes } = await succeed(['convert', named, '-', '--to', 'native', '--drop-meta']);
  expect(readArrow(bytes)[0].meta).toMatchObject({ n: 1 });
});
