import { getEventListeners, once } from 'node:events';
import { MessageChannel } from 'node:worker_threads';
import { cast, encode, TensorwireError } from 'tensorwire';
import { connect, openChannel, serve } from 'tensorwire/worker';
import { describe, expect, test, vi } from 'vitest';
import { stamped, stampOf } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { storm } from './storm.mjs';
import { BUILT_ENTRY, isShared, PORT_KINDS, pause, ports, startWorker, take, webPorts } from './support.js';

const echo = (batch) => batch;
const caught = (promise) => promise.catch((error) => error);

function served(handler, [outside, inside] = ports(), options = undefined) {
  serve(inside, handler, options);
  return connect(outside, options);
}

/** A handler whose calls wait until the test answers them. */
function manual() {
  const calls = [];
  const handler = (batch, { signal }) =>
    new Promise((resolve) => calls.push({ id: stampOf(batch), signal, answer: () => resolve(batch) }));
  const reach = (count) => vi.waitFor(() => expect(calls).toHaveLength(count), { interval: 2, timeout: 10_000 });
  return { calls, handler, reach };
}

describe.each(PORT_KINDS)('on %s', (_, makePorts, shares) => {
  test('replies come in any order, each to its own request', async () => {
    const { calls, handler, reach } = manual();
    const client = served(handler, makePorts());
    const order = [];
    const asked = [1, 2, 3].map((id) => client.request(stamped(id, 100), { meta: id }).finally(() => order.push(id)));
    await reach(3);
    for (const at of [2, 0, 1]) calls[at].answer();
    const replies = (await Promise.all(asked)).map((reply) => [stampOf(reply), reply.meta, isShared(reply)]);
    expect([replies, order]).toEqual([[1, 2, 3].map((id) => [id, id, shares]), [3, 1, 2]]);
  });

  test('objects are moved both ways, whether the request has to wait or not', async () => {
    const client = served((_, { transfer, reply }) => reply({}, { meta: transfer.length, transfer }), makePorts());
    for (const value of [1, 2]) {
      const { buffer } = Uint8Array.of(value);
      const asked = client.request({}, { transfer: [buffer] });
      expect(buffer.byteLength).toBe(0);
      const { meta, transfer } = await asked;
      expect([meta, ...new Uint8Array(transfer[0])]).toEqual([1, value]);
    }
    expect((await client.request({})).transfer).toEqual([]);
  });
});

test('the input is copied at once, and a recipe on the request is worked out before its memory is reused', async () => {
  const handler = async (batch) => ({ y: cast(batch.tensor('x'), 'float32') });
  const client = served(handler, ports(), { sharedBytes: 8192 });
  const x = new Uint8Array(500);
  for (let value = 0; value < 100; value++) {
    const asked = client.request({ x: x.fill(value) });
    x.fill(255);
    using reply = await asked;
    expect([reply.tensor('y').data.at(-1), isShared(reply)]).toEqual([value, true]);
  }
});

test('an error rejects its own request, with its name, message, code and stack', async () => {
  const errors = [
    Object.assign(new Error('no such model'), { name: 'ModelError', code: 404 }),
    new TensorwireError('BAD_DATA', 'torn', { cause: new TypeError('inner') }),
    'text',
  ];
  const client = served((batch) => {
    if (batch.meta === 0) throw errors[0];
    if (batch.meta < 3) return Promise.reject(errors[batch.meta]);
    return [undefined, { x: 1 }, {}][batch.meta - 3];
  });
  const got = await Promise.all([0, 1, 2, 3, 4, 5].map((meta) => caught(client.request({}, { meta }))));
  expect(got[0]).toMatchObject({ name: 'ModelError', message: 'no such model', code: 404, stack: errors[0].stack });
  expect([got[1] instanceof TensorwireError, got[1].code, got[1].cause instanceof TypeError]).toEqual([
    true,
    'BAD_DATA',
    true,
  ]);
  expect(got.slice(2, 5)).toEqual([
    'text',
    refusal('INVALID_ARGUMENT', /returned nothing/),
    refusal('INVALID_ARGUMENT', /"x"/),
  ]);
  expect(got[5].size).toBe(0);
});

