// How Amazon's S3, and services like it, depart from the plain case.
import { readObject, writeObject } from 'tensorwire/volume';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { refusal } from '../support/errors.js';
import { CREDENTIALS, failing, fakeS3, isCompletion, s3Error } from './fake-s3.js';
import { bytes, counting } from './support.js';

const MIB = 2 ** 20;
const isPut = ({ method }) => method === 'PUT';

function* repeated(count, item) {
  for (let index = 0; index < count; index++) yield item;
}

afterEach(() => vi.unstubAllGlobals());

describe('credentials that expire', () => {
  const tokenOf = ({ headers }) => headers.get('x-amz-security-token');

  test('are asked for at each try, and renewed once after ExpiredToken, also in the middle of an overwrite', async () => {
    let [valid, held, asked] = [1, 1, 0];
    const credentials = async ({ forceRefresh }) => {
      asked++;
      if (forceRefresh) held = valid;
      return { ...CREDENTIALS, sessionToken: `token-${held}` };
    };
    const expiring = (request, proceed) => {
      if (request.url.pathname.includes('staged')) valid = 2;
      return tokenOf(request) === `token-${valid}` ? proceed() : s3Error(400, 'ExpiredToken');
    };
    const { volume, requests } = fakeS3(expiring, { accessKeyId: undefined, credentials, retries: 0 });
    await writeObject(volume, counting([4]));
    await writeObject(volume, counting([4], 9), { chunks: [2], overwrite: true });
    expect([await readObject(volume), held, asked]).toEqual([counting([4], 9), 2, requests.length]);
  });

  test.each([
    [{ accessKeyId: undefined, credentials: () => CREDENTIALS }, 2, /400 ExpiredToken$/],
    [{}, 1, /400 ExpiredToken; pass credentials, a function/],
  ])('and stay expired are an error (%#)', async (options, count, message) => {
    const { volume, requests } = fakeS3(() => s3Error(400, 'ExpiredToken'), options);
    await expect(volume.read('a')).rejects.toThrow(refusal('IO', message));
    expect(requests).toHaveLength(count);
  });

  test('are checked when they come', async () => {
    const { volume } = fakeS3(undefined, { accessKeyId: undefined, credentials: async () => null });
    await expect(volume.read('a')).rejects.toThrow(refusal('INVALID_ARGUMENT', /accessKeyId/));
  });
});

describe('on a store that allows a file one write a second', () => {
  test('100 streamed chunks write .meta twice', async () => {
    const { volume, requests } = fakeS3();
    await writeObject(volume, repeated(100, counting([1])), { chunks: [1] });
    expect(requests.filter((request) => isPut(request) && request.url.pathname === '/b/.meta')).toHaveLength(2);
  });

  test('one retry is enough', async () => {
    const written = new Map();
    const strict = (request, proceed) => {
      if (!isPut(request)) return proceed();
      if (performance.now() - written.get(request.url.href) < 990) return s3Error(429, 'TooManyRequests');
      written.set(request.url.href, performance.now());
      return proceed();
    };
    const { volume } = fakeS3(strict, { retries: 1 });
    await writeObject(volume, counting([4]));
    expect(await readObject(volume)).toEqual(counting([4]));
  });
});

describe('If-None-Match', () => {
  const isConditional = ({ headers }) => headers.has('if-none-match');

  test.each([
    ['refuses it with 400 NotImplemented', failing(isConditional, () => s3Error(400, 'NotImplemented'))],
    ['ignores it', (request, proceed) => proceed(request.headers.delete('if-none-match'))],
  ])('on a store that %s still keeps an existing file', async (_, intercept) => {
    const { volume } = fakeS3(intercept);
    for (const content of [bytes(1), bytes()]) {
      await volume.write('a', [content]);
      await expect(volume.write('a', [bytes(2)])).rejects.toThrow(refusal('ALREADY_EXISTS'));
      expect((await volume.read('a')).bytes).toEqual(content);
      await volume.delete('a');
    }
  });

  test("is trusted on Amazon's service, and where the key may not read", async () => {
    const amazon = fakeS3(undefined, { endpoint: undefined });
    await amazon.volume.write('a', [bytes(1)]);
    expect(amazon.requests.map(({ method }) => method)).toEqual(['PUT']);
    const { volume } = fakeS3((request, proceed) => (isPut(request) ? proceed() : s3Error(403, 'AccessDenied')));
    await volume.write('a', [bytes(1)]);
    await expect(volume.write('a', [bytes(2)])).rejects.toThrow(refusal('ALREADY_EXISTS'));
  });
});

