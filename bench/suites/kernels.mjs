// Views, casts and the checksum. Sources lie in the JS heap. tensorwire's time is that of building the recipe,
// `encode` and `release`; every peer writes into warm memory that it already has.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { Float16Array as Halves } from '@petamoriken/float16';
import ndarray from 'ndarray';
import ops from 'ndarray-ops';
import xxhashWasm from 'xxhash-wasm';
import {
  cast,
  contiguous,
  createCodec,
  decode,
  encode,
  permute,
  slice,
  stack,
  tensor,
  unstack,
} from '../../dist/index.js';
import * as peers from '../kernel-peers.mjs';
import { cost, lowerQuartile, race, speedup } from '../measure.mjs';

const MI = 2 ** 20;
const PIXELS = 224 * 224;
const QUICK = { rounds: 7, sampleMs: 8, warmupMs: 60 };
const CODECS = {
  tensorwire: createCodec({ maxPoolBytes: 2 ** 30 }),
  'tensorwire, shared': createCodec({ maxPoolBytes: 2 ** 30, shared: true }),
};

const sha256 = (data) => createHash('sha256').update(data).digest('hex');

function filled(array, ...shape) {
  const data = new array(shape.reduce((count, length) => count * length));
  for (let i = 0; i < Math.min(data.length, 100_003); i++) {
    const value = array.name.startsWith('Float') ? Math.sin(i) : (i * 7919) % 251;
    data[i] = array === BigInt64Array ? BigInt(value) : value;
  }
  for (let done = 100_003; done < data.length; done *= 2) data.copyWithin(done, 0, done);
  return tensor(data, shape);
}

/** Contenders that encode `recipe()` in each kind of memory, and a plain copy of the result or of `copyBytes`. */
function ours(recipe, copyBytes) {
  const { data } = contiguous(recipe());
  const digest = sha256(data);
  const contenders = {};
  for (const [name, codec] of Object.entries(CODECS)) {
    const batch = codec.encode({ x: recipe() });
    assert.equal(sha256(batch.tensor('x').data), digest);
    batch.release();
    contenders[name] = () => codec.encode({ x: recipe() }).release();
  }
  const [from, to] = [1, 2].map((byte) => new Uint8Array(copyBytes ?? data.byteLength).fill(byte));
  return { contenders: { ...contenders, copy: () => to.set(from) }, digest, out: new data.constructor(data.length) };
}

function transposition(rows, columns = rows) {
  const source = filled(Float32Array, rows, columns);
  const view = ndarray(source.data, source.shape).transpose(1, 0);
  return {
    source,
    recipe: (from = source) => permute(from, [1, 0]),
    job: { axes: [1, 0] },
    js: (out) => ({
      'plain loop': () => peers.transposeLoop(source.data, out, rows, columns),
      'ndarray-ops': () => ops.assign(ndarray(out, view.shape), view),
    }),
    targets: { torch: 1.5, js: 3, copyCost: 2 },
  };
}

function imageBatch(count, isScaled) {
  const source = filled(Uint8Array, count, 224, 224, 3);
  const images = Array.from({ length: count }, (_, n) => source.data.subarray(3 * PIXELS * n, 3 * PIXELS * (n + 1)));
  const members = images.map((data) => tensor(data, [224, 224, 3]));
  const planes = (from) => stack((from ? unstack(from) : members).map((image) => permute(image, [2, 0, 1])));
  const axes = [0, 3, 1, 2];
  const scale = Math.fround(1 / 255);
  if (isScaled) {
    return {
      source,
      recipe: (from) => cast(planes(from), 'float32', { scale }),
      job: { axes, to: 'float32', scale },
      js: (out) => ({ 'plain loop': () => peers.scaledPlanesLoop(images, out, PIXELS, scale) }),
      // One copy of the result is the limit, so there is no target against torch.
      targets: { js: 4, copyCost: 1.1 },
    };
  }
  const view = ndarray(source.data, source.shape).transpose(...axes);
  const js = (out) => ({
    'plain loop': () => peers.planesLoop(images, out, PIXELS),
    'ndarray-ops': () => ops.assign(ndarray(out, view.shape), view),
  });
  return { source, recipe: planes, job: { axes }, js, targets: { torch: 3, js: 10 } };
}

