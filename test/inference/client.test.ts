import { getEventListeners } from 'node:events';
import { inferenceClient, inferenceHandler } from 'tensorwire/inference';
import { expect, onTestFinished, test, vi } from 'vitest';
import { refusal } from '../support/errors.js';
import { LENGTH, listen } from './support.js';

const x = Float32Array.of(1, 2);
const ORIGIN = 'http://127.0.0.1:1';
const EMPTY = '{"outputs":[]}';

/** A client whose fetch is `answer`, so that it opens no socket. */
function faked(answer, options, url = ORIGIN) {
  const fetch = vi.fn(async (...args) => answer(...args));
  return { client: inferenceClient(url, { fetch, ...options }), calls: fetch.mock.calls };
}

test('over a socket, many calls are in flight and each gets its own reply', async () => {
  let release;
  let count = 0;
  const allHere = new Promise((resolve) => (release = resolve));
  const infer = async (inputs) => {
    if (++count === 20) release();
    await allHere;
    return inputs;
  };
  const server = await listen(inferenceHandler({ 'é/?#': { infer, inputs: { x: { dtype: 'int32', shape: [1] } } } }));
  onTestFinished(server.close);
  const client = inferenceClient(`${server.url}/api/`);
  const ids = Array.from({ length: 20 }, (_, id) => id);
  const replies = await Promise.all(
    ids.map((id) => client.infer('é/?#', { x: Int32Array.of(id) }, { binary: id < 10, version: 1 })),
  );
  expect(replies.map((reply) => reply.tensor('x').data[0])).toEqual(ids);
  expect([await client.ready(), await client.ready('é/?#'), await client.ready('other')]).toEqual([true, true, false]);
  expect((await client.metadata('é/?#')).inputs).toEqual([{ name: 'x', datatype: 'INT32', shape: [1] }]);
  await expect(client.infer('é/?#', { x })).rejects.toThrow(refusal('INVALID_ARGUMENT', /400: inputs: "x" is FP32/));
});

test('outputs are views on one buffer, whatever the length of the JSON', async () => {
  const output = (name) => ({ name, datatype: 'FP64', shape: [1], parameters: { binary_data_size: 8 } });
  for (let spaces = 0; spaces < 8; spaces++) {
    const head = JSON.stringify({ outputs: [output('a'), output('b')] }) + ' '.repeat(spaces);
    const { client } = faked(
      () => new Response(new Blob([head, Float64Array.of(3, 4)]), { headers: { [LENGTH]: head.length } }),
    );
    const [a, b] = (await client.infer('m', { x })).values();
    expect([a.data[0], b.data[0], a.data.buffer === b.data.buffer]).toEqual([3, 4, true]);
  }
});

test("headers and the URL's login go to its origin, and no further", async () => {
  const moved = () => new Response(null, { status: 307, headers: { location: 'http://127.0.0.1:2/there' } });
  const answer = (url) => (url.startsWith(ORIGIN) ? moved() : new Response(EMPTY));
  const { client, calls } = faked(
    answer,
    { headers: { 'X-A': '1', 'X-B': '1' }, binary: false },
    'http://me:pw@127.0.0.1:1/?key=k',
  );
  await client.infer('m', { x }, { headers: new Headers({ 'x-b': '2' }), version: 'new' });
  const own = { 'content-type': 'application/json', 'accept-encoding': 'identity' };
  expect(calls.map(([url, { headers }]) => [url, headers])).toEqual([
    [
      `${ORIGIN}/v2/models/m/versions/new/infer?key=k`,
      { ...own, authorization: 'Basic bWU6cHc=', 'x-a': '1', 'x-b': '2' },
    ],
    ['http://127.0.0.1:2/there', own],
  ]);
});

