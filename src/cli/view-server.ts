// Serves the viewer's page and the bytes of one file, to this machine only. Nothing in a request becomes a path.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { unescape as unescapePath } from 'node:querystring';
import { pipeline } from 'node:stream/promises';
import { fail } from '../errors.js';
import type { Input } from '../files/open.js';
import { isMarker } from '../files/registry.js';
import { type ByteSource, openBytes } from '../io/byte-source.js';
import { hasCode } from '../io/range-reader.js';
import { systemCode } from '../node/io-error.js';
import type { Failure, Served } from '../viewer/protocol.js';
import { fileOf } from '../volume/volume.js';
import type { ViewedFile } from './viewed-file.js';

const HOST = '127.0.0.1';
/** Any port, since a tunnel may forward another one. A name that an attacker points at loopback is none of these. */
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost|\[::1])(:\d+)?$/;
const ASSET_TYPES = new Map([
  ['index.html', 'text/html'],
  ['page.css', 'text/css'],
  ['tensor.css', 'text/css'],
  ['page.js', 'text/javascript'],
  ['worker.js', 'text/javascript'],
]);
const POLICY = [
  "default-src 'none'",
  "script-src 'self' 'wasm-unsafe-eval'",
  "style-src 'self'",
  "connect-src 'self'",
  'img-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
];
const HEADERS = {
  'content-security-policy': POLICY.join('; '),
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
};

function sendText(response: ServerResponse, status: number, body: string | Uint8Array, type = 'text/plain'): void {
  response.writeHead(status, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }).end(body);
}

async function sendBytes(
  request: IncomingMessage,
  response: ServerResponse,
  file: ByteSource,
  version: number,
): Promise<void> {
  const range = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? '');
  const start = Number(range?.[1] ?? 0);
  const end = range?.[2] ? Math.min(Number(range[2]) + 1, file.size) : file.size;
  if (range && start >= end) {
    response.writeHead(416, { ...HEADERS, 'content-range': `bytes */${file.size}` }).end();
    return;
  }
  // The first read goes before the headers, so that a file which has changed gets an error with its reason.
  await file.read(start, 1);
  response.writeHead(range ? 206 : 200, {
    ...HEADERS,
    ...(range && { 'content-range': `bytes ${start}-${end - 1}/${file.size}` }),
    'content-type': 'application/octet-stream',
    'content-length': end - start,
    etag: `"${version}"`,
  });
  await pipeline(file.blocks(start, end), response);
}

/** `file` is the file itself. Others are served only if its format has opened them, by name or extension, or owns the name. */
async function fileNamed({ place, format }: Input, name: string): Promise<ByteSource | undefined> {
  if (name === 'file' && !format.isFolder) return place.file;
  const sibling = [...place.siblings].find(([own]) => own === name || own === `${place.stem}.${name}`);
  if (sibling) return sibling[1];
  return place.volume && isMarker(format, name) ? openBytes(fileOf(place.volume, name)) : undefined;
}

/** A page asks for this as it opens the file, so it gets the file as it is now. */
async function describe(source: ViewedFile): Promise<Served | Failure> {
  try {
    const { input, version } = await source.renew();
    return {
      name: input.place.name,
      isVolume: Boolean(input.format.isFolder),
      encoding: input.place.encoding,
      version,
    };
  } catch (error) {
    const { code, message } = error as Failure;
    return { code, message };
  }
}

async function answer(
  request: IncomingMessage,
  response: ServerResponse,
  source: ViewedFile,
  root: string,
): Promise<void> {
  const { method, url = '', headers } = request;
  if (!LOOPBACK_HOST.test(headers.host ?? '')) return sendText(response, 403, 'This server answers only to loopback.');
  if (method !== 'GET' && method !== 'HEAD') return sendText(response, 405, 'This server is read-only.');
  const name = url.startsWith(root) ? unescapePath(url.slice(root.length)) || 'index.html' : '';
  const type = ASSET_TYPES.get(name);
  if (type) {
    const packageFile = createRequire(import.meta.url).resolve('tensorwire/package.json');
    return sendText(response, 200, await readFile(join(dirname(packageFile), 'dist', 'viewer', name)), type);
  }
  if (name === 'served.json' || name === 'version.json') {
    const told = name === 'served.json' ? await describe(source) : { version: await source.watch() };
    return sendText(response, 200, JSON.stringify(told), 'application/json');
  }
  const { input, version } = source.opened;
  const file = await fileNamed(input, name);
  if (!file) return sendText(response, 404, 'Open the address that was printed.');
  await sendBytes(request, response, file, version).catch((error) => {
    source.noteFailure(error, version);
    throw error;
  });
}

/** Starts the server on loopback, and gives the page's address. */
export async function serveViewer(source: ViewedFile, port: number): Promise<{ url: string; close(): Promise<void> }> {
  // Other users of the machine can reach loopback too, but cannot guess this.
  const root = `/${randomBytes(12).toString('hex')}/`;
  const server = createServer((request, response) =>
    answer(request, response, source, root).catch((error: Error) => {
      if (response.headersSent) response.destroy();
      else sendText(response, hasCode(error, 'NOT_FOUND') ? 404 : 409, error.message);
    }),
  );
  await once(server.listen(port, HOST), 'listening').catch((error) =>
    fail('IO', `cannot listen on port ${port} (${systemCode(error)}); choose another with --port`, error),
  );
  return {
    url: `http://${HOST}:${(server.address() as AddressInfo).port}${root}`,
    async close() {
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  };
}
