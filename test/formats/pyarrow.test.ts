import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { encode, permute, tensor } from 'tensorwire';
import { decodePyarrow, encodeEnvelope, encodePyarrow, pyFloat, pyTuple } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { concatBytes } from '../../src/bytes.js';
import { pyarrowParts, readPyarrow } from '../../src/formats/pyarrow/index.js';
import { looksLikePyarrow } from '../../src/formats/signatures.js';
import { LIMITS } from '../../src/limits.js';
import { encodePickle } from '../../src/pickle/index.js';
import { arrowFixture, refusalsAmongMutants } from '../support/arrow.js';
import { refusal } from '../support/errors.js';
import { fromBase64, randomValue } from '../support/python-values.js';
import { seeded } from '../support/random.js';
import { manifest, tagged } from '../support/tagged.js';
import { ROOT } from '../support/tools.js';

const GOLDEN = manifest(join(ROOT, 'test/fixtures/golden/pyarrow-serialize'), 'pyarrow-serialize');
const REFUSED = {
  '11.0.0-bad-pickled-type.bin': refusal('UNSUPPORTED', /"type"/),
  '11.0.0-bad-truncated.bin': refusal('TRUNCATED'),
  '11.0.0-datetime.bin': refusal('UNSUPPORTED', /datetime/),
};
const roundTrip = (value) => decodePyarrow(encodePyarrow(value));
const nest = (depth, wrap) => (depth === 0 ? 1 : wrap(nest(depth - 1, wrap)));

function replaced(bytes, from, to) {
  const at = Buffer.from(bytes).lastIndexOf(Buffer.from(from));
  expect(at).toBeGreaterThan(0);
  const changed = bytes.slice();
  changed.set(Buffer.from(to), at);
  return changed;
}

/** A blob in which a dict stands for another type, which the encoder does not let a caller write. */
const custom = (name, data) => replaced(encodePyarrow({ data, _pytypeX: name }), '_pytypeX', '_pytype_');
const words = (...values) => Int32Array.from(values).buffer;

describe('what pyarrow wrote', () => {
  test.each(GOLDEN)('$path', ({ path, file, expected }) => {
    const bytes = readFileSync(file);
    expect(looksLikePyarrow(bytes)).toBe(true);
    if (REFUSED[path]) expect(() => decodePyarrow(bytes)).toThrow(REFUSED[path]);
    else expect(tagged(decodePyarrow(bytes))).toEqual(expected);
  });

  test.each(arrowFixture('blob-samples'))('rarer types %#', ({ data, value }) => {
    expect(tagged(decodePyarrow(fromBase64(data)))).toEqual(value);
  });
});

test('the frozen blob opens', () => {
  const value = readPyarrow(readFileSync(join(ROOT, 'test/fixtures/frozen/pyarrow/record.bin')), { exact: true });
  expect([...value]).toStrictEqual([
    ['img', Uint8Array.of(1, 2, 3)],
    ['name', 'é'],
    ['ids', [1, 18446744073709551616n, null, true]],
    ['at', pyTuple([pyFloat(2)])],
    ['tags', new Set(['a'])],
    ['x', { dtype: 'int16', shape: [2, 2], data: Int16Array.of(1, -2, 3, 4) }],
    ['mask', { dtype: 'bool', shape: [2], data: Uint8Array.of(1, 0) }],
  ]);
});

test('seeded values come back, through more schemas than are remembered', () => {
  const random = seeded(1);
  const values = Array.from({ length: 200 }, () => randomValue(random, ['bool', 'int8', 'float16', 'uint64']));
  const twice = values.flatMap((value) => [value, value]);
  expect(twice.map(roundTrip).map(tagged)).toEqual(twice.map(tagged));
});

test('edges of int64, names, empty and strided tensors are exact', () => {
  const names = new Map(['z', '10', '2', '__proto__', '', '\ufeff'].map((name, place) => [name, place]));
  const ints = [2n ** 53n + 1n, -(2n ** 63n), 2n ** 63n, -(2 ** 53 - 1), -(2 ** 40)];
  const empty = tensor(new Float32Array(0), [0, 4], 'complex64');
  const turned = permute(tensor(Int8Array.of(9, 1, 2, 3, 4, 9).subarray(1, 5), [2, 2]), [1, 0]);
  const expected = [names, ints, empty, tensor(Int8Array.of(1, 3, 2, 4), [2, 2])];
  expect(tagged(roundTrip([names, ints, empty, turned]))).toEqual(tagged(expected));
});

