import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { openDataset } from 'tensorwire/dataset';
import { fileSource, folderVolume } from 'tensorwire/node';
import { httpVolume, memoryVolume, readObject, writeObject } from 'tensorwire/volume';
import { describe, expect, test } from 'vitest';
import { refusal } from '../support/errors.js';
import { tempFolder } from '../support/temp.js';
import { volumeContract } from './contract.js';
import { fakeS3 } from './fake-s3.js';
import { bytes, counting, serve } from './support.js';

const both = (volume) => ({ volume, writer: volume });

describe('memoryVolume', () => {
  volumeContract(() => both(memoryVolume()));

  test('gives copies', async () => {
    const volume = memoryVolume();
    await volume.write('a', [bytes(1)]);
    (await volume.read('a')).bytes.fill(2);
    expect((await volume.read('a')).bytes).toEqual(bytes(1));
  });
});

describe('folderVolume', () => {
  volumeContract(() => both(folderVolume(join(tempFolder(), 'not', 'yet'))));

  test('stores the same without waiting for the disk', async () => {
    const folder = tempFolder();
    await writeObject(folderVolume(folder, { sync: false }), counting([4]), { chunks: [2] });
    expect(await readObject(folderVolume(folder))).toEqual(counting([4]));
  });

  test('leaves only .meta and the chunks', async () => {
    const folder = tempFolder();
    await writeObject(folderVolume(pathToFileURL(folder)), counting([3, 2]), { chunks: [2, 1] });
    expect(readdirSync(folder).sort()).toEqual(['.meta', '0,0.dat', '0,1.dat', '1,0.dat', '1,1.dat']);
  });

  test('replaces a symbolic link, and does not write through it', async () => {
    const outside = join(tempFolder(), 'outside');
    const folder = tempFolder();
    writeFileSync(outside, 'kept');
    for (const name of ['.meta', '1.dat']) symlinkSync(outside, join(folder, name));
    await writeObject(folderVolume(folder), counting([4]), { chunks: [2], overwrite: true });
    expect(readFileSync(outside, 'utf8')).toBe('kept');
    expect(await readObject(folderVolume(folder))).toEqual(counting([4]));
  });

  test('refuses a file for a folder, a folder for a file, and what is no path', async () => {
    const folder = tempFolder();
    writeFileSync(join(folder, 'file'), '');
    mkdirSync(join(folder, 'inner'));
    await expect(writeObject(folderVolume(join(folder, 'file')), 1)).rejects.toThrow(
      refusal('INVALID_ARGUMENT', /not a folder/),
    );
    await expect(writeObject(folderVolume(join(folder, 'file', 'x')), 1)).rejects.toThrow(
      refusal('NOT_FOUND', /not a folder/),
    );
    await expect(fileSource(folder).read()).rejects.toThrow(refusal('IO', /not a file/));
    await expect(folderVolume(folder).delete('inner')).rejects.toThrow(refusal('IO'));
    for (const path of ['', undefined, new URL('http://127.0.0.1/')]) {
      expect(() => folderVolume(path)).toThrow(refusal('INVALID_ARGUMENT', /path/));
    }
  });
});

describe('httpVolume', () => {
  volumeContract(
    async () => {
      const folder = tempFolder();
      const { url } = await serve(folder);
      return { volume: httpVolume(`${url}/my object`), writer: folderVolume(join(folder, 'my object')) };
    },
    { readOnly: true },
  );
});

describe('s3Volume on a stand-in server', () => volumeContract(() => both(fakeS3().volume)));

test.each([new URL('file:///a%2Fb'), 'a\0b', '', 's3://bucket/key', 'file:///a'])('%j is refused as a path', (path) => {
  for (const open of [folderVolume, fileSource, openDataset]) {
    expect(() => open(path)).toThrow(refusal('INVALID_ARGUMENT'));
  }
});
