import { readFileSync } from 'node:fs';
import { openDataset } from 'tensorwire/dataset';
import { convertFile, openTensors, saveTensors, verifyFile } from 'tensorwire/files';
import { decodePickle, decodeSafetensors, decodeTorch, encodeTorch } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { damaged, refuse, succeed, workspace } from '../support/cli-files.js';
import { refusal } from '../support/errors.js';
import { dict, named, str, tuple } from '../support/pickles.js';
import { seeded } from '../support/random.js';
import {
  describeTensor,
  storageId,
  tensorOn,
  tensorsOf,
  torchFixture,
  torchLegacy,
  torchPath,
  torchZip,
} from '../support/torch-files.js';
import { serve } from '../volume/support.js';

const EXPECTED = JSON.parse(readFileSync(torchPath('expected.json'), 'utf8'));
const loaded = async (source) => tensorsOf(await (await openTensors(source)).load());

test.each(Object.keys(EXPECTED))('%s is loaded, verified and converted as torch saved it', async (name) => {
  const { path } = workspace();
  expect(await loaded(torchPath(name))).toEqual(EXPECTED[name]);
  const checksummedCount = Number(name.endsWith('.pt') && name !== 'no-crc.pt');
  expect(await verifyFile(torchPath(name))).toMatchObject({ format: 'torch', checksummedCount });
  await convertFile(torchPath(name), path('out.pt'), { dropSkipped: true });
  expect(tensorsOf(decodeTorch(readFileSync(path('out.pt'))))).toEqual(EXPECTED[name]);
  await convertFile(torchPath(name), path('out.pkl'), { dropSkipped: true });
  expect(tensorsOf(decodePickle(readFileSync(path('out.pkl'))))).toEqual(EXPECTED[name]);
});

test.each(['strange.pt', 'strange.pth'])('%s lists what is not read, and convert refuses to drop it', async (name) => {
  const { skipped, extras } = await openTensors(torchPath(name));
  const reasons = {
    sparse: /sparse tensor.*to_dense/,
    quantised: /quantised tensor.*dequantize/,
    meta: /meta tensor/,
    conjugate: /resolve_conj/,
    rare: /float8_e4m3fnuz/,
    args: /argparse.Namespace.*is run$/,
    'by_key.<key 0>': /in its key.*Split/,
    'by_key.<key 1>': /in its key.*tensor/,
  };
  expect(skipped).toEqual(
    Object.entries(reasons).map(([name, like]) => ({ name, reason: expect.stringMatching(like) })),
  );
  expect([...extras]).toEqual([['by_key.plain', 3]]);
  await refuse(['convert', torchPath(name), workspace().path('out.pt')], /"sparse" cannot be read.*--drop-skipped/);
});

test('a whole module is named, with the way out', async () => {
  const module = [tuple(str('module'), named('net.Model'), 'NN'), 'Q)\x81', dict(str('_modules'), '}'), 'b'];
  expect((await openTensors(torchLegacy(module, []))).skipped).toEqual([
    { name: 'value', reason: expect.stringMatching(/"net.Model".*state_dict/) },
  ]);
});

test('a checkpoint keeps its structure and its tied weights, also through a cast', async () => {
  const { path, put } = workspace();
  const [weight, ids] = [new Float32Array(10_000).fill(1), Int32Array.of(7)];
  put('a.pt', encodeTorch({ model: { weight, tied: weight }, state: new Map([[0, [ids, 'text']]]), epoch: 3 }));
  expect([...(await openTensors(path('a.pt'))).extras.keys()]).toEqual(['state.0.1', 'epoch']);
  await succeed(['convert', path('a.pt'), path('b.pth')]);
  expect(readFileSync(path('b.pth')).equals(readFileSync(path('a.pt')))).toBe(true);
  await succeed(['convert', path('a.pt'), path('c.pt'), '--cast', 'float16']);
  const half = { dtype: 'float16', shape: [10_000], data: new Uint16Array(10_000).fill(0x3c00) };
  const expected = { model: { weight: half, tied: half }, state: new Map([[0, [ids, 'text']]]), epoch: 3 };
  expect(readFileSync(path('c.pt')).equals(encodeTorch(expected))).toBe(true);
  await refuse(['convert', path('a.pt'), path('a.safetensors')], /holds only tensors.*--only/);
  await succeed(['convert', path('a.pt'), path('a.safetensors'), '--only', 'model.*']);
  expect([...decodeSafetensors(readFileSync(path('a.safetensors'))).keys()]).toEqual(['model.weight', 'model.tied']);
});

test('saves lists and tensors of several blocks, and refuses meta', async () => {
  const { path } = workspace();
  const large = { dtype: 'int32', shape: [2 ** 21 + 5], data: new Int32Array(2 ** 21 + 5).map((_, i) => i) };
  const batch = { large, list: [seeded(1).tensor('uint64', [2]), seeded(2).tensor('bool', [0])] };
  await saveTensors(path('a.pt'), batch);
  expect(readFileSync(path('a.pt')).equals(encodeTorch(batch))).toBe(true);
  expect((await verifyFile(path('a.pt'))).tensorCount).toBe(3);
  await expect(saveTensors(path('b.pt'), batch, { meta: {} })).rejects.toThrow(refusal('UNSUPPORTED', /dropMeta/));
});

