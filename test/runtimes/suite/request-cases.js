import { check, checkFails, checkItems, checkSample, isShared, noise, sample } from './check.js';

const OPTIONS = { sharedBytes: 2 ** 20 };

/** Ends this worker from within, in the way of its kind. */
export const endWorker = (port) => (port === globalThis ? globalThis.close() : globalThis.process.exit());

function pixelsOf(bitmap) {
  const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext('2d');
  context.drawImage(bitmap, 0, 0);
  return context.getImageData(0, 0, bitmap.width, bitmap.height).data;
}

/** Does what each request's meta says. */
export function answerRequests(tw, port) {
  const reasons = [];
  const actions = {
    echo: (batch) => batch,
    fail: () => Promise.reject(Object.assign(new RangeError('too large'), { code: 'E_LARGE' })),
    wait: (_, { signal }) => new Promise(() => signal.addEventListener('abort', () => reasons.push(signal.reason))),
    reasons: (_, { reply }) => reply({}, { meta: reasons }),
    buffer: (_, { transfer, reply }) => reply({ bytes: new Uint8Array(transfer[0]).slice() }, { transfer }),
    bitmap: (_, { transfer, reply }) => reply({ pixels: new Uint8Array(pixelsOf(transfer[0])) }, { transfer }),
    exit: () => new Promise(() => endWorker(port)),
  };
  return tw.serve(port, (batch, context) => actions[batch.meta](batch, context), OPTIONS);
}

async function checkBitmap(client) {
  const pixels = Uint8ClampedArray.of(255, 0, 0, 255, 0, 128, 7, 255);
  const bitmap = await createImageBitmap(new ImageData(pixels, 2, 1));
  const reply = await client.request({}, { meta: 'bitmap', transfer: [bitmap] });
  check(bitmap.width === 0, 'the bitmap was copied, not moved');
  checkItems(reply.tensor('pixels').data, pixels, "the bitmap's pixels in the worker");
  checkItems(pixelsOf(reply.transfer[0]), pixels, 'the pixels of the bitmap that came back');
}

async function ask(tw, port, { sharesMemory }) {
  const client = tw.connect(port, OPTIONS);
  const abort = new AbortController();
  const waiting = client.request({}, { meta: 'wait', signal: abort.signal }).catch((reason) => reason);
  const replies = await Promise.all(Array.from({ length: 20 }, (_, i) => client.request(sample(i), { meta: 'echo' })));
  replies.forEach(checkSample);
  check(isShared(replies.at(-1).bytes) === sharesMemory, 'the use of shared memory is not as expected');

  abort.abort('enough');
  // The error makes a round trip, so the abort has arrived before the worker is asked about it.
  const error = await client.request({}, { meta: 'fail' }).catch((caught) => caught);
  checkItems([error.name, error.message, error.code], ['RangeError', 'too large', 'E_LARGE'], 'the error');
  const { meta } = await client.request({}, { meta: 'reasons' });
  checkItems([await waiting, ...meta], ['enough', 'enough'], "the abort's reason at both ends");
  return client;
}

async function askWorker(tw, worker, host) {
  const client = await ask(tw, worker, host);
  const { buffer } = noise(100);
  const reply = await client.request({}, { meta: 'buffer', transfer: [buffer] });
  check(buffer.byteLength === 0, 'the buffer was copied, not moved');
  checkItems(reply.tensor('bytes').data, noise(100), 'the buffer in the worker');
  checkItems(new Uint8Array(reply.transfer[0]), noise(100), 'the buffer that came back');
  if (host.hasBitmaps) await checkBitmap(client);
  client.close();
}

export const withWorker = (run) => async (tw, host) => {
  const worker = host.startEcho();
  // Else the worker's error goes on to be an uncaught one here.
  worker.addEventListener?.('error', (event) => event.preventDefault());
  try {
    await run(tw, worker, host);
  } finally {
    if (!host.keepsWorkers) await worker.terminate();
  }
};

export const REQUEST_LOSS_CASES = {
  'a pool that loses a worker': withWorker((tw, first, host) =>
    withWorker(async (_, second) => {
      const pool = tw.connect([first, second], OPTIONS);
      await checkFails('CLOSED', () => pool.request({}, { meta: 'exit' }));
      for (const step of [1, 2, 3]) checkSample(await pool.request(sample(step), { meta: 'echo' }), step);
      pool.close();
    })(tw, host),
  ),
};

export const REQUEST_WORKER_CASES = { 'requests to a worker': withWorker(askWorker) };

export const REQUEST_CASES = {
  async 'requests over a MessageChannel'(tw, host) {
    const { port1, port2 } = new MessageChannel();
    const server = answerRequests(tw, port2);
    (await ask(tw, port1, host)).close();
    server.close();
    port1.close();
  },
};
