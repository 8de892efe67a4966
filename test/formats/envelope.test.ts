import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { decode as decodeMsgpack } from '@msgpack/msgpack';
import { tensor } from 'tensorwire';
import { decodeEnvelope, encodeEnvelope, pyFloat, pyTuple } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { concatBytes } from '../../src/bytes.js';
import { locateEnvelopeTensor, readEnvelope } from '../../src/formats/envelope.js';
import { LIMITS } from '../../src/limits.js';
import { decodePickle } from '../../src/pickle/index.js';
import { refusal } from '../support/errors.js';
import { assemble, call, ints, pickled, str, u32 } from '../support/pickles.js';
import { randomValue } from '../support/python-values.js';
import { seeded } from '../support/random.js';
import { manifest, tagged } from '../support/tagged.js';

const fixture = (path) => fileURLToPath(new URL(`../fixtures/${path}`, import.meta.url));
const golden = (name) => new Uint8Array(readFileSync(fixture(`golden/envelope/${name}.dat`)));
const whole = (value) => concatBytes(encodeEnvelope(value));
const withHeader = (header, ...rest) => assemble(u32(assemble(header).length), header, rest);

test.each(manifest(fixture('golden/envelope'), 'envelope'))('$path', ({ file, expected }) => {
  const decode = () => decodeEnvelope(readFileSync(file));
  if (expected.$refuse) expect(decode).toThrow(expect.objectContaining({ name: 'TensorwireError' }));
  else expect(tagged(decode())).toEqual(expected);
});

test.each([
  ['envelope/v1.dat', readEnvelope],
  ['pickle/v1.pickle', decodePickle],
])('the frozen %s opens', (path, read) => {
  expect([...read(new Uint8Array(readFileSync(fixture(`frozen/${path}`))), { exact: true })]).toStrictEqual([
    ['flags', tensor(Uint8Array.of(1, 0, 1), [3], 'bool')],
    ['ids', tensor(BigInt64Array.of(2n ** 53n + 1n, -(2n ** 63n)), [2, 1])],
    ['half', tensor(Uint16Array.of(0x3f80), [], 'bfloat16')],
    ['rest', [null, true, -(2 ** 40), 2n ** 64n, pyFloat(2), 'é', Uint8Array.of(0, 255), pyTuple([1]), new Set([7])]],
  ]);
});

test('an unknown class is refused by name', () => {
  expect(() => decodeEnvelope(golden('numpy1-bad-foreign-class'))).toThrow(
    refusal('UNSUPPORTED', /fractions.Fraction/),
  );
});

test('seeded values come back with no copy', () => {
  const random = seeded(1);
  for (let round = 0; round < 300; round++) {
    const value = randomValue(random);
    expect(tagged(decodeEnvelope(whole(value), { copy: 'never' }))).toEqual(tagged(value));
  }
});

test('the first buffer lies on a multiple of 64 and the others of 16, whatever the width of the header', () => {
  for (let length = 0; length < 300; length++) {
    const bytes = whole(['x'.repeat(length), Int8Array.of(1, 2, 3), Float64Array.of(4)]);
    const headerEnd = 4 + bytes[0];
    const [pickleBytes, ...lengths] = decodeMsgpack(bytes.subarray(4, headerEnd));
    expect([(headerEnd + pickleBytes) % 64, lengths]).toEqual([0, [16, 8]]);
  }
});

test.each([20, 2 ** 16])('%i arrays', (count) => {
  const arrays = decodeEnvelope(whole(Array.from({ length: count }, (_, index) => Int32Array.of(index))));
  expect([arrays.length, arrays.every(({ data }, index) => data[0] === index)]).toEqual([count, true]);
});

test('100 MB is copied in neither direction', () => {
  const data = new Float32Array(25_000_000);
  data[24_999_999] = 7;
  const parts = encodeEnvelope({ data });
  expect(parts.at(-1).buffer === data.buffer).toBe(true);
  const bytes = concatBytes(parts);
  const decoded = decodeEnvelope(bytes).get('data').data;
  expect([decoded.buffer === bytes.buffer, decoded.at(-1)]).toEqual([true, 7]);
});

test('the neighbours of a subarray appear nowhere', () => {
  const data = new Int8Array(64).fill(0x77).fill(1, 8, 11);
  expect(whole([data.subarray(8, 11), data.subarray(9, 10)])).not.toContain(0x77);
});

