import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { convertFile, openTensors, saveTensors, verifyFile } from 'tensorwire/files';
import { decodeTorch, encodeTorch, pyFloat, pyTuple } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { workspace } from '../support/cli-files.js';
import { refusal } from '../support/errors.js';
import { DTYPES, seeded } from '../support/random.js';
import { python, ROOT } from '../support/tools.js';
import { tensorsOf } from '../support/torch-files.js';

const peer = (...args) => JSON.parse(python(join(ROOT, 'test/interop/python/torch_peer.py'), args));

test('what torch saves is read, and torch loads it again after a conversion', async () => {
  const { folder, path } = workspace();
  const expected = peer('make', folder);
  for (const [name, tensors] of Object.entries(expected)) {
    expect(tensorsOf(await (await openTensors(path(name))).load()), name).toEqual(tensors);
    if (!name.startsWith('strange')) expect(tensorsOf(decodeTorch(readFileSync(path(name)))), name).toEqual(tensors);
    expect((await verifyFile(path(name))).tensorCount).toBe(Object.keys(tensors).length);
    await convertFile(path(name), path(`${name}.pt`), { dropSkipped: true });
  }
  for (const name of ['strange-module.pt', 'strange-module.pth'])
    expect((await openTensors(path(name))).skipped).toEqual([
      { name: 'model', reason: expect.stringMatching(/Linear.*state_dict/) },
    ]);
  await expect(openTensors(path('script.pt'))).rejects.toThrow(refusal('UNSUPPORTED', /TorchScript/));

  const names = Object.keys(expected);
  const [original, ...copies] = peer('load', path('checkpoint.pt'), ...names.map((name) => path(`${name}.pt`)));
  expect(copies.map(({ tensors }) => tensors)).toEqual(Object.values(expected));
  expect(copies[names.indexOf('checkpoint.pth')]).toEqual(original);
  expect(copies[names.indexOf('views.pt')].tied).toEqual([['base', 'tied']]);
});

test('torch.load takes what we write, with weights_only and with mmap', async () => {
  const { path, put } = workspace();
  const random = seeded(1);
  const shapes = [[], [2, 0, 3], [3, 5]];
  const batch = Object.fromEntries(
    Object.keys(DTYPES).map((dtype) => [dtype, shapes.map((shape) => random.tensor(dtype, shape))]),
  );
  await saveTensors(path('a.pt'), batch);
  const values = [null, true, -(2n ** 2039n), pyFloat(2), 'é☃', pyTuple([1]), new Set([3]), new Map([[[1, 2], []]])];
  put('b.pt', encodeTorch({ x: batch.int8[2], values, bytes: [Uint8Array.of(0, 128, 255), new Uint8Array(0)] }));
  const [a, b] = peer('load', path('a.pt'), path('b.pt'));
  expect(a.tensors).toEqual(tensorsOf(new Map(Object.entries(batch))));
  expect(b.others).toEqual({
    values: `[None, True, ${-(2n ** 2039n)}, 2.0, 'é☃', (1,), {3}, {(1, 2): []}]`,
    bytes: String.raw`[b'\x00\x80\xff', b'']`,
  });
});
