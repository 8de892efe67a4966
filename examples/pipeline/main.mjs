// Worker threads prepare batches, this thread sends them down a socket, and the far end reads them.
// Run it with: node examples/pipeline/main.mjs
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { Worker } from 'node:worker_threads';
import { readBatches, writeBatches } from 'tensorwire/node';
import { openChannel } from 'tensorwire/worker';

const WORKERS = 2;
const STEPS = 6;

/** Takes from the workers in turn, so the steps stay in order while the workers run ahead. */
async function* preparedBatches() {
  const sources = Array.from({ length: WORKERS }, (_, first) => {
    const workerData = { first, stride: WORKERS, steps: STEPS };
    const worker = new Worker(new URL('worker.mjs', import.meta.url), { workerData });
    return openChannel(worker)[Symbol.asyncIterator]();
  });
  for (let step = 0; step < STEPS; step++) {
    const { value: batch } = await sources[step % WORKERS].next();
    // The socket is written straight from the worker's shared memory, before the next batch is asked for.
    yield batch;
    batch.release();
  }
}

/** Stands in for a trainer on another machine. */
async function train(socket) {
  for await (const batch of readBatches(socket)) {
    const { dtype, shape, data } = batch.tensor('pixels');
    const mean = data.reduce((sum, value) => sum + value) / data.length;
    const labels = batch.tensor('labels').data.join(' ');
    console.log(`step ${batch.meta.step}: ${dtype}[${shape}], mean ${mean.toFixed(2)}, labels ${labels}`);
    batch.release();
  }
}

const server = createServer().listen(0, '127.0.0.1');
await once(server, 'listening');
await Promise.all([
  once(server, 'connection').then(([socket]) => train(socket)),
  writeBatches(connect(server.address().port, '127.0.0.1'), preparedBatches()),
]);
server.close();
