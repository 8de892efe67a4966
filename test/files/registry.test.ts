import { readFileSync } from 'node:fs';
import { convertFile, openTensors, saveTensors, verifyFile } from 'tensorwire/files';
import { decodeNpz } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { FORMATS } from '../../src/files/registry.js';
import { succeed, workspace } from '../support/cli-files.js';
import { refusal } from '../support/errors.js';
import { serve } from '../volume/support.js';

const sniff = (head) => Buffer.from(head).toString('latin1', 0, 4) === 'TOY!';
FORMATS.push({
  name: 'toy',
  extensions: ['.toy'],
  holds: 'batch',
  markers: ['main.toy'],
  sniff,
  load: () => import('./toy/format.js'),
});

const TOY = 'TOY!\x03absABCDE';

test('a format of one file and one line is opened, sliced, verified, converted and saved', async () => {
  const { put, path } = workspace();
  const file = await openTensors(put('a', TOY));
  expect([file.format, file.names]).toEqual(['toy', ['abs']]);
  expect((await file.take('abs', [4, 0])).data).toEqual(Uint8Array.of(69, 65));
  expect(await verifyFile(path('a'))).toMatchObject({ format: 'toy', tensorCount: 1 });
  await convertFile(path('a'), path('a.npz'));
  expect(decodeNpz(readFileSync(path('a.npz'))).tensor('abs').data).toEqual(Uint8Array.of(65, 66, 67, 68, 69));
  await convertFile(path('a.npz'), path('b.toy'));
  await saveTensors(path('c.toy'), await file.load());
  expect(['b.toy', 'c.toy'].map((name) => readFileSync(path(name), 'latin1'))).toEqual([TOY, TOY]);
});

test('the command line lists it, reads it and writes it', async () => {
  const file = workspace().put('a', TOY);
  expect((await succeed(['inspect', file])).stdout).toBe(
    'toy file, 13 B\n\nname  dtype  shape  size\nabs   uint8  [5]     5 B\n',
  );
  expect((await succeed(['convert', file, '-', '--to', 'toy'])).stdout).toBe(TOY);
  expect((await succeed(['convert', '--help'])).stdout).toMatch(/toy +\.toy/);
});

test('its marker opens a folder, by path and by URL', async () => {
  const { put, folder } = workspace();
  const { url } = await serve(folder);
  await expect(openTensors(new URL(`${url}/`))).rejects.toThrow(refusal('NOT_FOUND', /name a file in it/));
  put('main.toy', TOY);
  for (const source of [folder, new URL(`${url}/`)]) expect((await openTensors(source)).names).toEqual(['abs']);
});
