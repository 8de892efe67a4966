import { fileSource, folderVolume } from 'tensorwire/node';
import { httpVolume, memoryVolume, readObject, s3Volume, statObject, writeObject } from 'tensorwire/volume';
import { afterEach, expect, test, vi } from 'vitest';
import { refusal } from '../support/errors.js';
import { tempFolder } from '../support/temp.js';
import { CREDENTIALS } from './fake-s3.js';

const volume = memoryVolume();
await writeObject(volume, 1);
const CALLS = {
  writeObject: [(options) => writeObject(memoryVolume(), 1, options), 'metadata', 'meta'],
  readObject: [(options) => readObject(volume, options), 'slice', 'slices'],
  statObject: [(options) => statObject(volume, options), 'singal', 'signal'],
  httpVolume: [(options) => httpVolume('http://127.0.0.1:1', options), 'header', 'headers'],
  s3Volume: [(options) => s3Volume({ ...CREDENTIALS, bucket: 'b', ...options }), 'timeout', 'timeoutMs'],
  folderVolume: [(options) => folderVolume(tempFolder(), options), 'fsync', 'sync'],
  read: [(options) => fileSource(new URL(import.meta.url)).read(options), 'lenght', 'length'],
  readInto: [(options) => volume.readInto('.meta', [], options), 'ofset', 'offset'],
  write: [(options) => memoryVolume().write('a', [], options), 'overWrite', 'overwrite'],
  delete: [(options) => volume.delete('a', options), 'abortSignal', 'signal'],
};

afterEach(() => vi.restoreAllMocks());

test.each(Object.entries(CALLS))(
  '%s takes null, and warns once of an unknown option',
  async (name, [call, wrong, right]) => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    for (const options of [null, { [wrong]: 1 }, { [wrong]: 1 }]) await call(options);
    expect(warn.mock.calls).toEqual([[`tensorwire: ${name} has no option "${wrong}"; did you mean "${right}"?`]]);
  },
);

test('s3Volume warns where it has both fixed keys and a function', () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  CALLS.s3Volume[0]({ credentials: () => CREDENTIALS });
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/ignores credentials/)]]);
});

test('an option of the wrong type is refused by name', async () => {
  for (const name of ['writeObject', 'readObject', 'statObject', 'read', 'readInto', 'write', 'delete']) {
    await expect(CALLS[name][0]({ signal: new AbortController() })).rejects.toThrow(
      refusal('INVALID_ARGUMENT', /signal/),
    );
  }
  for (const name of ['writeObject', 'readObject']) {
    await expect(CALLS[name][0]({ onProgress: true })).rejects.toThrow(refusal('INVALID_ARGUMENT', /onProgress/));
  }
  await expect(volume.readInto('.meta', null)).rejects.toThrow(refusal('INVALID_ARGUMENT', /list of Uint8Array/));
  expect(() => CALLS.httpVolume[0]({ fetch: 1 })).toThrow(refusal('INVALID_ARGUMENT', /fetch/));
});
