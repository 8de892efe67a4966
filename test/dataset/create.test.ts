import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cast, encode } from 'tensorwire';
import { createDataset } from 'tensorwire/dataset';
import { pyFloat, pyTuple } from 'tensorwire/formats';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { decodeValue } from '../../src/dataset/values.js';
import { refusal } from '../support/errors.js';
import { lowerLimit } from '../support/limits.js';
import { tempFolder } from '../support/temp.js';
import { datasetFile, opened, utf8 } from './support.js';

const dict = (fields) => new Map(Object.entries(fields));
const boxes = { dtype: 'float32', shape: [1, 2], data: Float32Array.of(0.5, 2) };
const newPath = () => join(tempFolder(), 'data.lmdb');

describe.each(['pyarrow', 'pickle', 'native'])('%s values', (values) => {
  test("keep Python's types and the order of fields", async () => {
    const records = [
      new Map([
        ['z', utf8('jpeg')],
        ['10', pyFloat(1)],
        ['__proto__', [2n ** 64n, -(2n ** 53n), 7, pyFloat(0.25), pyFloat(1e300)]],
        ['2', boxes],
        ['odd', pyTuple([Number.NaN, Number.NEGATIVE_INFINITY, -0].map(pyFloat))],
        ['deep', dict({ a: new Set([1]), b: null, c: [true, 'é'], d: [], data: 1 })],
        ['several', pyTuple([boxes, utf8('png')])],
      ]),
      pyTuple([utf8('jpeg'), 3]),
      ['a', [boxes]],
      utf8('bare'),
      null,
    ];
    const dataset = opened(await datasetFile(records, values));
    const read = records.map((_, index) => decodeValue(dataset.getRaw(String(index)), { exact: true }));
    expect(read).toStrictEqual(records);
    expect([...read[0].keys()]).toEqual([...records[0].keys()]);
    expect([dataset.get('__keys__'), dataset.get('__len__')]).toEqual([[...'01234'].map(utf8), 5]);
  });

  test('take a Batch, without releasing it, and recipes', async () => {
    const batch = encode({ boxes }, { meta: { step: 7 } });
    const dataset = opened(await datasetFile([batch, { x: cast(Uint8Array.of(3), 'int16') }], values));
    const first = dataset.get(0);
    expect([first.get('boxes'), values === 'native' ? first.meta.step : first.get('step')]).toEqual([boxes, 7]);
    expect(dataset.get(1).get('x').data).toEqual(Int16Array.of(3));
    expect(batch.tensor('boxes')).toEqual(boxes);
  });

  test('an empty dataset', async () => {
    const dataset = opened(await datasetFile([], values));
    expect([dataset.length, dataset.get('__keys__'), dataset.get('__len__')]).toEqual([0, [], 0]);
  });
});

describe('native values', () => {
  test('are checksummed', async () => {
    const path = await datasetFile([{ img: utf8('the picture'), cat: 'the label' }], 'native');
    const whole = readFileSync(path);
    for (const text of ['the picture', 'the label']) {
      const bytes = Buffer.from(whole);
      bytes[bytes.indexOf(text)] ^= 1;
      writeFileSync(path, bytes);
      expect(() => opened(path).get(0)).toThrow(refusal('CHECKSUM_MISMATCH', /^key "0"/));
    }
  });

  test.each([
    [{ a: { b: boxes } }, /record 0: field "a": a tensor or bytes must be/],
    [{ a: [boxes, 1] }, /flat list/],
    [new Map([[1, 2]]), /text as the keys/],
    [{ __python__: 1 }, /keeps the name/],
  ])('refuse what they cannot hold: %#', async (record, message) => {
    const writer = await createDataset(newPath(), { values: 'native' });
    await expect(writer.add(record)).rejects.toThrow(refusal('UNSUPPORTED', message));
    await writer.abort();
  });

  test.each([
    7,
    { record: 'dict', fields: [] },
    { record: 'dict', fields: ['b'] },
    { record: 'other', fields: ['a'] },
    ...['bytes', 'int', 'other', ['list', {}]].map((a) => ({ record: 'dict', fields: ['a'], types: { a } })),
  ])('refuse stated types that do not fit: %j', (shape) => {
    const { bytes } = encode({}, { meta: { a: 'text', __python__: shape } });
    expect(() => decodeValue(bytes, { exact: true })).toThrow(refusal('BAD_DATA', /do not fit/));
  });
});

