import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { PassThrough } from 'node:stream';
import { encode as encodeMsgpack } from '@msgpack/msgpack';
import { tableFromIPC } from 'apache-arrow';
import { zipSync } from 'fflate';
import { encode, tensor } from 'tensorwire';
import { readArrow, writeArrow } from 'tensorwire/arrow';
import {
  decodeNpy,
  encodeEnvelope,
  encodeNpy,
  encodeNpz,
  encodeSafetensors,
  pyFloat,
  pyTuple,
} from 'tensorwire/formats';
import { folderVolume } from 'tensorwire/node';
import { statObject } from 'tensorwire/volume';
import { expect, test, vi } from 'vitest';
import { readEnvelope } from '../../src/formats/envelope.js';
import { startCli } from '../support/cli.js';
import { damaged, refuse, succeed, workspace } from '../support/cli-files.js';
import { READERS } from '../support/conversions.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';

const convert = (...args) => succeed(['convert', ...args]);
const one = tensor(Int8Array.of(1));
const steps = [0, 1, 2].map((step) => ({ x: Int32Array.of(step) }));
const stepsIn = (bytes) => readArrow(bytes).map((batch) => batch.tensor('x').data[0]);

test.each([
  ['a.arrows', 'native', 'Arrow stream'],
  ['a.ARROW', 'native', 'Arrow file'],
  ['a.feather', 'columns', 'Arrow file of columns'],
  ['a.safetensors', 'safetensors', 'safetensors'],
  ['a.npy', 'npy', 'npy'],
  ['a.npz', 'npz', 'npz'],
  ['0,0.dat', 'envelope', 'MaxFrame envelope'],
  ['a.pyarrow', 'pyarrow', 'pyarrow'],
  ['a.pkl', 'pickle', 'pickle'],
  ['a.lmdb', 'lmdb', 'LMDB'],
])('%s is written as %s', async (name, format, description) => {
  const { put, path } = workspace();
  const { stdout } = await convert(put('in', encodeNpy(one)), path(name));
  expect(stdout).toBe(`Wrote 1 ${format === 'lmdb' ? 'record' : 'tensor'} to ${path(name)} (${format})\n`);
  expect((await succeed(['inspect', path(name)])).stdout.startsWith(description)).toBe(true);
});

test('keeps every batch where the target holds several, and otherwise asks for one', async () => {
  const { put, path } = workspace();
  const file = put('in', writeArrow(steps));
  expect((await convert(file, path('ray.arrow'), '--to', 'ray')).stdout).toMatch(/^Wrote 3 batches/);
  expect(tableFromIPC(readFileSync(path('ray.arrow'))).numRows).toBe(3);
  await convert(path('ray.arrow'), path('a.lmdb'));
  expect(stepsIn((await convert(path('a.lmdb'), '-', '--to', 'native')).bytes)).toEqual([0, 1, 2]);
  await refuse(['convert', file, path('a.npy')], /more than one batch, and npy holds one; pick one with --index/);
  await refuse(['convert', file, path('a.npy'), '-i', '3'], /it has no batch 3/);
  await convert(file, path('a.npy'), '--index', '2');
  expect(READERS.npy(path('a.npy'))).toEqual(tensor(Int32Array.of(2)));
  const empty = put('empty', writeArrow([]));
  await refuse(['convert', empty, path('b.npy')], /it has no batch/);
  expect(stepsIn((await convert(empty, '-', '--to', 'ray')).bytes)).toEqual([]);
});

test('passes each batch on before the next arrives', async () => {
  const stdin = new PassThrough();
  const { result, stdout } = startCli(['convert', '-', '-', '--to', 'native'], { stdin });
  stdin.write(
    encode({ x: Buffer.from('early') })
      .copyBytes()
      .subarray(0, -8),
  );
  await vi.waitFor(() => expect(stdout.bytes().includes('early')).toBe(true), { timeout: 30_000 });
  stdin.end(writeArrow([]).subarray(-8));
  expect(readArrow((await result).bytes, { checksum: 'require' })).toHaveLength(1);
});

