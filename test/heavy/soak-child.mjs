// Mixed sizes through the codec, a channel and a stream at once. Each batch is kept, released or forgotten at random,
// and checked word by word when it arrives and again when it is let go.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { decode, encode, slice } from 'tensorwire';
import { readBatches, writeBatches } from 'tensorwire/node';
import { openChannel } from 'tensorwire/worker';

const KEPT_BATCHES = 100;
const SAMPLES = 20;

let state = isMainThread ? 1 : 2;
function random() {
  state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
  return state / 2 ** 32;
}

const wordOf = (id, index) => (id * 31 + index) >>> 0;

/** From 4 bytes to 4 MB, evenly in magnitude; a third are strided. */
function make(id) {
  const data = new Uint32Array(Math.ceil(2 ** (random() * 20)));
  for (let i = 0; i < data.length; i++) data[i] = wordOf(id, i);
  return { id: Uint32Array.of(id), words: id % 3 ? data : slice(data.reverse(), [[null, null, -1]]) };
}

function check(id, data) {
  for (let i = 0; i < data.length; i++) if (data[i] !== wordOf(id, i)) throw new Error(`batch ${id} differs at ${i}`);
}

const kept = [];
function consume(batch, id) {
  if (batch.tensor('id').data[0] !== id) throw new Error(`batch ${id} came out of order`);
  const { data } = batch.tensor('words');
  check(id, data);
  const fate = random();
  if (fate < 0.05) {
    const place = Math.floor(random() * KEPT_BATCHES);
    const old = kept[place];
    if (old) check(old.id, old.data);
    old?.batch?.release();
    // Half are kept only by a view, and so are forgotten in the end.
    kept[place] = { id, data, batch: fate < 0.025 ? batch : undefined };
  } else if (fate < 0.95) batch.release();
}

async function echo() {
  const channel = openChannel(parentPort);
  let id = 0;
  for await (const batch of channel) {
    await channel.send(batch);
    consume(batch, id++);
  }
}

async function soak(seconds) {
  const end = Date.now() + seconds * 1000;
  function* inputs() {
    for (let id = 0; Date.now() < end; id++) yield make(id);
  }
  const counts = { codec: 0, channel: 0, stream: 0 };

  async function codec() {
    for (const input of inputs()) {
      const batch = encode(input, { checksum: counts.codec % 2 === 0 });
      consume(decode(batch.bytes, { copy: 'always' }), counts.codec);
      consume(batch, counts.codec++);
      await new Promise(setImmediate);
    }
  }
  async function channel() {
    const ends = openChannel(new Worker(new URL(import.meta.url)));
    const sending = (async () => {
      let sent = 0;
      for (const input of inputs()) {
        await ends.send(input);
        sent++;
        await new Promise(setImmediate);
      }
      while (counts.channel < sent) await new Promise((resolve) => setTimeout(resolve, 10));
      ends.close();
    })();
    for await (const batch of ends) consume(batch, counts.channel++);
    await sending;
  }
  async function stream() {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const writing = writeBatches(connect(server.address().port, '127.0.0.1'), inputs(), { checksum: true });
    const [socket] = await once(server, 'connection');
    server.close();
    for await (const batch of readBatches(socket)) consume(batch, counts.stream++);
    await writing;
  }

  const residentMB = [];
  const sampler = setInterval(
    () => residentMB.push(Math.round(process.memoryUsage.rss() / 1e6)),
    (seconds * 1000) / SAMPLES,
  );
  await Promise.all([codec(), channel(), stream()]);
  clearInterval(sampler);
  for (const old of kept) if (old) check(old.id, old.data);
  console.log(JSON.stringify({ counts, residentMB }));
}

await (isMainThread ? soak(Number(process.argv[2])) : echo());
