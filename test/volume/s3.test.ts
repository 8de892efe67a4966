import { createHash } from 'node:crypto';
import { inspect } from 'node:util';
import { readObject, s3Volume, writeObject } from 'tensorwire/volume';
import { expect, test } from 'vitest';
import { pastLimit, refusal } from '../support/errors.js';
import { lowerLimit } from '../support/limits.js';
import { CREDENTIALS, failing, fakeS3, isCompletion, s3Error } from './fake-s3.js';
import { bytes, counting } from './support.js';

const PART = 5 * 2 ** 20;
const LARGE = [new Uint8Array(PART + 1)];

test.each([
  [{ endpoint: undefined }, 'https://b.s3.us-east-1.amazonaws.com/0%2C0.dat'],
  [
    { endpoint: undefined, bucket: 'b.c', region: 'cn-north-1' },
    'https://s3.cn-north-1.amazonaws.com.cn/b.c/0%2C0.dat',
  ],
  [{ endpoint: 'http://127.0.0.1:1/s3/', prefix: '/a b//c+?/' }, 'http://127.0.0.1:1/s3/b/a%20b/c%2B%3F/0%2C0.dat'],
  [{ endpoint: 'https://store.example', addressingStyle: 'virtual' }, 'https://b.store.example/0%2C0.dat'],
  [{ endpoint: undefined, addressingStyle: 'path' }, 'https://s3.us-east-1.amazonaws.com/b/0%2C0.dat'],
])('%o names %s', async (options, href) => {
  const { volume, requests } = fakeS3(undefined, options);
  await volume.write('0,0.dat', [bytes(1)], { overwrite: true });
  expect(requests.map(({ url }) => url.href)).toEqual([href]);
});

test.each([
  [{ accessKeyId: undefined }, /accessKeyId/],
  [
    { secretAccessKey: 'SECRET-KEY\n' },
    /^secretAccessKey must be given, as printable ASCII with no spaces or line breaks$/,
  ],
  [{ bucket: '../b' }, /bucket/],
  [{ region: 'x.example/' }, /region/],
  [{ prefix: 'a/../..' }, /prefix/],
  [{ addressingStyle: 'virtual' }, /not a host name/],
  [{ addressingStyle: 'host' }, /addressingStyle/],
  [{ prefix: 7 }, /prefix/],
  [{ endpoint: 'http://me:pass@127.0.0.1:1' }, /login/],
  [{ partBytes: PART - 1 }, /partBytes/],
  [{ partBytes: 5 * 2 ** 30 + 1 }, /partBytes/],
])('%o is refused', (options, message) => {
  expect(() => fakeS3(undefined, options)).toThrow(refusal('INVALID_ARGUMENT', message));
});

test('a URL in place of the options is refused', () => {
  expect(() => s3Volume('s3://b/c')).toThrow(refusal('INVALID_ARGUMENT', /bucket/));
});

test('a body is a copy in unshared memory, with its hash signed, and no redirect is followed', async () => {
  const { volume, requests } = fakeS3();
  const shared = new Uint8Array(new SharedArrayBuffer(3)).fill(65);
  await volume.write('a', [shared]);
  shared.fill(0);
  const { body, headers, redirect } = requests.at(-1);
  expect([body, body.buffer.constructor, redirect]).toEqual([bytes(65, 65, 65), ArrayBuffer, 'manual']);
  expect(headers.get('x-amz-content-sha256')).toBe(createHash('sha256').update('AAA').digest('hex'));
  expect(headers.get('x-amz-security-token')).toBe(CREDENTIALS.sessionToken);
});

test.each([
  [PART, [PART]],
  [PART + 1, [PART, 1]],
  [2 * PART, [PART, PART]],
])('%i bytes go up as %j', async (length, sizes) => {
  const { volume, requests } = fakeS3();
  await volume.write('a', [bytes(1), new Uint8Array(length - 1)]);
  const sent = requests.filter(({ method }) => method === 'PUT').map(({ body }) => body.length);
  expect(sent.sort((a, b) => b - a)).toEqual(sizes);
});

