import { execFile } from 'node:child_process';
import { openChannel } from 'tensorwire/worker';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { collect, stamped, stampOf } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { BUILT_ENTRY, PORT_KINDS, pause, ports, stamps, take, webPorts, workerUrl } from './support.js';

describe.each(PORT_KINDS)('on %s', (_, makePorts) => {
  test.each(['times out', 'is closed'])('each job gets its own answer after the first %s unseen', async (how) => {
    const [outside, inside] = makePorts();
    const timeout = new AbortController();
    const first = openChannel(outside, { signal: timeout.signal });
    await first.send(stamped(1, 8));
    if (how === 'times out') timeout.abort();
    else first.close();
    const answering = pause().then(async () => {
      for (let job = 1; job <= 4; job++) {
        const channel = openChannel(inside);
        await channel.send(await take(channel)).catch(() => {});
        channel.close();
      }
    });
    for (const id of [2, 3, 4]) {
      const channel = openChannel(outside);
      await channel.send(stamped(id, 8));
      expect(await stamps(channel)).toEqual([id]);
    }
    await answering;
  });
});

test('many jobs that time out unseen share one listener', async () => {
  const [outside] = ports();
  for (let job = 0; job < 30; job++) openChannel(outside, { sharedBytes: 0 }).close();
  expect([outside.listenerCount('message'), outside.hasRef()]).toEqual([1, false]);
  openChannel(outside);
  expect(outside.hasRef()).toBe(true);
});

const cyclic = new Error('loop');
cyclic.cause = cyclic;

test.each([
  [Object.assign(new RangeError('too big'), { code: 'E_BIG' }), { name: 'RangeError', code: 'E_BIG' }, /too big/],
  [new DOMException('too slow', 'TimeoutError'), { name: 'TimeoutError', message: 'too slow' }, /TimeoutError/],
  [cyclic, { cause: { cause: { message: 'loop' } } }, /loop/],
  [{ step: 3 }, { step: 3 }, /an Object/],
  ['enough', 'enough', /enough/],
  [() => {}, 'a function', /a function/],
])("the other end learns an abort's reason: %#", async (reason, cause, text) => {
  const [[first, second], abort] = [ports(), new AbortController()];
  openChannel(first, { signal: abort.signal });
  abort.abort(reason);
  const error = await collect(openChannel(second)).catch((error) => error);
  expect(error).toEqual(refusal('CLOSED', text));
  expect(error).toMatchObject({ cause });
});

describe('in a browser', () => {
  const throwIn = (worker) => worker.dispatchEvent(Object.assign(new Event('error'), { message: 'unrelated' }));

  test('an error in the worker leaves a healthy channel alone, even if it overtakes the hello', async () => {
    const [worker, scope] = webPorts();
    worker.terminate = vi.fn();
    const [a, b] = [openChannel(worker), openChannel(scope)];
    throwIn(worker);
    await pause(300);
    throwIn(worker);
    await b.send(stamped(1, 8));
    expect(stampOf(await take(a))).toBe(1);
  });

  test('a worker that closes itself, or a port that is closed, fails the other end without any lock', async () => {
    const close = vi.fn();
    vi.stubGlobal('WorkerGlobalScope', class {});
    vi.stubGlobal('close', close);
    onTestFinished(() => vi.unstubAllGlobals());
    for (const end of [(port) => port.close(), () => globalThis.close()]) {
      const [outside, inside] = webPorts();
      inside.close = close;
      const reading = openChannel(outside);
      await openChannel(inside).send(stamped(1, 8));
      end(inside);
      expect(stampOf(await take(reading))).toBe(1);
      await expect(take(reading)).rejects.toThrow(refusal('CLOSED', /was closed/));
      await expect(take(openChannel(outside))).rejects.toThrow(refusal('CLOSED', /was closed/));
    }
    expect(close).toHaveBeenCalledTimes(2);
  });
});

test.each([
  ['closes the channel', 'channel.close()', 1],
  ['does nothing more', '', 1],
  ['catches it from close', 'try { channel.close() } catch {}', 0],
  ['catches it from send', 'await channel.send({}).catch(() => {}); channel.close()', 0],
])("a worker's crash is not swallowed by a parent that only sends, and then %s", async (_, last, status) => {
  const crashing = workerUrl(
    "await tw.openChannel(parentPort)[Symbol.asyncIterator]().next(); throw new Error('boom')",
  );
  const script = `import { Worker } from 'node:worker_threads'; import { openChannel } from '${BUILT_ENTRY}';
    const worker = new Worker(new URL("${crashing}")); const channel = openChannel(worker);
    await channel.send({}); await channel.send({});
    await new Promise((resolve) => worker.on('exit', resolve)); ${last}`;
  const [error, , stderr] = await new Promise((resolve) =>
    execFile(process.execPath, ['--input-type=module', '-e', script], (...outcome) => resolve(outcome)),
  );
  expect([error?.code ?? 0, stderr.includes('Error: boom')]).toEqual([status, status === 1]);
});

test('thousands of sends that nobody awaits all resolve, in order, and shift no long array', async () => {
  // Each `shift` of a long array moves all of it, which makes the time grow with the square of the count.
  const { shift } = Array.prototype;
  let longest = 0;
  onTestFinished(() => void Object.assign(Array.prototype, { shift }));
  Array.prototype.shift = function () {
    longest = Math.max(longest, this.length);
    return shift.call(this);
  };
  const [a, b] = ports().map((port) => openChannel(port));
  const ids = Array.from({ length: 3000 }, (_, id) => id);
  const resolved = [];
  const sending = Promise.all(ids.map((id) => a.send(stamped(id, 4)).then(() => resolved.push(id)))).then(a.close);
  expect([await stamps(b), await sending, resolved]).toEqual([ids, undefined, ids]);
  expect(longest).toBeLessThan(1000);
});

test('an unknown option is named, and null is no options', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const [first, second] = ports();
  const channel = openChannel(first, { highWatermark: 1 });
  await channel.send(channel.allocate({}, { zeros: false }), { metadata: 1 });
  await channel.send(channel.allocate({}, null), null);
  expect((await take(openChannel(second, null))).size).toBe(0);
  expect(warn.mock.calls.map(([text]) => /did you mean "(\w+)"/.exec(text)[1])).toEqual([
    'highWaterMark',
    'zero',
    'meta',
  ]);
});
