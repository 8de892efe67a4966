import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { contiguous } from 'tensorwire';
import { centerCrop, normalize, resize } from 'tensorwire/image';
import { expect, test } from 'vitest';
import { randomCase, randomImage } from '../image/reference.js';
import { seeded } from '../support/random.js';
import { python, ROOT } from '../support/tools.js';

const IMAGENET = { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
const CLIP = { mean: [0.48145466, 0.4578275, 0.40821073], std: [0.26862954, 0.26130258, 0.27577711] };
const SQUARE = [224, 224];

const STEPS = {
  resize: (image, { size, filter }) => resize(image, size, { filter }),
  imagenet: (image, { shorter }) => normalize(centerCrop(resize(image, { shorter }), SQUARE), IMAGENET),
  clip: (image) =>
    normalize(centerCrop(resize(image, { shorter: 224 }, { filter: 'bicubic' }), SQUARE, { round: 'down' }), CLIP),
};

test("1,000 random resizes equal Pillow's bytes, and the ImageNet and CLIP pipelines equal torchvision's bits", () => {
  const random = seeded(1);
  const cases = Array.from({ length: 1000 }, (_, index) => ({ steps: 'resize', ...randomCase(random, index) }));
  for (let i = 0; i < 12; i++) {
    const image = randomImage(random, [random.int(100, 500), random.int(100, 500), i % 4 === 3 ? 4 : 3]);
    // A side of 201 is padded by the crop.
    cases.push(
      { steps: 'imagenet', image, shorter: i % 5 ? 256 : 201, ...IMAGENET },
      { steps: 'clip', image, ...CLIP },
    );
  }
  const input = JSON.stringify(
    cases.map(({ image, ...rest }) => ({
      ...rest,
      shape: image.shape,
      data: Buffer.from(image.data).toString('base64'),
    })),
  );
  const expected = JSON.parse(python(join(ROOT, 'test/interop/python/image_peer.py'), [], { input }));
  const differing = cases.filter((each, i) => {
    const { data } = contiguous(STEPS[each.steps](each.image, each));
    return createHash('sha256').update(data).digest('hex') !== expected[i];
  });
  expect([expected.length, differing.map(({ image, ...rest }) => [image.shape, rest])]).toEqual([1024, []]);
});
