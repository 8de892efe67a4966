import { existsSync, mkdirSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { encode as encodeMsgpack } from '@msgpack/msgpack';
import { tensor } from 'tensorwire';
import { openTensors } from 'tensorwire/files';
import { decodeNpy, encodeEnvelope, encodeNpy, pyFloat, pyTuple } from 'tensorwire/formats';
import { folderVolume } from 'tensorwire/node';
import { readObject, writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { decodePickle, encodeDTypePickle, encodePickle } from '../../src/pickle/index.js';
import { refuse, succeed, workspace } from '../support/cli-files.js';
import { call, dict, int, pickled, str, u32 } from '../support/pickles.js';
import { counting, flipping, rewrite, serve } from '../volume/support.js';

const GRID = { chunks: [1, null], overwrite: true };

test('an object that is replaced during a conversion is an error, not a mix of old and new rows', async () => {
  const { path } = workspace();
  const volume = folderVolume(path('object'));
  await writeObject(volume, counting([3, 2]), GRID);
  let isDue = false;
  const intercept = async ({ url }) => {
    if (isDue) await writeObject(volume, counting([3, 2], 100), GRID);
    isDue = url === '/0%2C0.dat';
  };
  const server = await serve(path('object'), { intercept });
  await refuse(['convert', `${server.url}/`, path('a.npy')], /replaced while it was being read/);
  expect(existsSync(path('a.npy'))).toBe(false);
});

test('.meta is read once, however many chunks there are', async () => {
  const { path } = workspace();
  await writeObject(folderVolume(path('object')), counting([5, 2]), GRID);
  const server = await serve(path('object'));
  await succeed(['verify', `${server.url}/`]);
  expect(server.requests.filter((request) => request.path === '.meta')).toHaveLength(1);
});

test('a value comes from the very bytes that were verified', async () => {
  const { path } = workspace();
  const value = pyTuple([pyFloat(1), 2]);
  await writeObject(folderVolume(path('object')), value);
  const server = await serve(path('object'));
  const { bytes } = await succeed(['convert', `${server.url}/`, '-', '--to', 'pickle']);
  expect(decodePickle(bytes, { exact: true })).toStrictEqual(value);
  expect(server.requests.map((request) => request.path)).toEqual(['.meta', '0,0.dat']);
});

test("another writer's lone file is read as what it is, whatever a stale .meta says", async () => {
  const { path } = workspace();
  const volume = folderVolume(path('object'));
  const value = tensor(Float32Array.of(1, 2, 3));
  const stale = { shape: encodePickle(pyTuple([2])), dtype: encodeDTypePickle('int32') };
  await volume.write('.meta', [encodeMsgpack({ ...stale, '.pickled_keys': Object.keys(stale) })]);
  await volume.write('0,0.dat', encodeEnvelope(value));
  const { bytes } = await succeed(['convert', path('object'), '-', '--to', 'npy']);
  expect(decodeNpy(bytes)).toEqual(value);
});

test('verify looks at the chunks of an empty tensor too', async () => {
  const { path } = workspace();
  const volume = folderVolume(path('object'));
  await writeObject(volume, counting([0, 4]), { chunks: [null, 2] });
  await succeed(['verify', path('object')]);
  await rewrite(volume, '0,1.dat', flipping(30));
  await refuse(['verify', path('object')], /chunk "0,1.dat": it is damaged/);
  await volume.delete('0,1.dat');
  await refuse(['verify', path('object')], /chunk "0,1.dat": .*no such file/);
});

test('an output folder keeps its permissions, and a link to it stays a link', async () => {
  const { path, put } = workspace();
  mkdirSync(path('private'), { mode: 0o700 });
  symlinkSync(path('private'), path('link'), 'junction');
  const { mode } = statSync(path('private'));
  await succeed(['convert', put('in', encodeNpy(counting([2]))), path('link'), '--to', 'volume']);
  expect(readdirSync(path('private')).sort()).toEqual(['.meta', '0,0.dat']);
  expect(statSync(path('private')).mode).toBe(mode);
});

test('a foreign object in a value hides nothing else, and readObject still refuses it', async () => {
  const { path } = workspace();
  const volume = folderVolume(path('object'));
  const pickle = pickled(dict(str('args'), call('argparse.Namespace'), str('step'), int(7)));
  const header = encodeMsgpack([pickle.length]);
  await volume.write(
    '0,0.dat',
    [u32(header.length), header, pickle].map((part) => Uint8Array.from(part)),
  );
  const { skipped, extras } = await openTensors(path('object'));
  expect([skipped.map(({ name }) => name), extras.get('step')]).toEqual([['args'], 7]);
  await expect(readObject(volume)).rejects.toThrow(/argparse.Namespace/);
});
