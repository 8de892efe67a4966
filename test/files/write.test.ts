import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { cast, encode, permute, tensor } from 'tensorwire';
import { readArrow } from 'tensorwire/arrow';
import { convertFile, openTensors, saveTensors, verifyFile } from 'tensorwire/files';
import { decodeNpy, decodeSafetensors, encodeNpy, encodeNpz, encodePickle } from 'tensorwire/formats';
import { expect, test, vi } from 'vitest';
import { cli } from '../support/cli.js';
import { damaged, refuse, workspace } from '../support/cli-files.js';
import { refusal } from '../support/errors.js';
import { counting } from '../volume/support.js';

const x = counting([2, 3]);

function collector() {
  const { readable, writable } = new TransformStream();
  return { writable, bytes: new Response(readable).arrayBuffer().then((buffer) => new Uint8Array(buffer)) };
}

test('saveTensors takes views and recipes, and keeps, replaces or drops meta', async () => {
  const { path } = workspace();
  const saved = async (batch, options?) => {
    await saveTensors(pathToFileURL(path('a.safetensors')), batch, { overwrite: true, ...options });
    return decodeSafetensors(readFileSync(path('a.safetensors')));
  };
  expect((await saved({ t: cast(permute(x, [1, 0]), 'uint8') })).tensor('t').data).toEqual(
    Uint8Array.of(0, 3, 1, 4, 2, 5),
  );
  const batch = encode({ x }, { meta: { a: 'b' } });
  expect((await saved(batch)).meta).toEqual({ a: 'b' });
  expect((await saved(batch, { meta: { c: 'd' } })).meta).toEqual({ c: 'd' });
  expect((await saved(batch, { dropMeta: true })).meta).toBeUndefined();
  await expect(saveTensors(path('a.npz'), batch)).rejects.toThrow(refusal('UNSUPPORTED', /`dropMeta` leaves it out/));
  await expect(saveTensors(path('a.safetensors'), batch)).rejects.toThrow(refusal('ALREADY_EXISTS', /`overwrite`/));
});

test.each(['native', 'ray', 'lmdb'])('%s goes to a stream from a producer that reuses its memory', async (format) => {
  const data = new Int32Array(5000);
  async function* batches() {
    for (const step of [1, 2]) yield { x: data.fill(step) };
  }
  const { writable, bytes } = collector();
  await saveTensors(writable, batches(), { format });
  const file = await openTensors(await bytes);
  for (const step of [1, 2])
    expect((await (await file.at(step - 1)).read('x')).data).toEqual(new Int32Array(5000).fill(step));
});

test.each(['npy', 'volume'])('%s takes exactly one batch, and a refusal leaves nothing', async (format) => {
  const { path, folder } = workspace();
  for (const batches of [[], [{ x }, { x }]]) {
    await expect(saveTensors(path('a'), batches, { format })).rejects.toThrow(
      refusal('INVALID_ARGUMENT', /holds one batch/),
    );
  }
  expect(readdirSync(folder)).toEqual([]);
});

