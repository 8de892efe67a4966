import { readdirSync, readFileSync } from 'node:fs';
import { setImmediate } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { encode, tensor } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { openTensors, saveTensors } from 'tensorwire/files';
import { encodeFrames, encodeNpy, encodePickle, pyFloat, pyTuple } from 'tensorwire/formats';
import { fileSource } from 'tensorwire/node';
import { describe, expect, test } from 'vitest';
import { collect } from '../support/batches.js';
import { damaged, workspace } from '../support/cli-files.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { counting, randomSlices, referenceSlice, serve } from '../volume/support.js';

const FORMATS = 'native ray columns safetensors npy npz envelope pyarrow pickle volume lmdb'.split(' ');

describe.each(FORMATS)('%s', (format) => {
  const x = counting([40, 5, 3]);
  const saved = async () => {
    const { path, folder } = workspace();
    await saveTensors(path('x'), { x }, { format });
    return { path: path('x'), folder };
  };

  test('opens from every kind of source', async () => {
    const { path, folder } = await saved();
    const { url } = await serve(format === 'volume' ? path : folder);
    const sources = [path, pathToFileURL(path), new URL(format === 'volume' ? `${url}/` : `${url}/x`)];
    if (format !== 'volume') {
      const bytes = new Uint8Array(readFileSync(path));
      sources.push(bytes, bytes.buffer, new Blob([bytes]), new Response(bytes), fileSource(path));
    }
    for (const source of sources) {
      const file = await openTensors(source, { name: 'x' });
      expect(file).toMatchObject({ format, names: ['x'], skipped: [], extras: new Map(), meta: undefined });
      expect([await file.count(), file.info('x')]).toEqual([
        1,
        { dtype: 'int32', shape: [40, 5, 3], byteLength: 2400 },
      ]);
      expect([(await file.load()).get('x')].flat()).toEqual([x]);
    }
  });

  test('gives slices and rows as a plain loop does, in memory of their own', async () => {
    const random = seeded(4);
    const file = await openTensors((await saved()).path);
    (await file.read('x')).data.fill(-1);
    (await file.readList('x'))[0].data.fill(-1);
    for (let round = 0; round < 10; round++) {
      const slices = randomSlices(random, x.shape);
      expect(tagged(await file.read('x', slices))).toEqual(tagged(referenceSlice(x, slices)));
      const indices = Array.from({ length: round }, () => random.int(-40, 39));
      const data = Int32Array.from(indices.flatMap((row) => [...x.data.subarray(((row + 40) % 40) * 15).slice(0, 15)]));
      expect(await file.take('x', indices)).toEqual({ dtype: 'int32', shape: [round, 5, 3], data });
    }
    await expect(file.take('x', [40])).rejects.toThrow(refusal('INVALID_ARGUMENT', /^tensor "x": indices\[0\] is 40/));
  });
});

test('take merges near rows into one request, and load does so for near tensors', async () => {
  const small = Object.fromEntries(Array.from({ length: 50 }, (_, i) => [`t${i}`, counting([500], i)]));
  const { url, requests } = await serve(new Map([['a', encode({ x: counting([100_000, 4]), ...small }).copyBytes()]]));
  const file = await openTensors(new URL(`${url}/a`));
  const rows = Array.from({ length: 100 }, (_, i) => (i % 2 ? 90_000 - i : 20_000 + i));
  expect((await file.take('x', rows)).data.filter((_, i) => i % 4 === 0)).toEqual(
    Int32Array.from(rows, (row) => 4 * row),
  );
  expect(requests).toHaveLength(3);
  const seen = [];
  expect(Object.fromEntries(await file.load({ onProgress: (progress) => seen.push(progress) }))).toMatchObject(small);
  expect([requests.length, seen.at(-1).done]).toEqual([4, seen.at(-1).total]);
});

test('what is not a tensor is in extras, and what cannot be read is in skipped', async () => {
  const x = counting([2]);
  const value = {
    net: { w: x, lr: pyFloat(1) },
    'net.w': x,
    size: pyTuple([1, new Set([pyFloat(2)])]),
    ids: { a: 'b' },
    odd: 'ODD',
  };
  // The string becomes a reference to the class `a.b`, which takes as many bytes.
  const bytes = Buffer.from(
    Buffer.from(encodePickle(value)).toString('latin1').replace('\x8c\x03ODD', 'ca\nb\n'),
    'latin1',
  );
  const file = await openTensors(bytes);
  expect(file.names).toEqual(['net.w']);
  expect(Object.fromEntries(file.extras)).toEqual({ 'net.lr': 1, size: [1, new Set([2])], ids: new Map([['a', 'b']]) });
  expect(file.skipped).toEqual([
    { name: 'net.w', reason: 'an earlier value has the same name' },
    { name: 'odd', reason: expect.stringContaining('a.b') },
  ]);
  await expect(file.read('odd')).rejects.toThrow(refusal('UNSUPPORTED', /"odd" cannot be read/));
  await expect(file.read('size')).rejects.toThrow(refusal('NOT_FOUND', /in extras/));
});

