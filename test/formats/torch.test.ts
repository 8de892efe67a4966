import { readFileSync } from 'node:fs';
import { zipSync } from 'fflate';
import { cast, permute } from 'tensorwire';
import { openTensors } from 'tensorwire/files';
import { decodePickle, decodeTorch, encodeNpy, encodeTorch, pyFloat, pyTuple } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { damaged } from '../support/cli-files.js';
import { pastLimit, refusal } from '../support/errors.js';
import { call, int, ints, pickled, str, tuple } from '../support/pickles.js';
import { randomValue } from '../support/python-values.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { storageId, tensorOn, tensorsOf, torchFixture, torchLegacy, torchZip } from '../support/torch-files.js';

const EXPECTED = JSON.parse(Buffer.from(torchFixture('expected.json')).toString());
const text = (value) => Buffer.from(value);
const ELEMENTS = Int16Array.of(1, 2, 3, 4);
const DATA = { 'data/0': new Uint8Array(ELEMENTS.buffer) };
const WHOLE = tensorOn(storageId('0', 4), 0, [4], [1]);

test.each(Object.keys(EXPECTED).filter((name) => !name.startsWith('strange')))('%s is what torch saved', (name) => {
  expect(tensorsOf(decodeTorch(torchFixture(name)))).toEqual(EXPECTED[name]);
});

test('gives views where it can, and heeds copy', () => {
  const file = torchFixture('dtypes.pt');
  expect(decodeTorch(file, { copy: 'never' }).get('float64').data.buffer).toBe(file.buffer);
  expect(decodeTorch(file, { copy: 'always' }).get('float64').data.buffer).not.toBe(file.buffer);
  for (const name of ['views.pt', 'deflated.pt']) {
    expect(() => decodeTorch(torchFixture(name), { copy: 'never' })).toThrow(refusal('COPY_REQUIRED'));
  }
  expect(() => decodeTorch(file, { cpy: 'never' })).toThrow(refusal('INVALID_ARGUMENT', /"copy"/));
});

test('refuses what is not plain data, and says what another format is', () => {
  expect(() => decodeTorch(torchFixture('strange.pt'))).toThrow(refusal('UNSUPPORTED', /sparse tensor.*to_dense/));
  expect(() => decodeTorch(encodeNpy(ELEMENTS))).toThrow(/an npy file/);
  expect(() => decodeTorch(zipSync({ a: text('a') }))).toThrow(refusal('UNSUPPORTED', /no data.pkl/));
  expect(() => decodePickle(pickled(WHOLE))).toThrow(refusal('BAD_DATA', /whole torch.save file/));
});

const READERS = {
  decodeTorch: async (file) => decodeTorch(file),
  openTensors: async (file) => (await (await openTensors(file)).load()).tensor('value'),
};