test('a failure aborts the stream, so that its reader takes no part for the whole', async () => {
  const { writable, bytes } = collector();
  const results = await Promise.allSettled([
    saveTensors(writable, [{ x }, { x: 'text' }], { format: 'native' }),
    bytes,
  ]);
  expect(results.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
});

test('convertFile merges, picks, casts, and reports its progress and result', async () => {
  const { put, path } = workspace();
  const onProgress = vi.fn();
  const inputs = [put('half.npy', encodeNpy(Float32Array.of(0.5))), new Blob([encodeNpz({ x, y: x })])];
  const result = await convertFile(inputs, path('a.arrows'), { only: ['h*', 'x'], cast: 'float16', onProgress });
  expect(result).toEqual({ format: 'native', count: 1, tensorCount: 2, skipped: [] });
  const [batch] = readArrow(readFileSync(path('a.arrows')));
  expect(Object.fromEntries(batch)).toEqual({ half: tensor(Uint16Array.of(0x3800), [1], 'float16'), x });
  const total = readFileSync(inputs[0]).length + inputs[1].size;
  expect(onProgress).toHaveBeenLastCalledWith({ done: total, total });
});

test('what cannot be read is left out only on request, and then is named', async () => {
  const { put, path, dataset } = workspace();
  const bytes = Buffer.from(
    Buffer.from(encodePickle({ x, odd: 'ODD' }))
      .toString('latin1')
      .replace('\x8c\x03ODD', 'ca\nb\n'),
    'latin1',
  );
  for (const [input, output] of [
    [put('in', bytes), 'a.pkl'],
    [path('in'), 'a.npy'],
    [await dataset('d', [bytes]), 'a.lmdb'],
  ]) {
    await refuse(['convert', input, path(output)], /"odd" cannot be read \(.*a\.b.*--drop-skipped/);
    expect(existsSync(path(output))).toBe(false);
    const { status, stderr } = await cli(['convert', input, path(output), '--drop-skipped']);
    expect([status, stderr]).toEqual([0, expect.stringMatching(/^warning: left out "odd": /)]);
  }
  expect(decodeNpy(readFileSync(path('a.npy')))).toEqual(x);
  expect(await openTensors(path('a.lmdb'))).toMatchObject({ names: ['x'], skipped: [] });
  expect(await verifyFile(bytes)).toMatchObject({ tensorCount: 1, skippedCount: 1 });
});

test('a dataset is never rewritten from values that were not understood', async () => {
  const twoPickles = Buffer.concat([encodePickle(1), encodePickle({ x })]);
  const path = await workspace().dataset('a.lmdb', [twoPickles]);
  const before = readFileSync(path);
  await refuse(['convert', path, path, '-f'], /record 0: .*after/);
  await refuse(['verify', path], /record 0: .*after/);
  expect(readFileSync(path).equals(before)).toBe(true);
  expect(await convertFile(path, path, { overwrite: true, encoding: 'raw' })).toMatchObject({ count: 1 });
  expect(twoPickles.equals((await openTensors(path, { encoding: 'raw' })).extras.get('value'))).toBe(true);
});

test('a cast keeps the names within a value that has none of its own', async () => {
  const { path, put } = workspace();
  const weights = tensor(Float32Array.of(1, 2), [2]);
  await convertFile(put('mix.pkl', encodePickle([weights, { w: weights }])), path('a.npz'), { cast: 'float16' });
  const file = await openTensors(path('a.npz'));
  expect(file.names).toEqual(['mix.0', 'mix.1.w']);
  expect(file.info('mix.1.w').dtype).toBe('float16');
});

test('saveTensors refuses a switch that is text, and a list with the way out', async () => {
  const { path } = workspace();
  await expect(saveTensors(path('a.npz'), { x }, { overwrite: 'false' })).rejects.toThrow(/true or false/);
  await expect(convertFile(encode({ x, y: [x, x] }).copyBytes(), path('a.npz'))).rejects.toThrow(/of 2; `only` picks/);
});

test('convert does not claim a value where it left everything out', async () => {
  const { path, put } = workspace();
  const module = put('module.pkl', Buffer.from('\x80\x02cmodel\nNet\n)\x81.', 'latin1'));
  const { stdout } = await cli(['convert', module, path('a.safetensors'), '--drop-skipped']);
  expect(stdout).toMatch(/^Wrote 0 tensors/);
});

test('diff checks a conversion with the encoding that it was made with', async () => {
  const { path } = workspace();
  await saveTensors(path('a.lmdb'), { x }, { values: 'pickle' });
  await convertFile(path('a.lmdb'), path('b.pkl'), { encoding: 'raw' });
  const diff = (a) => cli(['diff', path(a), path('b.pkl'), '--encoding', 'raw']);
  expect((await diff('a.lmdb')).stdout).toMatch(/^OK: no differences/);
  expect((await diff('b.pkl')).stderr).toMatch(/--encoding applies only to a dataset/);
});

test('verifyFile counts what it read, and names damage', async () => {
  const bytes = encode({ x: Buffer.from('payload') }, { checksum: true }).copyBytes();
  expect(await verifyFile(bytes)).toMatchObject({ format: 'native', unit: 'batch', count: 1, checksummedCount: 1 });
  await expect(verifyFile(damaged(bytes, 'payload'))).rejects.toThrow(refusal('CHECKSUM_MISMATCH', /^batch 0: /));
});

test.each([
  [[], 'a.npy', {}, /no input/],
  ['a', null, {}, /path or a WritableStream/],
  ['a', 'a.txt', {}, /name the format of "a.txt" with `format`/],
  ['a', new WritableStream(), { format: 'volume' }, /is a folder/],
  ['a', 'b', { format: 'frames' }, /format must be one of/],
  ['a', 'b.npy', { only: 'x' }, /array of names/],
  ['a', 'b.npy', { only: [] }, /nothing would be written/],
  ['a', 'b.npy', { overwrite: 'false' }, /overwrite must be true or false/],
  ['a', 'b.npy', { dropSkipped: 'no' }, /dropSkipped must be true or false/],
  ['a', 'b.npy', { onProgress: 3 }, /onProgress must be a function/],
  ['a', 'b.npy', { cast: 'int8' }, /cast must be one of/],
  ['a', 'b.npy', { index: -1 }, /whole number/],
  [encodeNpy(Int8Array.of(1)), 'b.lmdb', { values: 'json' }, /values must be one of/],
  ['a', 'b.npy', { overwite: true }, /did you mean "overwrite"/],
])('convertFile(%j, %j, %j) is refused', (from, to, options, message) =>
  expect(convertFile(from, to, options)).rejects.toThrow(refusal('INVALID_ARGUMENT', message)),
);
