import { readObject, s3Volume, writeObject } from 'tensorwire/volume';
import { afterAll, expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { startSeaweed } from '../support/seaweedfs.js';
import { tagged } from '../support/tagged.js';
import { volumeContract } from '../volume/contract.js';
import { bytes, counting } from '../volume/support.js';

const PART = 5 * 2 ** 20;
const server = await startSeaweed();
afterAll(server.stop);

let count = 0;
const newVolume = (options = {}) =>
  s3Volume({ ...server.options, prefix: `run ${count++}/é+x`, partBytes: PART, ...options });

volumeContract(() => {
  const volume = newVolume();
  return { volume, writer: volume };
});

test('a large chunk goes up in parts, and is read across their edges', async () => {
  const volume = newVolume({ prefix: 'large' });
  const value = counting([3 * 2 ** 20]);
  await writeObject(volume, value, { chunks: [null] });
  expect((await server.request('/large/0,0.dat', { method: 'HEAD' })).headers.get('etag')).toMatch(/-3"$/);
  expect(tagged(await readObject(volume))).toEqual(tagged(value));
  expect(await readObject(volume, { slices: [[PART / 4 - 100, PART / 4 + 100]] })).toEqual(
    counting([200], PART / 4 - 100),
  );
});

test('a multipart upload that is refused or fails leaves the old file, and no parts', async () => {
  const volume = newVolume();
  await volume.write('a', [bytes(1)]);
  await expect(volume.write('a', [new Uint8Array(PART + 1)])).rejects.toThrow(refusal('ALREADY_EXISTS'));
  await expect(volume.write('b', [new Uint8Array(PART + 1), 'text'])).rejects.toThrow(refusal('INVALID_ARGUMENT'));
  expect((await volume.read('a')).bytes).toEqual(bytes(1));
  const uploads = await (await server.request('?uploads')).text();
  expect(uploads).toContain('ListMultipartUploadsResult');
  expect(uploads).not.toContain('<Upload>');
});

test('a wrong key and a missing bucket are named', async () => {
  const wrong = readObject(newVolume({ secretAccessKey: 'wrong' }));
  await expect(wrong).rejects.toThrow(refusal('IO', /403 SignatureDoesNotMatch$/));
  await expect(readObject(newVolume({ bucket: 'absent' }))).rejects.toThrow(refusal('NOT_FOUND', /NoSuchBucket/));
});