test('a damaged batch, or a transfer that is lost or refused, fails only its own request', async () => {
  const ends = webPorts();
  const client = served(echo, ends);
  const damaged = encode(stamped(1, 8), { checksum: true });
  damaged.tensor('id').data[0] = 2;
  await expect(client.request({}, { transfer: [{}] })).rejects.toThrow(refusal('INVALID_ARGUMENT', /transfer takes/));
  await expect(client.request(damaged)).rejects.toThrow(refusal('CHECKSUM_MISMATCH'));
  await expect(client.request({}, { transfer: [{}] })).rejects.toThrow(refusal('INVALID_ARGUMENT', /transfer takes/));
  const post = ends[0].postMessage;
  ends[0].postMessage = (message, list) => message.kind === 'transfer' || post(message, list);
  await expect(client.request({}, { transfer: [new ArrayBuffer(1)] })).rejects.toThrow(refusal('UNSUPPORTED'));
  expect(stampOf(await client.request(stamped(3, 8)))).toBe(3);
});

test('an abort reaches the handler, frees its place, and drops a request that still waits', async () => {
  const [{ calls, handler, reach }, [outside, inside], abort] = [manual(), ports(), new AbortController()];
  serve(inside, handler);
  const client = connect(outside, { maxInFlight: 1 });
  const { signal } = abort;
  const aborted = Array.from({ length: 20 }, (_, id) => caught(client.request(stamped(id, 8), { signal })));
  const last = client.request(stamped(99, 8));
  await reach(1);
  expect(getEventListeners(signal, 'abort')).toHaveLength(1);
  abort.abort('enough');
  await reach(2);
  for (const call of calls) call.answer();
  expect([stampOf(await last), calls[0].signal.reason, calls[1].signal.aborted]).toEqual([99, 'enough', false]);
  expect([new Set(await Promise.all(aborted)), getEventListeners(signal, 'abort')]).toEqual([new Set(['enough']), []]);
  await expect(client.request({}, { signal })).rejects.toBe('enough');
});

test.each([
  ['the client closes', ({ client }) => client.close(), refusal('CLOSED', /client is closed/)],
  ["the client's signal aborts", ({ outer }) => outer.abort('enough'), 'enough'],
  ['the server closes', ({ server }) => server.close(), refusal('CLOSED', /other end closed/)],
  ["the server's signal aborts", ({ inner }) => inner.abort('enough'), refusal('CLOSED', /enough/)],
])('when %s, requests are rejected and handlers are aborted', async (_, end, error) => {
  const [{ calls, handler, reach }, [outside, inside]] = [manual(), ports()];
  const [outer, inner] = [new AbortController(), new AbortController()];
  const server = serve(inside, handler, { signal: inner.signal });
  const client = connect(outside, { signal: outer.signal, maxInFlight: 1 });
  const asked = [1, 2].map((id) => caught(client.request(stamped(id, 8))));
  await reach(1);
  end({ client, server, outer, inner });
  expect([...(await Promise.all(asked)), await caught(client.request({}))]).toEqual([error, error, error]);
  await vi.waitFor(() => expect(calls[0].signal.aborted).toBe(true));
  server.close();
  expect([outside.listenerCount('message'), inside.listenerCount('message')]).toEqual([0, 0]);
});

test('a server that starts late takes one client after another, beside a channel and a transferred port', async () => {
  const [outside, inside] = webPorts();
  connect(outside).close();
  const asked = connect(outside).request(stamped(1, 8));
  await openChannel(outside).send(stamped(2, 8));
  await pause();
  serve(inside, echo);
  const third = await connect(outside).request(stamped(3, 8));
  expect([await asked, await take(openChannel(inside)), third].map((batch) => stampOf(batch))).toEqual([1, 2, 3]);

  const { port1, port2 } = new MessageChannel();
  await served((_, { transfer }) => serve(transfer[0], echo) && {}).request({}, { transfer: [port2] });
  expect(stampOf(await connect(port1).request(stamped(4, 8)))).toBe(4);
  port1.close();
});

