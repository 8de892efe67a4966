import { inspect } from 'node:util';
import { gzipSync } from 'node:zlib';
import { encodeNpy } from 'tensorwire/formats';
import { httpVolume, openFile, readObject, writeObject } from 'tensorwire/volume';
import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/limits.js';
import { refusal } from '../support/errors.js';
import { seeded } from '../support/random.js';
import { bytes, corsFetch, counting, listedVolume, referenceSlice, serve } from './support.js';

const FILE = seeded(1).bytes(1000);
const RANGE = { offset: 100, length: 500 };
const WANTED = FILE.slice(100, 600);
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A volume whose server gives each of `faults` one request, and then behaves. */
async function faulty(faults, options = {}) {
  const intercept = (request, response) => {
    const fault = faults.shift();
    fault?.(request, response);
    return fault !== undefined;
  };
  const server = await serve(new Map([['a', FILE]]), { intercept });
  return { ...server, volume: httpVolume(server.url, { retryDelayMs: 1, ...options }) };
}

const answering =
  (status, headers = {}, body = undefined) =>
  (_, response) =>
    response.writeHead(status, headers).end(body);
const dropped = (request) => request.socket.destroy();
const silent = () => {};
const partial = { 'content-range': 'bytes 100-599/1000', 'content-length': 500 };
const stalled = (_, response) => response.writeHead(206, partial).write(new Uint8Array(200));
const cutShort = (_, response) => response.writeHead(206, partial).write(new Uint8Array(200), () => response.destroy());
const stub = (respond, options = {}) =>
  httpVolume('http://127.0.0.1:1', { retryDelayMs: 0, ...options, fetch: async (_, init) => respond(init) });

describe('retries', () => {
  test.each([
    ['408', answering(408)],
    ['429', answering(429, { 'retry-after': new Date(0).toUTCString() })],
    ['500', answering(500)],
    ['503', answering(503)],
    ['a dropped connection', dropped],
    ['a body that is cut short', cutShort],
    ['a short body that ends well', answering(206, { 'content-range': partial['content-range'] }, bytes(1))],
    ['silence', silent],
    ['a body that stalls', stalled],
  ])('cure %s', async (name, fault) => {
    const { volume, requests } = await faulty([fault], /silence|stalls/.test(name) ? { timeoutMs: 300 } : {});
    expect((await volume.read('a', RANGE)).bytes).toEqual(WANTED);
    expect(requests.length).toBeGreaterThanOrEqual(2);
  });

  test('end with the last failure', async () => {
    const { volume, requests } = await faulty([dropped, dropped, answering(502)], { retries: 2 });
    await expect(volume.read('a')).rejects.toThrow(
      refusal('IO', /GET "http:.*\/a": the server answered 502, after 3 tries/),
    );
    expect(requests).toHaveLength(3);
    const never = stub(() => new Promise(() => {}), { retries: 0, timeoutMs: 5 });
    await expect(never.read('a')).rejects.toThrow(refusal('IO', /no answer in 5 ms$/));
  });

  test.each([400, 401, 403, 501, 204])('are not made after %i', async (status) => {
    const { volume, requests } = await faulty([answering(status)]);
    await expect(volume.read('a')).rejects.toThrow(refusal('IO', new RegExp(`answered ${status}`)));
    expect(requests).toHaveLength(1);
  });

  test('wait for as long as Retry-After says, until the signal aborts', async () => {
    const { volume, requests } = await faulty([answering(429, { 'retry-after': '20' })]);
    const controller = new AbortController();
    const reading = volume.read('a', { signal: controller.signal });
    await expect.poll(() => requests.length).toBe(1);
    await sleep(50);
    controller.abort('enough');
    await expect(reading).rejects.toBe('enough');
    expect(requests).toHaveLength(1);
  });
});

test('an abort ends a request in flight, and one that waits its turn', async () => {
  const { volume, requests } = await faulty([stalled], { concurrency: 1 });
  const [first, second] = [new AbortController(), new AbortController()];
  const reads = [first, second].map(({ signal }) => volume.read('a', { ...RANGE, signal }));
  await expect.poll(() => requests.length).toBe(1);
  second.abort('second');
  await expect(reads[1]).rejects.toBe('second');
  first.abort('first');
  await expect(reads[0]).rejects.toBe('first');
  expect((await volume.read('a')).bytes).toEqual(FILE);
});

