import { cast, contiguous, encode, permute, slice, stack, tensor } from 'tensorwire';
import { resize } from 'tensorwire/image';
import { expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { randomCase, randomImage, referenceResize } from './reference.js';

const blank = (...shape) => tensor(new Uint8Array(shape.reduce((count, length) => count * length)), shape);

test('random cases equal the plain loops, whole and in any slice', () => {
  const random = seeded(1);
  for (let index = 0; index < 200; index++) {
    const { image, size, filter } = randomCase(random, index, 200);
    const expected = referenceResize(image, size, filter);
    const recipe = resize(image, size, { filter });
    const cut = expected.shape.map((length) => [random.int(0, length - 1), null, random.pick([1, 1, 2, -1])]);
    const label = `${image.shape} to ${size}, ${filter}`;
    expect(tagged(contiguous(recipe)), label).toEqual(tagged(expected));
    expect(tagged(contiguous(slice(recipe, cut))), label).toEqual(tagged(contiguous(slice(expected, cut))));
  }
});

test.each([
  ['many bands', [700, 640, 3], [45, 31], 'bicubic'],
  ['many bands of the result', [9, 7, 4], [300, 350], 'lanczos'],
  ['several strips', [900, 40, 4], [2, 90], 'bilinear'],
  ['the longest side', [1, 65_535, 4], [2, 3], 'lanczos'],
  ['the longest side, to', [2, 2], [65_535, 1], 'bicubic'],
])('%s', (_, shape, size, filter) => {
  const image = randomImage(seeded(2), shape);
  expect(tagged(contiguous(resize(image, size, { filter })))).toEqual(tagged(referenceResize(image, size, filter)));
});

test('it reads views, recipes, ImageData, RawImage and the output of sharp', () => {
  const image = randomImage(seeded(3), [30, 41, 4]);
  const planes = contiguous(permute(image, [2, 0, 1]));
  const { data } = image;
  const inputs = [
    permute(planes, [1, 2, 0]),
    cast(cast(image, 'float32'), 'uint8'),
    { data: new Uint8ClampedArray(data), width: 41, height: 30 },
    { data, width: 41, height: 30, channels: 4 },
    { data: Buffer.from(data), info: { format: 'raw', width: 41, height: 30, channels: 4 } },
  ];
  const expected = referenceResize(image, [11, 50], 'bilinear');
  for (const input of inputs) expect(contiguous(resize(input, [11, 50]))).toEqual(expected);
  expect(contiguous(resize(resize(image, [11, 50]), [20, 7]))).toEqual(referenceResize(expected, [20, 7], 'bilinear'));
});

test('it composes with stack, permute and cast, straight into a message', () => {
  const random = seeded(4);
  const images = [
    [50, 20, 3],
    [7, 90, 3],
  ].map((shape) => randomImage(random, shape));
  const batchOf = (list) => cast(permute(stack(list), [0, 3, 1, 2]), 'float16', { scale: 1 / 255 });
  using batch = encode({ x: batchOf(images.map((image) => resize(image, [16, 24]))) });
  const expected = batchOf(images.map((image) => referenceResize(image, [16, 24], 'bilinear')));
  expect(tagged(batch.tensor('x'))).toEqual(tagged(contiguous(expected)));
});

// The sizes are torchvision's.
test.each([
  [[375, 500], { shorter: 256 }, [256, 341]],
  [[500, 333], { shorter: 224 }, [336, 224]],
  [[1080, 1920], { longer: 640 }, [360, 640]],
  [[427, 640], { longer: 100 }, [66, 100]],
])('%j by %j becomes %j', (shape, size, expected) => {
  expect(resize(blank(...shape), size).shape).toEqual(expected);
});

test.each([
  [blank(4, 4), [0, 4], /height must be a whole number of 1 or more; got 0/],
  [blank(4, 4), [4, 2.5], /width must be/],
  [blank(4, 4), 224, /\[height, width\], \{ shorter \} or \{ longer \}; got 224/],
  [blank(4, 4), { width: 4, height: 4 }, /got \{ "width", "height" \}/],
  [blank(4, 4), [4, 4, 3], /got 3 numbers/],
  [blank(0, 4), [4, 4], /no pixels/],
  [blank(3, 8, 8), [4, 4], /permute\(image, \[1, 2, 0\]\)/],
  [blank(2, 8, 8, 3), [4, 4], /unstack/],
  [new Uint8Array(99), [4, 4], /Decode a JPEG or PNG first/],
  [tensor(new Float32Array(4), [2, 2]), [4, 4], /uint8 image.*got float32\[2, 2\]/],
  [null, [4, 4], /got null/],
])('bad input %# is refused', (image, size, message) => {
  expect(() => resize(image, size)).toThrow(refusal('INVALID_ARGUMENT', message));
});

test('absurd sizes, unknown options and a source that is gone are refused', () => {
  expect(() => resize(blank(4, 4), [4, 65_536])).toThrow(refusal('LIMIT_EXCEEDED', /imageSide/));
  expect(() => resize(blank(1, 400), { shorter: 400 })).toThrow(refusal('LIMIT_EXCEEDED', /imageSide/));
  expect(() => resize(blank(1, 65_536), [4, 4])).toThrow(refusal('LIMIT_EXCEEDED', /imageSide/));
  expect(() => resize(blank(4, 4), [4, 4], { filter: 'cubic' })).toThrow(refusal('INVALID_ARGUMENT', /bicubic/));
  expect(() => resize(blank(4, 4), [2, 2], { kernel: 'cubic' })).toThrow(refusal('INVALID_ARGUMENT', /no option/));
  const image = blank(4, 4);
  const recipe = resize(image, [2, 2]);
  structuredClone(image.data.buffer, { transfer: [image.data.buffer] });
  expect(() => contiguous(recipe)).toThrow(refusal('INVALID_ARGUMENT', /transferred/));
});

test('recipes nested too deeply for the memory are refused, and later ones still run', () => {
  let recipe = blank(2, 60_000, 4);
  for (let i = 1; i < 20; i++) recipe = resize(recipe, [2, 60_000 + i], { filter: 'lanczos' });
  expect(() => contiguous(recipe)).toThrow(refusal('LIMIT_EXCEEDED', /contiguous/));
  expect(contiguous(resize(tensor(Uint8Array.of(10, 20), [1, 2]), [1, 1])).data).toEqual(Uint8Array.of(15));
});