test.each([
  ['a part that is throttled', ({ url }) => url.searchParams.get('partNumber') === '2', () => s3Error(503, 'SlowDown')],
  ['an idle upload', ({ method }) => method === 'PUT', () => s3Error(400, 'RequestTimeout')],
  ['a conflict between conditional writes', isCompletion, () => s3Error(409, 'ConditionalRequestConflict')],
  ['an error inside a 200', isCompletion, () => s3Error(200, 'InternalError')],
])('%s is retried', async (_, matches, respond) => {
  const { volume, files } = fakeS3(failing(matches, respond, 1));
  await volume.write('a', LARGE);
  expect(files.get('/b/a')).toHaveLength(PART + 1);
});

test.each([
  [
    'a refused part',
    ({ method }) => method === 'PUT',
    () => s3Error(403, 'AccessDenied'),
    refusal('IO', /403 AccessDenied/),
  ],
  ['a hidden ETag', ({ method }) => method === 'PUT', () => new Response(), refusal('IO', /CORS/)],
  ['no upload id', ({ method }) => method === 'POST', () => new Response('<a/>'), refusal('IO', /UploadId/)],
  ['an empty 200', isCompletion, () => new Response(' '), refusal('IO', /not completed \(no result\)/)],
  ['a file that is there', isCompletion, () => s3Error(200, 'PreconditionFailed'), refusal('ALREADY_EXISTS')],
])('%s fails the upload and leaves no parts', async (_, matches, respond, expected) => {
  const { volume, files, uploads } = fakeS3(failing(matches, respond));
  await expect(volume.write('a', LARGE)).rejects.toThrow(expected);
  expect([files.size, uploads.size]).toEqual([0, 0]);
});

test('large chunks go up four at a time', async () => {
  let [open, most] = [0, 0];
  const { volume } = fakeS3(async (_, proceed) => {
    most = Math.max(most, ++open);
    await new Promise((resolve) => setTimeout(resolve, 20));
    open--;
    return proceed();
  });
  await writeObject(volume, new Float32Array(2 ** 21), { chunks: [2 ** 18] });
  expect(most).toBeLessThanOrEqual(4);
});

test('a store without conditional writes still keeps an existing file', async () => {
  const { volume } = fakeS3(
    failing(
      ({ headers }) => headers.has('if-none-match'),
      () => s3Error(501, 'NotImplemented'),
    ),
  );
  await volume.write('a', [bytes(1)]);
  await expect(volume.write('a', [bytes(2)])).rejects.toThrow(refusal('ALREADY_EXISTS'));
  expect((await volume.read('a')).bytes).toEqual(bytes(1));
});

test('a write whose first answer is lost is not taken for another writer', async () => {
  const lose = (proceed) => proceed() && Promise.reject(new TypeError('fetch failed'));
  const { volume } = fakeS3(failing(({ method }) => method === 'PUT', lose, 1));
  await writeObject(volume, counting([4]));
  expect(await readObject(volume)).toEqual(counting([4]));
});

test("an error gives S3's code, and none of the credentials that its body repeats", async () => {
  const { volume } = fakeS3(() => s3Error(403, 'SignatureDoesNotMatch'));
  const error = await readObject(volume).catch((reason) => reason);
  expect(error).toEqual(refusal('IO', /403 SignatureDoesNotMatch/));
  for (const secret of Object.values(CREDENTIALS)) expect(inspect([error, volume], { depth: 9 })).not.toContain(secret);
});

test('an upload takes as many parts as S3 does, and one with more is refused and cleared away', async () => {
  lowerLimit('uploadParts', 2);
  const { volume, uploads, files } = fakeS3();
  await volume.write('a', [new Uint8Array(2 * PART)]);
  await expect(volume.write('b', [new Uint8Array(2 * PART + 1)])).rejects.toThrow(pastLimit('uploadParts'));
  expect([files.size, uploads.size]).toEqual([1, 0]);
});

test('an upload that the server has dropped is a failure to write, not a missing file', async () => {
  const { volume } = fakeS3(failing(isCompletion, () => s3Error(404, 'NoSuchUpload')));
  await expect(volume.write('a', LARGE)).rejects.toThrow(refusal('IO', /NoSuchUpload/));
});
