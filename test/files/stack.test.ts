import { existsSync, readFileSync } from 'node:fs';
import { encode, tensor } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { convertFile } from 'tensorwire/files';
import { decodeNpy, decodeNpz, decodeSafetensors, encodeNpy, encodeNpz, pyFloat } from 'tensorwire/formats';
import { expect, test, vi } from 'vitest';
import { refuse, succeed, workspace } from '../support/cli-files.js';
import { counting } from '../volume/support.js';

test.each([[[2, 3]], [[]], [[0, 2]]])('files of shape %j become one tensor, named after the output', async (shape) => {
  const { put, path } = workspace();
  const size = shape.reduce((product, length) => product * length, 1);
  const files = [0, 1, 2].map((place) => put(`${place}.npy`, encodeNpy(counting(shape, place * size))));
  const { stdout } = await succeed(['convert', ...files, path('all.npz'), '--stack']);
  expect(stdout).toMatch(/^Wrote 1 tensor to /);
  expect(Object.fromEntries(decodeNpz(readFileSync(path('all.npz'))))).toEqual({ all: counting([3, ...shape]) });
});

test('blocks may start and end within a member', async () => {
  const { path } = workspace();
  const size = 900_001;
  await convertFile(
    [0, 1, 2].map((place) => encodeNpy(counting([size], place * size))),
    path('a.npy'),
    { stack: true },
  );
  const { shape, data } = decodeNpy(readFileSync(path('a.npy')));
  expect([shape, data.every((value, place) => value === place)]).toEqual([[3, size], true]);
});

test("a dataset's records are stacked by name, with their numbers, and then cast", async () => {
  const { dataset, path } = workspace();
  const records = [0, 1].map((i) => ({
    x: counting([2], 2 * i),
    label: 7 + i,
    score: pyFloat(i),
    ok: i > 0,
    text: 'a',
  }));
  const args = ['convert', await dataset('a.lmdb', records), path('a.safetensors'), '--stack'];
  await refuse(args, /a\.lmdb": record 0: a stack holds only tensors, and "text" is str; --only/);
  await succeed([...args, '--only', 'x,label,score,ok', '--cast', 'float32']);
  expect(Object.fromEntries(decodeSafetensors(readFileSync(path('a.safetensors'))))).toEqual({
    x: counting([2, 2]),
    label: tensor(BigInt64Array.of(7n, 8n)),
    score: tensor(Float32Array.of(0, 1)),
    ok: tensor(Uint8Array.of(0, 1), [2], 'bool'),
  });
});

test('the batches of a pipe and of a file are all taken, or one of each', async () => {
  const stdin = writeArrow([0, 2].map((start) => ({ x: counting([2], start) })));
  const file = workspace().put(
    'a',
    writeArrow(
      [4, 6].map((start) => ({ x: counting([2], start) })),
      { dialect: 'ray' },
    ),
  );
  const stacked = async (...flags) =>
    decodeNpy((await succeed(['convert', '-', file, '-', '--to', 'npy', '--stack', ...flags], { stdin })).bytes);
  expect(await stacked()).toEqual(counting([4, 2]));
  expect((await stacked('--index', '1')).data).toEqual(Int32Array.of(2, 3, 6, 7));
});

test('an index that picks nothing is refused by a stack, and warned of by a merge', async () => {
  const { put, path } = workspace();
  const files = ['a.npy', 'b.npy'].map((name) => put(name, encodeNpy(counting([2]))));
  await refuse(['convert', ...files, path('out.npz'), '--stack', '--index', '1'], /the index 1 picks nothing/);
  expect(existsSync(path('out.npz'))).toBe(false);
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  expect((await convertFile(files, path('out.npz'), { index: 1 })).tensorCount).toBe(2);
  expect(warn.mock.calls.flat()).toEqual([expect.stringMatching(/the index 1 picks nothing/)]);
  warn.mockRestore();
});

test('members that disagree are named, and nothing is written', async () => {
  const { put, path, dataset } = workspace();
  const x = counting([2]);
  const stack = (...inputs) => ['convert', ...inputs, path('out.npz'), '--stack'];
  const first = put('first', encodeNpz({ x }));
  for (const [other, message] of [
    [encodeNpz({ x: counting([3]) }), /other": "x" is int32\[3\] here and int32\[2\] in the first/],
    [encodeNpz({ x: new Int8Array(2) }), /int8\[2\] here/],
    [encodeNpz({ x, y: x }), /"y" is int32\[2\] here and absent in the first/],
    [encode({ x }, { meta: 1 }).copyBytes(), /batch 0: its meta differs.*--drop-meta/],
    [encode({ x: [x, x] }).copyBytes(), /holds no lists/],
  ]) {
    await refuse(stack(first, put('other', other)), message);
  }
  await refuse(stack(put('none', writeArrow([]))), /no batch or record to stack/);
  await refuse(stack(await dataset('keyed', [{ x }], { keys: ['k'] })), /has the key "k"/);
  await refuse(stack(await dataset('large', [{ n: 2n ** 63n }], { values: 'pickle' })), /"n" is int/);
  expect(existsSync(path('out.npz'))).toBe(false);
});
