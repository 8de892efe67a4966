// A worker writes a stream to a loopback socket and the main thread reads it, against the same bytes written raw
// and thrown away. The time is per batch.
import { deepStrictEqual, strictEqual } from 'node:assert';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { encode } from 'tensorwire';
import { readBatches, writeBatches } from 'tensorwire/node';
import { lowerQuartile, speedup } from '../measure.mjs';
import { itemCount, WORKLOADS } from '../workloads.mjs';

const BATCHES = { tokens: 1200, vision: 16 };
const ROUNDS = 11;

function produce({ workload, port }) {
  const input = WORKLOADS[workload]();
  const message = encode(input).copyBytes();
  const writers = {
    tensorwire: (socket, count) => writeBatches(socket, new Array(count).fill(input)),
    async raw(socket, count) {
      for (let i = 0; i < count; i++) if (!socket.write(message)) await once(socket, 'drain');
      socket.end();
    },
  };
  parentPort.on('message', ({ way, count }) => writers[way](connect(port, '127.0.0.1'), count));
}

async function measure(workload) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const worker = new Worker(new URL(import.meta.url), { workerData: { workload, port: server.address().port } });
  const readers = {
    async tensorwire(socket, count, check) {
      let seen = 0;
      for await (const batch of readBatches(socket)) {
        for (const value of batch.values()) itemCount(value);
        check?.(batch.toObject());
        batch.release();
        seen++;
      }
      strictEqual(seen, count);
    },
    raw: (socket) => once(socket.resume(), 'end'),
  };
  async function run(way, count, check) {
    worker.postMessage({ way, count });
    const [socket] = await once(server, 'connection');
    const start = performance.now();
    await readers[way](socket, count, check);
    return ((performance.now() - start) * 1000) / count;
  }

  await run('tensorwire', 1, (got) => deepStrictEqual(got, WORKLOADS[workload]()));
  const samples = { tensorwire: [], raw: [] };
  for (let round = 0; round < ROUNDS; round++) {
    for (const way of Object.keys(samples)) samples[way].push(await run(way, BATCHES[workload]));
  }
  server.close();
  await worker.terminate();
  const micros = { tensorwire: lowerQuartile(samples.tensorwire), raw: lowerQuartile(samples.raw) };
  return { micros, ratios: [speedup('the same bytes written raw', micros.raw, micros.tensorwire, 0.85)] };
}

if (!isMainThread) produce(workerData);

export default async function* ({ wanted }) {
  for (const workload of Object.keys(BATCHES)) {
    const name = `loopback TCP: ${workload}`;
    if (wanted(name)) yield { name, ...(await measure(workload)) };
  }
}