test.each(['zip', 'legacy'])('one tensor of a %s file at a URL costs the header and its own bytes', async (layout) => {
  const storages = Array.from({ length: 40 }, (_, i) => [String(i), new Int16Array(100_000).fill(i)]);
  const tensors = storages.map(([key]) => [
    str(`t${key}`),
    tensorOn(storageId(key, 100_000), 0, [1000, 100], [100, 1]),
  ]);
  // The note is longer than the first read.
  const pieces = dict(tensors, str('note'), str('n'.repeat(70_000)));
  const members = Object.fromEntries(storages.map(([key, { buffer }]) => [`data/${key}`, Buffer.from(buffer)]));
  const bytes = layout === 'zip' ? torchZip(pieces, members) : torchLegacy(pieces, storages);
  const { url, requests } = await serve(new Map([['a.pt', bytes]]));
  const file = await openTensors(new URL(`${url}/a.pt`));
  const spent = () => requests.splice(0).reduce((sum, request) => sum + request.bytes, 0);
  expect(requests.length).toBeLessThanOrEqual(3);
  expect(spent()).toBeLessThan(330_000);
  expect(describeTensor(await file.read('t20'))).toBe(
    describeTensor({ dtype: 'int16', shape: [1000, 100], data: storages[20][1] }),
  );
  expect(spent()).toBeLessThan(270_000);
  expect((await file.take('t30', [900])).data).toEqual(new Int16Array(100).fill(30));
  expect(spent()).toBeLessThan(70_000);
});

test('damage is found under a whole tensor, under a view, and where no tensor lies', async () => {
  const { path } = workspace();
  const members = Object.fromEntries(
    ['all.', 'view', 'none'].map((text, key) => [`data/${key}`, Buffer.from(text + key + key)]),
  );
  const [all, view] = [tensorOn(storageId('0', 3), 0, [3], [1]), tensorOn(storageId('1', 3), 0, [1], [1])];
  const file = torchZip(dict(str('whole'), all, str('part'), view), members);
  const mismatch = (key) => refusal('CHECKSUM_MISMATCH', new RegExp(`"a/data/${key}"`));
  for (const [key, text] of ['all.0', 'view1', 'none2'].entries()) {
    const bytes = damaged(file, text);
    await expect(verifyFile(bytes)).rejects.toThrow(mismatch(key));
    if (key === 2) continue;
    const source = await openTensors(bytes);
    for (const _ of ['first', 'again']) await expect(source.load()).rejects.toThrow(mismatch(key));
    await expect(convertFile(bytes, path('out.safetensors'))).rejects.toThrow(mismatch(key));
    await convertFile(bytes, path(`${key}.npy`), { only: [key === 0 ? 'part' : 'whole'] });
  }
  await expect((await openTensors(damaged(file, 'all.0'))).read('whole')).rejects.toThrow(mismatch(0));
});

test('reads from a pipe, and names the tar files of early torch', async () => {
  const { stdout } = await succeed(['inspect', '-'], { stdin: Buffer.from(torchFixture('deflated.pt')) });
  expect(stdout).toMatch(/^torch.save zip.*transposed +float32 +\[6, 4\]/s);
  const tar = Buffer.from(`${'sys_info'.padEnd(257, '\0')}ustar`);
  await expect(openTensors(tar)).rejects.toThrow(refusal('UNSUPPORTED', /tar file.*torch.load/));
});

test('the values of a dataset may be torch.save files, and a copy keeps them so', async () => {
  const { dataset, path } = workspace();
  const names = ['views.pt', 'views.pth'];
  const values = names.map((name) => Buffer.from(torchFixture(name)));
  const original = await dataset('a.lmdb', values);
  await convertFile(original, path('same.lmdb'));
  await convertFile(original, path('some.lmdb'), { only: ['rows'] });
  await convertFile(original, path('pickled.lmdb'), { values: 'pickle' });
  const [same, some, pickled] = await Promise.all(
    ['same', 'some', 'pickled'].map((name) => openDataset(path(`${name}.lmdb`))),
  );
  for (const [index, name] of names.entries()) {
    const key = String(index);
    expect(tensorsOf(await (await (await openTensors(original)).at(index)).load())).toEqual(EXPECTED[name]);
    expect(values[index].equals(same.getRaw(key))).toBe(true);
    expect(tensorsOf(same.get(index))).toEqual(EXPECTED[name]);
    expect(tensorsOf(decodeTorch(some.getRaw(key)))).toEqual({ rows: EXPECTED[name].rows });
    expect(tensorsOf(decodePickle(pickled.getRaw(key)))).toEqual(EXPECTED[name]);
  }
  for (const each of [same, some, pickled]) each.close();
});