function narrowing(count, to) {
  const source = filled(Float32Array, count);
  const js = (out) => {
    if (to === 'bfloat16') return { 'plain loop': () => peers.bfloat16Loop(new Int32Array(source.data.buffer), out) };
    return { '@petamoriken/float16': () => new Halves(out.buffer).set(source.data) };
  };
  const targets = to === 'bfloat16' ? { torchCost: 1.5 } : { copyCost: 2.5 };
  return { source, recipe: (from = source) => cast(from, to), job: { to }, js, targets, copyBytes: 4 * count };
}

/** Each takes a scale: 10 gives ten times the bytes. */
const WORKLOADS = {
  'transpose float32[2000,2000]': (scale) => transposition(Math.round(2000 * Math.sqrt(scale))),
  'transpose float32[1900,2100]': (scale) => transposition(1900 * scale, 2100),
  'transpose float32[1024,4096]': (scale) => transposition(1024 * scale, 4096),
  'transpose float32[2048,2048]': (scale) => transposition(2048 * Math.round(Math.sqrt(scale))),
  'uint8[32,224,224,3] to NCHW': (scale) => imageBatch(32 * scale, false),
  'uint8[32,224,224,3] to scaled float32 NCHW': (scale) => imageBatch(32 * scale, true),
  '4 Mi float32 to bfloat16': (scale) => narrowing(4 * MI * scale, 'bfloat16'),
  '4 Mi float32 to float16': (scale) => narrowing(4 * MI * scale, 'float16'),
};

async function againstPeers(name, { source, recipe, job, js, targets, copyBytes }, python) {
  const { contenders, digest, out } = ours(recipe, copyBytes);
  const loops = js(out);
  // A source in the pool is staged only if its lines collide in the cache. Otherwise this is the kernel's share.
  const pooled = CODECS.tensorwire.encode({ source });
  contenders['tensorwire, from the pool'] = () =>
    CODECS.tensorwire.encode({ x: recipe(pooled.tensor('source')) }).release();
  for (const [peer, run] of Object.entries(loops)) {
    out.fill(0);
    run();
    assert.equal(sha256(out), digest, peer);
  }
  const selfTimed = {};
  for (const library of python ? ['torch', ...(job.to === 'bfloat16' ? [] : ['numpy'])] : []) {
    assert.equal(await python.prepare(library, source, job), digest, library);
    selfTimed[library] = [];
    contenders[library] = async () => selfTimed[library].push(await python.time(library));
  }
  const micros = await race({ ...contenders, ...loops }, { rounds: 11, sampleMs: 15 });
  pooled.release();
  for (const [library, samples] of Object.entries(selfTimed)) micros[library] = lowerQuartile(samples);

  const { tensorwire, torch, copy } = micros;
  const [best] = Object.keys(loops).sort((a, b) => micros[a] - micros[b]);
  const ratios = [
    speedup(best, micros[best], tensorwire, targets.js),
    cost('copy', copy, tensorwire, targets.copyCost),
  ];
  if (torch && targets.torchCost) ratios.push(cost('torch', torch, tensorwire, targets.torchCost));
  else if (torch) ratios.push(speedup('torch', torch, tensorwire, targets.torch));
  return { name, micros, ratios, note: python ? undefined : 'run .ci/install-tools to compare with torch and numpy' };
}

