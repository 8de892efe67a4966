import { appendFileSync, rmSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { openTensors } from 'tensorwire/files';
import { expect, test } from 'vitest';
import { layOutSafetensors } from '../../src/formats/safetensors.js';
import { workspace } from '../support/cli-files.js';
import { residentBytes } from '../support/resident.js';
import { python, ROOT } from '../support/tools.js';

const peer = (...args) => JSON.parse(python(join(ROOT, 'test/interop/python/torch_peer.py'), args));

test('a checkpoint of 2 GB becomes safetensors in under 200 MB, and equals what torch loads', () => {
  const { path } = workspace();
  peer('large', path('model.pt'));
  expect(statSync(path('model.pt')).size).toBeGreaterThan(2e9);
  expect(residentBytes('convert', path('model.pt'), path('model.safetensors'))).toBeLessThan(200e6);
  expect(peer('same', path('model.pt'), path('model.safetensors'))).toBe(true);
});

const SAVE_AGAIN = `
import sys, torch
saved = torch.load(sys.argv[1], weights_only=True, mmap=True)
print(list(saved["large"].shape), saved["large"][-2:].tolist(), saved["last"].tolist())
torch.save(saved, sys.argv[2])`;

test('a tensor past 4 GiB goes to torch as zip64 in little memory, and comes back', async () => {
  const { put, path } = workspace();
  const length = 2 ** 32 + 5;
  const uint8 = (count) => ({ dtype: 'uint8', shape: [count] });
  const { head } = layOutSafetensors(Object.entries({ large: uint8(length), last: uint8(2) }), undefined);
  truncateSync(put('in', head), head.length + length - 1);
  appendFileSync(path('in'), Uint8Array.of(1, 2, 3));
  expect(residentBytes('convert', path('in'), path('ours.pt'))).toBeLessThan(200e6);
  expect(python('-c', [SAVE_AGAIN, path('ours.pt'), path('theirs.pt')])).toBe(`[${length}] [0, 1] [2, 3]\n`);
  rmSync(path('ours.pt'));

  const file = await openTensors(path('theirs.pt'));
  expect((await file.take('large', [length - 1])).data).toEqual(Uint8Array.of(1));
  expect((await file.read('last')).data).toEqual(Uint8Array.of(2, 3));
  expect(residentBytes('verify', path('theirs.pt'))).toBeLessThan(200e6);
});
