import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { encodeNpy } from 'tensorwire/formats';
import { writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { counting, listedVolume, serve } from '../volume/support.ts';
import { copySuite } from './harness.ts';
import { NEWEST_DATE, serveWorker } from './workerd.ts';

const VALUE = counting([20_000, 2]);

async function startWorker(origin, date) {
  const { url, pid } = await serveWorker(join(copySuite(), 'hosts/edge-volume.js'), { date });
  const ask = async (action, argument) => {
    const response = await fetch(`${url}/?${new URLSearchParams({ [action]: argument })}`);
    return response.ok ? response.json() : response.status;
  };
  expect(await ask('open', origin)).toBe(null);
  return { ask, pid };
}

async function servedFiles() {
  const volume = listedVolume();
  await writeObject(volume, VALUE, { chunks: [5000, null] });
  const files = new Map([['file.npy', encodeNpy(VALUE)]]);
  for (const name of volume.names) files.set(`b/${name}`, (await volume.read(name)).bytes);
  return files;
}

test.each([NEWEST_DATE, '2023-03-01'])(
  'on %s, what a module keeps serves 20 requests at once, then one',
  async (date) => {
    const files = await servedFiles();
    const leaked = [];
    const other = await serve(files, {
      intercept: ({ headers }) => void leaked.push(headers['x-api-key'] ?? headers.authorization),
    });
    const { url } = await serve(files, {
      async intercept(request, response) {
        await sleep(40);
        return request.headers['x-api-key'] && response.writeHead(302, { location: other.url + request.url }).end();
      },
    });
    const { ask } = await startWorker(url, date);
    const rows = Array.from({ length: 20 }, (_, index) => 5000 + index * 700);
    for (const action of ['http', 's3', 'file']) {
      expect(await Promise.all(rows.map((row) => ask(action, row)))).toEqual(rows.map((row) => [2 * row, 2 * row + 1]));
      expect(await ask(action, 9000)).toEqual([18_000, 18_001]);
    }
    expect(new Set(leaked)).toEqual(new Set([undefined]));
  },
);

const peakBytes = (pid) => 1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);

test.runIf(process.platform === 'linux').each(['writeFile', 'writeObject'])(
  '%s of 400 MiB raises the peak by under 150 MiB, garbage included',
  async (action) => {
    const files = new Map([['file.npy', encodeNpy(VALUE)]]);
    let received = 0;
    // Takes uploads, and keeps only .meta.
    async function intercept(request, response) {
      if (request.method === 'GET') return false;
      const pieces = [];
      request.on('data', (piece) => {
        received += piece.length;
        if (request.url === '/b/.meta') pieces.push(piece);
      });
      await finished(request);
      if (pieces.length > 0) files.set('b/.meta', Buffer.concat(pieces));
      return response.writeHead(200, { etag: '"1"' }).end('<UploadId>1</UploadId></CompleteMultipartUploadResult>');
    }
    const { ask, pid } = await startWorker((await serve(files, { intercept })).url, NEWEST_DATE);
    const before = peakBytes(pid);
    expect(await ask(action, 400)).not.toBe(500);
    expect(received).toBeGreaterThan(400 * 2 ** 20);
    console.log(`${action} raised the peak by ${Math.round((peakBytes(pid) - before) / 2 ** 20)} MiB`);
    expect(peakBytes(pid) - before).toBeLessThan(150 * 2 ** 20);
  },
);
