import { directoryVolume, r2Volume, readObject, writeObject } from 'tensorwire/volume';
import { describe, expect, test, vi } from 'vitest';
import { refusal } from '../support/errors.js';
import { volumeContract } from './contract.js';
import { fakeDirectory, fakeLocks, fakeR2 } from './fake-platforms.js';
import { bytes, counting } from './support.js';

const both = (volume) => ({ volume, writer: volume });

/** Throws each of `errors` in turn at a call with this verb. */
const throwing = (verb, errors) => (called) => {
  if (called === verb && errors.length > 0) throw errors.shift();
};

describe('r2Volume on a stand-in binding', () => {
  volumeContract(() => both(r2Volume(fakeR2().bucket)));

  test('stores a large file in parts under its prefix, and leaves none where it exists', async () => {
    const { bucket, files, uploads } = fakeR2();
    const volume = r2Volume(bucket, { prefix: '/runs//7/' });
    const large = [new Uint8Array(2 ** 24), bytes(7)];
    await volume.write('a', large);
    await expect(volume.write('a', large)).rejects.toThrow(refusal('ALREADY_EXISTS'));
    expect([files.get('runs/7/a').bytes.indexOf(7), uploads.size]).toEqual([2 ** 24, 0]);
  });

  test('tries again after a failure that may pass, and reports any other', async () => {
    const errors = [10001, 10058, 10003].map((code) => new Error(`put: It failed. (${code})`));
    const volume = r2Volume(fakeR2(throwing('put', errors)).bucket);
    await expect(volume.write('a', [])).rejects.toThrow(refusal('IO', /^"a": R2 failed with .*10003/));
  });

  test('refuses what is no binding, and an unknown option', () => {
    expect(() => r2Volume(undefined)).toThrow(refusal('INVALID_ARGUMENT', /R2 binding/));
    expect(() => r2Volume(fakeR2().bucket, { folder: 'a' })).toThrow(refusal('INVALID_ARGUMENT', /no option "folder"/));
  });
});

describe('directoryVolume on a stand-in handle', () => {
  vi.stubGlobal('navigator', { locks: fakeLocks() });
  volumeContract(() => both(directoryVolume(fakeDirectory().folder)));

  test('keeps the old object when the storage is full', async () => {
    const errors = [];
    const { folder, files } = fakeDirectory(throwing('write', errors));
    const volume = directoryVolume(folder);
    await writeObject(volume, counting([4]));
    errors.push(new DOMException('', 'QuotaExceededError'));
    await expect(writeObject(volume, 1, { overwrite: true })).rejects.toThrow(refusal('IO', /storage is full/));
    expect([await readObject(volume), files.size]).toEqual([counting([4]), 2]);
  });

  test("removes a closed page's temporary file, and not a live one's", async () => {
    const { folder, files } = fakeDirectory();
    const [dead, live] = [0, 1].map(() => `tensorwire-${crypto.randomUUID()}.tmp`);
    for (const name of [dead, live]) await folder.getFileHandle(name, { create: true });
    await navigator.locks.request(live, () => writeObject(directoryVolume(folder), 1));
    expect([...files.keys()]).toEqual([live, '.meta', '0,0.dat']);
  });

  test('refuses what is no directory handle', () => {
    expect(() => directoryVolume(Promise.resolve())).toThrow(refusal('INVALID_ARGUMENT', /got a Promise/));
  });
});