test('no more requests are in flight than concurrency allows', async () => {
  let [open, most] = [0, 0];
  const respond = async () => {
    most = Math.max(most, ++open);
    await sleep(2);
    open--;
    return new Response(FILE);
  };
  const volume = stub(respond, { concurrency: 3 });
  await Promise.all(Array.from({ length: 20 }, () => volume.read('a')));
  expect(most).toBe(3);
});

describe('a server that', () => {
  const value = counting([4000, 8]);
  const file = encodeNpy(value);
  const ROWS = [[3000, 3010]];
  const rowsFrom = async (intercept, options = {}) => {
    const { url } = await serve(new Map([['a.npy', file]]), { intercept });
    return (await openFile(`${url}/a.npy`, { retryDelayMs: 0, ...options })).read('arr_0', ROWS);
  };
  const rangeOf = ({ headers }) => headers.range.match(/\d+/g).map(Number);

  test('answers a range with 200 gives the right rows', async () => {
    expect(await rowsFrom(answering(200, { 'content-length': file.length }, file))).toEqual(
      referenceSlice(value, ROWS),
    );
  });

  test('answers with a compressed 200 gives the right bytes, or says that it hides the size', async () => {
    const zipped = (body) => answering(200, { 'content-encoding': 'gzip' }, gzipSync(body));
    expect((await (await faulty([zipped(FILE)])).volume.read('a', RANGE)).bytes).toEqual(WANTED);
    await expect(rowsFrom(zipped(file))).rejects.toThrow(refusal('UNSUPPORTED', /size/));
  });

  const compressing = {
    'the range': (first, last) => gzipSync(file.subarray(first, last + 1)),
    'the file, then takes the range': (first, last) => gzipSync(file).subarray(first, last + 1),
  };
  test.each(Object.keys(compressing))('compresses %s gives a clear error, also where CORS hides that', async (how) => {
    const intercept = (request, response) => {
      const [first, last] = rangeOf(request);
      const body = compressing[how](first, last);
      const range = `bytes ${first}-${last}/${file.length}`;
      return response
        .writeHead(206, { 'content-encoding': 'gzip', 'content-range': range, 'content-length': body.length })
        .end(body);
    };
    await expect(rowsFrom(intercept)).rejects.toThrow(refusal('UNSUPPORTED', /compressed a range as "gzip"/));
    await expect(rowsFrom(intercept, { fetch: corsFetch })).rejects.toThrow(refusal('IO', /compressed/));
  });

  test('sends a little of each range is asked for the rest', async () => {
    const stingy = (request) => {
      const [first, last] = rangeOf(request);
      request.headers.range = `bytes=${first}-${Math.min(last, first + (first < 40_000 ? 9000 : 99))}`;
    };
    expect(await rowsFrom(stingy)).toEqual(referenceSlice(value, ROWS));
    const { volume } = await faulty([
      answering(206, { 'content-range': 'bytes 100-100/1000', etag: '"old"' }, bytes(1)),
    ]);
    await expect(volume.read('a', RANGE)).rejects.toThrow(refusal('CHANGED'));
  });

  test.each(['bytes 0-499/1000', 'bytes 100-600/1000', 'bytes 100-99/1000', 'bytes 100-599/500', 'rows 1-2'])(
    'sends %s for bytes 100 to 599 is refused',
    async (range) => {
      const { volume } = await faulty([answering(206, { 'content-range': range }, WANTED)]);
      await expect(volume.read('a', RANGE)).rejects.toThrow(refusal('IO', /asked for bytes=100-599/));
    },
  );

  test('does not know the total, or has only a date for a version, is read', async () => {
    const { volume } = await faulty([
      answering(206, { 'content-range': 'bytes 100-599/*', 'last-modified': 'then' }, WANTED),
    ]);
    expect(await volume.read('a', RANGE)).toEqual({ bytes: WANTED, size: undefined, version: 'then' });
  });

  test('hides its headers from a page is read, with one more request for the size', async () => {
    expect(await rowsFrom(undefined, { fetch: corsFetch })).toEqual(referenceSlice(value, ROWS));
    const volume = listedVolume();
    await writeObject(volume, value, { chunks: [1001, 5] });
    const files = new Map();
    for (const name of volume.names) files.set(name, (await volume.read(name)).bytes);
    const hidden = httpVolume((await serve(files)).url, { fetch: corsFetch });
    expect(await readObject(hidden, { slices: ROWS })).toEqual(referenceSlice(value, ROWS));
    files.set('2,0.dat', files.get('2,0.dat').subarray(0, 200));
    await expect(readObject(hidden, { slices: ROWS })).rejects.toThrow(refusal('TRUNCATED', /"2,0.dat"/));
  });

  test.each([true, false])('ignores Range is followed up to the limit (length stated: %s)', async (isStated) => {
    const limit = LIMITS.ignoredRangeBytes;
    const whole = new Uint8Array(limit + 2).fill(7, limit);
    const body = () =>
      new ReadableStream({ start: (c) => [c.enqueue(whole.subarray(0, -1)), c.enqueue(bytes(7)), c.close()] });
    const volume = stub(
      () => new Response(body(), { headers: isStated ? { 'content-length': `${whole.length}` } : {} }),
    );
    expect((await volume.read('a', { offset: limit, length: 1 })).bytes).toEqual(bytes(7));
    await expect(volume.read('a', { offset: limit + 1, length: 1 })).rejects.toThrow(
      refusal('LIMIT_EXCEEDED', /ignores Range/),
    );
  });

  test('ends a 200 before its stated length is not believed', async () => {
    const volume = stub(() => new Response(FILE, { headers: { 'content-length': '1001' } }));
    await expect(volume.read('a')).rejects.toThrow(refusal('IO', /after 1000 of 1001 bytes/));
  });
});

