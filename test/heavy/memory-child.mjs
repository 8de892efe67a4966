// The long runs of memory.test.ts, each in a process of its own so that its resident size means something.
import { strictEqual } from 'node:assert';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { createCodec, decode, decodeStream, encodeStream } from 'tensorwire';
import { readBatches, writeBatches } from 'tensorwire/node';
import { openChannel } from 'tensorwire/worker';

const [scenario, option] = process.argv.slice(2);
const words = (count) => ({ words: new Uint32Array(count) });

function stamp(input, id) {
  input.words[0] = id;
  input.words[input.words.length - 1] = id;
  return input;
}

function check(batch, id) {
  const { data } = batch.tensor('words');
  if (data[0] !== id || data.at(-1) !== id) throw new Error(`batch ${id} holds ${data[0]} and ${data.at(-1)}`);
}

function released() {
  const codec = createCodec();
  const inputs = [140, 3000, 17, 20_000].map(words);
  const kept = [];
  const resident = [];
  for (let id = 0; id < 1_000_000; id++) {
    if (option === 'keeping' && id % 10_000 === 0) kept.push([id, codec.encode(stamp(inputs[0], id))]);
    const batch = codec.encode(stamp(inputs[id % 4], id));
    check(decode(batch.bytes), id);
    batch.release();
    if (id % 100_000 === 99_999) resident.push(process.memoryUsage.rss());
  }
  for (const [id, batch] of kept) check(batch, id);
  return { resident, kept: kept.length, stats: codec.stats() };
}

async function forgotten() {
  const codec = createCodec({ shared: option === 'shared' });
  const inputs = [100, 65_536, 262_144, 5000, 1_000_000].map(words);
  const kept = [];
  let bytes = 0;
  for (let id = 0; bytes < 20e9; id++) {
    const batch = codec.encode(stamp(inputs[id % 5], id));
    check(batch, id);
    bytes += batch.bytes.length;
    if (id % 1001 === 0) kept.push([id, batch]);
    if (option === 'yielding' && id % 20 === 0) await new Promise(setImmediate);
  }
  for (const [id, batch] of kept) check(batch, id);
  return { bytes, kept: kept.length, stats: codec.stats() };
}

async function stream() {
  const input = words(262_144);
  const count = 5200;
  function* batches() {
    for (let id = 0; id < count; id++) yield stamp(input, id);
  }
  let received;
  let writing;
  if (option === 'web') received = decodeStream(encodeStream(batches(), { checksum: true }));
  else {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    writing = writeBatches(connect(server.address().port, '127.0.0.1'), batches(), { checksum: true });
    received = readBatches((await once(server, 'connection'))[0]);
    server.close();
  }
  let id = 0;
  let bytes = 0;
  for await (const batch of received) {
    check(batch, id++);
    bytes += batch.bytes.length;
    batch.release();
  }
  await writing;
  strictEqual(id, count);
  return { bytes };
}

async function channels() {
  const input = words(500_000);
  let bytes = 0;
  for (let id = 0; id < 1200; id++) {
    const { port1, port2 } = new MessageChannel();
    const [sender, receiver] = [openChannel(port1), openChannel(port2)];
    await sender.send(stamp(input, id));
    sender.close();
    for await (const batch of receiver) {
      check(batch, id);
      if (batch.bytes.buffer instanceof SharedArrayBuffer) bytes += batch.bytes.length;
    }
    port1.close();
  }
  return { bytes };
}

const result = await { released, forgotten, stream, channels }[scenario]();
console.log(JSON.stringify({ ...result, peak: process.resourceUsage().maxRSS * 1024 }));