test('merges inputs in order, naming a bare array after its file', async () => {
  const { put, path } = workspace();
  const shard = (name, meta) => put(name, encodeSafetensors({ [name]: one }, { meta }));
  const [a, b, c] = [
    shard('a', { format: 'pt' }),
    shard('b', { format: 'pt', part: '2' }),
    shard('c', { format: 'np' }),
  ];
  await convert(put('labels.npy', encodeNpy(one)), b, a, put('x', writeArrow(steps)), path('out.arrows'), '-i', '1');
  const merged = READERS.native(path('out.arrows'));
  expect([[...merged.keys()], merged.meta]).toEqual([['labels', 'b', 'a', 'x'], { format: 'pt', part: '2' }]);
  expect(merged.tensor('x').data[0]).toBe(1);
  await refuse(['convert', a, c, path('o.arrows')], /differ in "format" of their meta; --drop-meta/);
  await refuse(['convert', a, put('d', encode({}, { meta: 5 }).bytes), path('o.arrows')], /different meta/);
  await refuse(['convert', a, a, path('o.arrows')], /the name "a" occurs twice/);
  await refuse(['convert', a, path('x'), path('o.arrows')], /x": it has more than one batch, and inputs merge/);
  await convert(a, c, path('o.npz'), '--drop-meta');
});

test.each([
  [['b'], ['b']],
  [['b,a.1'], ['a.1', 'b']],
  [
    ['a.*', 'b'],
    ['a.1', 'a.2.w', 'b'],
  ],
  [['*.*.*'], ['a.2.w']],
  [['b,*'], ['b,*']],
])('--only %j picks %j', async (only, names) => {
  const { put, path } = workspace();
  const file = put('in', encodeNpz({ 'a.1': one, 'a.2.w': one, b: one, 'b,*': one }));
  await convert(file, path('out.npz'), ...only.flatMap((text) => ['--only', text]));
  expect([...READERS.npz(path('out.npz')).keys()]).toEqual(names);
  await refuse(['convert', file, path('no.npz'), '--only', 'b,b*b'], /no name matches "b\*b"/);
});

test('drops nothing unless it is told to', async () => {
  const { put, path, folder } = workspace();
  const withMeta = put('meta', encode({ one }, { meta: { step: 7 } }).bytes);
  for (const to of ['ray', 'columns', 'safetensors', 'npy', 'npz', 'envelope', 'pyarrow', 'pickle']) {
    await refuse(['convert', withMeta, '-', '--to', to], /no place for its meta; --drop-meta/);
    await convert(withMeta, '-', '--to', to, '--drop-meta');
  }
  await refuse(['convert', withMeta, path('a.lmdb'), '--values', 'pickle'], /no place for its meta/);
  const withText = put('text', encodeEnvelope({ one, note: 'hello' }));
  await refuse(['convert', withText, path('a.npz')], /npz holds only tensors, and "note" is str; --only/);
  await refuse(['convert', put('int', encodeEnvelope(5)), path('a.npz')], /"int" is int\n/);
  const withMember = put('zip', zipSync({ 'one.npy': encodeNpy(one), note: Buffer.from('hello') }));
  await refuse(['convert', withMember, path('a.arrows')], /"note" cannot be read \(not an npy file\); --only/);
  expect(readdirSync(folder).sort()).toEqual(['int', 'meta', 'text', 'zip']);
  for (const file of [withText, withMember]) {
    expect(decodeNpy((await convert(file, '-', '--to', 'npy', '--only', 'one')).bytes)).toEqual(one);
  }
});

test.each(['pyarrow', 'pickle', 'native', 'volume', 'lmdb'])("Python's types survive %s", async (to) => {
  const { put, path } = workspace();
  const record = new Map(Object.entries({ w: pyFloat(2), box: pyTuple([1, pyFloat(1)]), one, img: Uint8Array.of(1) }));
  for (const [name, value] of Object.entries({ record, number: pyFloat(3) })) {
    await convert(put(name, encodeEnvelope(value)), path(`${name}.mid`), '--to', to);
    const { bytes } = await convert(path(`${name}.mid`), '-', '--to', 'envelope');
    expect(readEnvelope(Uint8Array.from(bytes), { exact: true })).toStrictEqual(value);
  }
});

test('--cast changes floats and nothing else, in place if asked', async () => {
  const file = workspace().put('a.safetensors', encodeSafetensors({ w: Float64Array.of(1, -2, 1 / 0), ids: one }));
  await convert(file, file, '--cast', 'float16', '--force');
  expect([...READERS.safetensors(file).values()]).toEqual([
    tensor(Uint16Array.of(0x3c00, 0xc000, 0x7c00), [3], 'float16'),
    one,
  ]);
  const { bytes } = await convert(file, '-', '--to', 'npy', '--only', 'w', '--cast', 'float64');
  expect(decodeNpy(bytes).data).toEqual(Float64Array.of(1, -2, 1 / 0));
});

test('--cast reaches into a Python value, and keeps its structure', async () => {
  const nested = (data) => new Map([['a', [pyTuple([tensor(data), pyFloat(1)])]]]);
  const file = workspace().put('in', encodeEnvelope(nested(Float64Array.of(0.5))));
  const { bytes } = await convert(file, '-', '--to', 'envelope', '--cast', 'float32');
  expect(readEnvelope(Uint8Array.from(bytes), { exact: true })).toStrictEqual(nested(Float32Array.of(0.5)));
});

test.each(['float32', 'float16', 'bfloat16', 'float8_e4m3fn', 'float8_e5m2'])(
  '--cast %s refuses to overflow',
  async (dtype) => {
    const { put, path } = workspace();
    const args = [
      'convert',
      put('in', encodeNpz({ w: Float64Array.of(Number.NaN, -1e300) })),
      path('a.arrows'),
      '--cast',
      dtype,
    ];
    await refuse(args, new RegExp(`tensor "w": -1e\\+300 is too large for ${dtype}; --allow-overflow`));
    await succeed([...args, '--allow-overflow']);
  },
);

test('--cast keeps an infinity where the dtype has one, and refuses to make it a NaN', async () => {
  const mask = workspace().put('in', encodeNpz({ w: Float32Array.of(0, Number.NaN, Number.NEGATIVE_INFINITY) }));
  const args = ['convert', mask, '-', '--to', 'native', '--cast'];
  expect(readArrow((await succeed([...args, 'float8_e5m2'])).bytes)[0].tensor('w').data[2]).toBe(0xfc);
  await refuse([...args, 'float8_e4m3fn'], /-Infinity is too large for float8_e4m3fn; --allow-overflow/);
});

test('carries a tensor of several blocks through the formats that stream', async () => {
  const { put, path } = workspace();
  const large = seeded(1).tensor('int32', [2300, 1000]);
  await convert(put('in', encodeNpy(large)), path('volume'), '--to', 'volume');
  expect((await statObject(folderVolume(path('volume')))).nsplits[0].length).toBeGreaterThan(1);
  await convert(path('volume'), path('a.safetensors'));
  await convert(path('a.safetensors'), path('a.npy'));
  expect(tagged(READERS.npy(path('a.npy')))).toEqual(tagged(large));
});

test('--compress deflates an npz', async () => {
  const file = workspace().put('in', encodeNpy(new Uint8Array(100_000)));
  expect((await convert(file, '-', '--to', 'npz', '--compress')).bytes.length).toBeLessThan(1000);
});

test.each(['npz', 'lmdb', 'volume'])('%s is replaced only with --force, and only by a whole one', async (to) => {
  const { put, path, folder } = workspace();
  const sealed = (word) => encode({ x: Buffer.from(word) }, { checksum: true }).copyBytes();
  const [first, second] = ['first', 'second'].map((word) => put(word, sealed(word)));
  const bad = put('bad', damaged(sealed('third'), 'third'));
  const content = async () =>
    Buffer.from(decodeNpy((await convert(path('out'), '-', '--to', 'npy')).bytes).data).toString();
  await convert(first, path('out'), '--to', to);
  await refuse(['convert', second, path('out'), '--to', to], /already exists; --force replaces it/);
  await refuse(['convert', bad, path('out'), '--to', to, '--force'], /batch 0: .*checksum/i);
  expect(await content()).toBe('first');
  await convert(second, path('out'), '--to', to, '-f');
  expect(await content()).toBe('second');
  expect(readdirSync(folder).sort()).toEqual(['bad', 'first', 'out', 'second']);
});

test('a folder with other things in it is never replaced', async () => {
  const { put, path, folder } = workspace();
  const file = put('in', encodeNpy(one));
  await refuse(['convert', file, folder, '--to', 'volume', '-f'], /holds "in", which is no part of an object/);
  await refuse(['convert', file, file, '--to', 'volume', '-f'], /not a folder/);
  await refuse(['convert', file, path('no/such'), '--to', 'volume'], /no such file or folder/);
  mkdirSync(path('empty'));
  await convert(file, path('empty'), '--to', 'volume');
  expect(existsSync(path('empty/.meta'))).toBe(true);
});

test("takes another writer's object whose one file is 0.dat", async () => {
  const { put, folder } = workspace();
  put('.meta', encodeMsgpack({ nsplits: [[Number.NaN]] }));
  put('0.dat', encodeEnvelope({ one }));
  expect(decodeNpy((await convert(folder, '-', '--to', 'npy')).bytes)).toEqual(one);
});

test('a volume object keeps meta, and a tensor with no axes', async () => {
  const { put, path } = workspace();
  const scalar = tensor(Int8Array.of(5), []);
  await convert(put('in', encode({ scalar }, { meta: { step: 7 } }).bytes), path('scalar'), '--to', 'volume');
  const [batch] = readArrow((await convert(path('scalar'), '-', '--to', 'native')).bytes);
  expect([[...batch], batch.meta]).toEqual([[['scalar', scalar]], { step: 7 }]);
});