describe('secrets', () => {
  const shown = (work) =>
    Promise.resolve()
      .then(work)
      .then(
        () => 'no error',
        (error) => inspect(error, { depth: 9 }),
      );

  test('in a URL or a header are sent with every request', async () => {
    const seen = [];
    const { url } = await serve(new Map([['d/a', FILE]]), { intercept: (request) => void seen.push(request) });
    await httpVolume(`${url.replace('//', '//me:p%40ss@')}/d/?token=t`, { headers: { 'X-Key': 'k' } }).read('a');
    expect(seen[0]).toMatchObject({
      url: '/d/a?token=t',
      headers: { 'x-key': 'k', authorization: `Basic ${btoa('me:p@ss')}` },
    });
  });

  test('appear in no error', async () => {
    const { url } = await faulty([answering(403, {}, 'HUSH'), dropped]);
    const secret = `${url.replace('//', '//me:HUSH@')}/d?token=HUSH#HUSH`;
    const options = { headers: { 'x-key': 'HUSH' }, retries: 0 };
    const leaky = (href) => Promise.reject(Object.assign(new Error(href), { code: href }));
    for (const work of [
      () => httpVolume(secret, options).read('a'),
      () => openFile(secret, options),
      () => readObject(httpVolume(secret, options)),
      () => openFile(secret, { ...options, fetch: leaky }),
      () => httpVolume(secret).write('a', []),
      () => httpVolume(url, { headers: { 'x-key': 'HUSH\nHUSH' } }),
      () => httpVolume('ftp://me:HUSH@127.0.0.1/'),
      () => httpVolume('//[?HUSH'),
    ]) {
      const text = await shown(work);
      expect(text).toContain('TensorwireError');
      expect(text).not.toContain('HUSH');
    }
  });
});

test.each(['retries', 'retryDelayMs', 'timeoutMs', 'concurrency'])('a negative %s is refused', (option) => {
  expect(() => httpVolume('http://127.0.0.1:1', { [option]: -1 })).toThrow(
    refusal('INVALID_ARGUMENT', new RegExp(option)),
  );
});
