// What the tests of each runtime share: a copy of the suite beside the installed package, its servers, and its answers.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, expect } from 'vitest';
import { consumerFolder } from '../support/installed.ts';
import { rangeServer } from '../support/range-server.ts';
import { ROOT } from '../support/tools.ts';
import { CHANNEL_CASES } from './suite/channel-cases.js';
import { fingerprint } from './suite/check.js';
import { servedFiles } from './suite/format-cases.js';
import * as source from './suite/library.js';
import { runSuite } from './suite/run.js';

/** A folder with suite/ and hosts/, where 'tensorwire' is the installed package. */
export function copySuite() {
  const folder = consumerFolder('suite');
  for (const name of ['suite', 'hosts'])
    cpSync(join(ROOT, 'test/runtimes', name), join(folder, name), { recursive: true });
  return folder;
}

const golden = (path) => readFileSync(join(ROOT, 'test/fixtures/golden', path));

/** Enough of S3 for single-part objects. It stores the bytes that arrive, so a garbled body shows when read back. */
const takingUploads = (files) => async (request, response) => {
  if (request.method === 'OPTIONS') {
    const headers = request.headers['access-control-request-headers'] ?? '';
    return response
      .writeHead(204, { 'access-control-allow-methods': '*', 'access-control-allow-headers': headers })
      .end();
  }
  if (request.method !== 'PUT') return false;
  if (!request.headers.authorization?.startsWith('AWS4-HMAC-SHA256 ')) return response.writeHead(403).end();
  files.set(decodeURIComponent(request.url.slice(1)), await buffer(request));
  return response.end();
};

/**
 * Starts the suite's servers for the tests of one file. `origins` has one that shows other origins all its headers and
 * one that hides them. `expected()` is what the suite gives on src/, which the other suites check against Python.
 */
export function useSuite() {
  const origins = {};
  const servers = [];
  let results = {};
  beforeAll(async () => {
    const files = await servedFiles(source);
    files.set('deflated.npz', golden('files/deflated.npz'));
    files.set('torch.dat', golden('envelope/numpy2-torch-view.dat'));
    files.set('record.bin', golden('pyarrow-serialize/11.0.0-record.bin'));
    files.set('compressed.arrow', golden('arrow-table/compressed.arrow'));
    for (const cors of ['exposed', 'hidden']) {
      servers.push(await rangeServer(files, { cors, intercept: takingUploads(files) }));
      origins[cors] = servers.at(-1).url;
    }
    results = await runSuite(source, { origins, lacks: Object.keys(CHANNEL_CASES) });
    expect(Object.entries(results).filter(([, result]) => result.startsWith('FAILED'))).toEqual([]);
    // These only check themselves, since their bytes depend on whether memory can be shared.
    for (const name in CHANNEL_CASES) results[name] = await fingerprint(undefined);
  });
  afterAll(() => Promise.all(servers.map((server) => server.close())));
  const expected = (lacks = []) =>
    Object.fromEntries(Object.entries(results).filter(([name]) => !lacks.includes(name)));
  return { origins, expected };
}