test('ends that cannot be paired warn after a while, unless the right end opens', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  try {
    for (const isMended of [true, false]) {
      const [outside, inside] = ports();
      const ends = [openChannel(outside), serve(inside, echo)];
      await Promise.all([once(outside, 'message'), once(inside, 'message')]);
      if (isMended) await connect(outside).request(stamped(1, 8));
      vi.advanceTimersByTime(5000);
      expect(warn).toHaveBeenCalledTimes(isMended ? 0 : 2);
      for (const end of ends) end.close();
    }
    expect(warn).toHaveBeenCalledWith(
      expect.stringMatching(/serve\(\) is still waiting for connect.*called openChannel/),
    );
  } finally {
    warn.mockRestore();
    vi.useRealTimers();
  }
});

test('a pool gives each request to the least busy, holds back the rest, and outlives a worker', async () => {
  const [workers, pairs] = [
    [manual(), manual()],
    [ports(), ports()],
  ];
  const pool = connect(
    pairs.map(([outside]) => outside),
    { maxInFlight: 2 },
  );
  const ask = (id) => pool.request(stamped(id, 8)).then(stampOf, (error) => error.code);
  const asked = [0, 1].map(ask);
  for (const [i, { handler, reach }] of workers.entries()) {
    serve(pairs[i][1], handler);
    await reach(1);
  }
  asked.push(...[2, 3, 4, 5].map(ask));
  await workers[1].reach(2);
  workers[1].calls[0].answer();
  await workers[1].reach(3);
  pairs[0][1].close();
  for (const count of [3, 4]) {
    await workers[1].reach(count);
    for (const call of workers[1].calls) call.answer();
  }
  expect(workers.map(({ calls }) => calls.map(({ id }) => id))).toEqual([
    [0, 2],
    [1, 3, 4, 5],
  ]);
  expect(await Promise.all(asked)).toEqual(['CLOSED', 1, 'CLOSED', 3, 4, 5]);
});

test('a wrong call is refused', async () => {
  const [port] = ports();
  const calls = [
    () => connect([]),
    () => connect([port, null]),
    () => connect(port, { maxInflight: 1 }),
    () => connect(port, { maxInFlight: 0 }),
    () => serve(port),
    () => serve(5, echo),
    () => serve(port, echo, { highWaterMark: 1 }),
  ];
  for (const call of calls) expect(call).toThrow(refusal('INVALID_ARGUMENT'));
  expect(port.listenerCount('message')).toBe(0);
  const client = served((_, { reply }) => reply({}, { metadata: 1 }));
  for (const call of [[null], [{}, { timeout: 1 }], [{}, { transfer: port }], [{}, { signal: 1 }], [{}, null]]) {
    await expect(client.request(...call)).rejects.toThrow(refusal('INVALID_ARGUMENT'));
  }
});

describe('with worker threads', () => {
  test('a tight loop of requests lets timers run, and the worker ends once its client has closed', async () => {
    const worker = startWorker('tw.serve(parentPort, (batch) => batch);');
    const client = connect(worker);
    await client.request({});
    let ticks = 0;
    const timer = setInterval(() => ticks++, 1);
    for (let id = 0; ticks < 5; id++) {
      using reply = await client.request(stamped(id, 8));
      expect(stampOf(reply)).toBe(id);
    }
    clearInterval(timer);
    client.close();
    expect(await once(worker, 'exit')).toEqual([0]);
  });

  test('a worker that cannot start fails the requests with its error', async () => {
    const client = connect(startWorker("throw new Error('no model')"));
    await expect(client.request({})).rejects.toThrow(refusal('CLOSED', /no model/));
  });

  test('requests with random aborts, errors and killed workers each get their own answer or an error', async () => {
    const { wrong, outcomes, listeners } = await storm({ connect }, BUILT_ENTRY.href, {
      pools: 1,
      requestsPerPool: 2000,
    });
    expect([wrong, listeners, Object.keys(outcomes).sort()]).toEqual([
      [],
      0,
      ['aborted', 'answered', 'failed', 'lost'],
    ]);
  });
});
