import { tableFromArrays, tableToIPC } from 'apache-arrow';
import { encode, tensor } from 'tensorwire';
import { toColumns, writeArrow } from 'tensorwire/arrow';
import {
  encodeEnvelope,
  encodeNpy,
  encodeNpz,
  encodePyarrow,
  encodeSafetensors,
  pyFloat,
  pyTuple,
} from 'tensorwire/formats';
import { folderVolume } from 'tensorwire/node';
import { writeObject } from 'tensorwire/volume';
import { expect, onTestFinished, test } from 'vitest';
import { refuse, succeed, workspace } from '../support/cli-files.js';
import { rangeServer } from '../support/range-server.js';

const text = async (...args) => (await succeed(['inspect', ...args])).stdout;
const json = async (...args) => JSON.parse(await text(...args, '--json'));
const statsOf = async (value) =>
  (await json(workspace().put('a', encode({ value }).bytes), '-s')).items[0].fields[0].stats;
const steps = [0, 1, 2].map((step) => ({ x: new Int32Array(step + 1).fill(step) }));

async function serve(files) {
  const server = await rangeServer(files);
  onTestFinished(() => server.close());
  return server;
}

test('lists a batch as a table', async () => {
  const boxes = [tensor(new Float32Array(12), [3, 4]), tensor(new Float32Array(0), [0, 4])];
  const mixed = [new Uint8Array(1), tensor(new Int8Array(1), [])];
  const batch = encode({ 画像: tensor(new Uint8Array(3000), [1000, 3]), boxes, mixed, '': [] }, { meta: { step: 7 } });
  expect((await text(workspace().put('misleading.npy', batch.bytes))).split('\n')).toEqual([
    expect.stringMatching(/^Arrow stream, native dialect, 1 batch, 3\.\d\d kB$/),
    '',
    'batch 0',
    'name   dtype    shape          size',
    '画像   uint8    [1000, 3]   3.00 kB',
    'boxes  float32  2 × [?, 4]     48 B',
    'mixed  mixed    2 × […]         2 B',
    '""     list     empty           0 B',
    '5 tensors, 3,014 elements, 3.05 kB',
    'meta: {"step":7}',
    '',
  ]);
});

test('prints JSON of a fixed shape', async () => {
  const bytes = encode({ a: Int16Array.of(1, 4), b: [new Uint8Array(2)] }, { meta: [1], checksum: true }).bytes;
  const stats = (min, max, mean) => ({ min, max, mean, nans: 0, infinities: 0, firstBad: null });
  const fields = [
    { name: 'a', kind: 'tensor', dtype: 'int16', shape: [2], bytes: 4, stats: stats(1, 4, 2.5) },
    { name: 'b', kind: 'list', tensors: [{ dtype: 'uint8', shape: [2], bytes: 2 }], stats: stats(0, 0, 0) },
  ];
  expect(await json(workspace().put('a', bytes), '--stats')).toEqual({
    format: 'native',
    bytes: bytes.length,
    count: 1,
    items: [{ index: 0, checksummed: true, meta: [1], fields }],
  });
});

test.each([
  ['NaNs', Float32Array.of(1, Number.NaN, 4), [1, 4, 2.5, 1]],
  ['only NaNs', Float64Array.of(Number.NaN), [null, null, null, 1]],
  ['no elements', new Int8Array(0), [null, null, null, 0]],
  ['an infinity', Float64Array.of(1, Number.POSITIVE_INFINITY), [1, 'Infinity', 'Infinity', 0]],
  ['int64', BigInt64Array.of(0n, 2n ** 53n + 1n, -2n), [-2, '9007199254740993', (2 ** 53 - 2) / 3, 0]],
  ['float16', tensor(Uint16Array.of(0x3c00, 0xc000, 0x7e00), [3], 'float16'), [-2, 1, -0.5, 1]],
  ['complex numbers', tensor(Float32Array.of(3, 4, 0, -1), [2], 'complex64'), [1, 5, 3, 0]],
  ['a list', [Uint8Array.of(5), Float32Array.of(1, 9), Int8Array.of(5)], [1, 9, 5, 0]],
  ['several blocks', new Float64Array(2 ** 21).fill(2, 2 ** 20), [0, 2, 1, 0]],
])('the statistics of %s', async (_, value, [min, max, mean, nans]) => {
  expect(await statsOf(value)).toMatchObject({ min, max, mean, nans });
});

