import { once } from 'node:events';
import { chmodSync, createReadStream, createWriteStream, readdirSync, readFileSync, statSync } from 'node:fs';
import { mkdir, symlink, truncate, writeFile } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { PassThrough, Readable, Writable } from 'node:stream';
import { pathToFileURL } from 'node:url';
import { createCodec, encode, encodeStream, permute } from 'tensorwire';
import { readBatches, writeBatches } from 'tensorwire/node';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { writeAll } from '../../src/node/atomic.js';
import { collect, randomBatch, stamped, stampOf } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { tempFolder } from '../support/temp.js';

const stamps = async (batches) => (await collect(batches)).map((batch) => stampOf(batch));
const mixed = () => [stamped(1, 10), encode(stamped(2, 200_000)), stamped(3, 300_001), stamped(4, 0)];

async function socketPair() {
  const server = createServer({ allowHalfOpen: true }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = connect(server.address().port, '127.0.0.1');
  const [accepted] = await once(server, 'connection');
  server.close();
  onTestFinished(() => void [client.destroy(), accepted.destroy()]);
  return [client, accepted];
}

describe('a file', () => {
  test("has the same bytes as encodeStream's with checksums", async () => {
    const random = seeded(1);
    const large = () => ({ a: random.tensor('uint8', [100_003]), b: [random.tensor('int8', [0])], c: random.tensor() });
    const inputs = [large(), randomBatch(random), { t: permute(random.tensor('int16', [300, 200]), [1, 0]) }, large()];
    const path = join(tempFolder(), 'a.arrows');
    await writeBatches(path, inputs);
    expect(readFileSync(path).equals(Buffer.concat(await collect(encodeStream(inputs, { checksum: true }))))).toBe(
      true,
    );
  });

  test('is read back, by path, URL and stream', async () => {
    const path = join(tempFolder(), 'a.arrows');
    const codec = createCodec();
    await writeBatches(pathToFileURL(path), mixed(), { codec });
    expect(codec.stats().usedBytes).toBe(0);
    for (const source of [path, pathToFileURL(path), createReadStream(path)]) {
      expect(await stamps(readBatches(source, { checksum: 'require' }))).toEqual([1, 2, 3, 4]);
    }
    await truncate(path, 100_000);
    await expect(stamps(readBatches(path))).rejects.toThrow(refusal('TRUNCATED', /1 whole batches/));
  });

  test('is replaced only with overwrite, only whole, and keeps its mode and links', async () => {
    const folder = tempFolder();
    const [path, link] = [join(folder, 'a.arrows'), join(folder, 'link')];
    await writeBatches(path, stamped(1, 8));
    chmodSync(path, 0o600);
    await symlink(path, link);
    await expect(writeBatches(path, stamped(2, 8))).rejects.toThrow(refusal('ALREADY_EXISTS'));
    await expect(writeBatches(path, [stamped(2, 8), { x: 1 }], { overwrite: true })).rejects.toThrow(/"x"/);
    await expect(writeBatches(path, [], { overwrite: true, signal: AbortSignal.abort('no') })).rejects.toBe('no');
    expect([await stamps(readBatches(path)), readdirSync(folder)]).toEqual([[1], ['a.arrows', 'link']]);
    await writeBatches(link, stamped(3, 8), { overwrite: true });
    expect([await stamps(readBatches(path)), statSync(path).mode & 0o777]).toEqual([[3], 0o600]);
  });

  test('that appears during the write is not replaced', async () => {
    const path = join(tempFolder(), 'a.arrows');
    async function* racing() {
      await writeFile(path, 'theirs');
      yield stamped(1, 8);
    }
    await expect(writeBatches(path, racing())).rejects.toThrow(refusal('ALREADY_EXISTS'));
    expect(readFileSync(path, 'utf8')).toBe('theirs');
  });

  test('that cannot be had is named', async () => {
    const folder = tempFolder();
    await expect(stamps(readBatches(join(folder, 'none')))).rejects.toThrow(refusal('NOT_FOUND', /none/));
    await expect(stamps(readBatches(folder))).rejects.toThrow(refusal('IO', /folder/));
    await expect(writeBatches(join(folder, 'no/a'), [])).rejects.toThrow(refusal('NOT_FOUND', /no\/a/));
    await expect(writeBatches(folder, [], { overwrite: true })).rejects.toThrow(refusal('INVALID_ARGUMENT'));
    await expect(writeBatches(3, [])).rejects.toThrow(refusal('INVALID_ARGUMENT'));
    expect(() => readBatches(3)).toThrow(refusal('INVALID_ARGUMENT'));
    expect(() => readBatches(new URL('https://example.com/'))).toThrow(refusal('INVALID_ARGUMENT', /file:/));
    expect(() => readBatches(new URL('file:///a%2Fb'))).toThrow(refusal('INVALID_ARGUMENT', /names no path/));
  });

  test('is written beside a leftover that cannot be removed', async () => {
    const folder = tempFolder();
    async function* planting() {
      const [temporary] = readdirSync(folder);
      await mkdir(join(folder, temporary.replace(`-${process.pid}-`, `-${2 ** 30}-`)));
      yield stamped(1, 8);
    }
    await writeBatches(join(folder, 'a'), planting());
    await writeBatches(join(folder, 'b'), stamped(2, 8));
    expect(await stamps(readBatches(join(folder, 'b')))).toEqual([2]);
  });

  test("is not blamed for its source's error, or for the reason of an abort", async () => {
    const folder = tempFolder();
    const path = join(folder, 'a.arrows');
    const reset = Object.assign(new Error('reset'), { code: 'ECONNRESET', syscall: 'read' });
    const failing = new ReadableStream({ pull: (controller) => controller.error(reset) });
    await expect(writeBatches(path, failing)).rejects.toBe(reset);
    await expect(writeBatches(path, [], { signal: AbortSignal.abort(reset) })).rejects.toBe(reset);
    expect(readdirSync(folder)).toEqual([]);
  });

  test('is written whole by short writes', async () => {
    const written = [];
    const writev = async (parts) => {
      const taken = Buffer.concat(parts).subarray(0, 3);
      written.push(...taken);
      return { bytesWritten: taken.length };
    };
    await writeAll({ writev }, [Uint8Array.of(1, 2), Uint8Array.of(), Uint8Array.of(3, 4, 5, 6, 7)]);
    expect(written).toEqual([1, 2, 3, 4, 5, 6, 7]);
  });
});

describe('a stream', () => {
  test('crosses a socket, which stays open for the answer', async () => {
    const [client, server] = await socketPair();
    const asking = writeBatches(client, mixed());
    const received = await collect(readBatches(server));
    const [answer] = await Promise.all([stamps(readBatches(client)), writeBatches(server, received.reverse()), asking]);
    expect(answer).toEqual([4, 3, 2, 1]);
  });

  test('may follow another on one Writable', async () => {
    const path = join(tempFolder(), 'a.arrows');
    const file = createWriteStream(path);
    await writeBatches(file, stamped(1, 8), { end: false });
    await writeBatches(file, stamped(2, 8));
    expect(await stamps(readBatches(path))).toEqual([1, 2]);
  });

  test('arrives as written at a sink that keeps its chunks, from a source that reuses its array', async () => {
    const kept = [];
    const sink = new Writable({ write: (chunk, _, done) => done(void kept.push(chunk)) });
    function* reused(byteLength) {
      const batch = stamped(0, byteLength);
      for (const id of [1, 2]) yield { id: batch.id.fill(id), words: batch.words.fill(id) };
    }
    await writeBatches(sink, [...[10, 100_000].map((size) => stamped(9, size))], { end: false });
    for (const size of [10, 100_000]) await writeBatches(sink, reused(size), { end: false });
    expect(await stamps(readBatches(Readable.from(kept)))).toEqual([9, 9, 1, 2, 1, 2]);
  });

  test('holds the writer back while the reader waits, and fails it when the reader leaves', async () => {
    const [client, server] = await socketPair();
    let made = 0;
    function* endless() {
      for (;;) yield stamped(made++, 1_000_000);
    }
    const writing = writeBatches(client, endless()).catch((error) => error);
    for await (const batch of readBatches(server)) {
      await new Promise((resolve) => setTimeout(resolve, 200));
      expect([stampOf(batch), made < 40]).toEqual([0, true]);
      break;
    }
    expect(await writing).toEqual(refusal('IO'));
  });

  test('whose source fails reads as cut, not as complete', async () => {
    const [client, server] = await socketPair();
    const reading = stamps(readBatches(server)).catch((error) => error);
    await expect(writeBatches(client, [stamped(1, 8), { x: 1 }])).rejects.toThrow(refusal('INVALID_ARGUMENT'));
    expect(await reading).toEqual(refusal('TRUNCATED'));
  });

  test('is not touched when the signal is a controller', async () => {
    const [stream, signal] = [new PassThrough(), new AbortController()];
    expect(() => readBatches(stream, { signal })).toThrow(refusal('INVALID_ARGUMENT', /AbortSignal/));
    await expect(writeBatches(stream, [], { signal })).rejects.toThrow(refusal('INVALID_ARGUMENT', /AbortSignal/));
    expect(stream.destroyed).toBe(false);
  });

  test('ends at an abort or an error, on either side', async () => {
    const abort = new AbortController();
    const [idle, stuck] = [new PassThrough(), new Writable({ write: vi.fn() })];
    const waits = [
      stamps(readBatches(idle, { signal: abort.signal })),
      writeBatches(stuck, [], { signal: abort.signal }),
    ];
    setTimeout(() => abort.abort('enough'), 5);
    expect(await Promise.allSettled(waits)).toEqual(waits.map(() => ({ status: 'rejected', reason: 'enough' })));
    expect([idle.destroyed, stuck.destroyed]).toEqual([true, true]);

    const failing = new PassThrough();
    const reading = stamps(readBatches(failing));
    failing.destroy(new Error('reset'));
    await expect(reading).rejects.toThrow(refusal('IO', /reset/));
  });
});
