import { cast, contiguous, permute, slice, tensor, toArray } from 'tensorwire';
import { centerCrop, letterbox, normalize, resize } from 'tensorwire/image';
import { expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { randomImage, referenceResize } from './reference.js';

const mean = [0.485, 0.456, 0.406];
const std = [0.229, 0.224, 0.225];
const row = (length) =>
  tensor(
    Uint8Array.from({ length }, (_, i) => i + 1),
    [1, length],
  );

/** torchvision's arithmetic, with the channels first. */
function referenceNormalize({ shape, data }, means, stds) {
  const [height, width, channels = 1] = shape;
  const f = Math.fround;
  const values = new Float32Array(means.length * height * width).map((_, at) => {
    const channel = Math.floor(at / (height * width));
    return f(f(data[(at % (height * width)) * channels + channel] / 255) - f(means[channel])) / f(stds[channel]);
  });
  return tensor(values, [means.length, height, width]);
}

test.each([
  [[5, 7, 3], { mean, std }, mean, std],
  [[420, 450, 4], { mean, std }, mean, std],
  [[5, 7, 4], { mean: 0.5, std: 0.5 }, [0.5, 0.5, 0.5, 0.5], [0.5, 0.5, 0.5, 0.5]],
  [[5, 7, 2], { std: Float32Array.of(0.3) }, [0], [0.3]],
  [[33, 1], undefined, [0], [1]],
])('normalize of %j with %j', (shape, options, means, stds) => {
  const image = randomImage(seeded(1), shape);
  const expected = referenceNormalize(image, means, stds);
  expect(tagged(contiguous(normalize(image, options)))).toEqual(tagged(expected));
  const last = normalize(image, { ...options, layout: 'hwc', dtype: 'float16' });
  expect(tagged(contiguous(last))).toEqual(tagged(contiguous(cast(permute(expected, [1, 2, 0]), 'float16'))));
});

test("the whole pipeline goes into the caller's array", () => {
  const image = randomImage(seeded(2), [75, 100, 3]);
  const into = new Float32Array(3 * 32 * 32);
  contiguous(normalize(centerCrop(resize(image, { shorter: 40 }), [32, 32]), { mean, std }), { into });
  const cropped = contiguous(
    slice(referenceResize(image, [40, 53], 'bilinear'), [
      [4, 36],
      [10, 42],
    ]),
  );
  expect(into).toEqual(referenceNormalize(cropped, mean, std).data);
});

test.each([
  [5, 2, undefined, [3, 4]],
  [7, 2, undefined, [3, 4]],
  [5, 2, 'down', [2, 3]],
  [2, 5, undefined, [0, 1, 2, 0, 0]],
  [2, 5, 'down', [0, 0, 1, 2, 0]],
])('centerCrop of %i to %i, rounding %s', (from, to, round, expected) => {
  expect(toArray(centerCrop(row(from), [1, to], { round }))).toEqual([expected]);
});

test('letterbox keeps the aspect, centres the image and says where it is', () => {
  const image = randomImage(seeded(3), [27, 48, 3]);
  const box = letterbox(image, [32, 32], { filter: 'bicubic' });
  expect(box).toMatchObject({ scale: 2 / 3, top: 7, left: 0 });
  const { data, shape } = contiguous(box.image);
  const padding = new Uint8Array(7 * 32 * 3).fill(114);
  expect([shape, [...data]]).toEqual([
    [32, 32, 3],
    [...padding, ...referenceResize(image, [18, 32], 'bicubic').data, ...padding],
  ]);
  // 5 × 0.5 is rounded to the even 2.
  const tall = letterbox(tensor(new Uint8Array(40), [8, 5]), [4, 5], { fill: 9 });
  expect([tall.left, toArray(tall.image)[0]]).toEqual([1, [9, 0, 0, 9, 9]]);
});

test.each([
  [() => normalize(row(3), { mean, std }), /mean must be one number, or 1: one for each channel; got 3/],
  [() => normalize(tensor(new Uint8Array(4), [1, 1, 4]), { mean, std: [1, 1, 1, 1] }), /std must be one number, or 3/],
  [() => normalize(row(3), { std: 0 }), /std must be finite and not 0/],
  [() => normalize(row(3), { mean: '0.5' }), /mean must be finite; got "0.5"/],
  [() => normalize(row(3), { dtype: 'int8' }), /dtype must be one of float32/],
  [() => normalize(row(3), { layout: 'nchw' }), /chw, hwc/],
  [() => normalize(normalize(row(3))), /got float32/],
  [() => centerCrop(row(3), 224), /centerCrop takes a size of \[height, width\]; got 224/],
  [() => letterbox(row(3), [4, 4], { fill: 256 }), /fill must be a value of uint8/],
])('bad input %# is refused', (call, message) => {
  expect(call).toThrow(refusal('INVALID_ARGUMENT', message));
});

test("a bare number, such as Pillow's for a filter, is refused in place of the options", () => {
  const image = tensor(new Uint8Array(12), [2, 2, 3]);
  for (const verb of [resize, centerCrop, letterbox]) {
    expect(() => verb(image, [4, 4], 3)).toThrow(refusal('INVALID_ARGUMENT', /takes its options as \{ .* got 3/));
  }
});