test.each([0, 1, 2, 3, 4, 5, 6, 7])('at byte offset %i of a larger buffer', (offset) => {
  const value = tensor(Float64Array.of(1, 2));
  const bytes = assemble(new Uint8Array(offset), whole(value)).subarray(offset);
  const decoded = decodeEnvelope(bytes);
  expect([decoded, decoded.data.buffer === bytes.buffer]).toEqual([value, offset === 0]);
  expect(decodeEnvelope(bytes, { copy: 'always' }).data.buffer === bytes.buffer).toBe(false);
  if (offset > 0) expect(() => decodeEnvelope(bytes, { copy: 'never' })).toThrow(refusal('COPY_REQUIRED'));
});

describe('damage', () => {
  test('every proper prefix, and bytes after the end', () => {
    const bytes = golden('numpy1-nested');
    for (let length = 0; length < bytes.length; length++) {
      expect(() => decodeEnvelope(bytes.subarray(0, length))).toThrow(refusal('TRUNCATED'));
    }
    expect(() => decodeEnvelope(assemble(bytes, 0))).toThrow(refusal('BAD_DATA', /370 bytes, but there are 371/));
  });

  test.each([
    ['a map', '\x80'],
    ['no lengths', '\x90'],
    ['too few lengths', '\x92\x04'],
    ['too many lengths', '\x91\x04\x00'],
    ['a negative length', '\x92\x05\xff'],
    ['a text', '\x91\xa0'],
    ['a length that is cut off', '\x91\xcd\x00'],
    ['nested arrays that state huge lengths', ['\x91', '\xdd\x01\x00\x00\x00'.repeat(1000)]],
  ])('a header with %s', (_, header) => {
    expect(() => decodeEnvelope(withHeader(header, pickled('N')))).toThrow(refusal('BAD_DATA', /header/));
  });

  test('lengths may have any width', () => {
    expect(decodeEnvelope(withHeader('\x91\xcf\0\0\0\0\0\0\0\x04', pickled('N')))).toBe(null);
  });

  test('the limits on the header and on buffers', () => {
    const buffers = (count) => withHeader(['\xdd', u32(count + 1).reverse(), 4, new Uint8Array(count)], pickled('N'));
    expect(() => decodeEnvelope(buffers(LIMITS.tensors))).toThrow(refusal('BAD_DATA', /takes 0 out-of-band/));
    expect(() => decodeEnvelope(buffers(LIMITS.tensors + 1))).toThrow(refusal('LIMIT_EXCEEDED', /tensors limit/));
    expect(() => decodeEnvelope(assemble(u32(LIMITS.headerBytes)))).toThrow(refusal('TRUNCATED'));
    expect(() => decodeEnvelope(assemble(u32(LIMITS.headerBytes + 1)))).toThrow(refusal('LIMIT_EXCEEDED'));
  });
});

describe('ranged reads', () => {
  const locate = (bytes) => locateEnvelopeTensor(bytes)?.stored;

  test('a head that ends before the pickle does places nothing', () => {
    const bytes = golden('numpy1-big-endian-fortran');
    const { stored, size } = locateEnvelopeTensor(bytes);
    expect(size).toBe(bytes.length);
    for (let end = 0; end < stored.byteOffset; end++) expect(locate(bytes.subarray(0, end))).toBe(undefined);
    expect(locate(bytes.subarray(0, stored.byteOffset))).toEqual(stored);
  });

  test("the head alone places numpy's arrays", () => {
    expect(locate(golden('numpy1-big-endian-fortran'))).toEqual({
      ...{ dtype: 'float32', shape: [3, 4], strides: [1, 3], bigEndian: true },
      ...{ byteOffset: 174 - 48, byteLength: 48 },
    });
    expect(locate(golden('numpy2-permuted-axes'))).toMatchObject({ shape: [3, 4, 2], strides: [4, 1, 12] });
  });

  test('and ours', () => {
    const bytes = whole(tensor(Uint16Array.of(1), [], 'bfloat16'));
    expect(locate(bytes)).toMatchObject({ dtype: 'bfloat16', shape: [], byteOffset: bytes.length - 2, byteLength: 2 });
  });

  test('any other value has no place', () => {
    expect(locate(golden('numpy1-nested'))).toBe(undefined);
    expect(locate(golden('numpy2-torch-view'))).toBe(undefined);
  });

  test('a buffer that is too short is refused', () => {
    const pickle = pickled(call('numpy.ndarray', ints(3), str('u1'), '\x97'));
    const bytes = withHeader([0x92, pickle.length, 2], pickle, 'ab');
    expect(() => locate(bytes)).toThrow(refusal('BAD_DATA', /takes 3 bytes, but its data has 2/));
  });
});