test('large bytes and tensors are written and read as views, and misaligned ones are copied', () => {
  const [image, x] = [new Uint8Array(5000).fill(7), tensor(new Float64Array(1000).fill(0.5))];
  const sources = pyarrowParts({ image, x }).map(({ buffer }) => buffer);
  expect([sources.includes(image.buffer), sources.includes(x.data.buffer)]).toEqual([true, true]);
  for (let offset = 0; offset < 8; offset++) {
    const bytes = concatBytes([new Uint8Array(offset), encodePyarrow([image, x])]).subarray(offset);
    const value = decodePyarrow(bytes);
    expect(tagged(value)).toEqual(tagged([image, x]));
    expect([value[0].buffer === bytes.buffer, value[1].data.buffer === bytes.buffer]).toEqual([true, offset === 0]);
  }
});

test("copy: 'always' gives no view, and 'never' no copy", () => {
  const value = [Uint8Array.of(1), tensor(Float32Array.of(1, 2), [1], 'complex64'), tensor(new Int32Array(0))];
  const bytes = encodePyarrow(value);
  const shifted = (blob) => concatBytes([new Uint8Array(1), blob]).subarray(1);
  expect(decodePyarrow(bytes, { copy: 'never' })).toEqual(value);
  for (const blob of [bytes, encodePyarrow(Int16Array.of(1))]) {
    expect(() => decodePyarrow(shifted(blob), { copy: 'never' })).toThrow(refusal('COPY_REQUIRED', /\[1]/));
  }
  const copied = decodePyarrow(bytes, { copy: 'always' });
  bytes.fill(0);
  expect(copied).toEqual(value);
});

test('keys that differ from those of the blob before are read afresh', () => {
  const keys = ['ab', 'ac', 'a', 'Ã©', 'é', '', 'x'.repeat(65), 'ab'];
  expect(keys.map((key) => [...roundTrip({ [key]: 1 }).keys()][0])).toEqual(keys);
});

test('a remembered schema does not depend on the bytes that it came from', () => {
  const value = [new Set([true]), [[0.5]]];
  const first = encodePyarrow(value);
  decodePyarrow(first);
  first.fill(0);
  expect(roundTrip(value)).toEqual(value);
});

test('other encodings do not look like a blob', () => {
  const text = 'x'.repeat(100);
  const others = [encodePickle(text), encode({}).bytes, concatBytes(encodeEnvelope(text)), new Uint8Array(99)];
  expect([...others, new Uint8Array(3)].map(looksLikePyarrow)).toEqual(Array(5).fill(false));
});

test('the first bytes of a blob are enough to know it', () => {
  const blob = encodePyarrow(Array.from({ length: 100 }, () => new Int8Array(1)));
  expect(looksLikePyarrow(blob.subarray(0, 32))).toBe(true);
});

describe('writing refuses', () => {
  test.each([
    [tensor(new Uint16Array(1), [1], 'bfloat16'), /bfloat16/],
    [tensor(new Float32Array(2), [], 'complex64'), /0-d complex64/],
    [new Set([new Set()]), /a set as a dict key/],
    [new Map([[[tensor(new Int8Array(1), [])], 1]]), /a tensor as a dict key/],
    [{ _pytype_: 'int' }, /reserves/],
  ])('what pyarrow could not load %#', (value, message) => {
    expect(() => encodePyarrow(value)).toThrow(refusal('UNSUPPORTED', message));
  });

  test('a lone surrogate and a cycle', () => {
    const cycle = [];
    cycle.push(cycle);
    expect(() => encodePyarrow('\ud800')).toThrow(refusal('INVALID_ARGUMENT', /surrogate/));
    expect(() => encodePyarrow(cycle)).toThrow(refusal('LIMIT_EXCEEDED', /arrowDepth/));
  });
});

