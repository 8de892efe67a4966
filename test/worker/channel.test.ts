import { EventEmitter } from 'node:events';
import { createCodec, encode } from 'tensorwire';
import { openChannel } from 'tensorwire/worker';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { collect, randomBatch, stamped, stampOf } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tagged } from '../support/tagged.js';
import { isShared, PORT_KINDS, pause, ports, stamps, startWorker, take, webPorts } from './support.js';

const KIB = 1024;
const open = (ends, options) => ends.map((end) => openChannel(end, options));

const worker = (body) =>
  startWorker(`const channel = tw.openChannel(parentPort);
    const one = { id: Uint32Array.of(1), words: Uint32Array.of(1) }; ${body}`);

describe.each(PORT_KINDS)('on %s', (_, makePorts, shares) => {
  test('batches cross both ways, in order, with their meta', async () => {
    const [a, b] = open(makePorts());
    const random = seeded(1);
    for (let round = 0; round < 30; round++) {
      const [from, to] = round % 3 ? [a, b] : [b, a];
      const input = randomBatch(random);
      if (round % 2) await from.send(input, { meta: round, checksum: round % 4 === 1 });
      else await from.send(encode(input, { meta: round }));
      using batch = await take(to);
      expect([tagged(batch), batch.meta, isShared(batch)]).toEqual([tagged(input), round, shares]);
    }
  });

  test('an allocated batch is handed over', async () => {
    const [a, b] = open(makePorts());
    for (const options of [undefined, undefined, { meta: 'later' }]) {
      const batch = a.allocate({ x: { dtype: 'int32', shape: [2] } }, { meta: 'first' });
      batch.tensor('x').data.set([5, 6]);
      await a.send(batch, options);
      expect(() => batch.bytes).toThrow(refusal('RELEASED'));
      const received = await take(b);
      expect([...received.tensor('x').data, received.meta]).toEqual([5, 6, options?.meta ?? 'first']);
    }
  });

  test('only untaken batches make the sender wait', async () => {
    const [a, b] = open(makePorts(), { highWaterMark: 2 });
    const done = [];
    for (const id of [1, 2, 3, 4]) a.send(stamped(id, 8)).then(() => done.push(id));
    await pause();
    expect(done).toEqual([1, 2]);
    await take(b);
    await vi.waitFor(() => expect(done).toEqual([1, 2, 3]));
    await take(b);
    await vi.waitFor(() => expect(done).toEqual([1, 2, 3, 4]));
  });

  test('the end that opens late misses nothing', async () => {
    const [first, second] = makePorts();
    const a = openChannel(first, { sharedBytes: 4 * KIB });
    for (const id of [1, 2, 3]) await a.send(stamped(id, id === 2 ? 8 * KIB : 8));
    await pause();
    const reading = stamps(openChannel(second));
    await a.send(stamped(4, 8 * KIB));
    await pause();
    a.close();
    expect(await reading).toEqual([1, 2, 3, 4]);
  });

  test('a close right after sending loses nothing, even to a late end', async () => {
    for (const late of [false, true]) {
      const [first, second] = makePorts();
      const a = openChannel(first);
      const b = late ? undefined : openChannel(second);
      await a.send(stamped(1, 8));
      a.close();
      await pause();
      expect(await stamps(b ?? openChannel(second))).toEqual([1]);
    }
  });
});

