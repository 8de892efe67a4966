// Compressed messages, from the JS heap and back, beside general compressors on the same bytes.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { on } from 'node:events';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import zlib from 'node:zlib';
import { decompress } from 'fzstd';
import { cast, contiguous, decode, encode, encodeBytes, tensor } from 'tensorwire';
import { cost, figure, race, speedup } from '../measure.mjs';

const NODE_24 = join(process.env.TENSORWIRE_TOOLS ?? join(homedir(), '.cache/tensorwire'), 'runtimes/bin/node');
const [ROWS, LENGTH, VOCABULARY] = [1024, 512, 50_257];

const normal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());
const weights = (length) => Float32Array.from({ length }, () => 0.02 * normal());

/** Rows that are 65% padding on average. */
function padded(value) {
  const data = new BigInt64Array(ROWS * LENGTH);
  for (let row = 0; row < ROWS; row++) {
    const length = Math.round(LENGTH * (0.05 + 0.6 * Math.random()));
    for (let i = 0; i < length; i++) data[row * LENGTH + i] = value();
  }
  return tensor(data, [ROWS, LENGTH]);
}

/** Token `k` comes about 1/k times as often as the first. */
const zipf = () => BigInt(Math.floor(0.5 * (2 * VOCABULARY + 1) ** Math.random() + 0.5) - 1);

/** Stands in for photos: smooth light and shade, with a sensor's noise. */
function pictures() {
  const shape = [4, 512, 682, 3];
  const phase = Math.random() * 100;
  const data = Uint8Array.from({ length: shape.reduce((a, b) => a * b) }, (_, at) => {
    const [channel, x, y] = [at % 3, Math.floor(at / 3) % shape[2], Math.floor(at / 3 / shape[2])];
    return 128 + 60 * Math.sin(x / 41 + y / 67 + phase + channel) + 45 * Math.sin(y / 23 - x / 97) + 4.5 * normal();
  });
  return tensor(data, shape);
}

/** `size` is the most that will do, in percent of raw. */
const WORKLOADS = {
  'bfloat16 weights': {
    make: () => contiguous(cast(weights(2 ** 21), 'bfloat16')),
    size: 67.5,
    targets: { compress: { zstd: 2, gzip: 25 }, expand: { zstd: 2, gzip: 10 } },
  },
  'float32 weights': { make: () => tensor(weights(2 ** 20), [2 ** 20]), size: 84 },
  'padded token ids': { make: () => padded(zipf), size: 7.5 },
  'attention masks': { make: () => padded(() => 1n), size: 0.3 },
  'synthetic photos': { make: pictures, size: 65 },
};

const bytesOf = ({ data }) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength);

/** Gives the items in turn, so that no call repeats the input of the one before. */
function inTurn(items) {
  let turn = 0;
  return () => items[turn++ % items.length];
}

/** A chunk as large as the data is zlib's quickest setting. */
function peersFor(chunkSize) {
  const gzip = {
    compress: (raw) => zlib.gzipSync(raw, { chunkSize }),
    expand: (bytes) => zlib.gunzipSync(bytes, { chunkSize }),
  };
  if (!zlib.zstdCompressSync) return { gzip };
  const compress = (raw) => zlib.zstdCompressSync(raw, { chunkSize, pledgedSrcSize: raw.length });
  const zstd = { compress, expand: (bytes) => zlib.zstdDecompressSync(bytes, { chunkSize }) };
  return { zstd, gzip, fzstd: { stored: compress, expand: (bytes) => decompress(bytes) } };
}

async function* measure(name, { make, size, targets }, wanted) {
  const inputs = [make(), make()];
  const raws = inputs.map(bytesOf);
  const messages = inputs.map((x) => encodeBytes({ x }, { compress: true }));
  assert.equal(Buffer.compare(bytesOf(decode(messages[0]).tensor('x')), raws[0]), 0);
  const [nextInput, nextRaw, nextMessage] = [inputs, raws, messages].map(inTurn);
  const races = {
    compress: { tensorwire: () => encode({ x: nextInput() }, { compress: true }).release() },
    expand: { tensorwire: () => decode(nextMessage()).release() },
  };
  const percent = (bytes) => (100 * bytes.length) / raws[0].length;
  const verdict = percent(messages[0]) <= size ? 'met' : 'MISSED';
  const sizes = [`tensorwire ${figure(percent(messages[0]))} (target ≤ ${size}: ${verdict})`];
  // One byte more, so that the last chunk is not full and no second one is set aside.
  for (const [peer, { compress, stored = compress, expand }] of Object.entries(peersFor(raws[0].length + 1))) {
    const results = raws.map((raw) => stored(raw));
    const nextResult = inTurn(results);
    races.expand[peer] = () => expand(nextResult());
    if (!compress) continue;
    races.compress[peer] = () => compress(nextRaw());
    sizes.push(`${peer} ${figure(percent(results[0]))}`);
  }
  const notes = {
    compress: `size in percent of raw: ${sizes.join(', ')}`,
    expand: zlib.zstdCompressSync ? undefined : 'run .ci/install-tools, or use Node 24, to compare with zstd and fzstd',
  };
  for (const [verb, contenders] of Object.entries(races)) {
    if (!wanted(`${verb} ${name}`)) continue;
    const micros = await race(contenders, { rounds: targets ? 11 : 4, warmupMs: 50 });
    const peers = Object.keys(contenders).slice(1);
    const ratios = peers.map((peer) => speedup(peer, micros[peer], micros.tensorwire, targets?.[verb][peer]));
    yield { name: `${verb} ${name}`, micros, ratios, note: notes[verb] };
  }
}

async function incompressible(name, count) {
  const noise = () => Uint32Array.from({ length: 2 ** 20 / count }, () => Math.random() * 2 ** 32);
  const next = inTurn([0, 1].map(() => Array.from({ length: count }, noise)));
  const run = (compress) => () => encode({ x: next() }, { compress }).release();
  const [packed, plain] = [true, false].map((compress) => encodeBytes({ x: next() }, { compress }).length);
  const micros = await race({ tensorwire: run(true), plain: run(false) });
  const growth = 100 * (packed / plain - 1);
  const note = `it grows by ${figure(growth)}% (target < 0.1: ${growth < 0.1 ? 'met' : 'MISSED'})`;
  return { name, micros, ratios: [cost('plain', micros.plain, micros.tensorwire, 2)], note };
}

/** The same rows from a Node that has zstd. */
async function* rowsOnNode24() {
  const child = fork(process.argv[1], process.argv.slice(2), { execPath: NODE_24 });
  child.on('close', (status) => child.emit('message', undefined, status));
  for await (const [row, status] of on(child, 'message')) {
    if (!row) return assert.equal(status, 0);
    yield { ...row, note: [row.note, 'measured on Node 24'].filter(Boolean).join('; ') };
  }
}

export default async function* compression({ wanted }) {
  if (!zlib.zstdCompressSync && process.execPath !== NODE_24 && existsSync(NODE_24)) return yield* rowsOnNode24();
  for (const [name, workload] of Object.entries(WORKLOADS)) {
    if (wanted(`compress ${name}`) || wanted(`expand ${name}`)) yield* measure(name, workload, wanted);
  }
  if (wanted('compress noise')) yield await incompressible('compress noise', 1);
  if (wanted('compress noise, 64 tensors')) yield await incompressible('compress noise, 64 tensors', 64);
}
