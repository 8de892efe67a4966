// A worker sends batches to the main thread, which reads `.data` of every tensor. The time is per batch.
import { deepStrictEqual } from 'node:assert';
import { once } from 'node:events';
import { isMainThread, MessageChannel, parentPort, Worker, workerData } from 'node:worker_threads';
import { openChannel } from 'tensorwire/worker';
import { lowerQuartile, speedup } from '../measure.mjs';
import { itemCount, mapTensors, WORKLOADS } from '../workloads.mjs';

const TARGETS = { tiny: 2, tokens: 5, ragged: 8, vision: 2 };
const BATCHES = { tiny: 10_000, tokens: 600, ragged: 12, vision: 8 };
const ROUNDS = 7;

function produce({ workload, channelPort, plainPort }) {
  const input = WORKLOADS[workload]();
  const channel = openChannel(channelPort);
  const senders = {
    tensorwire: () => channel.send(input),
    allocate: () => channel.send(channel.allocate(input, { zero: false })),
    clone: () => plainPort.postMessage(input),
    // The producer keeps its arrays, as it does with `send`, so what it transfers is a copy.
    transfer() {
      const buffers = [];
      const copy = mapTensors(input, (tensor) => {
        const data = tensor.data.slice();
        buffers.push(data.buffer);
        return { ...tensor, data };
      });
      plainPort.postMessage(copy, buffers);
    },
  };
  parentPort.on('message', async ({ way, count }) => {
    for (let i = 0; i < count; i++) {
      const sent = senders[way]();
      if (sent) await sent;
    }
  });
}

async function measure(workload) {
  const [ours, plain] = [new MessageChannel(), new MessageChannel()];
  const worker = new Worker(new URL(import.meta.url), {
    workerData: { workload, channelPort: ours.port2, plainPort: plain.port2 },
    transferList: [ours.port2, plain.port2],
  });
  const input = WORKLOADS[workload]();
  const names = Object.keys(input);
  const channel = openChannel(ours.port1);
  const batches = channel[Symbol.asyncIterator]();

  async function fromChannel(count, check) {
    for (let i = 0; i < count; i++) {
      const { value } = await batches.next();
      for (const name of names) itemCount(value.get(name));
      check?.(value.toObject());
      value.release();
    }
  }
  const fromPort = (count, check) =>
    new Promise((resolve) => {
      let seen = 0;
      plain.port1.on('message', (value) => {
        for (const name of names) itemCount(value[name]);
        check?.(value);
        if (++seen < count) return;
        plain.port1.removeAllListeners('message');
        resolve();
      });
    });
  const receivers = { tensorwire: fromChannel, allocate: fromChannel, clone: fromPort, transfer: fromPort };
  async function run(way, count, check) {
    const start = performance.now();
    worker.postMessage({ way, count });
    await receivers[way](count, check);
    return ((performance.now() - start) * 1000) / count;
  }

  for (const way of ['tensorwire', 'clone', 'transfer']) await run(way, 1, (got) => deepStrictEqual(got, input));
  const samples = Object.fromEntries(Object.keys(receivers).map((way) => [way, []]));
  for (let round = 0; round < ROUNDS; round++) {
    // The channel's bursts are longer, so that they too take long enough to time.
    for (const way of Object.keys(receivers)) {
      samples[way].push(await run(way, BATCHES[workload] * (receivers[way] === fromChannel ? TARGETS[workload] : 1)));
    }
  }
  channel.close();
  await Promise.all([once(worker, 'exit'), worker.terminate()]);
  const micros = Object.fromEntries(Object.entries(samples).map(([way, times]) => [way, lowerQuartile(times)]));
  const best = micros.clone < micros.transfer ? 'clone' : 'transfer';
  return { micros, ratios: [speedup(`postMessage by ${best}`, micros[best], micros.tensorwire, TARGETS[workload])] };
}

if (!isMainThread) produce(workerData);

export default async function* ({ wanted }) {
  for (const workload of Object.keys(WORKLOADS)) {
    const name = `worker to main: ${workload}`;
    if (wanted(name)) yield { name, ...(await measure(workload)) };
  }
}
