import { check, checkFails, checkItems, checkSample, isShared, noise, sample } from './check.js';
import {
  answerRequests,
  endWorker,
  REQUEST_CASES,
  REQUEST_LOSS_CASES,
  REQUEST_WORKER_CASES,
  withWorker,
} from './request-cases.js';

const SHARED_BYTES = 2 ** 20;

/** Sends every batch back, and says in its meta whether it arrived in shared memory. */
export async function echo(tw, port) {
  const channel = tw.openChannel(port, { sharedBytes: SHARED_BYTES });
  for await (const batch of channel) {
    if (batch.meta === 'throw') setTimeout(() => check(false, 'on purpose'));
    else if (batch.meta === 'exit') setTimeout(() => endWorker(port));
    else await channel.send(batch, { meta: { arrivedShared: isShared(batch.bytes) } });
    batch.release();
  }
}

/** A worker's side. It opens its end only after the other has begun to send. */
export const echoLate = (tw, port) =>
  setTimeout(() => {
    answerRequests(tw, port);
    echo(tw, port).catch(() => {});
  }, 100);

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

/** A browser's worker runs on after an uncaught error, and so does its channel. */
async function checkSurvival(tw, worker) {
  const channel = tw.openChannel(worker, { sharedBytes: SHARED_BYTES });
  const thrown = new Promise((resolve) => worker.addEventListener('error', resolve));
  await channel.send({}, { meta: 'throw' });
  await thrown;
  await new Promise((resolve) => setTimeout(resolve, 300));
  await channel.send(sample(5));
  checkSample((await channel[Symbol.asyncIterator]().next()).value, 5);
}

const endingBy = (meta) => withWorker((tw, worker) => checkLoss(tw, worker, (channel) => channel.send({}, { meta })));

export const LOSS_CASES = {
  'a worker that is terminated': withWorker((tw, worker) => checkLoss(tw, worker, () => worker.terminate())),
  'a worker that throws': (tw, host) => (host.outlivesErrors ? withWorker(checkSurvival) : endingBy('throw'))(tw, host),
  'a worker that exits': endingBy('exit'),
  ...REQUEST_LOSS_CASES,
};

export const WORKER_CASES = {
  'a channel to a worker': withWorker((tw, worker, { sharesMemory }) => exchange(tw, worker, sharesMemory)),
  ...REQUEST_WORKER_CASES,
  ...LOSS_CASES,
};

export const CHANNEL_CASES = {
  async 'a channel over a MessageChannel'(tw, { sharesMemory }) {
    const { port1, port2 } = new MessageChannel();
    await Promise.all([echo(tw, port2), exchange(tw, port1, sharesMemory)]);
    port1.close();
  },
  ...REQUEST_CASES,
  ...WORKER_CASES,
};