test('says where the first NaN or infinity is', async () => {
  const large = tensor(new Float32Array(1100 * 1000), [1100, 1000]);
  large.data.set([-1 / 0, Number.NaN, 1 / 0], 1099 * 1000 + 7);
  const list = [Float32Array.of(1), Float64Array.of(1, 2, Number.NaN)];
  const file = workspace().put(
    'a',
    encode({ large, list, scalar: tensor(Float32Array.of(1 / 0), []), n: Int8Array.of(1) }).bytes,
  );
  expect((await json(file, '-s')).items[0].fields.map(({ stats }) => stats)).toEqual([
    { min: '-Infinity', max: 'Infinity', mean: 'NaN', nans: 1, infinities: 2, firstBad: [1099, 7] },
    { min: 1, max: 2, mean: 4 / 3, nans: 1, infinities: 0, firstBad: [1, 2] },
    { min: 'Infinity', max: 'Infinity', mean: 'Infinity', nans: 0, infinities: 1, firstBad: [] },
    { min: 1, max: 1, mean: 1, nans: 0, infinities: 0, firstBad: null },
  ]);
  expect(await text(file, '-s')).toMatch(/NaNs +infinities +first bad\nlarge .* 1 +2 +\[1099, 7\]\n/);
});

test.each(['stream', 'file'])('picks among the batches of an Arrow %s', async (format) => {
  const file = workspace().put('a', writeArrow(steps, { format }));
  const shapes = async (...flags) =>
    (await json(file, ...flags)).items.map(({ index, fields }) => [index, fields[0].shape]);
  expect(await text(file, '-s')).toMatch(
    new RegExp(`^Arrow ${format}, native dialect, 3 batches[\\s\\S]*min +max +mean +NaNs`),
  );
  expect(await shapes('--index', '2')).toEqual([[2, [3]]]);
  expect(await shapes('--all')).toEqual(steps.map((_, step) => [step, [step + 1]]));
  await refuse(['inspect', file, '--index', '3'], /--index is 3, but it holds 3 batches/);
});

test('reads messages laid end to end, and an empty stream', async () => {
  const { put } = workspace();
  const messages = steps.map((batch) => encode(batch).bytes);
  expect((await json(put('a', messages))).count).toBe(3);
  expect(await json(put('b', writeArrow([])))).toMatchObject({ format: 'native', count: 0, items: [] });
  const columns = tableToIPC(toColumns(steps[0]));
  await refuse(['inspect', put('c', [messages[0], columns])], /batch 1: an Arrow stream with other columns follows/);
});

test('opens up a Python value as far as its tensors', async () => {
  const value = new Map([
    ['model', { layers: [{ w: new Float32Array(2) }, null] }],
    [7, pyTuple([pyFloat(2), pyFloat(-0), true, false, 2n ** 64n, new Set(['a'])])],
    ['bytes', { short: Buffer.from('ok'), long: new Uint8Array(2000) }],
    [pyTuple([tensor(Int8Array.of(1), [])]), 'x'.repeat(500)],
  ]);
  expect((await text(workspace().put('a', encodeEnvelope(value)))).split('\n').slice(2, -1)).toEqual([
    'name              dtype    shape  size',
    'model.layers.0.w  float32  [2]     8 B',
    'model.layers.1    None     None',
    '7                 tuple    (2.0, -0.0, True, False, 18446744073709551616, {"a"})',
    'bytes             dict     {"short": b"ok", "long": <2.00 kB>}',
    `(<int8 []>)       str      "${'x'.repeat(99)}…`,
  ]);
});

test('knows a pyarrow blob with very many arrays', async () => {
  const blob = encodePyarrow(Array.from({ length: 9000 }, () => new Int8Array(1)));
  expect(await text(workspace().put('many.bin', blob))).toMatch(/^pyarrow[\s\S]*many +int8 +9000 × \[1]/);
});

