import { mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { convertFile, openTensors, saveTensors, verifyFile } from 'tensorwire/files';
import { decodeSafetensors, encodeNpy, encodeSafetensors, encodeTorch } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { damaged, refuse, succeed, workspace } from '../support/cli-files.js';
import { pastLimit, refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { ROOT } from '../support/root.js';
import { serve } from '../volume/support.js';

const INDEX = 'model.safetensors.index.json';
const shard = (place, count) => `model-0000${place}-of-0000${count}.safetensors`;
const int8 = (...values) => ({ dtype: 'int8', shape: [values.length], data: Int8Array.from(values) });
const BATCH = new Map([
  ['z', int8(1, 2, 3)],
  ['10', int8(4)],
  ['large', int8(5, 6, 7, 8, 9)],
  ['2', int8(10, 11)],
]);
const contents = (folder) => readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'latin1')]);

function shardsOf(weight_map, files, metadata = undefined) {
  const space = workspace();
  for (const [name, bytes] of Object.entries(files)) space.put(name, bytes);
  return { ...space, index: space.put(INDEX, JSON.stringify({ metadata, weight_map })) };
}

test('writes shards of a given size, as the frozen ones are', async () => {
  const { folder, path } = workspace();
  await saveTensors(path(INDEX), BATCH, { shardBytes: 4, meta: { format: 'pt' } });
  expect(JSON.parse(readFileSync(path(INDEX), 'utf8'))).toEqual({
    metadata: { total_size: 11 },
    weight_map: { z: shard(1, 3), 10: shard(1, 3), large: shard(2, 3), 2: shard(3, 3) },
  });
  const last = decodeSafetensors(readFileSync(path(shard(3, 3))));
  expect([[...last], last.meta]).toEqual([[['2', int8(10, 11)]], { format: 'pt' }]);
  expect(contents(folder)).toEqual(contents(join(ROOT, 'test/fixtures/frozen/sharded')));
});

test('the index or its folder opens as one file, by path and by URL', async () => {
  const folder = join(ROOT, 'test/fixtures/frozen/sharded');
  const { url } = await serve(folder);
  const byteLength = contents(folder).reduce((sum, [, bytes]) => sum + bytes.length, 0);
  for (const source of [folder, join(folder, INDEX), new URL(`${url}/`), new URL(`${url}/${INDEX}`)]) {
    const file = await openTensors(source);
    expect(file).toMatchObject({ format: 'sharded', meta: { format: 'pt' }, skipped: [], byteLength });
    expect([...(await file.load())]).toEqual([...BATCH]);
    expect(await file.take('large', [4, 0])).toEqual(int8(9, 5));
  }
  await expect(openTensors(readFileSync(join(folder, INDEX)))).rejects.toThrow(refusal('UNSUPPORTED', /path or URL/));
});

test('any batch comes back, and only a lone tensor makes a shard too large', async () => {
  const random = seeded(3);
  for (let round = 0; round < 6; round++) {
    const { folder, path } = workspace();
    const batch = new Map(Array.from({ length: round }, (_, i) => [`t"${i}`, random.tensor('uint16')]));
    const shardBytes = random.int(1, 60);
    await saveTensors(path(INDEX), batch, { shardBytes });
    expect([...(await (await openTensors(folder)).load())]).toEqual([...batch]);
    for (const name of readdirSync(folder).filter((each) => each !== INDEX)) {
      const sizes = [...decodeSafetensors(readFileSync(path(name))).values()].map(({ data }) => data.byteLength);
      expect(sizes.length === 1 || sizes.reduce((sum, size) => sum + size) <= shardBytes).toBe(true);
    }
  }
});

test('a set replaces itself only when the new one is whole, and leaves no old shard', async () => {
  const { folder, path } = workspace();
  await saveTensors(path(INDEX), { a: Float32Array.of(1), b: Float32Array.of(1e30) }, { shardBytes: 1 });
  const before = contents(folder);
  const again = ['convert', folder, path(INDEX), '--shard-bytes', '2B'];
  await refuse(again, /already exists/);
  await refuse([...again, '-f', '--cast', 'float16'], /too large/);
  expect(contents(folder)).toEqual(before);
  await succeed([...again, '-f', '--cast', 'bfloat16']);
  expect(readdirSync(folder)).toEqual([shard(1, 2), shard(2, 2), INDEX]);
  await succeed(['convert', folder, path(INDEX), '--shard-bytes', '0.5KiB', '-f']);
  expect(readdirSync(folder)).toEqual([shard(1, 1), INDEX]);
  expect((await (await openTensors(folder)).read('a')).data).toEqual(Uint16Array.of(0x3f80));
});

