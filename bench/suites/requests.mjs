// Requests to a worker and their replies. Each side reads `.data` of every tensor that it gets, and keeps its own
// arrays, so what Comlink transfers is a copy. The time is per request.
import { deepStrictEqual } from 'node:assert';
import { isMainThread, MessageChannel, parentPort, Worker, workerData } from 'node:worker_threads';
import * as Comlink from 'comlink';
import nodeEndpoint from 'comlink/dist/esm/node-adapter.mjs';
import { encode } from 'tensorwire';
import { normalize, resize } from 'tensorwire/image';
import { connect, serve } from 'tensorwire/worker';
import { lowerQuartile, race, speedup } from '../measure.mjs';

const tensor = (dtype, shape, data) => ({ dtype, shape, data });
const ids = (length, seed) => tensor('int64', [1, length], new BigInt64Array(length).fill(BigInt(seed)));

/** Each kind's different requests, which are sent in turn. */
const KINDS = {
  request: () =>
    Array.from({ length: 256 }, (_, i) => {
      const length = 8 + ((i * 37) % 121);
      return { input_ids: ids(length, i), attention_mask: ids(length, 1), token_type_ids: ids(length, 0) };
    }),
  image: () =>
    Array.from({ length: 4 }, (_, i) => ({
      pixels: tensor('float32', [224, 224, 3], new Float32Array(224 * 224 * 3).fill(i)),
    })),
};

const scores = new Float32Array(16);

/** The reply is 16 scores, of which the first follows from the request. */
function score(tensors) {
  scores[0] = 0;
  for (const { data } of tensors) scores[0] += Number(data[data.length - 1]) + data.length;
  return tensor('float32', [1, 16], scores);
}

function transferable(tensors, id) {
  const [copy, buffers] = [{}, []];
  for (const name in tensors) {
    copy[name] = { ...tensors[name], data: tensors[name].data.slice() };
    buffers.push(copy[name].data.buffer);
  }
  return Comlink.transfer({ id, tensors: copy }, buffers);
}

function answer({ ourPort, comlinkPort }) {
  serve(ourPort, (batch, { reply }) => reply({ scores: score(batch.values()) }, { meta: batch.meta }));
  const infer = ({ id, tensors }) => transferable({ scores: score(Object.values(tensors)) }, id);
  Comlink.expose(infer, nodeEndpoint(comlinkPort));
}

/** Makes `count` calls, with `width` of them under way at once. */
async function inLanes(width, count, call) {
  let left = count;
  const lane = async () => {
    while (left-- > 0) await call();
  };
  await Promise.all(Array.from({ length: width }, lane));
}

async function againstComlink(kind, width) {
  const [ours, theirs] = [new MessageChannel(), new MessageChannel()];
  const worker = new Worker(new URL(import.meta.url), {
    workerData: { ourPort: ours.port2, comlinkPort: theirs.port2 },
    transferList: [ours.port2, theirs.port2],
  });
  const [client, infer, inputs] = [connect(ours.port1), Comlink.wrap(nodeEndpoint(theirs.port1)), KINDS[kind]()];
  let count = 0;
  const calls = {
    async tensorwire(turn = count++) {
      const reply = await client.request(inputs[turn % inputs.length], { meta: `request-${turn}` });
      const result = [reply.meta, reply.tensor('scores').data[0]];
      reply.release();
      return result;
    },
    async Comlink(turn = count++) {
      const { id, tensors } = await infer(transferable(inputs[turn % inputs.length], `request-${turn}`));
      return [id, tensors.scores.data[0]];
    },
  };
  deepStrictEqual(await calls.tensorwire(3), await calls.Comlink(3));
  const burst = 64;
  const bursts = Object.entries(calls).map(([who, call]) => [who, () => inLanes(width, burst, call)]);
  const times = await race(Object.fromEntries(bursts), { warmupMs: 400, sampleMs: 30 });
  await worker.terminate();
  const micros = { tensorwire: times.tensorwire / burst, Comlink: times.Comlink / burst };
  return { micros, ratios: [speedup('Comlink with transfer', micros.Comlink, micros.tensorwire, 2)] };
}

const PHOTO_SHAPE = [1080, 1920, 3];
const FACTORS = { mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225] };
/** This many requests are under way at once, each with a photo of its own. */
const PHOTOS = 4;

const photoIn = (buffer) => tensor('uint8', PHOTO_SHAPE, new Uint8Array(buffer));
const photos = () =>
  Array.from({ length: PHOTOS }, (_, seed) => {
    const photo = photoIn(new ArrayBuffer(PHOTO_SHAPE.reduce((a, b) => a * b)));
    for (let i = 0; i < photo.data.length; i++) photo.data[i] = Math.imul(i + seed, 2654435761) >>> 24;
    return photo;
  });

const prepare = (image) => ({ pixels: normalize(resize(image, [224, 224]), FACTORS) });

function prepareImages() {
  const own = photos();
  serve(parentPort, (batch, { transfer, reply }) => {
    if (batch.has('image')) return prepare(batch.tensor('image'));
    if (transfer.length > 0) return reply(prepare(photoIn(transfer[0])), { transfer });
    for (let i = 0; i < batch.meta; i++) encode(prepare(own[i % own.length])).release();
    return {};
  });
}

/**
 * Two workers are fed photos, or are each told once to work through photos of their own. A photo is copied into its
 * request, or its buffer is transferred there and back. With two cores, the copying thread takes its time from theirs.
 */
async function poolOfTwo() {
  const workers = [0, 1].map(() => new Worker(new URL(import.meta.url), { workerData: 'images' }));
  const [pool, images, count] = [connect(workers), photos(), 128];
  const buffers = photos().map(({ data }) => data.buffer);
  let turn = 0;
  async function sendCopy() {
    (await pool.request({ image: images[turn++ % PHOTOS] })).release();
  }
  async function sendBuffer() {
    const reply = await pool.request({}, { transfer: [buffers.shift()] });
    buffers.push(reply.transfer[0]);
    reply.release();
  }
  const ways = {
    copied: () => inLanes(PHOTOS, count, sendCopy),
    transferred: () => inLanes(PHOTOS, count, sendBuffer),
    alone: () => Promise.all(workers.map(() => pool.request({}, { meta: count / 2 }))),
  };
  const samples = { copied: [], transferred: [], alone: [] };
  for (let round = 0; round < 9; round++) {
    for (const [way, run] of Object.entries(ways)) {
      const start = performance.now();
      await run();
      samples[way].push(((performance.now() - start) * 1000) / count);
    }
  }
  await Promise.all(workers.map((worker) => worker.terminate()));
  const alone = lowerQuartile(samples.alone);
  return ['copied', 'transferred'].map((way) => {
    const micros = { tensorwire: lowerQuartile(samples[way]), alone };
    return { way, micros, ratios: [speedup('two workers left to themselves', alone, micros.tensorwire, 0.85)] };
  });
}

if (workerData === 'images') prepareImages();
else if (!isMainThread) answer(workerData);

export default async function* ({ wanted }) {
  for (const kind of Object.keys(KINDS)) {
    for (const width of [1, 8]) {
      const name = `request and reply: ${kind}, ${width} at a time`;
      if (wanted(name)) yield { name, ...(await againstComlink(kind, width)) };
    }
  }
  const name = 'a pool of two workers: resize 1920 × 1080 photos';
  if (wanted(name)) for (const { way, ...row } of await poolOfTwo()) yield { name: `${name}, ${way}`, ...row };
}
