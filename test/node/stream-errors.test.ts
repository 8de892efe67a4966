// An `error` event that nobody listens for fails the whole run, as it would end a user's process.
import { once } from 'node:events';
import { createReadStream, createWriteStream, readdirSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { PassThrough, Readable, Writable } from 'node:stream';
import { createCodec } from 'tensorwire';
import { readBatches, writeBatches } from 'tensorwire/node';
import { expect, onTestFinished, test, vi } from 'vitest';
import { collect, stamped } from '../support/batches.js';
import { refusal } from '../support/errors.js';
import { tempFolder } from '../support/temp.js';

const closed = (stream) => new Promise((resolve) => stream.once('close', resolve));

async function socketPair() {
  const server = createServer({ allowHalfOpen: true }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const client = connect(server.address().port, '127.0.0.1');
  const [[accepted]] = await Promise.all([once(server, 'connection'), once(client, 'connect')]);
  server.close();
  onTestFinished(() => void [client.destroy(), accepted.destroy()]);
  return [client, accepted];
}

test('a source that fails before it is first read rejects the write, and leaves no file', async () => {
  const folder = tempFolder();
  const missing = readBatches(createReadStream(join(folder, 'missing')));
  await expect(writeBatches(join(folder, 'out'), missing)).rejects.toThrow(refusal('IO', /ENOENT/));
  const objects = new Readable({ objectMode: true }).destroy(new Error('no batches'));
  await expect(writeBatches(join(folder, 'out'), objects)).rejects.toThrow(/no batches/);
  expect(readdirSync(folder)).toEqual([]);
});

test('a client that resets before the first read fails that read', async () => {
  const [client, server] = await socketPair();
  const batches = readBatches(server);
  client.resetAndDestroy();
  await closed(server);
  await expect(collect(batches)).rejects.toThrow(refusal('IO', /ECONNRESET/));
});

test('a stream that fails between a request and its answer fails the answer', async () => {
  const [client, server] = await socketPair();
  const [request] = await Promise.all([collect(readBatches(server)), writeBatches(client, stamped(1, 8))]);
  await closed(server.destroy(new Error('reset')));
  await expect(writeBatches(server, request)).rejects.toThrow(refusal('IO', /reset/));
});

test('a stream that fails between two writes fails the second, and gathers no listeners', async () => {
  const stream = new PassThrough().resume();
  const before = stream.listenerCount('error');
  for (let i = 0; i < 20; i++) await writeBatches(stream, [], { end: false });
  expect(stream.listenerCount('error')).toBe(before + 1);
  await closed(stream.destroy(new Error('reset')));
  await expect(writeBatches(stream, [])).rejects.toThrow(refusal('IO', /reset/));
});

test('a refused call leaves no stream to fail unheard, and no source open', async () => {
  const folder = tempFolder();
  const target = createWriteStream(join(folder, 'no/file'));
  await Promise.all([
    closed(target),
    expect(writeBatches(target, [], { codec: 5 })).rejects.toThrow(refusal('INVALID_ARGUMENT')),
  ]);
  writeFileSync(join(folder, 'taken'), '');
  const source = new PassThrough();
  await expect(writeBatches(join(folder, 'taken'), readBatches(source))).rejects.toThrow(refusal('ALREADY_EXISTS'));
  expect(source.destroyed).toBe(true);
});

test.each(['Writable', 'socket'])('an aborted write to a stalled %s gives its pool block back', async (kind) => {
  const [codec, abort] = [createCodec(), new AbortController()];
  let writes = 0;
  const stream =
    kind === 'socket' ? (await socketPair())[0] : new Writable({ write: (_chunk, _, done) => writes++ || done() });
  function* endless() {
    for (;;) yield stamped(1, 30_000);
  }
  const writing = writeBatches(stream, endless(), { codec, signal: abort.signal });
  await vi.waitFor(() => expect(codec.stats().usedBytes).toBeGreaterThan(0));
  abort.abort('enough');
  await expect(writing).rejects.toBe('enough');
  await vi.waitFor(() => expect(codec.stats().usedBytes).toBe(0));
});

test('an unknown option is named, and null is no options', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const path = join(tempFolder(), 'a.arrows');
  await writeBatches(path, stamped(1, 8), null);
  expect(await collect(readBatches(path, null))).toHaveLength(1);
  await writeBatches(path, stamped(1, 8), { checksums: true, overwrite: true });
  await collect(readBatches(path, { maxbytes: 1 }));
  expect(warn.mock.calls.flat()).toEqual([
    expect.stringMatching(/writeBatches has no option "checksums"; did you mean "checksum"/),
    expect.stringMatching(/readBatches has no option "maxbytes"; did you mean "maxBytes"/),
  ]);
});
