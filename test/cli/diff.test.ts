import { Writable } from 'node:stream';
import { encode, tensor } from 'tensorwire';
import { writeArrow } from 'tensorwire/arrow';
import { encodeNpy, encodeNpz, encodePickle, encodeSafetensors, pyFloat, pyTuple } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { damaged, refuse, succeed, workspace } from '../support/cli-files.js';
import { DTYPES, seeded } from '../support/random.js';

const [NAN, INF] = [Number.NaN, Number.POSITIVE_INFINITY];

/** Compares two files, given as bytes or paths, and gives the JSON and the text. */
async function diff(a, b, ...flags) {
  const { put } = workspace();
  const files = [a, b].map((file, side) => (typeof file === 'string' ? file : put(`file${side}`, file)));
  const [json, text] = [await cli(['diff', ...files, ...flags, '--json']), await cli(['diff', ...files, ...flags])];
  expect(json.stderr + text.stderr).toBe('');
  const report = JSON.parse(json.stdout);
  expect([json.status, text.status]).toEqual(report.equal ? [0, 0] : [3, 3]);
  return { ...report, lines: text.stdout.trimEnd().split('\n') };
}
const native = (tensors, options?) => encode(tensors, options).bytes;
const complex = (...parts) => tensor(Float64Array.from(parts), [parts.length / 2], 'complex128');

test('names what differs between two formats', async () => {
  const logits = (value) => tensor(new Float32Array(6).fill(value, 4, 5), [2, 3]);
  const a = native({ ids: Int32Array.of(1), logits: logits(3.5), wide: new Int8Array(2), '\x1b': new Int8Array(1) });
  const b = encodeNpz({
    extra: new Int8Array(1),
    wide: new Int8Array(3),
    logits: logits(0.1),
    ids: BigInt64Array.of(1n),
  });
  const { lines, ...report } = await diff(a, b);
  expect(lines).toEqual([
    'ids: dtype int32 against int64',
    'logits: 1 of 6 values differs; the largest error is 3.4 at [1, 1]: 3.5 against 0.1',
    'wide: shape [2] against [3]',
    '\\u001b: only in A (int8 [1])',
    'extra: only in B (int8 [1])',
    'Different: 5 differences; compared 2 tensors, 7 values',
  ]);
  const largest = { item: 0, name: 'logits', error: 3.5 - Math.fround(0.1), index: [1, 1], a: '3.5', b: '0.1' };
  expect(report).toEqual({
    equal: false,
    tensors: 2,
    values: 7,
    largest,
    differenceCount: 5,
    differences: [
      { kind: 'dtype', item: 0, name: 'ids', a: 'int32', b: 'int64' },
      { kind: 'elements', count: 1, total: 6, ...largest },
      { kind: 'shape', item: 0, name: 'wide', a: [2], b: [3] },
      { kind: 'missing', item: 0, name: '\x1b', a: 'int8 [1]', b: null },
      { kind: 'missing', item: 0, name: 'extra', a: null, b: 'int8 [1]' },
    ],
  });
  expect((await diff(a, b, '--only', 'i*,logits', '--ignore-dtype', '--atol', '4')).lines).toEqual([
    'logits: the largest error, within the tolerance, is 3.4 at [1, 1]: 3.5 against 0.1',
    'OK: no differences; compared 2 tensors, 7 values',
  ]);
});

