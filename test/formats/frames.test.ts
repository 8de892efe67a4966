import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { permute, tensor } from 'tensorwire';
import { decodeFrames, encodeFrames } from 'tensorwire/formats';
import { expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { assemble, int, ints, list, pickled, str, tuple } from '../support/pickles.js';
import { seeded } from '../support/random.js';
import { manifest, tagged } from '../support/tagged.js';

const fixture = (path) => fileURLToPath(new URL(`../fixtures/${path}`, import.meta.url));
const decodeFiles = (folder, names) => decodeFrames(names.map((name) => readFileSync(fixture(`${folder}/${name}`))));
const metaOf = (dtype, ...shape) => pickled(tuple(str(dtype), ints(...shape)));

test.each(manifest(fixture('golden/frames'), 'frames'))('$path', ({ parts, expected }) => {
  const decode = () => decodeFiles('golden/frames', parts);
  if (expected.$refuse) expect(decode).toThrow(refusal('TRUNCATED'));
  else expect(tagged(decode())).toEqual(expected);
});

test('the frozen frames open', () => {
  const expected = tensor(BigInt64Array.of(2n ** 53n + 1n, -(2n ** 63n)), [2, 1]);
  expect(decodeFiles('frozen/frames', ['v1.meta', 'v1.data'])).toEqual(expected);
});

test('seeded tensors come back', () => {
  const random = seeded(1);
  for (let round = 0; round < 200; round++) {
    const original = random.tensor();
    expect(tagged(decodeFrames(encodeFrames(original)))).toEqual(tagged(original));
  }
});

test('100 MB is copied in neither direction', () => {
  const data = new Float32Array(25_000_002).subarray(1, -1);
  const frames = encodeFrames(tensor(data, [5000, 5000]));
  for (const view of [frames[1], decodeFrames(frames).data]) {
    expect([view.buffer === data.buffer, view.byteOffset, view.byteLength]).toEqual([true, 4, 100_000_000]);
  }
});

test('a strided tensor is flattened', () => {
  const [meta, data] = encodeFrames(permute(tensor(Int8Array.of(1, 2, 3, 4, 5, 6), [2, 3]), [1, 0]));
  expect(meta).toEqual(pickled(tuple('\x8c\x04int8', tuple('K\x03K\x02'))));
  expect(data).toEqual(Uint8Array.of(1, 4, 2, 5, 3, 6));
});

test('a data frame that is not aligned is copied, if that is allowed', () => {
  const frames = [metaOf('int16', 1), assemble(0, 1, 2).subarray(1)];
  expect(decodeFrames(frames).data).toEqual(Int16Array.of(0x201));
  expect(() => decodeFrames(frames, { copy: 'never' })).toThrow(refusal('COPY_REQUIRED'));
});

test("as in Python, lists will do for tuples and further frames don't matter", () => {
  const frames = [pickled(list(str('uint8'), list(int(1)))).buffer, Uint8Array.of(9).buffer, assemble('more')];
  expect(decodeFrames(frames)).toEqual(tensor(Uint8Array.of(9)));
});

test.each([[[1, 2]], ['text'], [null], [{ a: new Int8Array(1) }]])('%j is not a tensor', (value) => {
  expect(() => encodeFrames(value)).toThrow(refusal('INVALID_ARGUMENT', /expected a typed array or/));
});

const none = new Uint8Array(0);
test.each([
  ['INVALID_ARGUMENT', /two frames.*a single buffer/, metaOf('uint8', 0)],
  ['INVALID_ARGUMENT', /two frames.*a single buffer/, new ArrayBuffer(2)],
  ['INVALID_ARGUMENT', /two frames.*got 1/, [metaOf('uint8', 0)]],
  ['INVALID_ARGUMENT', /two frames.*got undefined/, undefined],
  ['INVALID_ARGUMENT', /frame 1 must be a Uint8Array/, [metaOf('uint8', 1), 'a']],
  ['TRUNCATED', /float32\[2, 3] takes 24 bytes, but frame 1 has 0/, [metaOf('float32', 2, 3), none]],
  ['BAD_DATA', /takes 1 bytes, but frame 1 has 2/, [metaOf('uint8'), assemble('ab')]],
  ['BAD_DATA', /got -1/, [metaOf('uint8', -1), none]],
  ['BAD_DATA', /must have 2 items; got 1/, [pickled(tuple('N')), none]],
  ['BAD_DATA', /a tuple or a list; got None/, [pickled('N'), none]],
  ['BAD_DATA', /dtype must be a name; got 1/, [pickled(tuple(int(1), ints())), none]],
  ['UNSUPPORTED', /"complex32"/, [metaOf('complex32', 0), none]],
])('%s: %s', (code, message, frames) => {
  expect(() => decodeFrames(frames)).toThrow(refusal(code, message));
});