describe('shared memory', () => {
  test('is the same memory on both ends for an allocated batch', async () => {
    const [a, b] = open(ports());
    const batch = a.allocate({ x: { dtype: 'uint8', shape: [1] } });
    const { data } = batch.tensor('x');
    await a.send(batch);
    (await take(b)).tensor('x').data[0] = 9;
    expect(data[0]).toBe(9);
  });

  test('comes back at release; while it is full or too small, copies keep the order', async () => {
    const [a, b] = open(ports(), { sharedBytes: 64 * KIB });
    const kept = [];
    const cross = async (id, size) => {
      await a.send(stamped(id, size));
      kept.push(await take(b));
    };
    for (const [id, size] of [20, 100, 20, 20, 20, 1].entries()) await cross(id, size * KIB);
    expect(kept.map((batch) => stampOf(batch))).toEqual([0, 1, 2, 3, 4, 5]);
    expect(kept.map(isShared)).toEqual([true, false, true, true, false, true]);
    for (const batch of kept.splice(0)) batch.release();
    await cross(6, 60 * KIB);
    expect(isShared(kept[0])).toBe(true);
  });

  test('stays right when more small batches are kept than the rings hold', async () => {
    const [a, b] = open(ports());
    const early = a.allocate({ id: { dtype: 'uint32', shape: [1] }, words: { dtype: 'uint32', shape: [1] } });
    const reading = stamps(b);
    const ids = Array.from({ length: 17_000 }, (_, i) => i + 1);
    for (const id of ids) await a.send(stamped(id, 4));
    await a.send(early);
    a.close();
    expect(await reading).toEqual([...ids, 0]);
  });

  test("a copy carries only its message, and leaves the caller's memory intact", async () => {
    const ends = webPorts('throws');
    const [a, b] = open(ends);
    await pause();
    const [input, batch] = [stamped(1, 16), createCodec().encode(stamped(2, 16))];
    await a.send(input);
    await a.send(batch);
    expect([stampOf(await take(b)), stampOf(await take(b)), stampOf(batch), input.words.length]).toEqual([1, 2, 2, 4]);
    const sizes = ends[0].posted.flatMap(({ buffer }) => buffer?.byteLength ?? []);
    expect(sizes).toEqual([batch.bytes.length, batch.bytes.length]);
  });
});

describe('the end of a channel', () => {
  test('leaving the loop closes it, which fails a waiting sender', async () => {
    const [a, b] = open(ports(), { highWaterMark: 1 });
    const sending = (async () => {
      for (;;) await a.send(stamped(1, 8));
    })();
    let kept;
    for await (kept of b) break;
    await expect(sending).rejects.toThrow(refusal('CLOSED', /other end closed/));
    expect(() => a.allocate({})).toThrow(refusal('CLOSED'));
    await expect(b.send({})).rejects.toThrow(refusal('CLOSED'));
    expect([stampOf(kept), await collect(a), await collect(b)]).toEqual([1, [], []]);
  });

  test('an abort fails both ends, so that what was sent does not pass for all', async () => {
    const [first, second] = ports();
    const abort = new AbortController();
    const [a, b] = [openChannel(first, { signal: abort.signal }), openChannel(second)];
    const reading = collect(a);
    await a.send(stamped(1, 8));
    abort.abort('enough');
    await expect(reading).rejects.toBe('enough');
    expect(stampOf(await take(b))).toBe(1);
    await expect(take(b)).rejects.toThrow(refusal('CLOSED', /aborted/));
  });

  test('a batch that fails its check ends the channel, so that the sender does not wait on', async () => {
    const [a, b] = open(ports(), { highWaterMark: 1 });
    const damaged = encode(stamped(1, 8), { checksum: true });
    damaged.tensor('id').data[0] = 2;
    const reading = collect(b).catch((error) => error);
    await expect(Promise.all([damaged, {}, {}].map((batch) => a.send(batch)))).rejects.toThrow(refusal('CLOSED'));
    expect(await reading).toEqual(refusal('CHECKSUM_MISMATCH'));
  });

  test("a worker's error is not lost when it overtakes the goodbye of the loop that it left", async () => {
    const [outside, inside] = [new EventEmitter(), new EventEmitter()];
    outside.postMessage = (message) => setImmediate(() => inside.emit('message', message));
    inside.postMessage = (message) => setImmediate(() => outside.emit('message', message));
    const [a, b] = open([outside, inside]);
    const reading = collect(a).catch((error) => error);
    b.close();
    outside.emit('error', new Error('boom'));
    await pause();
    outside.emit('exit', 1);
    expect(await reading).toEqual(refusal('CLOSED', /boom/));
  });

  test('a port that closes, or was closed already, is an error', async () => {
    const [first, second] = ports();
    const reading = collect(openChannel(first));
    second.close();
    await expect(reading).rejects.toThrow(refusal('CLOSED', /port was closed/));
    await expect(collect(openChannel(first))).rejects.toThrow(refusal('CLOSED', /port was closed/));
  });

  test("a web worker's error, or its termination, is an error", async () => {
    const terminate = vi.fn();
    const [thrower, victim] = webPorts().map((end) => Object.assign(end, { terminate, postMessage: vi.fn() }));
    const reading = [thrower, victim].map((end) => collect(openChannel(end)).catch((error) => error));
    thrower.dispatchEvent(Object.assign(new Event('error'), { message: 'boom' }));
    victim.terminate();
    expect(await Promise.all(reading)).toEqual([refusal('CLOSED', /boom/), refusal('CLOSED', /terminated/)]);
    expect([terminate.mock.calls.length, victim.terminate]).toEqual([1, terminate]);
  });

  test('a browser peer whose lock comes free is gone', async () => {
    const watchers = [];
    const request = async (_name, ...rest) => (rest.length === 1 ? rest[0]() : watchers.push(rest[1]));
    vi.stubGlobal('origin', 'https://example.com');
    vi.stubGlobal('navigator', { locks: { request } });
    onTestFinished(() => vi.unstubAllGlobals());
    const reading = collect(open(webPorts())[0]);
    await vi.waitFor(() => expect(watchers).toHaveLength(2));
    for (const free of watchers) free();
    await expect(reading).rejects.toThrow(refusal('CLOSED', /it has ended/));
  });

  test("another message's failure to arrive changes nothing", async () => {
    const ends = webPorts();
    const [a, b] = open(ends);
    for (const id of [1, 2]) {
      await a.send(stamped(id, 8));
      const batch = await take(b);
      expect([stampOf(batch), isShared(batch)]).toEqual([id, true]);
      ends[1].dispatchEvent(new MessageEvent('messageerror'));
      await pause();
    }
  });

  test('a port can be used again, and for other messages', async () => {
    const ends = ports();
    for (const id of [1, 2]) {
      const [a, b] = open(ends);
      for (const other of [null, 'text', { kind: 'close' }]) ends[0].postMessage(other);
      await a.send(stamped(id, 8));
      a.close();
      expect(await stamps(b)).toEqual([id]);
    }
  });

  test('a wrong call is refused, and a bad batch leaves the channel usable', async () => {
    expect(() => openChannel({})).toThrow(refusal('INVALID_ARGUMENT', /MessagePort/));
    expect(() => openChannel(ports()[0], { highWaterMark: 0 })).toThrow(refusal('INVALID_ARGUMENT'));
    expect(() => openChannel(ports()[0], { signal: new AbortController() })).toThrow(refusal('INVALID_ARGUMENT'));
    expect(() => openChannel(ports()[0], { sharedBytes: 2 ** 31 })).toThrow(refusal('INVALID_ARGUMENT'));
    const [a, b] = open(ports());
    await expect(a.send({ x: 1 })).rejects.toThrow(refusal('INVALID_ARGUMENT'));
    await a.send(stamped(1, 8));
    expect(stampOf(await take(b))).toBe(1);
  });
});

