import { readFileSync } from 'node:fs';
import { openTensors } from 'tensorwire/files';
import { expect, test } from 'vitest';
import { decodeNpy, decodePickle, decodeSafetensors, encodePickle } from '../../src/formats/index.js';
import { npyTextCount, readNpyText } from '../../src/formats/npy.js';
import { parseSafetensorsHead } from '../../src/formats/safetensors.js';
import { decodePickle as readPickle } from '../../src/pickle/index.js';
import { PyUnread } from '../../src/pickle/python-value.js';
import { refusal } from '../support/errors.js';
import { assemble, bytes, call, dict, int, ints, list, named, pickled, str, tuple, u32 } from '../support/pickles.js';

const lenient = (...body) => readPickle(pickled(body), { lenient: true });
const dtype = (code, order) => [call('numpy.dtype', str(code)), tuple(int(3), str(order)), 'b'];
const array = (type, shape, data, fortran = false) => [
  call('numpy.core.multiarray._reconstruct', named('numpy.ndarray')),
  tuple(int(1), ints(...shape), type, fortran ? '\x88' : '\x89', data),
  'b',
];
const utf32 = (text) => [...text].flatMap((char) => u32(char.codePointAt(0)));

test.each([
  [/argparse.Namespace/, call('argparse.Namespace')],
  [/torch.float32/, named('torch.float32')],
  [/datetimes/, array(dtype('M8', '<'), [1], bytes(new Uint8Array(8)))],
])('%s is listed in its place, and is never written', (reason, body) => {
  const value = lenient(dict(str('odd'), body, str('n'), int(7)));
  expect([...value]).toEqual([
    ['odd', expect.any(PyUnread)],
    ['n', 7],
  ]);
  expect(value.get('odd').reason).toMatch(reason);
  expect(() => encodePickle(value)).toThrow(refusal('UNSUPPORTED', reason));
  expect(() => decodePickle(pickled(body))).toThrow(refusal('UNSUPPORTED', reason));
});

test('a list that contains itself is read up to that place', () => {
  expect(lenient(']\x94(', int(1), 'h\0e')).toEqual([1, expect.any(PyUnread)]);
});

test('damage stays an error', () => {
  expect(() => lenient(array(dtype('f4', '<'), [2], bytes([0])))).toThrow(refusal('BAD_DATA'));
  expect(() => lenient(array(dtype('U1', '<'), [2], bytes([0])))).toThrow(refusal('BAD_DATA', /takes 8 bytes/));
  expect(() => lenient(array(dtype('U1', '<'), [1], bytes(u32(0x110000))))).toThrow(refusal('BAD_DATA'));
  expect(() => lenient(array(dtype('U0', '<'), [2 ** 30], bytes([])))).toThrow(refusal('LIMIT_EXCEEDED'));
});

test('arrays of strings and of objects are nested lists', () => {
  const data = bytes(utf32('a\0bc😀\0\0\0'));
  expect(lenient(array(dtype('U2', '<'), [4], data))).toEqual(['a', 'bc', '😀', '']);
  expect(lenient(array(dtype('U2', '<'), [2, 2], data, true)).flat()).toEqual(['a', '😀', 'bc', '']);
  expect(lenient(array(dtype('U1', '>'), [], bytes([0, 0, 0, 97])))).toBe('a');
  expect(lenient(array(dtype('S2', '|'), [2], bytes('a\0\0b')))).toEqual([assemble('a'), assemble('\0b')]);
  expect(lenient(array(dtype('O8', '|'), [1, 2], list(str('a'), int(1))))).toEqual([['a', 1]]);
});

test('an npy file of strings', () => {
  const header = "{'descr': '<U2', 'fortran_order': False, 'shape': (2,), }\n";
  const file = assemble('\x93NUMPY\x01\0', header.length, 0, header, utf32('é\0no'));
  expect([npyTextCount(file), readNpyText(file)]).toEqual([2, ['é', 'no']]);
  expect(() => decodeNpy(file)).toThrow(refusal('UNSUPPORTED', /strings/));
});

test('a safetensors dtype that we lack is listed, and its bytes are accounted for', () => {
  const file = (offsets, payload) => {
    const header = `{"a":{"dtype":"F4","shape":[4],"data_offsets":${offsets}},"b":{"dtype":"U8","shape":[],"data_offsets":[2,3]}}`;
    return assemble(u32(header.length), u32(0), header, payload);
  };
  const good = file('[0,2]', 'xyz');
  expect(parseSafetensorsHead(good, good.length)).toMatchObject({
    tensors: [{ name: 'b' }],
    skipped: [{ name: 'a', reason: expect.stringContaining('"F4"') }],
  });
  expect(() => decodeSafetensors(good)).toThrow(refusal('UNSUPPORTED', /"a".*"F4".*openTensors/));
  expect(() => decodeSafetensors(file('[0,1]', 'xyz'))).toThrow(refusal('BAD_DATA', /hole/));
  expect(() => decodeSafetensors(file('[2,0]', 'xyz'))).toThrow(refusal('BAD_DATA', /backwards/));
});

test('strings, objects and a foreign class, as numpy 2 pickled them', async () => {
  const file = await openTensors(
    new Uint8Array(readFileSync(new URL('../fixtures/pickle/strings.pkl', import.meta.url))),
  );
  expect([file.names, file.skipped.map(({ name }) => name)]).toEqual([['x'], ['args']]);
  expect(Object.fromEntries(file.extras)).toEqual({
    u: [
      ['a', ''],
      ['bé', 'c'],
    ],
    s: [assemble('ab'), assemble('c')],
    o: ['x', 1, null],
    one: 'k',
    none: '',
  });
});