/** The larger size no longer fits any cache, so the same ratio for a plain copy stands beside it. */
async function atTenTimes(name, workloadAt) {
  const [small, large] = [1, 10].map(workloadAt).map(({ recipe, copyBytes }) => ours(recipe, copyBytes));
  const growth = large.out.length / small.out.length;
  const micros = await race(
    {
      tensorwire: large.contenders.tensorwire,
      copy: large.contenders.copy,
      'tensorwire, small': small.contenders.tensorwire,
      'copy, small': small.contenders.copy,
    },
    { rounds: 5 },
  );
  const perByte = (who) => micros[who] / micros[`${who}, small`] / growth;
  const ratios = [
    cost('the small workload, per byte', 1, perByte('tensorwire')),
    cost('copy', micros.copy, micros.tensorwire),
  ];
  return { name, micros, ratios, note: `a plain copy takes ${perByte('copy').toFixed(2)}× as long per byte` };
}

/** `decode` makes only views, so its time is that of the checksum. */
async function checksum(name) {
  const { data } = filled(Uint8Array, 16 * MI);
  const pooled = encode({ data }, { checksum: true });
  const received = pooled.copyBytes();
  const verify = (bytes) => decode(bytes, { checksum: 'require', copy: 'never' });
  assert.equal(sha256(verify(received).tensor('data').data), sha256(data));
  const { h64Raw, create64 } = await xxhashWasm();
  const inParts = () => {
    const hash = create64();
    for (let at = 0; at < data.length; at += 32_768) hash.update(data.subarray(at, at + 32_768));
    return hash.digest();
  };
  const spare = data.slice();
  const micros = await race({
    tensorwire: () => verify(received),
    'tensorwire, in the pool': () => verify(pooled.bytes),
    copy: () => spare.set(data),
    'xxhash-wasm': () => h64Raw(data),
    'xxhash-wasm, in 32 KiB parts': inParts,
  });
  const against = (peer, target) => speedup(peer, micros[peer], micros.tensorwire, target);
  const ratios = [against('xxhash-wasm', 2), against('xxhash-wasm, in 32 KiB parts')];
  return { name, micros, ratios, note: 'xxhash-wasm has no XXH3, so it computes XXH64' };
}

const BACK = [null, null, -1];
const NORMALISE = { scale: [0.017, 0.0175, 0.0174], bias: [-2.1, -2, -1.8] };
const lazily = (make, recipeOf) => () => recipeOf.bind(null, make());
const viewOf = (array, shape, recipeOf) => lazily(() => filled(array, ...shape), recipeOf);
const listOf = (count, member, recipeOf) => lazily(() => Array.from({ length: count }, (_, i) => member(i)), recipeOf);
const photos = (channels, recipeOf) => viewOf(Uint8Array, [16, 224, 224, channels], recipeOf);