describe('with a worker thread', () => {
  test('batches of mixed sizes come back whole and in order', async () => {
    const channel = openChannel(worker('for await (const b of channel) { await channel.send(b); b.release(); }'), {
      sharedBytes: 512 * KIB,
    });
    const random = seeded(2);
    const count = 5000;
    const sending = (async () => {
      for (let id = 0; id < count; id++) await channel.send(stamped(id, random.int(0, id % 50 ? 500 : 600 * KIB)));
    })();
    let next = 0;
    for await (using batch of channel) {
      expect(stampOf(batch, 7)).toBe(next);
      if (++next === count) break;
    }
    await sending;
  });

  test.each([
    ['throws', "throw new Error('boom')", /threw Error: boom/],
    ['exits', 'process.exit(3)', /status 3/],
  ])('one that %s delivers what it sent, then an error', async (_, end, message) => {
    const channel = openChannel(worker(`await channel.send(one); ${end}`));
    expect(stampOf(await take(channel))).toBe(1);
    await expect(take(channel)).rejects.toThrow(refusal('CLOSED', message));
  });

  test('one that is terminated fails a waiting sender, and a channel opened later', async () => {
    const thread = worker('');
    const channel = openChannel(thread, { highWaterMark: 1 });
    await channel.send({});
    const waiting = channel.send({}).catch((error) => error);
    await thread.terminate();
    expect(await waiting).toEqual(refusal('CLOSED'));
    await expect(take(openChannel(thread))).rejects.toThrow(refusal('CLOSED'));
  });

  test('one that sends and closes ends by itself', async () => {
    const thread = worker('await channel.send(one); channel.close();');
    const exit = new Promise((resolve) => thread.on('exit', resolve));
    expect([await stamps(openChannel(thread)), await exit]).toEqual([[1], 0]);
  });
});