test('keys are listed in the order of adding, and a refused record changes nothing', async () => {
  const path = newPath();
  const writer = await createDataset(path, { values: 'pickle' });
  await writer.add('first', 'z');
  for (const [call, code] of [
    [() => writer.add(1, 'z'), 'ALREADY_EXISTS'],
    [() => writer.add(1, ''), 'INVALID_ARGUMENT'],
    [() => writer.add(1, 'k'.repeat(512)), 'INVALID_ARGUMENT'],
    [() => writer.add(1, '__len__'), 'INVALID_ARGUMENT'],
    [() => writer.add(undefined), 'INVALID_ARGUMENT'],
    [() => writer.addRaw('text'), 'INVALID_ARGUMENT'],
    [() => writer.add(encode({ a: boxes }, { meta: { a: 1 } })), 'UNSUPPORTED'],
  ]) {
    await expect(call()).rejects.toThrow(refusal(code, /^record 1: /));
  }
  await writer.add('second');
  await writer.addRaw(Uint8Array.of(1, 2), 'k'.repeat(511));
  await writer.finish();
  await expect(writer.add(1)).rejects.toThrow(refusal('CLOSED'));
  await writer.abort();
  const dataset = opened(path);
  expect([writer.length, dataset.get(0), dataset.keyOf(1)]).toEqual([3, 'first', '1']);
  expect(dataset.getRaw(dataset.keyOf(2))).toEqual(Uint8Array.of(1, 2));
});

test('a record is copied at once, so adds that are not awaited keep their order and bytes', async () => {
  const path = newPath();
  const writer = await createDataset(path);
  const reused = new Uint8Array(1_000_000);
  const adds = Array.from({ length: 20 }, (_, i) => writer.add(reused.fill(i)));
  await Promise.all([...adds, writer.finish()]);
  const dataset = opened(path);
  for (let i = 0; i < 20; i++) expect(Buffer.alloc(reused.length, i).equals(dataset.get(i))).toBe(true);
});

test('the limits on records and on a value', async () => {
  lowerLimit('datasetRecords', 2);
  lowerLimit('messageBytes', 9000);
  const path = newPath();
  const writer = await createDataset(path, { values: 'pickle' });
  await expect(writer.addRaw(new Uint8Array(9001))).rejects.toThrow(refusal('LIMIT_EXCEEDED', /messageBytes/));
  await writer.addRaw(new Uint8Array(9000));
  await writer.add(1);
  await expect(writer.add(2)).rejects.toThrow(refusal('LIMIT_EXCEEDED', /datasetRecords/));
  await writer.finish();
  expect(opened(path).length).toBe(2);
});

describe('the name holds the old dataset or the whole new one', () => {
  async function replacing(options = {}) {
    const path = await datasetFile(['old']);
    const writer = await createDataset(path, { overwrite: true, ...options });
    const expectOld = () => expect([opened(path).get(0), readdirSync(dirname(path))]).toEqual(['old', ['data.lmdb']]);
    return { path, writer, expectOld };
  }

  test('it is replaced only with overwrite, and an open reader keeps the old one', async () => {
    const { path, writer } = await replacing();
    await expect(createDataset(path)).rejects.toThrow(refusal('ALREADY_EXISTS'));
    await writer.add('new');
    const before = opened(path);
    await writer.finish();
    expect([before.get(0), opened(path).get(0)]).toEqual(['old', 'new']);
  });

  test('disposing of an unfinished writer', async () => {
    const { writer, expectOld } = await replacing();
    await writer.add('new');
    await writer[Symbol.asyncDispose]();
    expectOld();
    await expect(writer.finish()).rejects.toThrow(refusal('CLOSED', /aborted/));
  });

  test('a signal', async () => {
    const controller = new AbortController();
    const { path, writer, expectOld } = await replacing({ signal: controller.signal });
    controller.abort('enough');
    await expect(writer.add('new')).rejects.toBe('enough');
    expectOld();
    await expect(createDataset(path, { overwrite: true, signal: controller.signal })).rejects.toBe('enough');
  });

  test.each([
    ['writev', 1],
    ['writev', 40],
    ['datasync', 40],
    ['sync', 1],
  ])('a full disk at a %s, with %i records', async (method, count) => {
    const { path, writer, expectOld } = await replacing();
    const handle = await open(path);
    const full = Object.assign(new Error('no space'), { code: 'ENOSPC', syscall: method });
    const spy = vi.spyOn(Object.getPrototypeOf(handle), method).mockRejectedValue(full);
    onTestFinished(() => spy.mockRestore());
    await handle.close();
    const write = async () => {
      for (let i = 0; i < count; i++) await writer.add(new Uint8Array(1_000_000));
      await writer.finish();
    };
    await expect(write()).rejects.toThrow(refusal('IO', /the disk is full/));
    expectOld();
  });
});

test('a folder gets data.mdb, and a spill file that a kill left behind goes', async () => {
  const path = newPath();
  mkdirSync(path);
  writeFileSync(join(path, '.tensorwire-spill'), '');
  const writer = await createDataset(path);
  for (let i = 0; i < 2500; i++) await writer.addRaw(new Uint8Array(2000));
  await writer.finish();
  expect([readdirSync(path), opened(path).length]).toEqual([['data.mdb'], 2500]);
});

test('wrong options and places', async () => {
  await expect(createDataset(newPath(), { values: 'json' })).rejects.toThrow(refusal('INVALID_ARGUMENT', /values/));
  await expect(createDataset(join(newPath(), 'inner'))).rejects.toThrow(refusal('NOT_FOUND'));
});