test.each([
  [400, JSON.stringify({ error: `${'long '.repeat(50)}end` }), 'INVALID_ARGUMENT', /400: (long ){50}end$/],
  [404, '{"detail":"Not Found"}', 'NOT_FOUND', /404: {"detail":"Not Found"}$/],
  [413, '', 'LIMIT_EXCEEDED', /answered 413$/],
  [500, '{"error":"a\\n\\u001b[2Jb"}', 'IO', /500: a \[2Jb$/],
  [502, `<html>${'x'.repeat(3000)}`, 'IO', /502: <html>x{1994}…$/],
])('a %i is an error with the text of the server, and is not retried', async (status, body, code, message) => {
  const { client, calls } = faked(() => new Response(body, { status }));
  await expect(client.infer('m', { x })).rejects.toThrow(refusal(code, message));
  expect(calls.length).toBe(1);
});

test('retries are for a server that is busy, not for a model that fails', async () => {
  const statuses = [503, 200, 500];
  const { client, calls } = faked(() => new Response(EMPTY, { status: statuses.shift() }), {
    retries: 3,
    retryDelayMs: 0,
  });
  await client.infer('m', { x });
  await expect(client.infer('m', { x })).rejects.toThrow(refusal('IO', /500/));
  expect(calls.length).toBe(3);
});

test('ready is false only where the server says so', async () => {
  const ready = (status) => faked(() => new Response('', { status })).client.ready('m');
  expect(await Promise.all([200, 400, 503].map(ready))).toEqual([true, false, false]);
  await expect(ready(401)).rejects.toThrow(refusal('IO', /401/));
  await expect(faked(() => Promise.reject(new Error())).client.ready()).rejects.toThrow(refusal('IO', /connection/));
});

test('metadata fills what is left out, keeps what is added, and refuses other answers', async () => {
  const metadata = (value) => faked(() => Response.json(value)).client.metadata('m');
  expect(await metadata({ name: 'm', versions: null, more: 1 })).toEqual({
    name: 'm',
    versions: [],
    platform: '',
    inputs: [],
    outputs: [],
    more: 1,
  });
  await expect(metadata({})).rejects.toThrow(refusal('BAD_DATA', /"name"/));
  await expect(metadata({ name: 'm', inputs: [{ name: 'x' }] })).rejects.toThrow(refusal('BAD_DATA', /"inputs"/));
});

test("either signal aborts a call, and neither keeps the call's listener", async () => {
  const silent = () => new Promise(() => {});
  for (const aborted of [0, 1]) {
    const controllers = [new AbortController(), new AbortController()];
    const pending = faked(silent, { signal: controllers[0].signal }).client.infer(
      'm',
      { x },
      { signal: controllers[1].signal },
    );
    controllers[aborted].abort('enough');
    await expect(pending).rejects.toBe('enough');
    expect(controllers.flatMap(({ signal }) => getEventListeners(signal, 'abort'))).toEqual([]);
  }
  await expect(faked(silent, { timeoutMs: 5 }).client.infer('m', { x })).rejects.toThrow(refusal('IO', /no answer/));
});

test('a reply past maxBytes is refused', async () => {
  await expect(faked(() => new Response(EMPTY), { maxBytes: 13 }).client.infer('m', { x })).rejects.toThrow(
    refusal('LIMIT_EXCEEDED', /maxBytes/),
  );
});

test('a bad call is refused before anything is sent', async () => {
  const { client, calls } = faked(() => new Response(EMPTY));
  expect(() => inferenceClient('localhost:8000')).toThrow(refusal('INVALID_ARGUMENT', /http:\/\/localhost:8000/));
  expect(() => inferenceClient(ORIGIN, { header: {} })).toThrow(refusal('INVALID_ARGUMENT', /"headers"/));
  for (const attempt of [
    () => client.infer('..', { x }),
    () => client.infer({ x }),
    () => client.infer('m', { x }, { version: '' }),
    () => client.infer('m', { x }, { headers: 'a' }),
    () => client.infer('m', { x }, { signal: new AbortController() }),
    () => client.metadata('m', { id: 'a' }),
    () => client.ready(undefined, { version: 1 }),
  ]) {
    await expect(attempt()).rejects.toThrow(refusal('INVALID_ARGUMENT'));
  }
  expect(calls).toEqual([]);
});

test('plain arrays and malformed headers are refused with advice', async () => {
  const client = inferenceClient('http://127.0.0.1', { fetch: () => expect.unreachable() });
  for (const x of [
    [1, 2],
    [[1], [2]],
    [['a'], ['b']],
  ]) {
    await expect(client.infer('m', { x })).rejects.toThrow(refusal('INVALID_ARGUMENT', /fromArray.*shape, data/));
  }
  for (const headers of [[1], ['ab'], [[1, 2]], 'ab']) {
    await expect(client.ready('m', { headers })).rejects.toThrow(refusal('INVALID_ARGUMENT', /headers must be/));
  }
});
