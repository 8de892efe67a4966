// Photos to a model's input, from the JS heap into a message. Every peer runs on one thread.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import sharp from 'sharp';
import { contiguous, encode, tensor } from 'tensorwire';
import { centerCrop, normalize, resize } from 'tensorwire/image';
import { startPython } from '../kernel-peers.mjs';
import { lowerQuartile, race, speedup } from '../measure.mjs';

const IMAGENET = { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
const SHARP_KERNELS = { bilinear: 'linear', bicubic: 'cubic' };

const resizing = (size, filter) => ({ job: { size, filter }, recipe: (photo) => resize(photo, size, { filter }) });

const ROWS = {
  'resize 1920 × 1080 to 224 × 224, bicubic': {
    shape: [1080, 1920, 3],
    ...resizing([224, 224], 'bicubic'),
    peers: { Pillow: 2.5, sharp: 1.7, 'torch uint8': undefined },
  },
  'resize 500 × 375 to 341 × 256, bilinear': {
    shape: [375, 500, 3],
    ...resizing([256, 341], 'bilinear'),
    peers: { Pillow: 3, sharp: 3.5, 'torch uint8': undefined },
  },
  'resize 500 × 375, crop to 224 and normalise': {
    shape: [375, 500, 3],
    job: IMAGENET,
    recipe: (photo) => normalize(centerCrop(resize(photo, { shorter: 256 }), [224, 224]), IMAGENET),
    peers: { torchvision: 3.5 },
  },
};

async function measure(name, { shape, job, recipe, peers }, python) {
  const [height, width, channels] = shape;
  const photos = [0, 1].map(() => tensor(randomBytes(height * width * channels), shape));
  let turn = 0;
  const nextPhoto = () => photos[turn++ % photos.length];
  const contenders = { tensorwire: () => encode({ image: recipe(nextPhoto()) }).release() };
  if ('sharp' in peers) {
    contenders.sharp = () =>
      sharp(nextPhoto().data, { raw: { width, height, channels } })
        .resize(job.size[1], job.size[0], { fit: 'fill', kernel: SHARP_KERNELS[job.filter] })
        .raw()
        .toBuffer();
  }
  const digest = createHash('sha256')
    .update(contiguous(recipe(photos[0])).data)
    .digest('hex');
  const selfTimed = {};
  for (const library of python ? Object.keys(peers).filter((peer) => peer !== 'sharp') : []) {
    const theirs = await python.prepare(library, photos[0], job);
    if (library !== 'torch uint8') assert.equal(theirs, digest, library);
    selfTimed[library] = [];
    contenders[library] = async () => selfTimed[library].push(await python.time(library));
  }
  const micros = await race(contenders, { rounds: 11, sampleMs: 15 });
  for (const [library, samples] of Object.entries(selfTimed)) micros[library] = lowerQuartile(samples);
  const ratios = Object.entries(peers)
    .filter(([peer]) => peer in micros)
    .map(([peer, target]) => speedup(peer, micros[peer], micros.tensorwire, target));
  return { name, micros, ratios, note: python ? undefined : 'run .ci/install-tools to compare with Pillow' };
}

export default async function* image({ wanted }) {
  const rows = Object.entries(ROWS).filter(([name]) => wanted(name));
  if (rows.length === 0) return;
  sharp.concurrency(1);
  sharp.cache(false);
  const python = startPython('image_peer.py');
  for (const [name, row] of rows) yield await measure(name, row, python);
  python?.close();
}