test('lists columns, joining record batches and giving the reason for those that it does not read', async () => {
  const part = tableFromArrays({ n: Int32Array.of(1, 2), when: [new Date(0), new Date(1)], holes: [true, null] });
  const { items } = await json(workspace().put('a', tableToIPC(part.concat(part, part), 'file')), '--stats');
  expect(items[0].fields).toMatchObject([
    { name: 'n', dtype: 'int32', shape: [6], stats: { min: 1, max: 2, mean: 1.5 } },
    { name: 'when', kind: 'unread', reason: expect.stringMatching(/not a tensor/) },
    { name: 'holes', kind: 'unread', reason: 'it has nulls' },
  ]);
  const pair = Buffer.from(tableToIPC(toColumns({ first: steps[0].x, other: steps[0].x })));
  pair.write('first', pair.indexOf('other'));
  expect(await text(workspace().put('b', pair))).toMatch(/first +- +not read: several columns have this name/);
});

test('lists a record of a dataset, from a file, a pipe or a URL', async () => {
  const { folder, dataset } = workspace();
  const file = await dataset('data.mdb', [{ n: 1 }, { n: 2 }], { keys: ['first', 'second'] });
  const { url } = await serve(folder);
  for (const source of [file, folder, new URL('data.mdb', url).href]) {
    expect(await text(source, '-i', '1')).toMatch(/2 records[\s\S]*record 1 \(key "second"\), pyarrow\nn +int +2\n$/);
  }
  const stdin = (await succeed(['convert', file, '-', '--to', 'lmdb'])).bytes;
  expect((await succeed(['inspect', '-'], { stdin })).stdout).toMatch(/record 0 \(key "first"\), pickle/);
});

test('lists a volume object, from its folder, its .meta or a URL', async () => {
  const { folder, path } = workspace();
  await writeObject(folderVolume(path('ramp')), tensor(Int8Array.of(1, 2, 3, 4, 5, 6), [3, 2]), { chunks: [2, 1] });
  const { url } = await serve(folder);
  for (const source of [path('ramp'), path('ramp/.meta'), new URL('ramp/', url).href]) {
    expect(await text(source, '-s')).toMatch(
      /^volume object in 2 × 2 chunks\n[\s\S]*ramp +int8 +\[3, 2] +6 B +1 +6 +3.5/,
    );
  }
});

test('takes batches from a pipe in pieces of any size', async () => {
  const stdin = [...writeArrow(steps, { dialect: 'ray' })].map((byte) => Uint8Array.of(byte));
  const report = JSON.parse((await succeed(['inspect', '-', '--json', '-s', '-i', '1'], { stdin })).stdout);
  expect(report).toMatchObject({ format: 'ray', bytes: null, count: 3, items: [{ fields: [{ stats: { max: 1 } }] }] });
});

const large = tensor(new Float32Array(2_000_000), [1000, 2000]);

test.each([
  ['native', () => writeArrow([{ large }, { large }], { checksum: true })],
  ['ray', () => writeArrow({ large }, { dialect: 'ray', format: 'file' })],
  ['columns', () => tableToIPC(toColumns({ large }))],
  ['safetensors', () => encodeSafetensors({ large })],
  ['npy', () => encodeNpy(large)],
  ['npz', () => encodeNpz({ large })],
  ['envelope', () => Buffer.concat(encodeEnvelope(large))],
])('fetches only the headers of %s from a URL', async (format, make) => {
  const server = await serve(new Map([['large', make()]]));
  const report = await json(new URL('large', server.url).href);
  const [field] = report.items[0].fields;
  expect([report.format, field.name, (field.tensors?.[0] ?? field).shape]).toEqual([format, 'large', [1000, 2000]]);
  expect(server.requests.reduce((sum, { bytes }) => sum + bytes, 0)).toBeLessThan(500_000);
});

test("an error shows no URL's login or query", async () => {
  const { url } = await serve(new Map([['a', Buffer.from('not tensors')]]));
  for (const name of ['a', 'missing']) {
    const secret = Object.assign(new URL(`${name}?token=hush`, url), { username: 'me', password: 'hush' });
    await refuse(['inspect', secret.href], /^(?!.*hush).*127\.0\.0\.1/);
  }
});
