// A static file server on loopback that honours Range, and counts what it sends.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { pipeline, Readable } from 'node:stream';

function findFile(files, name) {
  if (files instanceof Map) {
    const bytes = files.get(name);
    if (!bytes) return undefined;
    const tag = createHash('md5').update(bytes).digest('hex');
    return { size: bytes.length, tag, open: (start, end) => Readable.from([bytes.subarray(start, end + 1)]) };
  }
  const path = join(files, join('/', name));
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  if (!stats?.isFile()) return undefined;
  const tag = `${stats.ino}-${stats.mtimeNs}`;
  return { size: Number(stats.size), tag, open: (start, end) => createReadStream(path, { start, end }) };
}

function serveFile(file, request, response, record) {
  if (!file) return response.writeHead(404).end();
  const [, first, last] = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? '') ?? [];
  const start = Number(first ?? 0);
  const end = Math.min(last ? Number(last) : file.size, file.size - 1);
  if (first && start > end) return response.writeHead(416, { 'content-range': `bytes */${file.size}` }).end();
  if (first) response.setHeader('content-range', `bytes ${start}-${end}/${file.size}`);
  response.writeHead(first ? 206 : 200, { 'content-length': end - start + 1, etag: `"${file.tag}"` });
  if (request.method === 'HEAD' || file.size === 0) return response.end();
  record.bytes = end - start + 1;
  pipeline(file.open(start, end), response, () => {});
}

/**
 * Serves a folder, or a Map from path (no leading slash) to bytes.
 * `cors`: 'exposed' lets other origins see every header, 'hidden' only those that browsers always show.
 * `intercept(request, response)` runs first, and returns true if it has taken the request over.
 */
export async function rangeServer(files, { cors = undefined, intercept = undefined } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const path = decodeURIComponent(request.url.split('?')[0]).slice(1);
    const record = { method: request.method, path, range: request.headers.range, bytes: 0 };
    requests.push(record);
    if (cors) response.setHeader('access-control-allow-origin', '*');
    if (cors === 'exposed') response.setHeader('access-control-expose-headers', '*');
    if (await intercept?.(request, response)) return;
    if (request.method === 'OPTIONS') response.writeHead(204, { 'access-control-allow-headers': '*' }).end();
    else serveFile(findFile(files, path), request, response, record);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = async () => {
    server.close();
    server.closeAllConnections();
    await once(server, 'close');
  };
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}
