import { readFileSync } from 'node:fs';
import { runInNewContext } from 'node:vm';
import { cast, encode, permute, tensor } from 'tensorwire';
import { pyFloat, pyTuple } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import {
  decodeDTypePickle,
  decodePickle,
  encodeDTypePickle,
  encodePickle,
  pickleParts,
} from '../../src/pickle/index.js';
import { refusal } from '../support/errors.js';
import { assemble, bytes, call, dict, int, ints, list, named, pickled, str, tuple, u32 } from '../support/pickles.js';
import { fromBase64, randomValue } from '../support/python-values.js';
import { DTYPES, seeded } from '../support/random.js';
import { parseTagged, tagged } from '../support/tagged.js';

const SAMPLES = parseTagged(readFileSync(new URL('../fixtures/pickle/samples.json', import.meta.url), 'utf8'));
const sample = (name) => fromBase64(SAMPLES.find((each) => each.name === name).pickle);
const roundTrip = (value, options?) => decodePickle(encodePickle(value), options);

describe('reading', () => {
  test.each(SAMPLES)("Python's $name", ({ pickle, value, refusal: words }) => {
    const decode = () => decodePickle(fromBase64(pickle));
    if (words) expect(decode).toThrow(refusal('UNSUPPORTED', new RegExp(words)));
    else expect(tagged(decode())).toEqual(value);
  });

  test('what Python holds twice is one object', () => {
    const [row, { size }, pair] = decodePickle(sample('shared, protocol 2'));
    expect([size, pair[0] === row, pair[1] === row]).toEqual([1, true, true]);
  });

  test.each([
    ['an int as text', 'I-1099511627776\n', -(2 ** 40)],
    ['an ASCII str', 'U\x02ab', 'ab'],
    ['a binary str', ['T', u32(2), '\xff\x00'], Uint8Array.of(255, 0)],
    ['a memo that starts at 1', ['(K\x07q\x01K\x08q\x00h\x01h\x00t'], [7, 8, 7, 8]],
    ['an OrderedDict', call('collections.OrderedDict', list(list(int(1), int(2)))), new Map([[1, 2]])],
    ['a set with no argument', call('__builtin__.set'), new Set()],
  ])("Python 2's %s", (_, body, expected) => {
    expect(decodePickle(pickled(body))).toEqual(expected);
  });

  test('64-bit lengths and an empty long', () => {
    const body = tuple(['\x8d', u32(1), u32(0), 'a'], ['\x8e', u32(1), u32(0), 'b'], '\x8a\x00');
    expect(decodePickle(pickled(body))).toEqual(['a', Uint8Array.of(98), 0]);
  });

  test('exact keeps floats and tuples', () => {
    const value = [pyFloat(2), 2, pyTuple([pyFloat(0.5)]), [1]];
    expect(roundTrip(value, { exact: true })).toStrictEqual(value);
    expect(roundTrip(value)).toEqual([2, 2, [0.5], [1]]);
  });

  test('bytes and arrays are views, unless a copy is asked for', () => {
    const input = encodePickle([Uint8Array.of(1), Float64Array.of(2)]);
    const memory = (options) => decodePickle(input, options).map((item) => (item.data ?? item).buffer === input.buffer);
    expect(memory({ copy: 'never' })).toEqual([true, true]);
    expect(memory({ copy: 'always' })).toEqual([false, false]);
    expect(() => decodePickle(sample('arrays, protocol 2'), { copy: 'never' })).toThrow(
      refusal('COPY_REQUIRED', /text/),
    );
  });

  test('a bare out-of-band buffer is bytes', () => {
    expect(decodePickle(pickled('\x97\x98'), { buffers: [Uint8Array.of(5)] })).toEqual(Uint8Array.of(5));
  });

  const storage = ({ magic = '\x6c', little = '\x88', kind = 'Byte', id = 'Q', stated = 2, data = '\x01\x02' }) => {
    const description = tuple(str('storage'), named(`torch.${kind}Storage`), str('0'), str('cpu'), int(stated), 'N');
    const head = [['\x8a\x0a', magic, '\xfc\x9cF\xf9 j\xa8P\x19'], int(1001), dict(str('little_endian'), little)];
    const blob = assemble(
      [...head, [description, id], list()].map((body) => pickled(body)),
      u32(2),
      u32(0),
      data,
    );
    return call('torch.storage._load_from_bytes', bytes(blob));
  };
  const torchTensor = (...args) => call('torch._utils._rebuild_tensor_v2', ...args);
  const onStorage = (options) => torchTensor(storage(options), int(0), ints(2), ints(1));
  const fromBuffer = (...args) => call('numpy.core.numeric._frombuffer', bytes('ab'), ...args);

  const withAttributes = (type) => {
    const args = tuple(storage({}), int(0), ints(2), ints(1));
    const state = dict(str('_is_buffer'), '\x88');
    return call(
      'torch._tensor._rebuild_from_type_v2',
      named('torch._utils._rebuild_tensor_v2'),
      named(type),
      args,
      state,
    );
  };

  test('attributes on a tensor or a Parameter are left behind, but a subclass is refused by name', () => {
    const parameter = call('torch._utils._rebuild_parameter_with_state', onStorage({}), '\x88', 'N', dict());
    for (const body of [withAttributes('torch.Tensor'), parameter]) {
      expect(decodePickle(pickled(body))).toEqual(tensor(Uint8Array.of(1, 2)));
    }
    expect(() => decodePickle(pickled(withAttributes('app.Packed')))).toThrow(refusal('UNSUPPORTED', /"app.Packed"/));
  });

  test('a deque is a list, as it is in a pyarrow blob', () => {
    const deque = (...args) => call('collections.deque', ...args);
    const body = tuple(deque(), [deque(tuple(), int(5)), int(1), 'a'], deque(list(int(2))));
    expect(decodePickle(pickled(body))).toEqual([[], [1], [2]]);
  });

  test('a torch tensor with no flags set', () => {
    const body = torchTensor(storage({}), int(1), ints(2), ints(0), '\x89', 'N', dict());
    expect(decodePickle(pickled(body))).toEqual(tensor(Uint8Array.of(2, 2)));
  });

  test.each([
    ['BAD_DATA', /empty stack/, []],
    ['BAD_DATA', /empty stack/, 'N(0'],
    ['BAD_DATA', /takes 2 values from a stack of 1/, 'N\x86'],
    ['BAD_DATA', /never set/, 'Nt'],
    ['BAD_DATA', /memo entry 3/, 'h\x03'],
    ['BAD_DATA', /opcode 0x82.*offset 3/, '\x82\x01'],
    ['BAD_DATA', /items of a list to a tuple/, ')Na'],
    ['BAD_DATA', /key with no value/, '}(Nu'],
    ['BAD_DATA', /state of bytes/, [bytes(''), 'Nb']],
    ['BAD_DATA', /None in place of a tuple/, 'NNR'],
    ['BAD_DATA', /global with other than text/, 'NN\x93'],
    ['BAD_DATA', /offset 7 is not valid UTF-8/, str('\xed\xa0\x80')],
    ['BAD_DATA', /length of -1/, ['\x8b', u32(-1)]],
    ['BAD_DATA', /decimal digits; got "01"/, 'I01\n'],
    ['BAD_DATA', /1 out-of-band buffers, but 0/, '\x97'],
    ['BAD_DATA', /code 256 at index 0/, call('_codecs.encode', str('\xc4\x80'), str('latin1'))],
    ['BAD_DATA', /must be bytes; got 1000000000/, call('builtins.bytearray', int(1e9))],
    ['BAD_DATA', /must be bytes/, call('_codecs.encode', str('a'), str('rot13'))],
    ['BAD_DATA', /uint8\[3] takes 3 bytes, but its data has 2/, fromBuffer(str('u1'), ints(3), str('C'))],
    ['BAD_DATA', /uint8\[1] takes 1 bytes, but its data has 2/, fromBuffer(str('u1'), ints(1), str('C'))],
    ['BAD_DATA', /0 or more; got -2/, fromBuffer(str('u1'), ints(-2), str('C'))],
    ['BAD_DATA', /a very large int/, fromBuffer(str('u1'), tuple('\x8a\x08\0\0\0\0\0\0\0\x01'), str('C'))],
    ['BAD_DATA', /C, F or K; got nothing/, fromBuffer(str('u1'), ints(2))],
    ['BAD_DATA', /not an order of 2 axes/, fromBuffer(str('u1'), ints(1, 2), str('K'), ints(1, 1))],
    ['BAD_DATA', /a numpy.dtype; got None/, fromBuffer('N', ints(2), str('C'))],
    ['BAD_DATA', /byte order/, fromBuffer([call('numpy.dtype', str('u1')), ints(3, 0), 'b'], ints(2), str('C'))],
    ['BAD_DATA', /magic/, onStorage({ magic: '\0' })],
    ['BAD_DATA', /persistent id; got a tuple/, onStorage({ id: [] })],
    ['BAD_DATA', /the 2 that precedes its data; got 3/, onStorage({ stated: 3 })],
    ['BAD_DATA', /storage must be in the pickle/, torchTensor('NQ')],
    ['BAD_DATA', /expected 1 strides; got 0/, torchTensor(storage({}), int(0), ints(2), ints())],
    ['BAD_DATA', /takes 3 bytes of its storage, which has 2/, torchTensor(storage({}), int(1), ints(2), ints(1))],
    ['TRUNCATED', /torch storage ends early/, onStorage({ data: '\x01' })],
    ['TRUNCATED', /expected 4611686018427388000 bytes/, ['\x8e', u32(0), u32(2 ** 30)]],
    ['TRUNCATED', /ends early/, 'cos'],
    ['UNSUPPORTED', /little-endian/, onStorage({ little: '\x89' })],
    ['UNSUPPORTED', /QInt8Storage/, onStorage({ kind: 'QInt8' })],
    ['UNSUPPORTED', /"os.getcwd".*no pickled code is run/, call('os.getcwd')],
    ['UNSUPPORTED', /"app.Row"/, call('copyreg._reconstructor', named('app.Row'))],
    ['UNSUPPORTED', /"Row"/, [call('cloudpickle._make_skeleton_class', 'N', str('Row')), ')\x81']],
    ['UNSUPPORTED', /an unnamed class/, 'N)R'],
    ['UNSUPPORTED', /"a\\u001b.b"/, named('a\x1b.b')],
    ['UNSUPPORTED', /numpy.ndarray/, call('numpy.ndarray', ints(1), str('u1'), bytes('ab'), int(1))],
    ['UNSUPPORTED', /_rebuild_parameter/, call('torch._utils._rebuild_parameter', 'N')],
    ['LIMIT_EXCEEDED', /pickleGrowthBytes/, torchTensor(storage({}), int(0), ints(2 ** 20, 2 ** 20), ints(0, 0))],
  ])('%s: %s', (code, message, body) => {
    expect(() => decodePickle(pickled(body))).toThrow(refusal(code, message));
  });

  test('other protocols are refused', () => {
    expect(() => decodePickle(assemble('N.'))).toThrow(refusal('BAD_DATA', /starts with 0x80; got 0x4e/));
    expect(() => decodePickle(assemble('\x80\x06N.'))).toThrow(refusal('UNSUPPORTED', /got 6/));
  });

  test('every proper prefix is refused', () => {
    const whole = sample('dicts, protocol 2');
    for (let length = 0; length < whole.length; length++) {
      expect(() => decodePickle(whole.subarray(0, length))).toThrow(refusal('TRUNCATED'));
    }
  });

  test('a mutated pickle gives a value or our error', () => {
    const { int: between, pick } = seeded(1);
    const originals = SAMPLES.map(({ pickle }) => fromBase64(pickle));
    const outcomes = new Set();
    for (let round = 0; round < 10_000; round++) {
      const mutant = pick(originals).slice();
      mutant[between(0, mutant.length - 1)] = pick([between(0, 255), pick(mutant)]);
      try {
        decodePickle(mutant);
        outcomes.add('value');
      } catch (error) {
        outcomes.add(error.name);
      }
    }
    expect(outcomes).toEqual(new Set(['value', 'TensorwireError']));
  });
});

