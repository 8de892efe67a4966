import { tensor } from 'tensorwire';
import { decodeNpy, encodeNpy } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { npyHeadLength } from '../../src/formats/npy.js';
import { refusal } from '../support/errors.js';

function prefix(length, version = [2, 0]) {
  const field = new Uint8Array(Uint32Array.of(length).buffer);
  return Uint8Array.of(0x93, ...Buffer.from('NUMPY'), ...version, ...field);
}

function file(dict, payload = []) {
  const text = Buffer.from(dict.padEnd(Math.ceil((dict.length + 12) / 16) * 16 - 12));
  return new Uint8Array(Buffer.concat([prefix(text.length), text, Uint8Array.from(payload)]));
}

const dict = (descr, shape, fortran = 'False') =>
  `{'descr': '${descr}', 'fortran_order': ${fortran}, 'shape': ${shape}, }`;

test('writes the header that numpy documents', () => {
  const bytes = Buffer.from(encodeNpy(Int16Array.of(1, 2)));
  expect(bytes.toString('latin1')).toBe(`\x93NUMPY\x01\0v\0${dict('<i2', '(2,)').padEnd(117)}\n\x01\0\x02\0`);
});

test.each([
  `{"shape":(1,2),"fortran_order":False,"descr":"|u1"}`,
  `{u'descr': u'u1', u'fortran_order': False, u'shape': (1L, 2L,), }\n`,
  dict('>u1', '(1, 2)', 'True'),
])('reads the spelling %s as a view', (text) => {
  expect(decodeNpy(file(text, [7, 8]), { copy: 'never' })).toEqual(tensor(Uint8Array.of(7, 8), [1, 2]));
});

test('turns Fortran order and big-endian numbers round, in a copy', () => {
  const fortran = file(dict('|i1', '(2, 3)', 'True'), [1, 4, 2, 5, 3, 6]);
  expect(decodeNpy(fortran)).toEqual(tensor(Int8Array.of(1, 2, 3, 4, 5, 6), [2, 3]));
  expect(() => decodeNpy(fortran, { copy: 'never' })).toThrow(refusal('COPY_REQUIRED', /C order/));
  const big = file(dict('>i2', '()'), [1, 2]);
  expect(decodeNpy(big).data[0]).toBe(0x102);
  expect(() => decodeNpy(big, { copy: 'never' })).toThrow(refusal('COPY_REQUIRED', /big-endian/));
});

test.each([
  ['another magic', Buffer.from('not an npy file'), 'BAD_DATA', /not an npy/],
  ['a later version', prefix(0, [4, 0]), 'UNSUPPORTED', /4\.0/],
  ['bytes after the array', file(dict('|u1', '(1,)'), [1, 2]), 'BAD_DATA', /takes 1 bytes, but 2/],
  ['a huge shape', file(dict('<f8', '(1000000000000,)')), 'TRUNCATED', /takes 8000000000000/],
  ['a number for a shape', file(dict('|u1', '(1)'), [1]), 'BAD_DATA', /must be a dict/],
  ['a gap in the shape', file(dict('|u1', '(1,,1)'), [1]), 'BAD_DATA', /must be a dict/],
  ['a negative length', file(dict('|u1', '(-1,)')), 'BAD_DATA', /must be a dict/],
  ['a key twice', file(`{'descr': '|u1', 'descr': '|i1', 'shape': ()}`, [1]), 'BAD_DATA', /must be a dict/],
  ['a fourth key', file(dict('|u1', "(), 'x': True"), [1]), 'BAD_DATA', /must be a dict/],
  ['objects', file(dict('|O', '()')), 'UNSUPPORTED', /Python objects/],
  ['long doubles', file(dict('<f16', '()')), 'UNSUPPORTED', /"<f16" is not/],
])('refuses %s', (_, bytes, code, message) => {
  expect(() => decodeNpy(bytes)).toThrow(refusal(code, message));
});

test('holds its limits', () => {
  expect(npyHeadLength(prefix(100_000_000))).toBe(100_000_012);
  expect(() => npyHeadLength(prefix(100_000_001))).toThrow(refusal('LIMIT_EXCEEDED', /headerBytes/));
  expect(decodeNpy(encodeNpy(tensor(new Uint8Array(1), Array(64).fill(1)))).shape).toHaveLength(64);
  expect(() => decodeNpy(file(dict('|u1', `(${'1,'.repeat(65)})`), [0]))).toThrow(refusal('LIMIT_EXCEEDED', /rank/));
});

test('takes linear time over a header of white space', () => {
  const gap = ' '.repeat(1_000_000);
  for (const text of [`{${gap}x`, `{'descr'${gap}x`, `{'shape':(${gap}x`, `{'shape':(${'1,'.repeat(1e6)}x`]) {
    expect(() => decodeNpy(file(text))).toThrow(refusal('BAD_DATA'));
  }
});