test.each([
  ['the bound itself', Float64Array.of(3, 3.5), Float64Array.of(2, 2), ['--atol', '.5', '--rtol', '0.25'], [1, 1.5, 1]],
  ['a tolerance relative to B', Float64Array.of(1, 2), Float64Array.of(2, 1), ['--rtol', '0.5'], [1, 1, 1]],
  ['a larger error that is allowed', Float64Array.of(110, 2), Float64Array.of(100, 1), ['--rtol', '0.2'], [1, 1, 1]],
  ['NaNs, zeros and infinities that match', Float32Array.of(NAN, -0, INF), Float64Array.of(NAN, 0, INF), [], undefined],
  [
    'those that do not',
    Float32Array.of(9, NAN, 1, INF, 1),
    Float32Array.of(0, 1, NAN, -INF, INF),
    ['--rtol', '9'],
    [5, 'Infinity', 1],
  ],
  ['int64', BigInt64Array.of(0n, 2n ** 62n + 1n), BigInt64Array.of(0n, 2n ** 62n), [], [1, 1, 1]],
  ['int64 and uint64', BigInt64Array.of(-1n), BigUint64Array.of(2n ** 64n - 1n), [], [1, String(2n ** 64n), 0]],
  ['int64 and floats', BigInt64Array.of(2n ** 53n + 1n, 1n, 2n), Float64Array.of(2 ** 53, 1.5, 2), [], [2, 1, 0]],
  ['complex numbers', complex(NAN, 0, 3, 4, INF, 1), complex(0, NAN, 0, 0, INF, 1), ['--atol', '4.9'], [1, 5, 1]],
  ['complex and real', complex(2, 0, 2, 1, 2, NAN), Int8Array.of(2, 2, 2), [], [2, 'Infinity', 2]],
  ['the last byte', Uint8Array.of(1, 2, 3, 4, 5), Uint8Array.of(1, 2, 3, 4, 7), [], [1, 2, 4]],
])('compares %s', async (_, a, b, flags, expected) => {
  const { differences } = await diff(encodeNpy(a), encodeNpy(b), '--ignore-dtype', ...flags);
  expect(differences.map(({ count, error, index }) => [count, error, ...index])).toEqual(expected ? [expected] : []);
});

test('finds one changed element of any dtype', async () => {
  const random = seeded(21);
  const [a, b, expected] = [{}, {}, []];
  for (const [dtype, [, size]] of Object.entries(DTYPES)) {
    const index = [random.int(0, 4), random.int(0, 6)];
    a[dtype] = random.tensor(dtype, [5, 7]);
    const at = (index[0] * 7 + index[1]) * size;
    new Uint8Array(a[dtype].data.buffer).fill(0, at, at + size);
    b[dtype] = structuredClone(a[dtype]);
    new Uint8Array(b[dtype].data.buffer)[at] = 1;
    expected.push({ kind: 'elements', name: dtype, count: 1, index });
  }
  expect((await diff(native(a), native(b))).differences).toMatchObject(expected);
});

test('counts and locates across runs, and in lists', async () => {
  const large = tensor(new Uint8Array(2100 * 1000), [2100, 1000]);
  const a = encodeSafetensors({ large });
  Object.assign(large.data, { 5: 1, 1500007: 9, 2099999: 9 });
  expect((await diff(a, encodeNpy(large))).differences).toMatchObject([{ name: 'large', count: 3, index: [1500, 7] }]);
  const [one, two] = [Int8Array.of(1), Int8Array.of(1, 2)];
  const x = native({ boxes: [one, one, two], more: [one], lone: [two], empty: [] });
  const y = native({ boxes: [two, one, Int8Array.of(1, 5)], more: [one, one], lone: two, empty: [] });
  expect((await diff(x, y)).lines.slice(0, -1)).toEqual([
    'boxes, member 0: shape [1] against [2]',
    'boxes: 1 of 3 values differs; the largest error is 3 at [2, 1]: 2 against 5',
    'more: int8 1 × [1] against int8 2 × [1]',
  ]);
});

test('pairs batches in order, also from a pipe, and compares their meta', async () => {
  const batches = (...steps) => writeArrow(steps.map((step) => ({ x: Int8Array.of(step) })));
  expect((await diff(batches(0, 1, 2, 3), batches(0, 7))).lines.slice(0, -1)).toEqual([
    'batch 1, x: 1 of 1 value differs; the largest error is 6 at [0]: 1 against 7',
    '4 batches against 2',
  ]);
  const file = workspace().put('a', batches(0, 1));
  expect((await succeed(['diff', '-', file], { stdin: batches(0, 1) })).stdout).toMatch(/^OK.* 2 tensors/);
  expect((await cli(['diff', '-', file], { stdin: batches(0) })).stdout).toMatch(/^1 batch against 2\n/);
  const withMeta = (meta) => native({}, { meta });
  expect((await diff(withMeta({ a: 1, b: 2 }), withMeta({ b: 2, a: 1 }))).equal).toBe(true);
  expect((await diff(withMeta({ a: 1 }), withMeta(undefined))).lines[0]).toBe('meta["a"] is 1 against nothing');
  expect((await diff(withMeta(1), withMeta(2), '--atol', '5')).equal).toBe(false);
  expect((await diff(withMeta(1), withMeta(2), '--ignore-meta')).equal).toBe(true);
});

