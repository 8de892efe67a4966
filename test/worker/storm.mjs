// Sends requests to pools of three workers, with seeded aborts and errors, and kills two workers of each pool.
import { getEventListeners } from 'node:events';
import { Worker } from 'node:worker_threads';

const LANES = 24;
/** Small, so that requests or replies that were never released would soon fill it. */
const SHARED_BYTES = 2 ** 20;

const script = (entry) => `import { parentPort } from 'node:worker_threads'; import { serve } from '${entry}';
  let running = 0;
  serve(parentPort, async (batch, { signal, reply }) => {
    const { id, action } = batch.meta;
    const meta = { id, running, wasShared: batch.bytes.buffer instanceof SharedArrayBuffer };
    if (action === 'exit') process.exit(1);
    running++;
    if (action === 'hang') await new Promise((resolve) => signal.addEventListener('abort', resolve));
    if (action === 'late') await new Promise((resolve) => setImmediate(resolve));
    running--;
    if (action === 'fail') throw Object.assign(new Error('on purpose'), { code: id });
    return reply({ words: batch.tensor('words').data.map((word) => word + 1) }, { meta });
  }, { sharedBytes: ${SHARED_BYTES} });`;

function chance(id, salt) {
  const mixed = Math.imul(id + 1, 0x9e3779b1) ^ Math.imul(salt, 0x85ebca6b);
  return (Math.imul(mixed ^ (mixed >>> 15), 0xc2b2ae35) >>> 0) / 2 ** 32;
}

/** What became of one request. Anything but the four outcomes is a fault. */
async function ask(pool, id, lasting, forced) {
  const action = forced ?? ['hang', 'fail', 'late', 'late'][Math.floor(chance(id, 1) * 12)] ?? 'echo';
  const abort = action === 'hang' || (!forced && chance(id, 2) < 0.1) ? new AbortController() : undefined;
  if (abort) (chance(id, 3) < 0.5 ? queueMicrotask : setImmediate)(() => abort.abort(id));
  const words = new Uint32Array(1 + Math.floor(chance(id, 4) * 2000)).fill(id);
  try {
    const reply = await pool.request({ words }, { meta: { id, action }, signal: abort?.signal ?? lasting });
    const [{ data }, { meta }] = [reply.tensor('words'), reply];
    const isOwn = meta.id === id && data.length === words.length && data.every((word) => word === id + 1);
    const isShared = meta.wasShared && reply.bytes.buffer instanceof SharedArrayBuffer;
    reply.release();
    if (!isOwn || action === 'fail') return `request ${id} got the answer to ${meta.id}`;
    return isShared && meta.running <= LANES ? 'answered' : `request ${id} shows a leak: ${JSON.stringify(meta)}`;
  } catch (error) {
    if (abort && error === id) return 'aborted';
    if (action === 'fail' && error.code === id) return 'failed';
    return error.code === 'CLOSED' ? 'lost' : `request ${id} got ${error}`;
  }
}

export async function storm({ connect }, entry, { pools, requestsPerPool, afterPool }) {
  const url = new URL(`data:text/javascript,${encodeURIComponent(script(entry))}`);
  const [outcomes, wrong, { signal }] = [{}, [], new AbortController()];
  let listeners = 0;
  for (let round = 0; round < pools; round++) {
    const workers = [0, 1, 2].map(() => new Worker(url));
    const pool = connect(workers, { sharedBytes: SHARED_BYTES });
    const exitAt = Math.floor(requestsPerPool * (0.2 + 0.2 * chance(round, 5)));
    let next = 0;
    const lane = async () => {
      while (next < requestsPerPool) {
        const step = next++;
        if (step === 2 * exitAt) workers[round % 3].terminate();
        const outcome = await ask(pool, round * requestsPerPool + step, signal, step === exitAt ? 'exit' : undefined);
        if (outcome.includes(' ')) wrong.push(outcome);
        else outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
      }
    };
    await Promise.all(Array.from({ length: LANES }, lane));
    pool.close();
    await Promise.all(workers.map((worker) => worker.terminate()));
    for (const worker of workers) listeners += worker.listenerCount('message');
    await afterPool?.();
  }
  return { outcomes, wrong: wrong.slice(0, 10), listeners: listeners + getEventListeners(signal, 'abort').length };
}