describe.each(Object.entries(READERS))('%s', (_, read) => {
  const legacy = torchLegacy(WHOLE, [['0', ELEMENTS]]);
  const legacyOf = (pieces, ...keys) =>
    torchLegacy(
      pieces,
      keys.map((key) => [key, ELEMENTS]),
    );

  test('swaps the bytes of a big-endian file', async () => {
    const { data } = await read(torchZip(WHOLE, { ...DATA, byteorder: text('big') }));
    expect(data).toEqual(Int16Array.of(256, 512, 768, 1024));
  });

  test('reads the forms of torch 0.4: a part of a storage, in a Parameter', async () => {
    const part = storageId('0', 4, tuple(str('1'), int(1), int(3)));
    const tensor = call('torch._utils._rebuild_tensor', part, int(1), ints(2), ints(1));
    const { data } = await read(legacyOf(call('torch.nn.parameter.Parameter', tensor, '\x88'), '0'));
    expect(data).toEqual(Int16Array.of(3, 4));
  });

  test('any offset, shape and strides give what a loop gives', async () => {
    const random = seeded(17);
    const elements = Int16Array.from({ length: 100 }, (_, i) => i);
    for (let round = 0; round < 60; round++) {
      const shape = random.shape(3, 4);
      const [strides, offset] = [shape.map(() => random.int(0, 9)), random.int(0, 9)];
      const expected = shape.reduce(
        (places, length, axis) => places.flatMap((at) => Array.from({ length }, (_, i) => at + i * strides[axis])),
        [offset],
      );
      const tensor = tensorOn(storageId('0', 100), offset, shape, strides);
      const file =
        round % 2
          ? torchLegacy(tensor, [['0', elements]])
          : torchZip(tensor, { 'data/0': Buffer.from(elements.buffer) });
      expect(await read(file)).toEqual({ dtype: 'int16', shape, data: Int16Array.from(expected) });
    }
  });

  // biome-ignore format: a table
  test.each([
    ['TorchScript', torchZip(WHOLE, { ...DATA, 'constants.pkl': pickled(')') }), refusal('UNSUPPORTED', /TorchScript.*state_dict/)],
    ['two files in a zip', zipSync({ 'a/data.pkl': pickled('N'), 'b/data.pkl': pickled('N') }), refusal('UNSUPPORTED', /several/)],
    ['a missing storage', torchZip(WHOLE, {}), refusal('BAD_DATA', /lacks the storage "0"/)],
    ['a short storage', torchZip(WHOLE, { 'data/0': new Uint8Array(6) }), refusal('BAD_DATA', /expected 8 bytes.*found 6/)],
    ['a view past its storage', torchZip(tensorOn(storageId('0', 4), 1, [4], [1]), DATA), refusal('BAD_DATA', /takes 10 bytes/)],
    ['a huge expansion', torchZip(tensorOn(storageId('0', 4), 0, [2 ** 30], [0]), DATA), pastLimit('pickleGrowthBytes')],
    ['an unknown byte order', torchZip(WHOLE, { ...DATA, byteorder: text('middle') }), refusal('BAD_DATA', /"middle"/)],
    ['a changed value', damaged(torchZip(WHOLE, DATA), DATA['data/0']), refusal('CHECKSUM_MISMATCH', /"a\/data\/0"/)],
    ['a changed pickle', damaged(torchZip(WHOLE, DATA), 'cpu'), refusal('CHECKSUM_MISMATCH', /data.pkl/)],
    ['a zip that is cut short', torchZip(WHOLE, DATA).subarray(0, -30), refusal('TRUNCATED')],
    ['legacy storages that are cut short', legacy.subarray(0, -1), refusal('TRUNCATED', /last storage/)],
    ['legacy pickles that are cut short', legacy.subarray(0, 90), refusal('TRUNCATED')],
    ['bytes after the storages', Buffer.concat([legacy, text('x')]), refusal('BAD_DATA', /last storage/)],
    ['a wrong count', damaged(legacy, text('\x04\0\0\0\0\0\0\0\x01')), refusal('BAD_DATA', /stated length/)],
    ['a key that nothing uses', legacyOf(WHOLE, '0', '1'), refusal('BAD_DATA', /key.*"1"/)],
    ['a key that is listed twice', legacyOf(WHOLE, '0', '0'), refusal('BAD_DATA', /listed once/)],
    ['a key that is not listed', legacyOf(WHOLE), refusal('BAD_DATA', /lacks the storage/)],
  ])('refuses %s', (_, file, error) => expect(read(file)).rejects.toThrow(error));
});

test('any value comes back as it was written, and as views', () => {
  const random = seeded(5);
  for (let round = 0; round < 100; round++) {
    const value = randomValue(random);
    let file;
    try {
      file = encodeTorch(value);
    } catch (error) {
      expect(error).toEqual(refusal('UNSUPPORTED', /no int of more than 2040 bits/));
      continue;
    }
    expect(tagged(decodeTorch(file, { copy: 'never' }))).toEqual(tagged(value));
  }
});

test('writes views and recipes, and stores a tensor that occurs twice once', () => {
  const x = { dtype: 'float32', shape: [2, 2], data: Float32Array.of(1, 2, 3, 4) };
  expect(decodeTorch(encodeTorch([cast(permute(x, [1, 0]), 'int8')]))[0].data).toEqual(Int8Array.of(1, 3, 2, 4));
  const large = new Float32Array(10_000);
  expect(encodeTorch({ a: large, b: large }).length).toBeLessThan(42_000);
});

test('refuses a key that torch.load would not take', () => {
  for (const key of [{ dtype: 'int8', shape: [], data: Int8Array.of(1) }, new Set()]) {
    expect(() => encodeTorch({ a: new Map([[key, 1]]) })).toThrow(refusal('UNSUPPORTED', /value\["a"\].*dict key/));
  }
});

test('the frozen file opens, and is what we write today', () => {
  const file = readFileSync(new URL('../fixtures/frozen/torch/v1.pt', import.meta.url));
  const [bias, ids] = [Float32Array.of(1, 2), Uint16Array.of(3)];
  const value = {
    model: { bias, ids },
    betas: pyTuple([pyFloat(1), 0.5]),
    raw: Uint8Array.of(255),
    tags: new Set(['a']),
  };
  expect(Buffer.from(encodeTorch(value))).toEqual(file);
  expect(Object.fromEntries(decodeTorch(file))).toEqual({
    ...value,
    model: new Map([
      ['bias', { dtype: 'float32', shape: [2], data: bias }],
      ['ids', { dtype: 'uint16', shape: [1], data: ids }],
    ]),
    betas: [1, 0.5],
  });
});
