import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tensor } from 'tensorwire';
import { decodeEnvelope, decodeFrames, encodeEnvelope, encodeFrames, pyFloat, pyTuple } from 'tensorwire/formats';
import { describe, expect, test } from 'vitest';
import { concatBytes } from '../../src/bytes.js';
import { readRayRow, writeRayRow } from '../../src/formats/ray-table.js';
import { decodePickle, encodePickle } from '../../src/pickle/index.js';
import { refusal } from '../support/errors.js';
import { fromBase64, NUMPY_DTYPES, randomValue, toBase64 } from '../support/python-values.js';
import { DTYPES, seeded } from '../support/random.js';
import { parseTagged, tagged } from '../support/tagged.js';
import { tempFolder } from '../support/temp.js';
import { python, ROOT } from '../support/tools.js';

const PEER = join(ROOT, 'test/interop/python/pickle_peer.py');
const peer = (args, { legacy = false, input = [] } = {}) =>
  parseTagged(
    python(PEER, args, { legacy, input: args[0] === 'samples' || args[1] ? undefined : JSON.stringify(input) }),
  );
const envelopeFile = (folder, index) => join(folder, String(index), '0,0.dat');

describe.each([
  { numpy: 1, legacy: true, dtypes: NUMPY_DTYPES },
  { numpy: 2, legacy: false, dtypes: Object.keys(DTYPES) },
])('numpy $numpy', ({ numpy, legacy, dtypes }) => {
  const random = seeded(numpy);
  const values = [
    ...dtypes.flatMap((dtype) => [[2, 3], [], [0, 2]].map((shape) => random.tensor(dtype, shape))),
    ...Array.from({ length: 150 }, () => randomValue(random, dtypes)),
  ];

  test("MaxFrame's handler reads our envelopes, and we read what it writes back", () => {
    const folder = tempFolder();
    values.forEach((value, index) => {
      mkdirSync(join(folder, String(index)));
      writeFileSync(envelopeFile(folder, index), concatBytes(encodeEnvelope(value)));
    });
    expect(peer(['envelopes', folder], { legacy })).toEqual(values.map(tagged));
    const back = values.map((_, index) => decodeEnvelope(readFileSync(envelopeFile(folder, index))));
    expect(back.map(tagged)).toEqual(values.map(tagged));
  });

  test('we read its arrays in any layout and byte order', () => {
    const folder = tempFolder();
    const expected = peer(['layouts', folder], { legacy });
    expect(expected).toHaveLength(200);
    expect(expected.map((_, i) => tagged(decodeEnvelope(readFileSync(envelopeFile(folder, i)))))).toEqual(expected);
  });

  test('pickle.loads reads our pickles, and we read them back under each protocol', () => {
    const results = peer(['pickles'], { legacy, input: values.map((value) => toBase64(encodePickle(value))) });
    expect(results.map(({ value }) => value)).toEqual(values.map(tagged));
    expect(results.map(({ back }) => tagged(decodePickle(fromBase64(back))))).toEqual(values.map(tagged));
  });

  test("values have Python's types, which a rewrite keeps", () => {
    const keys = new Map([
      [[1, [2]], 0],
      [new Set([3]), 1],
      [tensor(BigInt64Array.of(4n), []), 2],
    ]);
    const typed = { whole: 2, float: pyFloat(2), tuple: pyTuple([1]), list: [1], big: 2n ** 64n, wide: 1e21, keys };
    const input = [toBase64(encodePickle(typed))];
    const [first] = peer(['pickles'], { legacy, input });
    expect(first.repr).toBe(
      "{'whole': 2, 'float': 2.0, 'tuple': (1,), 'list': [1], 'big': 18446744073709551616, 'wide': 1e+21, " +
        `'keys': {(1, (2,)): 0, frozenset({3}): 1, ${legacy ? '4' : 'np.int64(4)'}: 2}}`,
    );
    expect(toBase64(encodePickle(decodePickle(fromBase64(first.back), { exact: true })))).toBe(input[0]);
  });

  test('every sample pickle gives its value, or is refused by name', () => {
    const samples = peer(['samples'], { legacy });
    expect(samples.length).toBeGreaterThan(40);
    for (const sample of samples) {
      const decode = () => decodePickle(fromBase64(sample.pickle));
      if (sample.refusal) expect(decode, sample.name).toThrow(refusal('UNSUPPORTED', new RegExp(sample.refusal)));
      else expect(tagged(decode()), sample.name).toEqual(sample.value);
    }
  });
});

test('the frames program reads our frames, and we read what it writes back', () => {
  const random = seeded(3);
  const tensors = [
    ...Object.keys(DTYPES).flatMap((dtype) => [[3, 300], [], [2, 0]].map((shape) => random.tensor(dtype, shape))),
    ...Array.from({ length: 50 }, () => random.tensor()),
  ];
  const results = peer(['frames'], { input: tensors.map((each) => encodeFrames(each).map(toBase64)) });
  expect(results.map(({ value }) => value)).toEqual(tensors.map(tagged));
  expect(results.map(({ back }) => tagged(decodeFrames(back.map(fromBase64))))).toEqual(tensors.map(tagged));
});

test('the Ray table program reads our rows, and we read what it writes back', () => {
  const random = seeded(4);
  // That program cannot read an empty tensor, and can crash on a complex128 one that is not aligned.
  const filled = (dtype) =>
    random.tensor(
      dtype,
      random.shape(3, 3).map((length) => length + 1),
    );
  const narrow = Object.keys(DTYPES).filter((dtype) => dtype !== 'complex128');
  const list = () => Array.from({ length: random.int(0, 3) }, () => filled(random.pick(narrow)));
  const batches = [
    new Map(),
    new Map([['none', []]]),
    new Map(['complex128', ...narrow].map((dtype) => [dtype, [filled(dtype)]])),
    ...Array.from({ length: 30 }, () => new Map(['z', '10', '2', '__proto__', '', 'é'].map((name) => [name, list()]))),
  ];
  const rows = batches.map(writeRayRow).map(({ metadata, buffer }) => [metadata, buffer].map(toBase64));
  const results = peer(['rows'], { input: rows });
  expect(results.map(({ value }) => value)).toEqual(batches.map(tagged));
  expect(results.map(({ back }) => tagged(readRayRow(...back.map(fromBase64))))).toEqual(batches.map(tagged));
});
