import { check, checkFails, checkItems, checkSample, isShared, noise, sample } from './check.js';

const SHARED_BYTES = 2 ** 20;

/** Sends every batch back, and says in its meta whether it arrived in shared memory. */
export async function echo(tw, port) {
  const channel = tw.openChannel(port, { sharedBytes: SHARED_BYTES });
  for await (const batch of channel) {
    if (batch.meta === 'throw') setTimeout(() => check(false, 'on purpose'));
    else if (batch.meta === 'exit') setTimeout(() => (globalThis.process?.exit ?? globalThis.close)(), 500);
    else await channel.send(batch, { meta: { arrivedShared: isShared(batch.bytes) } });
    batch.release();
  }
}

/** A worker's side. It opens its end only after the other has begun to send. */
export const echoLate = (tw, port) => setTimeout(() => echo(tw, port), 100);

async function exchange(tw, port, sharesMemory) {
  const channel = tw.openChannel(port, { sharedBytes: SHARED_BYTES });
  const answers = channel[Symbol.asyncIterator]();
  const ask = async (input) => {
    await channel.send(input, { checksum: !('release' in input) });
    return (await answers.next()).value;
  };
  const kept = [];
  for (let step = 0; step < 20; step++) kept.push(await ask(sample(step)));
  const { meta, bytes } = kept.at(-1);
  checkItems([meta.arrivedShared, isShared(bytes)], [sharesMemory, sharesMemory], 'the use of shared memory');

  const filled = channel.allocate({ x: { dtype: 'uint8', shape: [1000] } });
  filled.tensor('x').data.set(noise(1000));
  checkItems((await ask(filled)).tensor('x').data, noise(1000), 'the batch that was filled in place');

  const outsized = noise(3 * SHARED_BYTES);
  checkItems((await ask({ outsized })).tensor('outsized').data, outsized, 'the batch past the shared memory');
  kept.forEach(checkSample);
  channel.close();
  check((await answers.next()).done, 'a closed channel has more');
  await checkFails('CLOSED', () => channel.send(sample()));
}

/** Ends the worker in the middle of an exchange. Its last answer must stay whole. */
async function checkLoss(tw, worker, end) {
  const channel = tw.openChannel(worker, { sharedBytes: SHARED_BYTES });
  const answers = channel[Symbol.asyncIterator]();
  await channel.send(sample(5));
  const { value } = await answers.next();
  await end(channel);
  await checkFails('CLOSED', () => answers.next());
  await checkFails('CLOSED', () => channel.send(sample()));
  checkSample(value, 5);
}

const withWorker = (run) => async (tw, host) => {
  const worker = host.startEcho();
  // Else the worker's error goes on to be an uncaught one here.
  worker.addEventListener?.('error', (event) => event.preventDefault());
  try {
    await run(tw, worker, host);
  } finally {
    if (!host.keepsWorkers) await worker.terminate();
  }
};

const endingBy = (meta) => withWorker((tw, worker) => checkLoss(tw, worker, (channel) => channel.send({}, { meta })));

export const LOSS_CASES = {
  'a worker that is terminated': withWorker((tw, worker) => checkLoss(tw, worker, () => worker.terminate())),
  'a worker that throws': endingBy('throw'),
  'a worker that exits': endingBy('exit'),
};

export const WORKER_CASES = {
  'a channel to a worker': withWorker((tw, worker, { sharesMemory }) => exchange(tw, worker, sharesMemory)),
  ...LOSS_CASES,
};

export const CHANNEL_CASES = {
  async 'a channel over a MessageChannel'(tw, { sharesMemory }) {
    const { port1, port2 } = new MessageChannel();
    await Promise.all([echo(tw, port2), exchange(tw, port1, sharesMemory)]);
    port1.close();
  },
  ...WORKER_CASES,
};
