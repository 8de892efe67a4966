import { once } from 'node:events';
import { request } from 'node:http';
import { encodeFrames, encodeNpy } from 'tensorwire/formats';
import { folderVolume } from 'tensorwire/node';
import { writeObject } from 'tensorwire/volume';
import { expect, onTestFinished, test } from 'vitest';
import { startCli } from '../support/cli.js';
import { refuse, workspace } from '../support/cli-files.js';

const npy = Buffer.from(encodeNpy(Int8Array.of(1, 2, 3)));

async function view(file, options?) {
  const { result, stdout, interrupt } = startCli(['view', file], options);
  onTestFinished(async () => {
    interrupt();
    expect((await result).status).toBe(0);
  });
  await once(stdout, 'wrote');
  const url = new URL(stdout.bytes().toString());
  /** Unlike fetch, it sends the path and the Host header as they are given. */
  const get = async (name, { root = url.pathname, ...rest } = {}) => {
    const [response] = await once(request(url, { path: root + name, agent: false, ...rest }).end(), 'response');
    return { status: response.statusCode, headers: response.headers, body: Buffer.concat(await response.toArray()) };
  };
  return { url, get };
}

test('serves the page on loopback, under a strict policy', async () => {
  const { url, get } = await view(workspace().put('a.npy', npy));
  expect(url.href).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/[\da-f]{24}\/$/);
  for (const name of ['', 'page.css', 'tensor.css', 'page.js', 'worker.js', 'file']) {
    const { status, headers } = await get(name);
    expect([status, headers['x-content-type-options']]).toEqual([200, 'nosniff']);
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self' 'wasm-unsafe-eval';/);
  }
  expect(JSON.parse((await get('served.json')).body)).toMatchObject({ name: 'a.npy', isVolume: false });
});

test('serves the file by ranges', async () => {
  const { get } = await view('-', { stdin: npy });
  const range = (text) => get('file', { headers: { range: `bytes=${text}` } });
  expect((await get('file')).body).toEqual(npy);
  expect(await range('128-129')).toMatchObject({ status: 206, body: Buffer.of(1, 2) });
  expect((await range('130-999')).headers['content-range']).toBe('bytes 130-130/131');
  expect((await range('129-')).body).toEqual(Buffer.of(2, 3));
  expect((await range('131-')).status).toBe(416);
});

test('serves nothing else, and to no other host', async () => {
  const { put } = workspace();
  put('secret', 'hush');
  const { url, get } = await view(put('a.npy', npy));
  for (const name of ['secret', 'a.npy', '../secret', '..%2Fcli.js', '../../package.json', 'data', '.meta']) {
    expect((await get(name)).status).toBe(404);
  }
  expect((await get('file', { root: '/' })).status).toBe(404);
  expect((await get('file', { method: 'PUT' })).status).toBe(405);
  const asHost = async (host) => (await get('file', { headers: { host } })).status;
  expect(await asHost(`localhost:${url.port}`)).toBe(200);
  for (const host of ['example.com', 'localhost.example.com', `127.0.0.1.example.com:${url.port}`]) {
    expect(await asHost(host)).toBe(403);
  }
});

test("of a folder, serves only the object's files", async () => {
  const { folder, put } = workspace();
  await writeObject(folderVolume(folder), Int8Array.of(1));
  put('secret', 'hush');
  const { get } = await view(folder);
  const statuses = await Promise.all(
    ['.meta', '0%2C0.dat', '1.dat', 'secret'].map(async (name) => (await get(name)).status),
  );
  expect(statuses).toEqual([200, 200, 404, 404]);
});

test('serves both tensor frames', async () => {
  const { put } = workspace();
  const [meta, data] = encodeFrames(Uint8Array.of(9));
  put('a.meta', meta);
  expect((await (await view(put('a.data', data))).get('data')).body).toEqual(Buffer.of(9));
});

test('says so when the file has changed', async () => {
  const { put } = workspace();
  const { get } = await view(put('a', encodeNpy(new Uint8Array(200_000))));
  put('a', encodeNpy(new Uint8Array(300_000)));
  const { status, body } = await get('file', { headers: { range: 'bytes=100000-' } });
  expect([status, body.toString()]).toEqual([409, expect.stringMatching(/changed/)]);
});

test('tells a page that the file has changed, and opens it again for the next', async () => {
  const { path, put } = workspace();
  const writeVolume = (value) => writeObject(folderVolume(path('object')), Int8Array.of(value), { overwrite: true });
  await writeVolume(1);
  const [file, object] = [await view(put('a', npy)), await view(path('object'))];
  const json = async ({ get }, name) => JSON.parse((await get(`${name}.json`)).body);
  expect([await json(file, 'version'), await json(object, 'version')]).toEqual([{ version: 0 }, { version: 0 }]);
  put('a', npy.subarray(0, 20));
  await writeVolume(2);
  expect([await json(file, 'version'), await json(object, 'version')]).toEqual([{ version: 1 }, { version: 1 }]);
  put('a', 'hello');
  expect(await json(file, 'served')).toMatchObject({ message: expect.stringMatching(/not in a known tensor format/) });
  const longer = Buffer.from(encodeNpy(new Int8Array(9)));
  put('a', longer);
  expect(await json(file, 'served')).toMatchObject({ name: 'a', version: 1 });
  expect(await file.get('file')).toMatchObject({ body: longer, headers: { etag: '"1"' } });
});

test('refuses a file of no known format, and a port that is taken', async () => {
  const { put } = workspace();
  await refuse(['view', put('a', 'hello')], /not in a known tensor format/);
  const file = put('b', npy);
  await refuse(['view', file, '--port', (await view(file)).url.port], /EADDRINUSE.*--port/);
});