describe.each([409, 200])('a conflict at the end of a multipart upload (status %i)', (status) => {
  const conflicting = () => fakeS3(failing(isCompletion, () => s3Error(status, 'ConditionalRequestConflict'), 1));
  const large = new Uint8Array(5 * MIB + 1);

  test('starts a new upload', async () => {
    const { volume, requests, uploads, files } = conflicting();
    await volume.write('a', [large]);
    expect(new Set(requests.filter(isCompletion).map(({ url }) => url.search)).size).toBe(2);
    expect([uploads.size, files.get('/b/a').length]).toEqual([0, large.length]);
  });

  test('fails at once where the parts cannot be read again', async () => {
    const { volume, requests, uploads } = conflicting();
    await expect(volume.write('a', repeated(1, large))).rejects.toThrow(refusal('IO', /cannot be read twice/));
    expect([uploads.size, requests.filter(isCompletion).length]).toEqual([0, 1]);
  });
});

test.each([
  [301, { 'x-amz-bucket-region': 'eu-west-1' }, '', /301 Wrong; the bucket is in eu-west-1, so pass that as region$/],
  [400, {}, '<Region>us-gov-east-1</Region>', /the bucket is in us-gov-east-1/],
  [301, { 'x-amz-bucket-region': 'SECRET-KEY' }, '', /301 Wrong$/],
  [403, { 'x-amz-bucket-region': 'us-east-1' }, '', /403 Wrong$/],
])("an error names the bucket's region where that is another (%#)", async (status, headers, more, message) => {
  const { volume } = fakeS3(() => new Response(`<Error><Code>Wrong</Code>${more}</Error>`, { status, headers }));
  await expect(volume.read('a')).rejects.toThrow(refusal('IO', message));
});

test.each([
  ['copies', undefined, 0],
  [
    'refuses to copy',
    failing(
      ({ headers }) => headers.has('x-amz-copy-source'),
      () => s3Error(501, 'NotImplemented'),
    ),
    2,
  ],
  ['ignores the header', (request, proceed) => proceed(request.headers.delete('x-amz-copy-source')), 2],
])('an overwrite on a store that %s reads chunks back only if it must', async (_, intercept, count) => {
  const { volume, requests } = fakeS3(intercept, { prefix: 'a b' });
  await writeObject(volume, 1);
  await writeObject(volume, counting([4]), { chunks: [2], overwrite: true });
  expect(requests.filter(({ method, url }) => method === 'GET' && url.href.includes('staged'))).toHaveLength(count);
  expect(await readObject(volume)).toEqual(counting([4]));
});

describe('at the edge', () => {
  /** A stand-in that records the most bytes that were on their way up at once. */
  function metered(options = {}) {
    vi.stubGlobal('WebSocketPair', class {});
    const most = { bytes: 0, requests: 0 };
    const now = { ...most };
    const intercept = async ({ body }, proceed) => {
      now.bytes += body?.length ?? 0;
      most.bytes = Math.max(most.bytes, now.bytes);
      most.requests = Math.max(most.requests, ++now.requests);
      await new Promise((resolve) => setTimeout(resolve, 5));
      now.bytes -= body?.length ?? 0;
      now.requests--;
      return proceed();
    };
    return { ...fakeS3(intercept, { partBytes: undefined, ...options }), most };
  }

  test('one small part, or one chunk, is in flight', async () => {
    const { volume, most } = metered();
    await volume.write('a', repeated(11, new Uint8Array(MIB)));
    expect(most.bytes).toBe(5 * MIB);
    await writeObject(volume, new Float32Array(4 * MIB));
    expect(most.bytes).toBeLessThan(9 * MIB);
  });

  test('concurrency bounds each call', async () => {
    const { volume, most } = metered({ concurrency: 2 });
    await writeObject(volume, counting([8]), { chunks: [1] });
    expect(most.requests).toBeLessThanOrEqual(2);
  });

  test('no call waits for another', async () => {
    vi.stubGlobal('WebSocketPair', class {});
    const { volume, requests } = fakeS3(() => new Promise(() => {}), { concurrency: 2 });
    const controller = new AbortController();
    const reads = Promise.allSettled(
      Array.from({ length: 5 }, () => readObject(volume, { signal: controller.signal })),
    );
    await expect.poll(() => requests.length, { timeout: 20_000 }).toBe(5);
    controller.abort();
    await reads;
  });
});