describe('writing', () => {
  test.each([
    [255, 'K\xff'],
    [256, 'M\x00\x01'],
    [65536, 'J\x00\x00\x01\x00'],
    [-1n, 'J\xff\xff\xff\xff'],
    [2 ** 31, '\x8a\x05\x00\x00\x00\x80\x00'],
    [-(2 ** 40), '\x8a\x06\x00\x00\x00\x00\x00\xff'],
    [2n ** 53n + 1n, '\x8a\x07\x01\x00\x00\x00\x00\x00\x20'],
    [-(2n ** 63n), '\x8a\x08\x00\x00\x00\x00\x00\x00\x00\x80'],
    [-0, 'G\x80\x00\x00\x00\x00\x00\x00\x00'],
    [2 ** 53, 'G\x43\x40\x00\x00\x00\x00\x00\x00'],
  ])('%s has the bytes that Python gives it', (value, body) => {
    expect(encodePickle(value)).toEqual(pickled(body));
  });

  test('seeded values come back, with their arrays aligned', () => {
    const random = seeded(2);
    for (let round = 0; round < 300; round++) {
      const value = randomValue(random);
      expect(tagged(roundTrip(value, { copy: 'never' }))).toEqual(tagged(value));
    }
  });

  test.each(Object.keys(DTYPES))('a bare %s dtype comes back', (dtype) => {
    expect(decodeDTypePickle(encodeDTypePickle(dtype))).toBe(dtype);
  });

  test('large bytes are parts of their own, as views', () => {
    const image = new Uint8Array(100_000);
    expect(pickleParts({ image, label: 1 }).filter((part) => part === image)).toHaveLength(1);
  });

  test('keys are made hashable', () => {
    const scalar = tensor(Int32Array.of(4), []);
    const keys = new Set([[1, [2]], new Set([3]), scalar]);
    expect(roundTrip(keys, { exact: true })).toStrictEqual(new Set([pyTuple([1, pyTuple([2])]), new Set([3]), scalar]));
  });

  class OnnxTensor {
    type = 'int16';
    dims = [1, 1];
    data = Int16Array.of(3);
  }
  const square = tensor(Int8Array.of(1, 2, 3, 4), [2, 2]);
  const notTensor = { shape: [1], data: Uint8Array.of(1) };

  test.each([
    ['a typed array', Float32Array.of(1), tensor(Float32Array.of(1))],
    ['a view', permute(square, [1, 0]), tensor(Int8Array.of(1, 3, 2, 4), [2, 2])],
    ['a recipe', cast(square, 'int16'), tensor(Int16Array.of(1, 2, 3, 4), [2, 2])],
    ["another library's tensor", new OnnxTensor(), tensor(Int16Array.of(3), [1, 1])],
    ['an object with no dtype', notTensor, new Map(Object.entries(notTensor))],
    ['an object with no prototype', Object.create(null), new Map()],
    ['a Batch', encode({ square }), new Map([['square', square]])],
    ['an ArrayBuffer', Uint8Array.of(1).buffer, Uint8Array.of(1)],
    ['a Buffer that is part of another', Buffer.of(1, 2, 3).subarray(1, 2), Uint8Array.of(2)],
    ['values of another realm', runInNewContext('({ a: Uint8Array.of(1) })'), new Map([['a', Uint8Array.of(1)]])],
  ])('%s', (_, value, expected) => {
    expect(roundTrip(value)).toEqual(expected);
  });

  test.each([
    [/^Python has no value for undefined/, undefined],
    [/^value\["a"]\[1]: .*a function/, { a: [1, () => 2] }],
    [/a Date/, new Date()],
    [/an instance of a class/, new (class {})()],
    [/lone surrogate/, '\ud800'],
    [/^value\[…]: a dict cannot be a dict key/, new Map([[{}, 1]])],
    [/a tensor cannot be a dict key/, new Set([[square]])],
    [/^value\["x"]: .*takes 3 array items/, { x: { ...square, shape: [3] } }],
  ])('refuses with %s', (message, value) => {
    expect(() => encodePickle(value)).toThrow(refusal('INVALID_ARGUMENT', message));
  });

  test('meta is not dropped in silence', () => {
    using batch = encode({ square }, { meta: 1 });
    expect(() => encodePickle(batch)).toThrow(refusal('UNSUPPORTED', /no place for meta/));
  });

  test('the markers check what they are given', () => {
    expect(() => pyFloat('1')).toThrow(refusal('INVALID_ARGUMENT', /a number/));
    expect(() => pyTuple(1)).toThrow(refusal('INVALID_ARGUMENT', /an array/));
  });
});