test('compares the keys and Python values of records', async () => {
  const { dataset } = workspace();
  const long = 'x'.repeat(100);
  const record = (n) => ({
    same: { set: new Set(n ? [1, pyTuple(['a', null])] : [pyTuple(['a', null]), 1]), n: n ? 1 : pyFloat(1.001) },
    set: new Set([Uint8Array.of(n)]),
    text: `${long}${n}`,
    bytes: Uint8Array.of(0, n),
    nested: { sizes: [1, n ? true : 1] },
    kind: n ? 1 : Int8Array.of(1),
  });
  const a = await dataset('a', [record(0)], { keys: ['k0'], values: 'pickle' });
  const b = await dataset('b', [record(1)], { keys: ['k1'], values: 'pickle' });
  expect((await diff(a, b, '--atol', '0.01')).lines.slice(0, -1)).toEqual([
    'key k0 against k1',
    'set: value is {<1 B>} against {<1 B>}',
    `text: value[80:] is "${long.slice(80)}0" against "${long.slice(80)}1"`,
    'bytes: value[1] is 0 against 1',
    'nested: value["sizes"][1] is 1 against True',
    'kind: int8 [1] against int',
  ]);
  expect((await diff(a, a)).equal).toBe(true);
});

test("names that are only the file's, or that occur twice, are paired", async () => {
  const nested = encodePickle([{ x: Int8Array.of(1) }, 5]);
  expect((await diff(nested, nested)).equal).toBe(true);
  const twice = (value) =>
    encodePickle(
      new Map([
        [1, Int8Array.of(value)],
        ['1', Int8Array.of(2)],
      ]),
    );
  expect((await diff(twice(1), twice(1))).equal).toBe(true);
  expect((await diff(twice(1), twice(3))).differenceCount).toBe(1);
});

test('what cannot be read is never equal', async () => {
  // {"n": 1, "thing": a class of __main__}
  const pickle = Buffer.from('\x80\x02}(X\x01\0\0\0nK\x01X\x05\0\0\0thingc__main__\nThing\nu.', 'latin1');
  expect((await diff(pickle, pickle)).lines[0]).toMatch(
    /^thing: not compared, since it cannot be read in either: .*Thing/,
  );
  expect((await diff(encodePickle({ n: 1, thing: 2 }), pickle)).lines[0]).toMatch(/cannot be read in B/);
  expect((await diff(pickle, pickle, '--only', 'n')).equal).toBe(true);
});

test('lists a bounded number of differences', async () => {
  const many = native(new Map(Array.from({ length: 10_002 }, (_, i) => [String(i), new Int8Array(0)])));
  const { differenceCount, differences, lines } = await diff(many, native({}));
  expect([differenceCount, differences.length, lines.at(-2)]).toEqual([10_002, 10_000, 'and 2 more']);
});

test('damage is status 1 and names its file, and a closed pipe hides no difference', async () => {
  const { put } = workspace();
  const bytes = native({ x: Buffer.from('sound') }, { checksum: true });
  const [good, bad] = [put('good', bytes), put('bad', damaged(bytes, 'sound'))];
  await refuse(['diff', good, bad], /bad": batch 0: .*checksum/i);
  await refuse(['diff', good, good, '--only', 'y'], /no name matches "y"/);
  const stdout = new Writable({ write: (_, __, done) => done(Object.assign(new Error('gone'), { code: 'EPIPE' })) });
  expect((await cli(['diff', good, put('other', native({}))], { stdout })).status).toBe(3);
});