test('refuses an output or a size that cannot be', async () => {
  const { folder, path, put } = workspace();
  const input = put('a', encodeSafetensors(BATCH));
  await refuse(['convert', input, '-', '--to', 'sharded'], /NAME.safetensors.index.json/);
  await expect(convertFile(input, path('b.safetensors'), { shardBytes: 9 })).rejects.toThrow(/index.json/);
  await expect(convertFile(input, path(INDEX), { shardBytes: 0 })).rejects.toThrow(refusal('INVALID_ARGUMENT'));
  const many = new Map(Array.from({ length: 4097 }, (_, i) => [`t${i}`, int8(1)]));
  await expect(saveTensors(path(INDEX), many, { shardBytes: 1 })).rejects.toThrow(pastLimit('shards'));
  expect(readdirSync(folder)).toEqual(['a']);
});

test.each(['../a', 'b/../../a', '/a', '..\\a', 'C:a', 'file:///a', '', '.'])('%j names no shard', async (name) => {
  const { folder, put } = workspace();
  put('a', encodeSafetensors({ x: int8(1) }));
  mkdirSync(join(folder, 'in'));
  const index = put(`in/${INDEX}`, JSON.stringify({ weight_map: { x: name } }));
  const { url, requests } = await serve(folder);
  for (const source of [index, new URL(`${url}/in/${INDEX}`)]) {
    await expect(openTensors(source)).rejects.toThrow(refusal('BAD_DATA', /not a file within its folder/));
  }
  expect(requests).toHaveLength(1);
});

test('where the index and the shards disagree, nothing is hidden', async () => {
  const a = encodeSafetensors({ twice: int8(1), moved: int8(2) }, { meta: { format: 'pt', part: 'a' } });
  const b = encodeSafetensors({ twice: int8(3), unlisted: int8(4) }, { meta: { format: 'pt', part: 'b' } });
  const metadata = { total_size: 4, total_parameters: 4, note: 'kept' };
  const { index } = shardsOf({ twice: './b', moved: 'b', lost: 'a' }, { a, b }, metadata);
  const file = await openTensors(index);
  expect(Object.fromEntries(await file.load())).toEqual({ twice: int8(3), moved: int8(2), unlisted: int8(4) });
  expect(file.meta).toEqual({ note: 'kept', format: 'pt' });
  expect(file.skipped.map(({ name }) => name)).toEqual(['lost', 'twice', '__metadata__.part']);
});

test('shards may be torch.save files, whose checksums are verified', async () => {
  const b = encodeTorch({ y: int8(97, 98, 99, 100) });
  const { index, put } = shardsOf({ x: 'a', y: 'b' }, { a: encodeTorch({ x: int8(1) }), b });
  put(INDEX, `\ufeff${readFileSync(index)}`);
  expect(await verifyFile(index)).toMatchObject({ tensorCount: 2, checksummedCount: 1 });
  put('b', damaged(b, 'abcd'));
  await expect((await openTensors(index)).load()).rejects.toThrow(refusal('CHECKSUM_MISMATCH'));
});

test.each([
  ['{"weight_map": {"x": "none"}}', refusal('NOT_FOUND', /shard "none"/)],
  ['{"weight_map": {"x": "npy"}}', refusal('BAD_DATA', /shard "npy".*format npy/)],
  [`{"weight_map": {"x": "${INDEX}"}}`, refusal('BAD_DATA', /format sharded/)],
  ['{"weight_map": {"x": "pointer"}}', refusal('UNSUPPORTED', /shard "pointer".*git lfs pull/)],
  ['{"weight_map": {"x": 1}}', refusal('BAD_DATA', /file name/)],
  ['{"weight_map": {"x": "a", "x": "b"}}', refusal('BAD_DATA', /"x" twice/)],
  ['{"weight_map": {}, "metadata": 1}', refusal('BAD_DATA', /metadata/)],
  ['{"weight_map": {}} {}', refusal('BAD_DATA')],
  ['{"other": {"weight_map": {}}}', refusal('BAD_DATA', /no weight_map/)],
])('refuses the index %s', async (text, error) => {
  const { put } = workspace();
  put('npy', encodeNpy(int8(1)));
  put('pointer', 'version https://git-lfs.github.com/spec/v1\n');
  await expect(openTensors(put(INDEX, text))).rejects.toThrow(error);
});

test('a folder with several indexes opens the usual one, or none', async () => {
  const { folder, path } = workspace();
  await saveTensors(path('a.safetensors.index.json'), { a: int8(1) });
  expect((await openTensors(folder)).names).toEqual(['a']);
  await saveTensors(path('b.safetensors.index.json'), { b: int8(1) });
  await expect(openTensors(folder)).rejects.toThrow(refusal('INVALID_ARGUMENT', /"a.safe.* and "b.safe.*open one/));
  await saveTensors(path(INDEX), { model: int8(1) });
  expect((await openTensors(folder)).names).toEqual(['model']);
});