/** Layouts at which a kernel might fall off a cliff. */
const CLIFFS = {
  'transpose uint8[2048,2048]': viewOf(Uint8Array, [2048, 2048], (t) => permute(t, [1, 0])),
  'transpose int16[1999,1001]': viewOf(Int16Array, [1999, 1001], (t) => permute(t, [1, 0])),
  'transpose float64[1024,1024]': viewOf(Float64Array, [1024, 1024], (t) => permute(t, [1, 0])),
  'transpose uint8[600000,7]': viewOf(Uint8Array, [600_000, 7], (t) => permute(t, [1, 0])),
  'transpose float32[5,200000]': viewOf(Float32Array, [5, 200_000], (t) => permute(t, [1, 0])),
  'rank 6 reversed': viewOf(Float32Array, [11, 9, 10, 12, 7, 13], (t) => permute(t, [5, 4, 3, 2, 1, 0])),
  'runs of 12 bytes swapped': viewOf(Float32Array, [600, 600, 3], (t) => permute(t, [1, 0, 2])),
  'attention heads swapped': viewOf(Float32Array, [4, 512, 12, 64], (t) => permute(t, [0, 2, 1, 3])),
  'one column of 256': viewOf(Float32Array, [20_000, 256], (t) => slice(t, [null, [3, 4]])),
  'CHW to HWC': viewOf(Uint8Array, [16, 3, 224, 224], (t) => permute(t, [0, 2, 3, 1])),
  'RGBA to RGB': photos(4, (t) => slice(t, [null, null, null, [0, 3]])),
  'crop and mirror': photos(3, (t) => permute(slice(t, [null, [10, 211], [210, 9, -1], BACK]), [0, 3, 1, 2])),
  'RGBA to normalised float16 NCHW': photos(4, (t) =>
    cast(permute(slice(t, [null, null, null, [0, 3]]), [0, 3, 1, 2]), 'float16', { ...NORMALISE, axis: 1 }),
  ),
  'normalised float32 NHWC': photos(3, (t) => cast(t, 'float32', { ...NORMALISE, axis: 3 })),
  'float32 to uint8': viewOf(Float32Array, [MI], (t) => cast(t, 'uint8', { scale: 255, overflow: 'clamp' })),
  'float16 to float32': viewOf(Uint16Array, [MI], (t) => cast({ ...t, dtype: 'float16' }, 'float32')),
  'float64 to float32': viewOf(Float64Array, [MI], (t) => cast(t, 'float32')),
  'int64 to int32': viewOf(BigInt64Array, [MI], (t) => cast(t, 'int32')),
  'int32 to int64': viewOf(Int32Array, [MI], (t) => cast(t, 'int64')),
  'uint8 to int64': viewOf(Uint8Array, [MI], (t) => cast(t, 'int64')),
  '32 token rows padded': listOf(
    32,
    (i) => filled(BigInt64Array, 512 - 13 * i),
    (list) => stack(list, { pad: 0 }),
  ),
  '4,096 box lists padded': listOf(
    4096,
    (i) => filled(Float32Array, 1 + ((i * 7919) % 64), 4),
    (list) => stack(list, { pad: -1 }),
  ),
  '4,096 rows stacked and cast': listOf(
    4096,
    () => filled(Float32Array, 67),
    (list) => cast(stack(list), 'float16'),
  ),
  '4,096 small transposes': listOf(
    4096,
    () => filled(Float32Array, 9, 4),
    (list) => permute(stack(list), [0, 2, 1]),
  ),
  '100,000 rows stacked': listOf(
    100_000,
    () => filled(Float32Array, 20),
    (list) => stack(list),
  ),
  '64 rows stacked as columns': listOf(
    64,
    () => filled(Float32Array, 16_384),
    (list) => permute(stack(list), [1, 0]),
  ),
};

async function cliff(name, recipe) {
  const { contenders, digest, out } = ours(recipe);
  const view = recipe();
  if (view.strides) {
    contenders['plain loop'] = () => peers.stridedLoop(view, out);
    contenders['plain loop']();
    assert.equal(sha256(out), digest);
  }
  const micros = await race(contenders, QUICK);
  const ratios = [cost('copy', micros.copy, micros.tensorwire)];
  if (view.strides) ratios.push(speedup('plain loop', micros['plain loop'], micros.tensorwire));
  return { name, micros, ratios };
}

export default async function* kernels({ wanted }) {
  const workloads = Object.entries(WORKLOADS);
  const python = workloads.some(([name]) => wanted(`kernel: ${name}`)) ? peers.startPython() : undefined;
  const rows = [
    ...workloads.map(([name, at]) => [`kernel: ${name}`, (row) => againstPeers(row, at(1), python)]),
    ['kernel: checksum of 16 MiB', checksum],
    ...Object.entries(CLIFFS).map(([name, make]) => [`layout: ${name}`, (row) => cliff(row, make())]),
    ...workloads.map(([name, at]) => [`ten times: ${name}`, (row) => atTenTimes(row, at)]),
  ];
  try {
    for (const [name, measure] of rows) if (wanted(name)) yield await measure(name);
  } finally {
    python?.close();
  }
}
