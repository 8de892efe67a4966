// The Python package against pickle protocol 5, its import, and the whole trip from Node to numpy arrays and back
// through a pipe, against JSON and msgpack.
import { deepStrictEqual } from 'node:assert';
import { execFileSync, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Packr } from 'msgpackr';
import { decode, encode } from 'tensorwire';
import { lowerQuartile, race, speedup } from '../measure.mjs';
import { mapTensors, WORKLOADS } from '../workloads.mjs';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const TOOLS = process.env.TENSORWIRE_TOOLS ?? join(homedir(), '.cache', 'tensorwire');
const PYTHON = join(TOOLS, 'python', 'bin', 'python');
const PEER = here('../python_peer.py');
const env = { ...process.env, PYTHONPATH: here('../../python/src'), PYTHONDONTWRITEBYTECODE: '' };
const PICKLE_TARGETS = { request: 1, tokens: 1, ragged: 2, vision: 1.5 };
const MAX_IMPORT_MICROS = 15_000;

function codecRow(kind) {
  const micros = JSON.parse(execFileSync(PYTHON, [PEER, 'codec', kind], { env }));
  const [dumps, loads] = [micros['pickle.dumps'], micros['pickle.loads']];
  const ratios = [
    speedup('pickle, both ways', dumps + loads, micros.encode + micros.decode, PICKLE_TARGETS[kind]),
    speedup('pickle.dumps', dumps, micros.encode),
    speedup('pickle.loads', loads, micros.decode),
  ];
  return { micros, ratios };
}

function importRow() {
  const code = 'import numpy, time; t = time.perf_counter(); import tensorwire; print(time.perf_counter() - t)';
  const time = lowerQuartile(Array.from({ length: 9 }, () => execFileSync(PYTHON, ['-c', code], { env }) * 1e6));
  const note = `after numpy (target < ${MAX_IMPORT_MICROS / 1000} ms: ${time < MAX_IMPORT_MICROS ? 'met' : 'MISSED'})`;
  return { micros: { tensorwire: time }, ratios: [], note };
}

const ARRAYS = { int64: BigInt64Array, float32: Float32Array };
const packr = new Packr({ useRecords: false });
const toBytes = ({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength);
const mapData = (tensors, change) =>
  mapTensors(tensors, ({ dtype, shape, data }) => ({ dtype, shape, data: change(data, ARRAYS[dtype]) }));

function fromBytes(bytes, array) {
  const { buffer, byteOffset, length } = bytes.byteOffset % array.BYTES_PER_ELEMENT ? new Uint8Array(bytes) : bytes;
  return new array(buffer, byteOffset, length / array.BYTES_PER_ELEMENT);
}

function toNumbers(data) {
  const numbers = new Array(data.length);
  for (let i = 0; i < data.length; i++) numbers[i] = Number(data[i]);
  return numbers;
}

/** Each sends tensors and meta with `exchange`, and gives the reply's as typed arrays. */
const TRIPS = {
  async tensorwire(exchange, tensors, meta) {
    const request = encode(tensors, { meta });
    const reply = decode(await exchange(request.bytes));
    request.release();
    return { tensors: reply.toObject(), meta: reply.meta };
  },
  async msgpack(exchange, tensors, meta) {
    const reply = packr.unpack(await exchange(packr.pack({ tensors: mapData(tensors, toBytes), meta })));
    return { tensors: mapData(reply.tensors, fromBytes), meta: reply.meta };
  },
  async JSON(exchange, tensors, meta) {
    const reply = JSON.parse(
      await exchange(Buffer.from(JSON.stringify({ tensors: mapData(tensors, toNumbers), meta }))),
    );
    const typed = (data, array) => new array(array === BigInt64Array ? data.map(BigInt) : data);
    return { tensors: mapData(reply.tensors, typed), meta: reply.meta };
  },
};

/** A Python process, and a function that sends it one message and resolves to its answer. */
function startPeer(format) {
  const child = spawn(PYTHON, [PEER, 'echo', format], { env, stdio: ['pipe', 'pipe', 'inherit'] });
  let room = Buffer.allocUnsafeSlow(2 ** 16);
  let filled = 0;
  let waiting;
  child.on('exit', (status) => waiting?.reject(new Error(`the ${format} peer ended with ${status}`)));
  child.stdout.on('data', (chunk) => {
    if (filled + chunk.length > room.length) room = Buffer.concat([room], 2 * (filled + chunk.length));
    filled += chunk.copy(room, filled);
    if (filled >= 8 && filled === 8 + room.readUInt32LE(0)) waiting.resolve(room.subarray(8, filled));
  });
  const exchange = (bytes) =>
    new Promise((resolve, reject) => {
      [waiting, filled] = [{ resolve, reject }, 0];
      child.stdin.cork();
      child.stdin.write(toBytes(BigUint64Array.of(BigInt(bytes.length))));
      child.stdin.write(bytes);
      child.stdin.uncork();
    });
  return { exchange, stop: () => child.stdin.end() };
}

function request(i) {
  const length = 8 + ((i * 37) % 121);
  const row = { dtype: 'int64', shape: [1, length], data: BigInt64Array.from({ length }, (_, at) => BigInt(at * 31)) };
  return { input_ids: row, attention_mask: row, token_type_ids: row };
}

async function tripRow(kind) {
  const inputs = kind === 'request' ? Array.from({ length: 256 }, (_, i) => request(i)) : [WORKLOADS[kind]()];
  // One trip of the vision batch as JSON takes seconds, and 100 MB of text each way.
  const formats = Object.keys(TRIPS).filter((format) => kind !== 'vision' || format !== 'JSON');
  const peers = formats.map(startPeer);
  try {
    const contenders = {};
    for (const [place, format] of formats.entries()) {
      const { exchange } = peers[place];
      deepStrictEqual(await TRIPS[format](exchange, inputs[0], { id: 'a' }), { tensors: inputs[0], meta: { id: 'a' } });
      let sent = 0;
      contenders[format] = () => TRIPS[format](exchange, inputs[++sent % inputs.length], { id: `request-${sent}` });
    }
    const micros = await race(contenders, { rounds: kind === 'ragged' ? 5 : 15, warmupMs: 1000 });
    return { micros, ratios: formats.slice(1).map((format) => speedup(format, micros[format], micros.tensorwire)) };
  } finally {
    for (const { stop } of peers) stop();
  }
}

export default async function* ({ wanted }) {
  if (!existsSync(PYTHON)) {
    yield {
      name: 'Python',
      micros: {},
      ratios: [],
      note: `NO PYTHON, SO THE TARGETS ARE NOT CHECKED: ${PYTHON} is missing`,
    };
    return;
  }
  const kinds = Object.keys(PICKLE_TARGETS);
  const rows = [
    ...kinds.map((kind) => [`Python, encode and decode: ${kind}`, () => codecRow(kind)]),
    ['Python, import', importRow],
    ...kinds.map((kind) => [`Node to Python and back: ${kind}`, () => tripRow(kind)]),
  ];
  for (const [name, measure] of rows) if (wanted(name)) yield { name, ...(await measure()) };
}
