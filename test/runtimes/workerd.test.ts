import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { Agent, request } from 'node:http';
import { join } from 'node:path';
import { decode, encode } from 'tensorwire';
import { expect, onTestFinished, test } from 'vitest';
import { copySuite, useSuite } from './harness.ts';
import { CHANNEL_CASES, WORKER_CASES } from './suite/channel-cases.js';
import { NEWEST_DATE, serveWorker } from './workerd.ts';

const MIB = 2 ** 20;
/** Before FinalizationRegistry, MessageChannel, `cache` in fetch, and compiling bytes at start-up. */
const OLD_DATE = '2023-03-01';

const { origins, expected } = useSuite();
const serve = (host, options) => serveWorker(join(copySuite(), 'hosts', host), options);

test.each([
  ['by its condition', 'edge.js', { date: NEWEST_DATE }],
  ['on an old compatibility date', 'edge.js', { date: OLD_DATE }],
  ['with useModule in place of the condition', 'edge-use-module.js', { date: OLD_DATE, conditions: [] }],
])('workerd passes the shared suite with the same bytes, %s', async (_, host, options) => {
  const { url } = await serve(host, options);
  const lacks = Object.keys(options.date === OLD_DATE ? CHANNEL_CASES : WORKER_CASES);
  const response = await fetch(`${url}/suite?${new URLSearchParams({ host: JSON.stringify({ origins, lacks }) })}`);
  expect(await response.json()).toEqual({ results: expected(lacks), refuses: ['strings', 'bytes'] });
});

test('with neither the condition nor useModule, the error is WASM_UNAVAILABLE', async () => {
  const { url } = await serve('edge.js', { conditions: [] });
  const response = await fetch(`${url}/hoard`, { method: 'POST', body: encode({}).bytes });
  expect(await response.text()).toBe('WASM_UNAVAILABLE');
});

const residentBytes = (pid) => 1024 * Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)]));

test('10,000 requests with 1 MB batches and no release keep the pool within 32 MiB, and all within 128 MB', async () => {
  const { url, pid } = await serve('edge.js');
  const agent = new Agent({ keepAlive: true });
  onTestFinished(() => agent.destroy());
  const sent = encode({ x: new Uint32Array(250_000) });
  const received = Buffer.alloc(2e6);
  let stats = null;
  const residentAtStart = residentBytes(pid);
  for (let i = 0; i < 10_000; i++) {
    const { data } = sent.tensor('x');
    data[0] = data[249_999] = i;
    const [response] = await once(request(`${url}/hoard`, { method: 'POST', agent }).end(sent.bytes), 'response');
    let length = 0;
    response.on('data', (chunk) => {
      length += chunk.copy(received, length);
    });
    await once(response, 'end');
    const answer = decode(received.subarray(0, length));
    expect([answer.tensor('x').data[0], answer.tensor('x').data[249_999]]).toEqual([i, i]);
    stats = answer.meta;
    expect(stats.poolBytes).toBeLessThanOrEqual(32 * MIB);
    if (i % 100 === 0) expect(residentBytes(pid) - residentAtStart).toBeLessThan(128e6);
  }
  expect(stats.pooled + stats.unpooled).toBe(9999);
});