test.each(['a.arrows', 'a.arrow', 'a.lmdb'])('the batches of %s are counted, picked and walked', async (name) => {
  const path = workspace().path(name);
  await saveTensors(
    path,
    [0, 1, 2].map((step) => encode({ x: [counting([2], step), counting([1])] }, { meta: { step } })),
  );
  const file = await openTensors(path);
  const [last, count, middle] = await Promise.all([file.at(2), file.count(), file.at(1)]);
  expect([file.meta, middle.meta, last.meta, count]).toEqual([{ step: 0 }, { step: 1 }, { step: 2 }, 3]);
  expect([(await last.load()).list('x'), last.key]).toEqual([
    [counting([2], 2), counting([1])],
    name === 'a.lmdb' ? '2' : undefined,
  ]);
  expect((await collect(last.batches())).map(({ meta }) => meta.step)).toEqual([0, 1, 2]);
  await expect(file.at(3)).rejects.toThrow(refusal('NOT_FOUND', / 3$/));
  await expect(file.at(-1)).rejects.toThrow(refusal('INVALID_ARGUMENT'));
});

test('a stream is walked once, a cut one is never counted, and an empty one has no names', async () => {
  const stream = writeArrow([0, 1, 2, 3].map((step) => ({ x: counting([50_000], step) })));
  const { url, requests } = await serve(new Map([['a', stream]]));
  const file = await openTensors(new URL(`${url}/a`));
  await file.count();
  const before = requests.length;
  expect([await file.count(), requests.length]).toEqual([4, before]);
  const cut = await openTensors(stream.subarray(0, -1000));
  for (const _ of [0, 1]) await expect(cut.count()).rejects.toThrow(refusal('TRUNCATED', /batch 3/));
  expect((await cut.at(2)).names).toEqual(['x']);
  const empty = await openTensors(writeArrow([]));
  expect([empty.names, await empty.count()]).toEqual([[], 0]);
});

test('load verifies the checksum', async () => {
  const bytes = encode({ x: Buffer.from('payload') }, { checksum: true }).copyBytes();
  await expect((await openTensors(damaged(bytes, 'payload'))).load()).rejects.toThrow(refusal('CHECKSUM_MISMATCH'));
});

test('a lone tensor goes by the name of its file, and frames are found beside each other', async () => {
  const npy = encodeNpy(counting([2]));
  const names = async (source) => (await openTensors(source)).names;
  expect([await names(npy), await names(new File([npy], 'labels.npy'))]).toEqual([['value'], ['labels']]);
  const { put, folder } = workspace();
  const [meta, data] = encodeFrames(tensor(npy));
  put('a b.meta', meta);
  const { url } = await serve(folder);
  for (const source of [put('a b.data', data), new URL(`${url}/a b.data`)]) {
    expect(await openTensors(source)).toMatchObject({
      format: 'frames',
      names: ['a b'],
      byteLength: meta.length + data.length,
    });
  }
});

test.runIf(process.platform === 'linux')(
  'a dataset holds no descriptor while idle, and notices a new file',
  async () => {
    const { dataset } = workspace();
    const path = await dataset('a.lmdb', [{ x: counting([50_000]) }, Buffer.from('\x80\x04pixels.', 'latin1')]);
    const descriptors = () => readdirSync('/proc/self/fd').length;
    const before = descriptors();
    const [file, raw] = [await openTensors(path), await openTensors(path, { encoding: 'raw' })];
    await expect(file.at(1)).rejects.toThrow(/record 1: .*encoding/);
    expect((await raw.at(1)).extras.get('value')).toHaveLength(9);
    await setImmediate();
    expect(descriptors()).toBeLessThanOrEqual(before);
    await dataset('a.lmdb', ['other'], { overwrite: true });
    await expect(file.at(0)).rejects.toThrow(refusal('CHANGED'));
  },
);

test('a signal stops the opening, and not the reads after it', async () => {
  const controller = new AbortController();
  const bytes = writeArrow([{ x: counting([2]) }, { x: counting([3]) }]);
  const file = await openTensors(bytes, { signal: controller.signal });
  controller.abort('enough');
  const { signal } = controller;
  expect(await (await file.at(1)).read('x')).toEqual(counting([3]));
  const stopped = [
    openTensors(bytes, { signal }),
    file.load({ signal }),
    file.take('x', [0], { signal }),
    collect(file.batches({ signal })),
  ];
  expect(await Promise.all(stopped.map((work) => work.catch((reason) => reason)))).toEqual(Array(4).fill('enough'));
});

test('wrong arguments and foreign files are refused with the way out', async () => {
  const npy = encodeNpy(counting([2]));
  const file = await openTensors(npy);
  for (const [work, message] of [
    [() => openTensors(null), /expected bytes/],
    [() => openTensors('https://127.0.0.1/a.npy'), /new URL/],
    [() => openTensors(npy, { header: {} }), /did you mean "headers"/],
    [() => openTensors(npy, { name: 1 }), /name must be text/],
    [() => openTensors(npy, { encoding: 'raw' }), /only to a dataset/],
    [() => file.take('value'), /indices/],
    [() => file.read('value', [], { indices: [0] }), /no option "indices"/],
  ]) {
    await expect(work()).rejects.toThrow(refusal('INVALID_ARGUMENT', message));
  }
  for (const [start, message] of [
    ['PAR1', /Parquet/],
    ['\x89HDF', /HDF5/],
    ['GGUF', /GGUF/],
    ['FEA1', /Feather/],
    ['<html>', /HTML/],
  ]) {
    await expect(openTensors(Buffer.from(start.padEnd(64, '\0'), 'latin1'))).rejects.toThrow(
      refusal('UNSUPPORTED', message),
    );
  }
});
