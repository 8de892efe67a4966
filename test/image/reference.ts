// Pillow's resize as plain loops, and the random cases that the unit, interop and runtime suites share.

const sinc = (x) => (x === 0 ? 1 : Math.sin(x * Math.PI) / (x * Math.PI));
const FILTERS = {
  bilinear: [1, (d) => 1 - d],
  bicubic: [2, (d) => (d < 1 ? (1.5 * d - 2.5) * d * d + 1 : (((d - 5) * d + 8) * d - 4) * -0.5)],
  lanczos: [3, (d) => sinc(d) * sinc(d / 3)],
};

/** For each result, a list of [source pixel, coefficient]. */
function tapsOf(from, to, filter) {
  const scale = from / to;
  let position = -scale * 0.5;
  return Array.from({ length: to }, (_, i) => {
    position += scale;
    if (filter === 'nearest') return [[Math.trunc(position), 2 ** 22]];
    const [radius, weigh] = FILTERS[filter];
    const stretch = Math.max(scale, 1);
    const centre = (i + 0.5) * scale;
    const taps = [];
    const end = Math.min(from, Math.trunc(centre + radius * stretch + 0.5));
    for (let x = Math.max(0, Math.trunc(centre - radius * stretch + 0.5)); x < end; x++) {
      const d = Math.abs((x - centre + 0.5) * (1 / stretch));
      taps.push([x, d < radius ? weigh(d) : 0]);
    }
    const sum = taps.reduce((total, [, weight]) => total + weight, 0);
    return taps.map(([x, weight]) => [x, Math.trunc((weight / sum) * 2 ** 22 + (weight < 0 ? -0.5 : 0.5))]);
  });
}

function resampleAxis({ shape, data }, axis, length, filter) {
  const taps = tapsOf(shape[axis], length, filter);
  const inner = shape.slice(axis + 1).reduce((count, side) => count * side, 1);
  const result = new Uint8ClampedArray((data.length / shape[axis]) * length);
  for (let at = 0; at < result.length; at++) {
    const line = Math.floor(at / inner);
    const first = Math.floor(line / length) * shape[axis] * inner + (at % inner);
    let sum = 2 ** 21;
    for (const [x, coefficient] of taps[line % length]) sum += data[first + x * inner] * coefficient;
    result[at] = sum >> 22;
  }
  return { dtype: 'uint8', shape: shape.with(axis, length), data: new Uint8Array(result.buffer) };
}

function mapColours(image, change) {
  const { shape, data } = image;
  const alphaAt = (at) => at | (shape[2] - 1);
  return { ...image, data: data.map((byte, at) => (at === alphaAt(at) ? byte : change(byte, data[alphaAt(at)]))) };
}

export function referenceResize(image, size, filter) {
  const [height, width, channels = 1] = image.shape;
  const hasAlpha = channels % 2 === 0 && filter !== 'nearest' && (height !== size[0] || width !== size[1]);
  let result = hasAlpha ? mapColours(image, (colour, alpha) => Math.round((colour * alpha) / 255)) : image;
  for (const axis of height > width * 100 && size[0] < height ? [0, 1] : [1, 0]) {
    result = resampleAxis(result, axis, size[axis], filter);
  }
  return hasAlpha
    ? mapColours(result, (c, alpha) => (alpha ? Math.min(255, Math.trunc((255 * c) / alpha)) : c))
    : result;
}

/** Noise, or black and white, which drives the filters past both ends. Alpha is often all or nothing. */
export function randomImage(random, shape) {
  const image = random.tensor('uint8', shape);
  const kind = random.int(0, 3);
  const isAlpha = (at) => shape[2] % 2 === 0 && at % shape[2] === shape[2] - 1;
  if (kind === 0) image.data = image.data.map((byte) => (byte & 1) * 255);
  if (kind === 1) image.data = image.data.map((byte, at) => (isAlpha(at) && byte > 9 ? 255 : byte));
  return image;
}

/** Mostly small, with some that keep a side, some that are very tall, and some of several bands. */
export function randomCase(random, index, largest = 500) {
  const side = () => random.int(1, random.pick([4, 40, 40, 90, index % 10 === 0 ? largest : 90]));
  const from = index % 23 === 0 ? [random.int(90, 700), random.int(1, 4)] : [side(), side()];
  const size = from.map((length) => (random.int(0, 9) === 0 ? length : side()));
  const image = randomImage(random, [...from, ...random.pick([[], [1], [2], [3], [3], [4]])]);
  return { image, size, filter: ['nearest', 'bilinear', 'bicubic', 'lanczos'][index % 4] };
}