describe('limits', () => {
  test.each([
    [31, (item) => [item]],
    [20, (item) => new Map([[0, item]])],
  ])('%i containers may be nested', (depth, wrap) => {
    expect(roundTrip(nest(depth, wrap))).toEqual(nest(depth, wrap));
    expect(() => encodePyarrow(nest(depth + 1, wrap))).toThrow(refusal('LIMIT_EXCEEDED', /arrowDepth/));
  });

  test('the digits of an int', () => {
    const past = 10n ** BigInt(LIMITS.intDigits);
    expect(roundTrip(1n - past)).toBe(1n - past);
    expect(() => encodePyarrow(past)).toThrow(refusal('LIMIT_EXCEEDED', /intDigits/));
    expect(() => decodePyarrow(custom('int', String(past)))).toThrow(refusal('LIMIT_EXCEEDED', /intDigits/));
  });
});

describe('reading', () => {
  test('a torch tensor is its array', () => {
    expect(decodePyarrow(custom('torch.Tensor', Int8Array.of(3)))).toEqual(tensor(Int8Array.of(3)));
  });

  test.each([
    ['pd.DataFrame', 1, refusal('UNSUPPORTED', /"pd.DataFrame"/)],
    ['np.array', [[], [['a', '<f4']]], refusal('UNSUPPORTED', /structured/)],
    ['np.array', [[], '|O'], refusal('UNSUPPORTED')],
    ['np.array', [Int8Array.of(1), '|b1'], refusal('BAD_DATA', /wrong data/)],
    ['np.array', [tensor(new Uint8Array(3)), '<c8'], refusal('BAD_DATA', /whole length/)],
    ['np.array', null, refusal('BAD_DATA', /wrong data/)],
    ['int', '0x10', refusal('BAD_DATA', /wrong data/)],
    ['torch.Tensor', 1, refusal('BAD_DATA', /wrong data/)],
    ['collections.OrderedDict', [[1], []], refusal('BAD_DATA', /wrong data/)],
    [7, 1, refusal('BAD_DATA', /not a string/)],
  ])('refuses the type %s with unfit data %#', (name, data, error) => {
    expect(() => decodePyarrow(custom(name, data))).toThrow(error);
  });

  test('refuses a value that is used twice, which could make a small blob a vast tree', () => {
    const lists = replaced(encodePyarrow(Array(5).fill([])), words(0, 1, 2, 3, 4), words(0, 1, 2, 3, 3));
    const arrays = replaced(encodePyarrow(Array(5).fill(new Int8Array(1))), words(0, 1, 2, 3, 4), words(0, 1, 2, 3, 3));
    for (const bytes of [lists, arrays]) expect(() => decodePyarrow(bytes)).toThrow(refusal('BAD_DATA', /used/));
  });

  test('refuses a list that damage has cut short', () => {
    const bytes = replaced(encodePyarrow(Array(77).fill(true)), words(0, 77), words(0, 76));
    expect(() => decodePyarrow(bytes)).toThrow(refusal('BAD_DATA', /1 values that nothing uses/));
  });

  test('refuses sparse tensors and strides of no known order', () => {
    const blob = encodePyarrow(tensor(new Int16Array(6), [2, 3]));
    expect(() => decodePyarrow(blob.with(4, 1))).toThrow(refusal('UNSUPPORTED', /sparse/));
    const skewed = replaced(blob, words(6, 0, 2, 0), words(0, 0, 2, 0));
    expect(() => decodePyarrow(skewed)).toThrow(refusal('BAD_DATA', /strides/));
  });

  test('refuses every proper prefix', () => {
    const bytes = encodePyarrow({ a: [1, 'b'], x: new Float64Array(8) });
    for (let length = 0; length < bytes.length; length++) {
      expect(() => decodePyarrow(bytes.subarray(0, length))).toThrow(refusal('TRUNCATED'));
    }
  });

  test('a damaged blob gives a value or our error', () => {
    const random = seeded(2);
    for (const { file } of GOLDEN) {
      expect(refusalsAmongMutants(random, readFileSync(file), 400, decodePyarrow)).toBeGreaterThan(100);
    }
  });
});
